"""Conditions: the named exams that a checkpoint can be the team's best at."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from hardpan.config.files import conf_dir, read_yaml
from hardpan.config.schema.base import Section
from hardpan.errors import HardpanError, nearest_choice
from hardpan.runs.ledger.records import ConditionName


class Condition(Section):
    task: str
    suite: str
    contract: str
    overrides: tuple[Annotated[str, Field(pattern="=")], ...] = ()  # such as contract.num_envs=1024

    @property
    def arguments(self) -> list[str]:
        """What follows `mode=benchmark policy=P` to sit this exam."""
        return [f"task={self.task}", f"suite={self.suite}", f"contract={self.contract}", *self.overrides]


def episodes_to_judge() -> int:
    return int(read_yaml(conf_dir() / "ledger.yaml")["episodes_to_judge"])


def read_conditions(ledger_dir: Path) -> dict[str, Condition]:
    """The shipped conditions, then the team's own, which may replace them."""
    shipped = conf_dir() / "ledger.yaml"
    conditions = _validated(read_yaml(shipped)["conditions"], shipped)
    for own in (ledger_dir / "conditions.yaml", ledger_dir / "conditions.yml"):
        if own.exists():
            conditions |= _validated(read_yaml(own), own)
    return conditions


def require_condition(name: str, conditions: dict[str, Condition]) -> Condition:
    if name not in conditions:
        raise HardpanError(f"There is no condition '{name}'. {nearest_choice(name, conditions)}")
    return conditions[name]


def _validated(data: object, source: Path) -> dict[str, Condition]:
    try:
        return TypeAdapter(dict[ConditionName, Condition]).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise HardpanError(
            f"{source}: {'.'.join(map(str, first['loc']))}: {first['msg']}. "
            "A condition reads `NAME: {task: ..., suite: ..., contract: ...}`."
        ) from None

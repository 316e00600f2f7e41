"""Conditions: the named benchmarks that a checkpoint can be the team's best at."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from hardpan.config.files import conf_dir, read_yaml
from hardpan.config.names import PLAIN_WORLD
from hardpan.config.schema.base import Section
from hardpan.errors import HardpanError, nearest_choice
from hardpan.runs.ledger.records import ConditionName
from hardpan.viewing.markdown import code

IMPLIED_FILE = "condition.yaml"  # in the folder of each promotion under an implied condition


class Condition(Section):
    task: str
    suite: str
    contract: str
    machine: str | None = None  # by default the config's, whatever a policy was made for
    overrides: tuple[Annotated[str, Field(pattern="=")], ...] = ()  # such as contract.num_envs=1024

    @property
    def arguments(self) -> list[str]:
        """What follows `mode=benchmark policy=P` to play this benchmark."""
        groups = self.model_dump(exclude={"overrides"}, exclude_none=True)
        return [*(f"{group}={name}" for group, name in groups.items()), *self.overrides]

    def as_markdown(self) -> str:
        return code(" ".join(self.arguments))


class ImpliedCondition(Section):
    """That of the policies for another task, machine or world. Its benchmark is `mode=benchmark policy=P` alone."""

    task: str
    machine: str
    sensors: str = PLAIN_WORLD["sensors"]
    soil_model: str = PLAIN_WORLD["soil_model"]

    def subject(self, quoted: Callable[[str], str] = str) -> str:
        world = [quoted(f"{group}={name}") for group, name in self if name != PLAIN_WORLD.get(group, name)]
        return " with ".join(
            filter(None, [f"the task {quoted(self.task)} on {quoted(self.machine)}", " and ".join(world)])
        )

    def as_markdown(self) -> str:
        return f"`mode=benchmark policy=P`, for a policy of {self.subject(code)}"


Conditions = dict[str, Condition | ImpliedCondition]


def episodes_to_judge() -> int:
    return int(read_yaml(conf_dir() / "ledger.yaml")["episodes_to_judge"])


def shipped_conditions() -> dict[str, Condition]:
    path = conf_dir() / "ledger.yaml"
    return _validated(read_yaml(path)["conditions"], path)


def read_conditions(ledger_dir: Path) -> Conditions:
    """The shipped conditions, the implied ones that were promoted under, and the team's, which may replace any."""
    conditions: Conditions = {**shipped_conditions()}
    for path in sorted(ledger_dir.glob(f"promoted/*/*/{IMPLIED_FILE}")):
        with suppress(HardpanError, ValidationError):  # the next promotion names a changed file
            conditions.setdefault(path.parent.parent.name, ImpliedCondition.model_validate(read_yaml(path)))
    for own in (ledger_dir / "conditions.yaml", ledger_dir / "conditions.yml"):
        if own.exists():
            conditions |= _validated(read_yaml(own), own)
    return conditions


def require_condition(name: str, conditions: Conditions) -> Condition | ImpliedCondition:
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

"""Finds the functions that the config names, and lays their numbers out for the kernel."""

import importlib
import inspect
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import warp as wp

from hardpan.config.own_modules import require_allowed
from hardpan.config.schema.task import TaskConfig
from hardpan.config.schema.terms import ObservationTerm, RewardTerm
from hardpan.errors import HardpanError, nearest_choice
from hardpan.task import observations, predicates, rewards, terminations

EVERY_STAGE = -1


@dataclass(frozen=True)
class Observation:
    name: str
    func: Any
    scale: float
    offset: int  # of its first column
    size: int
    unit: str


@dataclass(frozen=True)
class Reward:
    name: str
    func: Any
    kind: str
    weight: float
    threshold: float | None
    stage: int  # in which it is paid


@dataclass(frozen=True)
class Condition:
    """One predicate of a gate. A gate opens when every condition of one of its alternatives holds."""

    func: Any
    threshold: float
    stage: int
    ends_alternative: bool


@dataclass(frozen=True)
class Terms:
    policy: tuple[Observation, ...]
    privileged: tuple[Observation, ...]
    rewards: tuple[Reward, ...]
    conditions: tuple[Condition, ...]
    bonuses: tuple[float, ...]  # by stage
    terminations: dict[str, Any]

    @property
    def reward_names(self) -> tuple[str, ...]:
        """Every column of the reward. Stage bonuses, if there are any, come last."""
        return tuple(reward.name for reward in self.rewards) + (("stage_bonus",) if self.bonuses else ())


def resolve_terms(task: TaskConfig) -> Terms:
    stages = task.staged_reward.stages if task.staged_reward else ()
    plain = [_reward(name, f"task.rewards.{name}", term, EVERY_STAGE) for name, term in task.rewards.items()]
    staged = [
        _reward(name, f"task.staged_reward.stages.{index}.rewards.{name}", term, index, prefix=f"{stage.name}/")
        for index, stage in enumerate(stages)
        for name, term in stage.rewards.items()
    ]
    if not plain and not stages:
        raise HardpanError("task.rewards: needs at least one term, or a task.staged_reward.")
    conditions = [
        Condition(getattr(predicates, name), threshold, index, ends_alternative=position == len(alternative))
        for index, stage in enumerate(stages)
        for alternative in stage.gate
        for position, (name, threshold) in enumerate(alternative.items(), start=1)
    ]
    return Terms(
        policy=_layout("policy", task.observations.policy),
        privileged=_layout("privileged", task.observations.privileged),
        rewards=(*plain, *staged),
        conditions=tuple(conditions),
        bonuses=tuple(stage.bonus for stage in stages),
        terminations={
            name: _function(entry, terminations, "task.terminations", arguments=(2,))
            for name, entry in zip(task.outcomes, task.terminations, strict=True)
        },
    )


def _layout(group: str, terms: dict[str, ObservationTerm]) -> tuple[Observation, ...]:
    layout, offset = [], 0
    for name, term in terms.items():
        key = f"task.observations.{group}.{name}"
        func = _function(term.func or name, observations, key, arguments=(1,))
        returned = inspect.get_annotations(func.func, eval_str=True).get("return")
        if returned is None:
            raise HardpanError(f"{key}: its function needs a return annotation, float or a Warp vector.")
        size = wp.types.type_size(returned)
        layout.append(Observation(name, func, term.scale, offset, size, unit=inspect.getdoc(func.func) or ""))
        offset += size
    return tuple(layout)


def _reward(name: str, key: str, term: RewardTerm, stage: int, prefix: str = "") -> Reward:
    func = _function(term.func or name, rewards, key, arguments=(2, 3))
    if (len(func.input_types) == 3) != (term.threshold is not None):
        raise HardpanError(f"{key}: this term {'needs a' if term.threshold is None else 'takes no'} threshold.")
    return Reward(prefix + name, func, term.kind, term.weight, term.threshold, stage)


def _function(reference: str, built_in: ModuleType, key: str, arguments: tuple[int, ...]) -> Any:
    """`reference` is a built-in term's name, or `package.module:function`."""
    module_name, _, name = reference.rpartition(":")
    if module_name:
        require_allowed(module_name)
    try:
        module = importlib.import_module(module_name) if module_name else built_in
    except (ImportError, SyntaxError) as error:
        unfound = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        advice = " Install it, or add its folder to PYTHONPATH." if unfound else ""
        raise HardpanError(f"{key}: cannot import '{module_name}' ({error}).{advice}") from error
    choices = {
        found: value
        for found, value in vars(module).items()
        if isinstance(value, wp.Function) and value.func.__module__ == module.__name__ and not found.startswith("_")
    }
    if name not in choices:
        raise HardpanError(f"{key}: {module.__name__} has no @wp.func '{name}'. {nearest_choice(name, choices)}")
    if len(choices[name].input_types) not in arguments:
        raise HardpanError(f"{key}: '{name}' must take {' or '.join(map(str, arguments))} arguments.")
    return choices[name]

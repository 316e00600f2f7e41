"""Finds the functions that the config names, and lays their numbers out for the kernel."""

import importlib
import inspect
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import warp as wp

from hardpan.config.names import SCOOP_OUTCOMES
from hardpan.config.own_modules import require_allowed
from hardpan.config.schema.task import ObservationTerm, RewardTerm, TaskConfig, Termination
from hardpan.errors import HardpanError, nearest_choice
from hardpan.output import warn
from hardpan.task import observations, predicates, rewards, signals, terminations

EVERY_STAGE = -1
_NO_OUTCOME = -2  # -1 is that of an episode that still runs
_ENDING_OF_NAME = {"desired_full": signals.FULL, "desired_close": signals.CLOSE}
_ENDING_OF_KIND = {
    "success": signals.SUCCESS,
    "partial": signals.PARTIAL,
    "negative": signals.NEGATIVE,
    "truncation": signals.TIMED_OUT,
}


@dataclass(frozen=True)
class Observation:
    name: str
    func: Any
    scale: float
    offset: int  # of its first column
    size: int  # of all its columns
    unit: str
    history: int  # how many earlier values follow the present one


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
class End:
    func: Any
    ending: int
    has_threshold: bool


@dataclass(frozen=True)
class Terms:
    policy: tuple[Observation, ...]
    privileged: tuple[Observation, ...]
    rewards: tuple[Reward, ...]
    conditions: tuple[Condition, ...]
    bonuses: tuple[float, ...]  # by stage
    terminations: tuple[End, ...]

    @property
    def reward_names(self) -> tuple[str, ...]:
        """Every column of the reward. Stage bonuses, if there are any, come last."""
        return tuple(reward.name for reward in self.rewards) + (("stage_bonus",) if self.bonuses else ())


def resolve_terms(task: TaskConfig) -> Terms:
    stages = task.staged_reward.stages if task.staged_reward else ()
    plain = [_reward(task, name, f"task.rewards.{name}", term, EVERY_STAGE) for name, term in task.rewards.items()]
    staged = [
        _reward(task, name, f"task.staged_reward.stages.{index}.rewards.{name}", term, index, prefix=f"{stage.name}/")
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
        terminations=tuple(map(_end, task.ends)),
    )


def _end(end: Termination) -> End:
    key = f"task.terminations ({end.name})"
    func = _with_threshold(_function(end.func or end.name, terminations, key, (2, 3)), end.threshold, key)
    return End(func, _ENDING_OF_NAME.get(end.name, _ENDING_OF_KIND[end.kind]), end.threshold is not None)


def _layout(group: str, terms: dict[str, ObservationTerm]) -> tuple[Observation, ...]:
    layout, offset = [], 0
    for name, term in terms.items():
        key = f"task.observations.{group}.{name}"
        func = _function(term.func or name, observations, key, arguments=(1, 2))
        returned = inspect.get_annotations(func.func, eval_str=True).get("return")
        if returned is None:
            raise HardpanError(f"{key}: its function needs a return annotation, float or a Warp vector.")
        size = wp.types.type_size(returned) * (1 + term.history)
        layout.append(Observation(name, func, term.scale, offset, size, inspect.getdoc(func.func) or "", term.history))
        offset += size
    return tuple(layout)


def _reward(task: TaskConfig, name: str, key: str, term: RewardTerm, stage: int, prefix: str = "") -> Reward:
    reference, threshold = term.func or name, term.threshold
    is_terminal = term.kind == "terminal" and ":" not in reference
    # An outcome may be called `lift` or `fill`, as a built-in reward is.
    names_outcome = is_terminal and (reference in task.outcomes or not hasattr(rewards, reference))
    if threshold is None and (names_outcome or reference in SCOOP_OUTCOMES):
        if reference not in task.outcomes and not hasattr(terminations, reference):
            warn(f"{key} is never paid: the task has no such outcome. {nearest_choice(reference, task.outcomes)}")
        func = rewards._ended_as
        threshold = task.outcomes.index(reference) if reference in task.outcomes else _NO_OUTCOME
    else:
        func = _with_threshold(_function(reference, rewards, key, (2, 3)), threshold, key)
    return Reward(prefix + name, func, term.kind, term.weight, threshold, stage)


def _with_threshold(func: Any, threshold: float | None, key: str) -> Any:
    if (len(func.input_types) == 3) != (threshold is not None):
        raise HardpanError(f"{key}: this term {'needs a' if threshold is None else 'takes no'} threshold.")
    return func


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
    choices = {found: value for found, value in vars(module).items() if _is_term_of(module, found, value)}
    if name not in choices:
        raise HardpanError(f"{key}: {module.__name__} has no @wp.func '{name}'. {nearest_choice(name, choices)}")
    if len(choices[name].input_types) not in arguments:
        raise HardpanError(f"{key}: '{name}' must take {' or '.join(map(str, arguments))} arguments.")
    return choices[name]


def _is_term_of(module: ModuleType, name: str, value: object) -> bool:
    """What the module imports is none of its terms. Warp's built-ins have no Python function behind them."""
    func = value.func if isinstance(value, wp.Function) else None
    return func is not None and func.__module__ == module.__name__ and not name.startswith("_")

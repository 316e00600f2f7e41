"""Rubrics: they score an episode from its privileged state, apart from any reward that it was trained on."""

import math
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from hardpan.config.names import SCOOP_OUTCOMES
from hardpan.config.schema.task import TaskConfig
from hardpan.errors import HardpanError, nearest_choice
from hardpan.evaluation.metrics.measures import DWELL_BAND, soil_on_offer
from hardpan.viewing.trajectory import Array, Trajectory

StageKind = Literal["live", "once", "final"]

_ROUNDING = 1e-6  # a float32 signal at its threshold can fall this far short of 1
# No single pass takes the corners: the edge needs some way to get down to the target.
_SHARE_OF_THE_OFFER = 0.8


class RubricError(HardpanError, ValueError):
    """A rubric is malformed, or one of its stages gave something that cannot be scored."""


@dataclass(frozen=True)
class Stage:
    """One thing that a good episode does. `value` is clamped to 0..1, and NaN counts as 0.

    A `live` stage counts its current value and a `once` stage its best so far; both give a value for each frame.
    A `final` stage gives one value at the end. It adds nothing to the score, and withholds success when below 1.
    """

    name: str
    kind: StageKind
    value: Callable[[Trajectory], ArrayLike]
    weight: float = 1.0
    description: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise RubricError("A rubric's stage needs a name.")
        if self.kind not in (kinds := get_args(StageKind)):
            raise RubricError(f"Stage '{self.name}' has no kind '{self.kind}'. {nearest_choice(str(self.kind), kinds)}")
        if isinstance(self.weight, bool) or not isinstance(self.weight, Real) or not 0 < self.weight < math.inf:
            raise RubricError(f"Stage '{self.name}' has the weight {self.weight!r}; it must be a positive number.")
        if not callable(self.value):
            raise RubricError(f"The value of stage '{self.name}' must be a function of a trajectory.")

    def evaluate(self, trajectory: Trajectory) -> Array:
        values = np.asarray(self.value(trajectory), dtype=float)
        wanted = () if self.kind == "final" else (trajectory.steps + 1,)
        if values.shape != wanted:
            raise RubricError(f"The {self.kind} stage '{self.name}' gave shape {values.shape}, and needs {wanted}.")
        clamped: Array = np.where(np.isnan(values), 0.0, np.clip(values, 0, 1))
        return np.maximum.accumulate(clamped) if self.kind == "once" else clamped


@dataclass(frozen=True)
class Rubric:
    """An episode passes when it ends with a score of at least `pass_score`, and every final stage holds."""

    name: str
    stages: Sequence[Stage]
    description: str = ""
    pass_score: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "stages", tuple(self.stages))
        if not all(isinstance(stage, Stage) for stage in self.stages):
            raise RubricError(f"The stages of rubric '{self.name}' must all be Stage objects.")
        if all(stage.kind == "final" for stage in self.stages):
            raise RubricError(f"Rubric '{self.name}' needs a live or once stage: final ones only withhold success.")
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise RubricError(f"The stages of rubric '{self.name}' need different names.")
        if not isinstance(self.pass_score, Real) or not 0 < self.pass_score <= 1:
            raise RubricError(f"The pass_score of rubric '{self.name}' must lie above 0, and at most at 1.")

    def judge(self, trajectory: Trajectory) -> dict[str, Any]:
        """The fields that the rubric adds to an episode's record."""
        scored = [stage for stage in self.stages if stage.kind != "final"]
        values = [stage.evaluate(trajectory) for stage in scored]
        progress = np.average(values, axis=0, weights=[stage.weight for stage in scored])
        finals = {stage.name: float(stage.evaluate(trajectory)) for stage in self.stages if stage.kind == "final"}
        details = {name: {"value": value, "passed": value >= 1 - _ROUNDING} for name, value in finals.items()}
        reached = bool(progress[-1] >= self.pass_score - _ROUNDING)
        return {
            "rubric_passed": reached and all(detail["passed"] for detail in details.values()),
            "score": float(progress[-1]),
            "peak_score": float(progress.max()),
            "progress": progress.round(3).tolist(),
            "final_stages": details,
        }

    def describe(self) -> dict[str, Any]:
        """What is stored beside the verdicts, so that they can be read without this code."""
        stages = [
            {"name": stage.name, "kind": stage.kind, "weight": float(stage.weight), "description": stage.description}
            for stage in self.stages
        ]
        return {"name": self.name, "description": self.description, "pass_score": self.pass_score, "stages": stages}


def _load(trajectory: Trajectory) -> Array:
    """The fill, as a share of what was there to take. A thin cut cannot fill the bucket, and need not."""
    rules, (_, offered) = trajectory.setting.rules, soil_on_offer(trajectory)
    wanted = min(max(_SHARE_OF_THE_OFFER * offered, rules.close_fill), rules.full_fill)
    return np.minimum(trajectory["fill_ratio"] / max(wanted, 1e-6), 1)


def _curled(trajectory: Trajectory) -> Array:
    load: Array = _load(trajectory) * trajectory["curl"]
    return load


def _lifted(trajectory: Trajectory) -> Array:
    load: Array = _load(trajectory) * trajectory["high"]
    return load


def _kept_to_the_target(trajectory: Trajectory) -> bool:
    return not np.any(trajectory["target_error"] < -DWELL_BAND)


SCOOP = Rubric(
    name="scoop",
    description="Enter the soil, take what lies above the target, and lift it out curled, without digging too deep.",
    stages=(
        Stage("entered", "once", lambda played: played["ever_in_soil"], 1, "The edge has been in the soil."),
        Stage("loaded", "live", _load, 5, "The bucket is full, or holds most of what lay above the target."),
        Stage("curled", "live", _curled, 2, "That load is in a curled bucket."),
        Stage("lifted", "live", _lifted, 2, "That load is clear of the ground."),
        Stage("finished", "final", lambda played: played.outcome in SCOOP_OUTCOMES, 1, "A desired outcome ended it."),
        Stage("no_over_dig", "final", _kept_to_the_target, 1, "The edge never went 5 cm below the target."),
    ),
)


def _succeeded(trajectory: Trajectory) -> Array:
    at_the_end: Array = trajectory["outcome"] >= 0
    return at_the_end & (trajectory.outcome_kind == "success")


OUTCOME = Rubric(
    name="outcome",
    description="End in one of the task's successes.",
    stages=(Stage("succeeded", "live", _succeeded, 1, "A success ended it."),),
)


def default_rubric(task: TaskConfig) -> Rubric:
    return SCOOP if task.is_scoop else OUTCOME


def load_rubric(reference: str | None) -> Rubric | None:
    """The rubric at `package.module:NAME`."""
    if reference is None:
        return None
    try:
        rubric = pkgutil.resolve_name(reference)
    except RubricError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise RubricError(f"rubric: cannot load '{reference}' ({error}). Write it as package.module:NAME.") from error
    if not isinstance(rubric, Rubric):
        raise RubricError(f"rubric: '{reference}' is a {type(rubric).__name__}, not a hardpan.evaluation.Rubric.")
    return rubric

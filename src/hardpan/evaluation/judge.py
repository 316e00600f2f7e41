"""Rubrics: they score an episode from its privileged state, apart from any reward that it was trained on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from hardpan.errors import HardpanError, nearest_choice
from hardpan.formats.trajectory import Array, Trajectory

StageKind = Literal["live", "once", "final"]

_ROUNDING = 1e-6  # a float32 signal at its threshold can fall this far short of 1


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

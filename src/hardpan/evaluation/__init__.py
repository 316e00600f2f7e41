"""Benchmarks: contracts, rollouts, metrics, comparison, diagnosis, replay, the leaderboard and promotion."""

from typing import TYPE_CHECKING, Any

from hardpan.evaluation.rubrics import Rubric, Stage

if TYPE_CHECKING:
    from hardpan.evaluation.benchmark import evaluate

__all__ = ["Rubric", "Stage", "evaluate"]


def __getattr__(name: str) -> Any:
    """`evaluate` loads on first use, so that reading a result does not wait for the benchmark's imports."""
    if name != "evaluate":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from hardpan.evaluation.benchmark import evaluate

    return evaluate

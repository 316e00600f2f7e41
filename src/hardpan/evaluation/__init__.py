"""Contracts, recorded rollouts and the judge."""

from typing import TYPE_CHECKING, Any

from hardpan.evaluation.judge import Rubric, Stage

if TYPE_CHECKING:
    from hardpan.evaluation.api import evaluate

__all__ = ["Rubric", "Stage", "evaluate"]


def __getattr__(name: str) -> Any:
    """`evaluate` loads on first use, so that a contract's hash costs neither torch nor Warp."""
    if name != "evaluate":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from hardpan.evaluation.api import evaluate

    return evaluate

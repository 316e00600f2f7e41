"""What a planner asks for: the next scoop."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from hardpan.studies.workspace.options import Planner
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Earthwork, Map
from hardpan.studies.workspace.window import Window


@dataclass(frozen=True)
class Aim:
    reach: float  # [m]
    bearing: float  # [rad]
    expected_m3: float  # above the design along the stroke, up to a bucketful


@dataclass(frozen=True)
class NextScoop:
    window: Window
    target: Map  # what the policy is to follow there, which may lie above the design
    aims: Sequence[Aim]  # the first that the arm reaches is taken
    finishing: bool = False


class ScoopPlanner(Protocol):
    def options(self, surface: Map, tried: Sequence[Attempt]) -> Iterator[NextScoop]:
        """Best first. `tried` are the latest scoops of the present policies and config, in order.

        The answer depends on these two alone, so that a job that is resumed goes on as it would have.
        """

    def why_stopped(self, work: Earthwork, surface: Map, tried: Sequence[Attempt]) -> str:
        """When no option is left, or the arm reaches none."""


def is_fruitless(attempt: Attempt, planner: Planner) -> bool:
    return attempt.useful_m3 < planner.min_progress_m3


def no_progress(tried: Sequence[Attempt], count: int, planner: Planner) -> str | None:
    """A reason to stop, if the latest `count` scoops were all fruitless."""
    latest = tried[: -count - 1 : -1]
    if len(latest) < count or not all(is_fruitless(attempt, planner) for attempt in latest):
        return None
    outcomes = Counter(attempt.outcome for attempt in latest).most_common()
    return (
        f"No progress: each of the last {count} scoops took under {planner.min_progress_m3:g} m³ of what is "
        f"left to dig. They ended: {', '.join(f'{times} {outcome}' for outcome, times in outcomes)}."
    )


def too_deep(work: Earthwork, tolerance: float) -> str:
    return (
        f"Nothing is left to dig, but {1 - work.met_share:.1%} of the area was dug too deep: up to "
        f"{work.max_overdig_m:.3f} m below the design, where the tolerance is {tolerance:g} m."
    )

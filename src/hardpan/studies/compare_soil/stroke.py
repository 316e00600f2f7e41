"""What an episode tells of its soil, measured in the same way in every model.

A policy reacts to the soil, so its path differs between models. Dividing by what the edge swept takes most of that out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hardpan.evaluation.metrics.measures import Figures, without_invalid_end
from hardpan.viewing.trajectory import Array, Trajectory


@dataclass(frozen=True)
class Stroke:
    """The steps in which the edge advanced towards the machine through ground that it had not yet passed."""

    frames: Array  # at which they end
    advance: Array  # [m]
    depth: Array  # [m] below the surface on which the episode began, so a heap does not count
    draft: Array  # [N] the soil's force against the advance
    upward: Array  # [N]
    fill: Array

    @classmethod
    def of(cls, played: Trajectory) -> Self:
        sound, terrain = without_invalid_end(played), played.terrain
        reach, height = sound["edge"].astype(float).T
        below = np.maximum(terrain.section(terrain.start, sound["q"][:, 0], reach) - height, 0)
        passed = np.minimum.accumulate(np.where(below > 0, reach, np.inf))
        advance, depth = np.minimum(passed, reach)[:-1] - reach[1:], (below[:-1] + below[1:]) / 2
        steps = np.flatnonzero((advance > 0) & (depth > 0))
        draft, _, upward = sound["soil_force"][steps + 1].astype(float).T
        return cls(steps + 1, advance[steps], depth[steps], draft, upward, sound["fill_ratio"][steps])

    def means_where(self, measure: str, low: float, high: float) -> Array:
        """Depth, draft and upward force, over the distance that was cut with `measure` in this range. NaN if none."""
        weights = self.advance * ((low <= getattr(self, measure)) & (getattr(self, measure) < high))
        columns = np.stack([self.depth, self.draft, self.upward])
        return columns @ weights / weights.sum() if weights.any() else np.full(3, np.nan)


def ground_left(played: Trajectory) -> Array:
    """[m] the map at the last sound frame."""
    assert played.terrain.heights is not None
    heights: Array = played.terrain.heights[without_invalid_end(played).steps]
    return heights


def without_frames(played: Trajectory) -> Trajectory:
    """With all that is measured here, but little memory: no particles, and each frame's map is the last one."""
    assert played.terrain.heights is not None
    heights = np.broadcast_to(ground_left(played).copy(), played.terrain.heights.shape)
    return replace(played, particles=None, terrain=replace(played.terrain, heights=heights))


def soil_figures(played: Trajectory, baseline: Trajectory) -> Figures:
    """`baseline` is the same episode in the first model."""
    stroke, terrain, bucket = Stroke.of(played), played.terrain, played.setting.machine.bucket
    lane = float(terrain.y[1] - terrain.y[0]) if len(terrain.y) > 1 else bucket.width
    cell_area = lane * float(terrain.x[1] - terrain.x[0])
    change, baseline_change = (ground_left(one) - terrain.start for one in (played, baseline))
    disturbed = np.maximum(np.abs(change), np.abs(baseline_change)) > 0.01 * played.setting.machine.size
    apart = (change - baseline_change)[disturbed]
    fill = without_invalid_end(played)["fill_ratio"]
    return {
        "swept_m3": bucket.width * float(stroke.depth @ stroke.advance),
        "draft_work_j": float(stroke.draft @ stroke.advance),
        "gained_m3": bucket.capacity * float(fill[-1] - fill[0]),
        "lowered_m3": cell_area * float(np.maximum(-change, 0).sum()),
        "raised_m3": cell_area * float(np.maximum(change, 0).sum()),
        "ground_apart_m": None if played is baseline or not len(apart) else float(np.sqrt(np.mean(apart**2))),
    }

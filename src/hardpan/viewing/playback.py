"""A trajectory at any moment, between its recorded frames too."""

import math
from dataclasses import dataclass

import numpy as np

from hardpan.viewing import palette
from hardpan.viewing.excavator import Excavator, Pose
from hardpan.viewing.trajectory import Array, Trajectory


@dataclass(frozen=True)
class Section:
    """The surfaces [m] in the arm's plane, over `distance` [m] from the turn axis."""

    distance: Array
    ground: Array
    surface: Array
    target: Array

    def ground_at(self, distance: float) -> float:
        return float(np.interp(distance, self.distance, self.ground))


@dataclass(frozen=True)
class Moment:
    step: float
    frame: int
    """The recorded frame whose forces and gates hold: that of the step which is under way."""
    time: float
    pose: Pose
    turn: float
    fill_ratio: float
    heights: Array
    section: Section


class Playback:
    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory
        self.machine = trajectory.setting.machine
        self.has_lanes = len(trajectory.terrain.y) > 1
        links = trajectory.link_points
        state = np.column_stack([links[..., 0] + 1j * links[..., 1], trajectory["q"][:, 0], trajectory["fill_ratio"]])
        # An episode that ends in `invalid_state` is shown in the last pose that it had.
        frames = np.arange(len(state))
        self._state = state[np.maximum.accumulate(np.where(np.isfinite(state).all(axis=1), frames, 0))]
        self.pins: Array = self._state[:, :4]
        """Boom pivot, boom tip, bucket pivot and edge as outward + 1j * up, shape (frames, 4)."""
        self.turns: Array = self._state[:, 4].real
        first = self.at(0)
        self.excavator = Excavator(self.machine, first.section.ground_at)

    def at(self, step: float) -> Moment:
        step = min(max(step, 0), self.trajectory.steps)
        before, after = math.floor(step), math.ceil(step)
        *pins, turn, fill = self._state[before] + (step - before) * (self._state[after] - self._state[before])
        pose = Pose(*map(complex, pins))
        heights = self._heights(before, after, pose.edge.real, turn.real)
        time = float(self.trajectory["time"][0]) + step * self.trajectory.setting.policy_dt
        section = self._section(heights, turn.real)
        return Moment(step, after, time, pose, float(turn.real), float(fill.real), heights, section)

    def signal(self, name: str, moment: Moment) -> Array:
        return np.asarray(np.nan_to_num(self.trajectory[name][moment.frame], posinf=0, neginf=0))

    def verdict(self, moment: Moment) -> tuple[str, str] | None:
        """The outcome and its colour, once the episode has ended."""
        outcome = self.trajectory.outcome
        if outcome is None or moment.step < self.trajectory.steps:
            return None
        return outcome, {"success": palette.GOOD, "negative": palette.BAD}.get(
            str(self.trajectory.outcome_kind), palette.MUTED
        )

    def caption(self) -> str:
        label, trajectory = self.trajectory.label, self.trajectory
        parts = [
            label.case,
            "out of distribution" if label.out_of_distribution else "",
            f"env {label.env}, episode {label.index}" if label.policy else "",
            "" if label.level is None else f"level {label.level}",
            f"cohesion {trajectory['soil.cohesion'][0] / 1000:.0f} kPa",
        ]
        return "  ·  ".join(filter(None, parts))

    def _heights(self, before: int, after: int, edge: float, turn: float) -> Array:
        terrain = self.trajectory.terrain
        if terrain.heights is None:
            return terrain.start
        # Blending the two maps would make the ground sink. It vanishes where the edge has passed.
        distance = terrain.x * math.cos(turn) + terrain.y[:, None] * math.sin(turn)
        heights = np.where(distance > edge, terrain.heights[after], terrain.heights[before])
        return np.where(np.isfinite(heights), heights, terrain.start)

    def _section(self, heights: Array, turn: float) -> Section:
        terrain = self.trajectory.terrain
        near, far = float(terrain.x[0]), float(terrain.x[-1])
        ground, surface, target = (
            terrain.section(map_, turn, terrain.x) for map_ in (terrain.ground, heights, terrain.target)
        )
        # Off the map the ground runs on level, and falls or rises to the footing under the machine.
        blend = np.linspace(0, 1, 9)[:-1]
        distance = np.concatenate([[-10 * far], near * blend, terrain.x, [10 * far]])
        footing = np.concatenate([[0], ground[0] * blend**2 * (3 - 2 * blend)])
        return Section(
            distance,
            ground=np.concatenate([footing, ground, ground[-1:]]),
            surface=np.concatenate([footing, surface, ground[-1:]]),
            target=np.concatenate([np.full(len(footing), np.nan), target, [np.nan]]),
        )

"""A trajectory at any moment, between its recorded frames too, with the overlays that `debug_vis` draws."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from hardpan.config.names import PLANAR_TASK, TURN_TASK
from hardpan.viewing import palette
from hardpan.viewing.excavator import Excavator, Pose
from hardpan.viewing.particles import Particles
from hardpan.viewing.shapes import Points, points
from hardpan.viewing.trajectory import Array, Trajectory

FORCE_PER_METRE = 50_000.0  # [N] that an arrow one metre long stands for, on generic_14t
SPEED_PER_METRE = 0.5  # [m/s] likewise. Speeds grow with a machine as its picture does, so this suits any
_LONGEST_ARROW = 3.0  # [m] times the machine's size
_BUCKET_FORCE = 102e3  # [N] generic_14t's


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


@dataclass(frozen=True)
class Arrow:
    name: str
    start: complex
    end: complex
    leftward: float  # [m] by which the end lies off the arm's plane
    colour: str
    reading: str


@dataclass(frozen=True)
class Gate:
    name: str
    line: Points
    label_at: complex
    passed: bool
    reading: str

    @property
    def colour(self) -> str:
        return palette.GOOD if self.passed else palette.MUTED


class Playback:
    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory
        self.machine = machine = trajectory.setting.machine
        self.size = machine.size
        """The factor on margins and overlays."""
        strength = machine.joints.J_EE_PITCH.effort / machine.bucket.length / _BUCKET_FORCE if machine.is_sized else 1
        self._force_per_metre = FORCE_PER_METRE * strength / self.size
        self.has_lanes = len(trajectory.terrain.y) > 1
        links = trajectory.link_points
        state = np.column_stack([links[..., 0] + 1j * links[..., 1], trajectory["q"][:, 0], trajectory["fill_ratio"]])
        # An episode that ends in `invalid_state` is shown in the last pose that it had.
        frames = np.arange(len(state))
        self._state = state[np.maximum.accumulate(np.where(np.isfinite(state).all(axis=1), frames, 0))]
        self.pins: Array = self._state[:, :4]
        """Boom pivot, boom tip, bucket pivot and edge as outward + 1j * up, shape (frames, 4)."""
        self.turns: Array = self._state[:, 4].real
        recorded = trajectory.particles
        self.particles = None if recorded is None else Particles(recorded, trajectory.terrain, self.size)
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
        colours = {"success": palette.GOOD, "negative": palette.BAD}
        return outcome, colours.get(str(self.trajectory.outcome_kind), palette.MUTED)

    def caption(self) -> str:
        label, trajectory = self.trajectory.label, self.trajectory
        task = trajectory.setting.task
        parts = [
            "" if task.startswith((PLANAR_TASK, TURN_TASK)) else f"task {task}",
            label.case,
            "out of distribution" if label.out_of_distribution else "",
            f"env {label.env}, episode {label.index}" if label.policy else "",
            "" if label.level is None else f"level {label.level}",
            f"cohesion {trajectory['soil.cohesion'][0] / 1000:.0f} kPa",
        ]
        return "  ·  ".join(filter(None, parts))

    def failure_wedge(self, moment: Moment) -> Points:
        """The triangle of soil between the bottom plate and the plane along which it fails. Empty out of the soil."""
        edge = moment.pose.edge
        depth, failure_angle = (float(self.signal(name, moment)) for name in ("depth", "failure_angle"))
        if depth <= 0 or failure_angle <= 0:
            return points()
        rake = max(float(self.signal("rake", moment)), 0.35)
        return edge + depth * points(0, 1j - 1 / math.tan(max(failure_angle, 0.1)), 1j + 1 / math.tan(rake))

    def arrows(self, moment: Moment) -> list[Arrow]:
        edge = moment.pose.edge

        def arrow(name: str, channel: str, per_metre: float, colour: str, reading: str, unit: float) -> Arrow:
            vector = self.signal(channel, moment)
            size = float(np.linalg.norm(vector.astype(float)))
            outward, leftward, up = vector / max(per_metre, size / (_LONGEST_ARROW * self.size))
            return Arrow(name, edge, edge + complex(outward, up), float(leftward), colour, reading.format(size / unit))

        kilonewtons = "{:.1f} kN" if self.size < 0.7 else "{:.0f} kN"
        return [
            arrow("soil force", "soil_force", self._force_per_metre, palette.FORCE, kilonewtons, 1000),
            arrow("edge speed", "edge_velocity", SPEED_PER_METRE, palette.VELOCITY, "{:.2f} m/s", 1),
        ]

    def gates(self, moment: Moment) -> list[Gate]:
        """In a scoop, the lines that the edge must pass to be high and close, and the bottom plate to be curled."""
        if not self.trajectory.setting.is_scoop:
            return []
        limits, section, edge = self.trajectory.setting.rules, moment.section, moment.pose.edge
        on_map, size = np.isfinite(section.target), self.size
        footing = section.ground_at(limits.close)
        height, rake = (float(self.signal(name, moment)) for name in ("height", "rake"))
        high = section.distance[on_map] + 1j * (section.ground[on_map] + limits.high)
        curl = points(edge, edge + cmath.rect(1.1 * size, -limits.curl))
        close = limits.close + 1j * (footing + size * points(-0.45, 1.6))
        shown = {
            "high": (high, high[-1] + size * (-0.3 + 0.14j), f"{height:z.2f} / {limits.high:.2f} m"),
            "curl": (curl, curl[-1] + size * 0.22, f"{-rake:z.2f} / {limits.curl:.2f} rad"),
            "close": (close, close[-1] + size * 0.14j, f"{edge.real:.2f} / {limits.close:.2f} m"),
        }
        return [
            Gate(name, line, label_at, bool(self.signal(name, moment)), reading.replace("-", "−"))
            for name, (line, label_at, reading) in shown.items()
        ]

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

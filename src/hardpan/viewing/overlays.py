"""What `debug_vis` adds, in the arm's plane. The frames and the 3-D viewer both draw these."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from hardpan.viewing import palette
from hardpan.viewing.playback import Moment, Playback
from hardpan.viewing.shapes import Points, points

FORCE_PER_METRE = 50_000.0  # [N] that an arrow one metre long stands for
SPEED_PER_METRE = 0.5  # [m/s] likewise
_LONGEST_ARROW = 3.0  # [m]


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


def failure_wedge(playback: Playback, moment: Moment) -> Points:
    """The triangle of soil between the bottom plate and the plane along which it fails. Empty out of the soil."""
    edge = moment.pose.edge
    depth, failure_angle = (float(playback.signal(name, moment)) for name in ("depth", "failure_angle"))
    if depth <= 0 or failure_angle <= 0:
        return points()
    rake = max(float(playback.signal("rake", moment)), 0.35)
    return edge + depth * points(0, 1j - 1 / math.tan(max(failure_angle, 0.1)), 1j + 1 / math.tan(rake))


def arrows(playback: Playback, moment: Moment) -> list[Arrow]:
    edge = moment.pose.edge

    def arrow(name: str, channel: str, per_metre: float, colour: str, reading: str, unit: float) -> Arrow:
        vector = playback.signal(channel, moment)
        size = float(np.linalg.norm(vector.astype(float)))
        outward, leftward, up = vector / max(per_metre, size / _LONGEST_ARROW)
        return Arrow(name, edge, edge + complex(outward, up), float(leftward), colour, reading.format(size / unit))

    return [
        arrow("soil force", "soil_force", FORCE_PER_METRE, palette.FORCE, "{:.0f} kN", 1000),
        arrow("edge speed", "edge_velocity", SPEED_PER_METRE, palette.VELOCITY, "{:.2f} m/s", 1),
    ]


def gates(playback: Playback, moment: Moment) -> list[Gate]:
    """Lines that the edge must pass to be high and close, and that the bottom plate must pass to be curled."""
    limits, section, edge = playback.trajectory.setting.rules, moment.section, moment.pose.edge
    on_map = np.isfinite(section.target)
    footing = section.ground_at(limits.close)
    height, rake = (float(playback.signal(name, moment)) for name in ("height", "rake"))
    high = section.distance[on_map] + 1j * (section.ground[on_map] + limits.high)
    curl = points(edge, edge + cmath.rect(1.1, -limits.curl))
    close = limits.close + 1j * (footing + points(-0.45, 1.6))
    shown = {
        "high": (high, high[-1] - 0.3 + 0.14j, f"{height:z.2f} / {limits.high:.2f} m"),
        "curl": (curl, curl[-1] + 0.22, f"{-rake:z.2f} / {limits.curl:.2f} rad"),
        "close": (close, close[-1] + 0.14j, f"{edge.real:.2f} / {limits.close:.2f} m"),
    }
    return [
        Gate(name, line, label_at, bool(playback.signal(name, moment)), reading.replace("-", "−"))
        for name, (line, label_at, reading) in shown.items()
    ]

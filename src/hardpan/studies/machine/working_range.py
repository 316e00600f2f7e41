"""Where the bucket's edge can go, as on a maker's sheet. Points are complex: outward from the turn axis, and up."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardpan.config.arm import CUTTING_RAKE, arm_postures, level_stroke
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.task import Rules
from hardpan.viewing import palette
from hardpan.viewing.figures import save_figure

_RINGS, _OUTLINE_POINTS = 120, 1500
_BODY = 0.15  # of the arm's length: an edge this near the boom's pivot would be inside the machine

Points = NDArray[np.complex128]


class WorkingRange:
    def __init__(self, machine: MachineConfig) -> None:
        self.machine, self.pivot = machine, complex(*machine.boom_pivot)
        boom, stick, telescope, bucket = machine.joints.arm_ranges
        steps = (101, 41, 81) if machine.telescope else (201, 1, 201)
        elbow, extension, wrist = np.meshgrid(*map(np.linspace, *zip(stick, telescope, bucket, strict=True), steps))
        forearm = machine.stick.length + extension + machine.bucket.length * np.exp(-1j * wrist)
        edges = (machine.boom.length + forearm * np.exp(-1j * elbow)).ravel()
        edges = edges[np.abs(edges) >= min(_BODY * machine.arm_length, np.abs(edges).max())]
        # The boom sweeps each posture of stick and bucket along an arc around its pivot.
        self._radius, self._lowest, self._highest = np.abs(edges), np.angle(edges) - boom[1], np.angle(edges) - boom[0]

    def furthest(self, direction: complex) -> complex:
        """The point that lies furthest in this direction."""
        points = self._radius * np.exp(1j * np.clip(np.angle(direction), self._lowest, self._highest))
        return self.pivot + complex(points[np.argmax((points / direction).real)])

    def outline(self) -> Points:
        order = np.argsort(self._radius)
        # In each ring around the pivot, the lowest and the highest point. The last ring is the longest posture alone.
        bounds = np.searchsorted(self._radius[order], np.linspace(self._radius.min(), self._radius.max(), _RINGS))
        rings = [ring for ring in np.split(order, bounds) if len(ring)]
        low = [ring[self._lowest[ring].argmin()] for ring in rings]
        high = [ring[self._highest[ring].argmax()] for ring in reversed(rings)]
        radius = self._radius[[*low, *high, low[0]]]
        angle = np.concatenate([self._lowest[low], self._highest[high], self._lowest[low[:1]]])
        corners = np.cumsum([0, *np.hypot(np.diff(radius), radius[1:] * np.diff(angle))])
        between = np.union1d(corners, np.linspace(0, corners[-1], _OUTLINE_POINTS))
        radius, angle = np.interp(between, corners, radius), np.interp(between, corners, angle)
        return np.asarray(self.pivot + radius * np.exp(1j * angle))

    def arm(self) -> Points:
        """The pivots and the edge: at the start of a level cut, or else with each joint halfway."""
        machine, q = self.machine, np.mean(self.machine.joints.arm_ranges, axis=1)
        if stroke := level_stroke(machine):
            postures, possible = arm_postures(machine, np.interp(0.8, (0, 1), stroke), 0.0, CUTTING_RAKE, 6)
            q = postures[possible.argmax()]
        lengths = np.array([machine.boom.length, machine.stick.length + q[2], machine.bucket.length])
        return np.cumsum([self.pivot, *(lengths * np.exp(-1j * np.cumsum(q[[0, 1, 3]])))])

    def plot(self, path: Path, rules: Rules | None) -> None:
        """With the gates of a scoop, if `rules` are given."""
        from matplotlib.figure import Figure  # slow to import

        machine, outline, arm = self.machine, self.outline(), self.arm()
        figure = Figure(figsize=(7, 7.5), dpi=110, layout="constrained")
        axes = figure.subplots()
        axes.axhspan(-100, 0, color=palette.SOIL_REMOVED, zorder=0)
        axes.axvline(0, color=palette.MUTED, linewidth=0.8, linestyle="-.")
        axes.fill(outline.real, outline.imag, facecolor=palette.TARGET, alpha=0.12, label="the edge's range")
        axes.plot(outline.real, outline.imag, color=palette.TARGET, linewidth=1.2)
        half = machine.base.tracks.length / 2 if machine.base.tracks else 0.25 * machine.arm_length
        height = self.pivot.imag
        axes.fill_between([-half, half], 0, 0.45 * height, color=palette.STEEL, zorder=2)
        axes.fill_between([-1.1 * half, self.pivot.real], 0.5 * height, 1.25 * height, color=palette.PAINT, zorder=2)
        axes.plot(arm.real, arm.imag, "o-", color=palette.PAINT_SHADE, linewidth=4, markerfacecolor=palette.INK)
        if stroke := level_stroke(machine):
            axes.plot(stroke, (0, 0), color=palette.FORCE, linewidth=3, label="the longest level cut")
        if rules:
            label = "where a scoop ends: close and high"
            box = [rules.min_reach, rules.close], rules.high, rules.max_height
            axes.fill_between(*box, color=palette.GOOD, alpha=0.25, linewidth=0, label=label)
        for name, direction, offset in (("reach", 1, (6, 0)), ("depth", -1j, (0, -14)), ("height", 1j, (0, 8))):
            point = self.furthest(direction)
            axes.plot(point.real, point.imag, ".", color=palette.INK)
            text = f"{name} {(point / direction).real:.2f} m"
            axes.annotate(text, (point.real, point.imag), offset, textcoords="offset points")
        margin = 0.08 * machine.arm_length
        axes.set(
            title=f"{machine.name}: working range".replace("$", r"\$"),
            xlabel="from the turn axis [m]",
            ylabel="above the ground [m]",
            xlim=(min(-1.1 * half, outline.real.min()) - margin, outline.real.max() + 4 * margin),
            ylim=(min(outline.imag.min(), 0) - margin, max(outline.imag.max(), height) + margin),
            aspect="equal",
        )
        axes.grid(color=palette.RULE, linewidth=0.6)
        axes.set_axisbelow(True)
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
        save_figure(figure, path)

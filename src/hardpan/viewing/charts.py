"""The signals that run beside the picture."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from matplotlib.ticker import MaxNLocator

from hardpan.config.names import JOINTS
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, View
from hardpan.viewing.playback import Moment
from hardpan.viewing.shapes import points
from hardpan.viewing.trajectory import Array, Trajectory

_TRACKING_BAND_CM = 5


@dataclass(frozen=True)
class Chart:
    """Curves with one value for each frame of the trajectory. A NaN leaves a gap."""

    title: str
    curves: Mapping[str, Array]
    limits: tuple[float, float]
    reading: str = "{:.2f}"
    """How the present value of a lone curve is written. Several curves get a legend instead."""
    colours: Mapping[str, str] = field(default_factory=dict)
    band: tuple[float, float] | None = None
    marks: tuple[float, ...] = ()

    def colour(self, name: str) -> str:
        return self.colours.get(name, palette.CURVES[list(self.curves).index(name) % len(palette.CURVES)])


def standard_charts(trajectory: Trajectory) -> list[Chart]:
    """Depth error, a scoop's fill or else the edge's depth, and applied torque for each driven joint."""
    setting, rules, size = trajectory.setting, trajectory.setting.rules, trajectory.setting.machine.size
    error = 100 * trajectory["target_error"]
    # The scale suits the cut, and lets the approach and the lift run off its top.
    cutting = error[(trajectory["in_soil"] > 0) & np.isfinite(error)]
    highest = max(25 * size, 1.15 * cutting.max()) if len(cutting) else 50 * size
    lowest = -max(130 * rules.max_overshoot, 0.15 * highest)
    names = {joint: joint.rpartition("_")[2].lower() for joint in setting.joints}
    torques = {name: trajectory["tau_applied"][:, JOINTS.index(joint)] for joint, name in names.items()}
    torque_limit = max(1.25, min(np.abs(np.nan_to_num(trajectory["tau_applied"])).max() + 0.1, 3))
    if setting.is_scoop:
        fill, gates = {"fill": trajectory["fill_ratio"]}, (rules.close_fill, rules.full_fill)
        fullest = max(float(np.nan_to_num(fill["fill"], posinf=0).max()), 1) + 0.1  # particles heap above the rim
        progress = Chart("Bucket fill", fill, (-0.04, fullest), "{:.0%}", {"fill": palette.LOAD}, marks=gates)
    else:
        depth = 100 * trajectory["depth"]
        deepest = max(10 * size, 1.15 * depth[np.isfinite(depth)].max(initial=0))
        progress = Chart("Edge in the soil [cm]", {"depth": depth}, (-0.04 * deepest, deepest), "{:.1f}")
    return [
        Chart(
            "Edge above target [cm]",
            {"error": error},
            (lowest, highest),
            "{:+.1f}",
            band=(-_TRACKING_BAND_CM, _TRACKING_BAND_CM),
            marks=(-100 * rules.max_overshoot,) if "depth_overshoot" in setting.outcomes else (),
        ),
        progress,
        Chart(
            "Applied torque / limit",
            torques,
            (-torque_limit, torque_limit),
            colours={name: palette.CURVES[JOINTS.index(joint) - 1] for joint, name in names.items()},
            marks=(-1, 1),
        ),
    ]


class ChartView:
    """Axes and faint whole curves are drawn once. Each frame adds the part that has already happened."""

    def __init__(self, canvas: Canvas, box: Box, chart: Chart, times: Array, duration: float) -> None:
        self.canvas, self.chart = canvas, chart
        self._title = complex(box.left, box.top - 12)
        self._curves = {name: times + 1j * np.asarray(values, dtype=float) for name, values in chart.curves.items()}
        plot = Box(box.left + 34, box.bottom + 24, box.right, box.top - (46 if len(chart.curves) > 1 else 28))
        self.view = View(canvas, plot, Box(times[0], chart.limits[0], times[0] + 1.02 * duration, chart.limits[1]))
        canvas.text(self._title, chart.title, 14, bold=True, room=box.width - 64)
        self._axes()
        at = complex(plot.left, plot.top + 13)
        for name, curve in self._curves.items():
            self.view.line(curve, chart.colour(name), 1.2, alpha=0.25)
            if len(self._curves) > 1:
                canvas.page.line(points(at, at + 10), chart.colour(name), 3)
                at += 24 + canvas.text(at + 15, name, 13, palette.MUTED)

    def draw(self, moment: Moment) -> None:
        view, before = self.view, int(moment.step)
        for name, curve in self._curves.items():
            now = curve[before] + (moment.step - before) * (curve[moment.frame] - curve[before])
            view.line(np.append(curve[: before + 1], now), self.chart.colour(name), 2)
            view.dot(now, self.chart.colour(name))
            if len(self._curves) == 1 and np.isfinite(now):
                at = complex(view.box.right, self._title.imag)
                reading = self.chart.reading.format(now.imag).replace("-", "−")
                self.canvas.text(at, reading, 14, self.chart.colour(name), "right", bold=True)

    def _axes(self) -> None:
        view, window = self.view, self.view.window
        across = points(window.left, window.right)
        if self.chart.band:
            low, high = self.chart.band
            view.fill(Box(window.left, low, window.right, high).corners, palette.TARGET, alpha=0.1)
        for value in ticks(window.bottom, window.top, 5):
            view.line(across + 1j * value, palette.RULE)
            label = f"{value:g}".replace("-", "−")
            self.canvas.text(view.on_page(complex(window.left, value)) - 6, label, 12, palette.MUTED, "right")
        for value in ticks(window.left, window.right - 0.03 * window.width, 5):
            at = view.on_page(complex(value, window.bottom))
            self.canvas.page.line(points(at, at - 3j), palette.MUTED)
            self.canvas.text(at - 12j, f"{value:g} s", 12, palette.MUTED, "centre")
        view.line(across + 1j * window.bottom, palette.MUTED, 2)
        for value in self.chart.marks:
            view.line(across + 1j * value, palette.MUTED, 1, dash=4)


def ticks(low: float, high: float, most: int) -> list[float]:
    found = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(float(tick), 6) + 0.0 for tick in found if low <= tick <= high]

"""The curves as a result holds them, and as a table, inline SVG and a picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hardpan.evaluation.leaderboard.hardness import BOTTOM, LEFT, RIGHT, TOP
from hardpan.evaluation.metrics.summary import METRICS
from hardpan.evaluation.results import Result
from hardpan.viewing import palette
from hardpan.viewing.figures import save_figure
from hardpan.viewing.tables import Table

_MARGIN = 1.2  # the factor by which the logarithmic axis runs past the outer points


class _Axis(NamedTuple):
    label: str
    unit: str
    size: float  # of that unit


_AXES = {
    "delay": _Axis("Valve delay", "s", 1),
    "noise": _Axis("Sensor errors", "× sensors=field", 1),
    "cohesion": _Axis("Cohesion", "kPa", 1e3),
}


@dataclass(frozen=True)
class Curve:
    """Success in percent against one factor, in the unit that is shown."""

    title: str
    values: list[float]
    rates: list[float]
    intervals: list[tuple[float, float]]
    trained: tuple[float, float] | None

    @property
    def limits(self) -> tuple[float, float]:
        return self.values[0] / _MARGIN, self.values[-1] * _MARGIN

    @property
    def band(self) -> tuple[float, float]:
        """What the axis shows of the training range."""
        low, high = (min(max(end, self.limits[0]), self.limits[1]) for end in self.trained or (0, 0))
        return low, high

    @property
    def caption(self) -> str:
        if self.trained is None:
            return "no training range"
        span = " to ".join(dict.fromkeys(f"{end:.3g}" for end in self.trained))
        return f"{'shaded: ' * (self.band[0] < self.band[1])}trained on {span}"

    def x(self, value: float) -> float:
        """In the page's SVG, like `y`."""
        low, high = self.limits
        return round(LEFT + (RIGHT - LEFT) * math.log(value / low) / math.log(high / low), 1)

    def y(self, rate: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * rate / 100, 1)


def curves_of(result: Result) -> list[Curve]:
    curves = []
    for name, held in result.get("robustness", {}).items():
        (label, unit, size), points = _AXES.get(name, _Axis(name, "", 1)), held["points"]
        curves.append(
            Curve(
                title=f"{label} [{unit}]",
                values=[point["value"] / size for point in points],
                rates=[100 * point["success_rate"] for point in points],
                intervals=[(100 * low, 100 * high) for low, high in (point["success_interval"] for point in points)],
                trained=held["trained"] and (held["trained"][0] / size, held["trained"][1] / size),
            )
        )
    return curves


def robustness_table(result: Result) -> Table:
    """It has no rows for a result without curves."""
    success, negatives = METRICS["success_rate"], METRICS["negative_rate"]

    def rows() -> Iterator[list[str]]:
        for curve, held in zip(curves_of(result), result.get("robustness", {}).values(), strict=True):
            for place, (value, point) in enumerate(zip(curve.values, held["points"], strict=True)):
                beyond = curve.trained and not curve.trained[0] <= value <= curve.trained[1]
                rate = f"{success.show(point['success_rate'])} {success.show_interval(*point['success_interval'])}"
                factor = "" if place else curve.title
                yield [factor, f"{'‡ ' if beyond else ''}{value:g}", rate, negatives.show(point["negative_rate"])]

    listed = list(rows())
    episodes = max((held["episodes"] for held in result.get("robustness", {}).values()), default=0)
    note = f"The same {episodes} episodes in each row, with that one factor set."
    note += " ‡ Outside the training range." * any("‡" in row[1] for row in listed)
    note += " A script reads no sensors." * str(result["policy"].get("reference")).startswith("scripted:")
    header = ["Factor", "Value", "Success [95%]", "Negatives"]
    return Table(f"Robustness on the case {result['case']['name']}", header, listed, note)


def draw_curves(curves: Sequence[Curve], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import, and the leaderboard does without

    figure = Figure(figsize=(12, 3.2), dpi=110)
    figure.subplots_adjust(left=0.06, right=0.98, top=0.9, bottom=0.17, wspace=0.08)
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for axes, curve in zip(panels, curves, strict=True):
        axes.axvspan(*curve.band, color=palette.GOOD, alpha=0.12, linewidth=0)
        axes.vlines(curve.values, *zip(*curve.intervals, strict=True), color=palette.TARGET, linewidth=1)
        axes.plot(curve.values, curve.rates, "o-", color=palette.TARGET, markersize=4)
        axes.set(xscale="log", xlim=curve.limits, ylim=(-3, 103), xlabel=curve.title)
        axes.set_xticks(curve.values, [f"{value:g}" for value in curve.values])
        axes.minorticks_off()
        axes.set_title(curve.caption, loc="left", fontsize=9, color=palette.MUTED)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Success [%], with 95% intervals")
    save_figure(figure, path)

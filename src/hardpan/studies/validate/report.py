"""The errors as a table, and the models beside what they should give as a plot and a page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardpan.config.schema.sim import SOIL_MODELS
from hardpan.storage.atomic import write_text
from hardpan.studies.validate.comparison import Comparison
from hardpan.studies.validate.measurements import DISTANCE, BinTest
from hardpan.viewing import markdown, palette
from hardpan.viewing.figures import save_figure
from hardpan.viewing.tables import Table

_SHOWN_IN = {"draft": ("N", 1), "vertical": ("N", 1), "pressure": ("kPa", 1e3)}
_SETUP_IN = {
    **dict.fromkeys(("depth", "width", "height", "diameter"), (" m", 1.0)),
    **dict.fromkeys(("rake", "friction_angle", "tool_friction_angle"), ("°", math.radians(1))),
    **dict.fromkeys(("cohesion", "adhesion"), (" kPa", 1e3)),
    "unit_weight": (" kN/m³", 1e3),
}
_MOST_LISTED = 30  # points of one test. The plot and the JSON hold any number
_PANELS_ACROSS = 2


def error_table(comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [
            *(one.name, one.test.reference, one.model),
            *(f"{error:.0%}" for error in (one.errors.max(), one.errors.mean())),
            f"{one.ratios.min():.3g} to {one.ratios.max():.3g}",
        ]
        for one in comparisons
    ]
    header = ["Test", "Against", "Model", "Largest error", "Mean error", "Ratio"]
    note = "The ratio is the model's value over the reference, at each point. An error is its distance from 1."
    return Table("Soil models beside their references", header, rows, note, labels=3)


def write_report(
    comparisons: Sequence[Comparison], remarks: Mapping[str, Sequence[str]], folder: Path
) -> tuple[Path, Path]:
    """The page and its plot."""
    page, plot = folder / "report.md", folder / "validation.png"
    panels = [[one for one in comparisons if one.name == name] for name in dict.fromkeys(c.name for c in comparisons)]
    _plot(panels, plot)
    lines = ["# Validation", "", f"![Each test, with every model]({plot.name})", ""]
    lines += error_table(comparisons).as_markdown(2)
    for heading, texts in remarks.items():
        lines += [f"## {heading}", "", *(f"- {markdown.plain(text)}" for text in texts), ""] if texts else []
    for panel in panels:
        lines += _points(panel).as_markdown(2)
    write_text(page, "\n".join(lines))
    return page, plot


def _setup_in_words(test: BinTest) -> str:
    shown = [(name, value / _SETUP_IN[name][1], _SETUP_IN[name][0]) for name, value in test.setup.items()]
    return ", ".join(f"{name.replace('_', ' ')} {value:.4g}{unit}" for name, value, unit in shown)


def _points(panel: Sequence[Comparison]) -> Table:
    first, test = panel[0], panel[0].test
    unit, size = _SHOWN_IN[first.quantity]
    columns = {test.reference: first.expected} | {one.model: one.simulated for one in panel}
    listed = np.unique(np.linspace(0, len(first.distance) - 1, _MOST_LISTED).round().astype(int))
    rows = [[f"{first.distance[n]:g}", *(f"{column[n] / size:.1f}" for column in columns.values())] for n in listed]
    note = f"{test.source} Set-up: {_setup_in_words(test)}."
    note += f" These are {len(listed)} of {len(first.distance)} points." * (len(listed) < len(first.distance))
    return Table(first.name, [f"{DISTANCE[test.tool]} [m]", *(f"{name} [{unit}]" for name in columns)], rows, note)


def _plot(panels: Sequence[Sequence[Comparison]], path: Path) -> None:
    across = min(len(panels), _PANELS_ACROSS)
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(5.5 * across, 3.4 * down), layout="constrained")
    for place, panel in enumerate(panels, start=1):
        _draw(figure.add_subplot(down, across, place), panel)
    save_figure(figure, path)


def _draw(axes: Axes, panel: Sequence[Comparison]) -> None:
    first, test = panel[0], panel[0].test
    unit, size = _SHOWN_IN[first.quantity]
    style = "o" if test.reference == "measured" else "--"
    marker = "." if len(first.distance) <= _MOST_LISTED else ""
    dot = 6 if marker else 2
    axes.plot(first.distance, first.expected / size, style, color=palette.INK, ms=dot, zorder=3, label=test.reference)
    for one in panel:
        colour = palette.CURVES[list(SOIL_MODELS).index(one.model) % len(palette.CURVES)]
        label = f"{one.model}: up to {one.errors.max():.0%} off"
        axes.plot(one.distance, one.simulated / size, marker=marker, color=colour, label=label)
    axes.axhline(0, color=palette.RULE, zorder=0)
    axes.set_title(first.name, loc="left", fontweight="bold", parse_math=False)
    sign = ", positive downward" if first.quantity == "vertical" else ""
    axes.set(xlabel=f"{DISTANCE[test.tool]} [m]", ylabel=f"{first.quantity} [{unit}]{sign}", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9)

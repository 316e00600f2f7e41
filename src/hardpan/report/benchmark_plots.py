"""The figure that report.md shows for one policy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hardpan.analysis.catalogue import METRICS
from hardpan.analysis.statistics import Values
from hardpan.formats.atomic import replacing
from hardpan.formats.result import Result
from hardpan.report.benchmark_tables import case_label

# Okabe and Ito's colours, which stay apart under colour blindness.
_BLUE, _SKY, _GREEN, _YELLOW, _RED, _GREY = "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#9aa3ad"
_OUTCOMES = {
    "full_rate": _BLUE,
    "close_rate": _SKY,
    "partial_rate": _YELLOW,
    "time_out_rate": _GREY,
    "negative_rate": _RED,
}
_DEPTHS = {"target_depth_m": _GREY, "sustainable_depth_m": _GREEN, "in_soil_cut_depth_mean_m": _BLUE}
_TORQUES = {"in_soil_tau_preclip_step_mean": _YELLOW, "in_soil_tau_sat_step_mean": _BLUE}

# Inches. Fixed margins draw in half the time that a layout engine needs.
_WIDTH, _ROW, _ABOVE, _BELOW, _PER_LETTER = 12.0, 0.42, 0.6, 0.55, 0.075


def plot_cases(results: Sequence[Result], path: Path) -> None:
    """Outcomes, depths and torques side by side, a row for each case."""
    labels = [case_label(result) for result in results]
    height = _ABOVE + _BELOW + _ROW * max(len(results), 2)
    figure = Figure(figsize=(_WIDTH, height), dpi=110)
    left = (0.3 + _PER_LETTER * max(map(len, labels))) / _WIDTH
    figure.subplots_adjust(left=left, right=0.98, top=1 - _ABOVE / height, bottom=_BELOW / height, wspace=0.12)
    outcomes, depths, torques = figure.subplots(1, 3, sharey=True, width_ratios=(4, 3, 3))

    _stacked(outcomes, results)
    _grouped(depths, results, _DEPTHS, scale=100)
    _grouped(torques, results, _TORQUES, scale=1)
    torques.axvline(1, color=_RED, linewidth=1)
    outcomes.set_yticks(range(len(results)), labels)
    outcomes.invert_yaxis()
    for axes, unit in ((outcomes, "% of episodes"), (depths, "cm"), (torques, "mean share of the limit, in the soil")):
        axes.set_xlabel(unit, fontsize=9)
        axes.set_xlim(left=0)
        axes.tick_params(labelsize=9, left=False)
        axes.spines[["top", "right"]].set_visible(False)
        columns = 3 if axes is outcomes else 2
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=8, handlelength=1)
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png")


def _values(results: Sequence[Result], key: str) -> Values:
    return np.array([result["summary"][key] or 0.0 for result in results])


def _stacked(axes: Axes, results: Sequence[Result]) -> None:
    start = np.zeros(len(results))
    for key, colour in _OUTCOMES.items():
        shares = 100 * _values(results, key)
        axes.barh(range(len(results)), shares, 0.7, left=start, color=colour, label=METRICS[key].label)
        start = start + shares
    axes.set_xlim(0, 100)


def _grouped(axes: Axes, results: Sequence[Result], colours: dict[str, str], scale: float) -> None:
    thickness = 0.7 / len(colours)
    for place, (key, colour) in enumerate(colours.items()):
        rows = np.arange(len(results)) + (place - (len(colours) - 1) / 2) * thickness
        axes.barh(rows, scale * _values(results, key), thickness, color=colour, label=METRICS[key].label)

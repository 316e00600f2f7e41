"""Plots of performance against the soil's cohesion, as paths for inline SVG."""

import math
from dataclasses import dataclass

from hardpan.evaluation.leaderboard.columns import unit_of
from hardpan.evaluation.leaderboard.ranking import Band, Board, Entry, grouped
from hardpan.evaluation.metrics.summary import METRICS, Metric

LEFT, RIGHT, TOP, BOTTOM = 40, 312, 10, 180

_PLOTTED = ("success_rate", "in_soil_abs_error_mean_m", "in_soil_cut_depth_mean_m", "negative_rate")
_CEILINGS = {"in_soil_cut_depth_mean_m": "sustainable_depth_m"}


@dataclass(frozen=True)
class Curve:
    policy_key: str
    points: str
    whiskers: str
    dots: str


@dataclass(frozen=True)
class Plot:
    title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    curves: list[Curve]
    ceiling: str
    beyond: float | None
    """Where the out-of-distribution soils begin."""


@dataclass(frozen=True)
class TerrainPlots:
    """Soils are compared on one terrain at a time, because a thinner cut would read as a softer soil."""

    cases: list[str]
    policy_keys: list[str]
    plots: list[Plot]


def hardness_plots(board: Board) -> list[TerrainPlots]:
    """For each terrain that was dug in soils of several hardnesses, the widest range first."""
    current = (entry for entry in board.entries if not entry.repeat)
    found = []
    for entries in grouped(current, lambda entry: entry.terrain_hash).values():
        curves = {key: _best_measured(group) for key, group in grouped(entries, lambda entry: entry.policy_key).items()}
        if max(map(len, curves.values())) > 1:
            hardest = max(band.cohesion for curve in curves.values() for band in curve)
            usual = [
                band.cohesion for entry in entries if not entry.header["out_of_distribution"] for band in entry.bands
            ]
            bands = [band for entry in entries for band in entry.bands]
            plotted = [key for key in _PLOTTED if any(band.figures[key].value is not None for band in bands)]
            plots = [_plot(METRICS[key], curves, hardest, max(usual, default=0)) for key in plotted]
            cases = sorted({entry.case_name for entry in entries})
            found.append((hardest, TerrainPlots(cases, list(curves), plots)))
    return [plots for _, plots in sorted(found, key=lambda pair: -pair[0])]


def _best_measured(entries: list[Entry]) -> list[Band]:
    """Each band of cohesion, from the case that has the most episodes in it."""
    bands = sorted((band for entry in entries for band in entry.bands), key=lambda band: (band.low, band.episodes))
    return list({band.low: band for band in bands}.values())


def _plot(metric: Metric, curves: dict[str, list[Band]], hardest: float, hardest_usual: float) -> Plot:
    figures = [band.figures[metric.key] for bands in curves.values() for band in bands]
    highest = 1.0 if metric.unit == "share" else max((one.high or one.value or 0 for one in figures), default=0)
    x_ticks, y_ticks = _ticks(hardest), _ticks(highest)

    def x(cohesion: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * cohesion / x_ticks[-1], 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / y_ticks[-1], 1)

    def points(bands: list[Band], key: str) -> list[str]:
        return [f"{x(band.cohesion)},{y(value)}" for band in bands if (value := band.figures[key].value) is not None]

    def curve(policy_key: str, bands: list[Band]) -> Curve:
        spans = [(band.cohesion, *band.figures[metric.key][1:]) for band in bands]
        whiskers = [f"M{x(at)},{y(low)}V{y(high)}" for at, low, high in spans if low is not None and high is not None]
        line = points(bands, metric.key)
        return Curve(policy_key, " ".join(line), "".join(whiskers), "".join(f"M{point}h0" for point in line))

    ceiling = points(max(curves.values(), key=len), _CEILINGS[metric.key]) if metric.key in _CEILINGS else []
    return Plot(
        title=f"{metric.label} [{unit_of(metric)}]",
        x_ticks=[(x(tick), f"{tick / 1000:g}") for tick in x_ticks],
        y_ticks=[(y(tick), metric.show(tick, unit=False).removesuffix(".0")) for tick in y_ticks],
        curves=[curve(key, bands) for key, bands in curves.items()],
        ceiling=" ".join(ceiling),
        beyond=x(hardest_usual) if hardest > hardest_usual else None,
    )


def _ticks(highest: float) -> list[float]:
    """At most six round values from zero, the last of which is at least `highest`."""
    highest = max(highest, 0.01)
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= highest * (1 - 1e-9))
    return [step * tick for tick in range(math.ceil(highest / step - 1e-9) + 1)]

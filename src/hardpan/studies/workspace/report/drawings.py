"""The report's pictures: sheets with the long section and the plan, and the work against the clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from hardpan.studies.workspace.options import WorkspaceConfig
from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.report import plot
from hardpan.studies.workspace.report.line import Line
from hardpan.studies.workspace.report.plot import Key, number
from hardpan.studies.workspace.report.summary import PHASES, phase_seconds, stand_of
from hardpan.studies.workspace.site import Map, Plan, Values
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, View
from hardpan.viewing.playback import Section
from hardpan.viewing.shapes import between, points
from hardpan.viewing.views import draw_soil

SHEET_LENGTH = 50  # [m]
_WIDTH, _LEFT, _RIGHT = 1280, 104, 1252
_ROW = 20  # of the levels under the long section
_FAILED: Key = "failed scoop", palette.INK, "cross"


@dataclass(frozen=True)
class Works:
    """What a job has left on the ground."""

    line: Line
    surface: Map
    spoil: Plan  # its depth
    scoops: Sequence[Attempt]
    failed: Sequence[Attempt]

    @cached_property
    def deviation(self) -> Values:
        return self.line.deviation(self.surface)

    @cached_property
    def heap(self) -> Box | None:
        return plot.heap_box(self.line, self.spoil)

    @cached_property
    def heap_height(self) -> float:
        return float(self.spoil.heights.max())

    @cached_property
    def stands(self) -> list[complex]:
        return [self.line.place(*stand) for stand in dict.fromkeys(map(stand_of, self.scoops))]

    @cached_property
    def span(self) -> tuple[float, float]:
        """The stations around all that was designed or dug."""
        line = self.line
        moved = line.stations[line.turned(self.surface != line.site.ground).any(axis=0)]
        stations = np.array([*line.ends, *moved[:1], *moved[-1:]])
        return plot.padded(stations, 0.05 * min(float(np.ptp(stations)), 20))

    @cached_property
    def extent(self) -> Box:
        """Of that and the heap, in stations and offsets."""
        side = 1j * self.line.half_width
        places = np.array([self.span[0] - side, self.span[1] + side, *(self.heap.corners if self.heap else ())])
        bottom, top = plot.padded(places.imag, 0.1 * float(np.ptp(places.imag)))
        return Box(places.real.min(), bottom, places.real.max(), top)

    def sheets(self) -> list[tuple[float, float]]:
        """The stretches that get a sheet of their own, between round stations. A short job needs none."""
        first, last = self.line.ends
        if last - first <= 1.2 * SHEET_LENGTH:
            return []
        # A rim may lie a cell beyond a round station, which is not worth a sheet.
        numbers = range(math.floor((first + 1) / SHEET_LENGTH), math.ceil((last - 1) / SHEET_LENGTH) + 1)
        return list(pairwise(float(SHEET_LENGTH * sheet) for sheet in numbers))


def draw_sheet(works: Works, stations: tuple[float, float] | None = None) -> Canvas:
    """Long section, deviation and plan of the whole job, or between two stations."""
    line, extent = works.line, works.extent
    left, right = plan_left, plan_right = stations or (extent.left, extent.right)
    true_height = (_RIGHT - _LEFT) * extent.height / (right - left)
    plan = Box(_LEFT, 52, _RIGHT, 52 + round(min(max(true_height, 150), 340)))
    if true_height > plan.height + 1 and not stations:
        # The three share one axis, unless that would flatten the plan of a short job and shrink its section.
        plan_left, plan_right = plot.padded(
            np.array([left, right]), (right - left) * (true_height / plan.height - 1) / 2
        )
        left, right = works.span
    deviation = Box(_LEFT, plan.top + 62, _RIGHT, plan.top + 212)
    section = Box(_LEFT, deviation.top + 52 + 4 * _ROW, _RIGHT, deviation.top + 302 + 4 * _ROW)
    canvas = Canvas(Box(0, 0, _WIDTH, section.top + 36), _WIDTH)
    first, last = np.searchsorted(line.stations, [left - line.cell, right + line.cell])
    _long_section(canvas, section, works, slice(first, last), left, right)
    _deviation(canvas, deviation, works, slice(first, last), left, right)
    _plan(View(canvas, plan, Box(plan_left, extent.bottom, plan_right, extent.top)), works)
    canvas.text(complex((_LEFT + _RIGHT) / 2, 16), f"{line.measure.capitalize()} [m]", 14, palette.MUTED, "centre")
    return canvas


def _long_section(canvas: Canvas, box: Box, works: Works, cells: slice, left: float, right: float) -> None:
    line, site = works.line, works.line.site
    stations = line.stations[cells]
    ground, design, built = (line.section(heights)[cells] for heights in (site.ground, site.target, works.surface))
    levels = np.array([ground, design, built])
    bottom, top = plot.padded(levels, 0.18 * float(np.ptp(levels)) + 0.02)
    view = View(canvas, box, Box(left, bottom, right, top))
    draw_soil(view, Section(distance=stations, ground=ground, surface=built, target=design))
    draw_design(view, stations, ground, design)
    plot.draw_axes(view, stations=False)
    stretched = box.height / view.window.height * view.window.width / box.width
    keys: list[Key] = [
        ("original ground", palette.SOIL_LINE, "dots"),
        ("design", palette.TARGET, "dashes"),
        ("as built", palette.SOIL_LINE, "line"),
        ("dug", palette.SOIL_REMOVED, "area"),
        ("left to dig", palette.SOIL_TO_DIG, "area"),
    ]
    plot.draw_heading(view, f"Long section [m], heights ×{number(stretched, int(stretched < 10))}", keys)

    rows = {"Ground": ground, "Design": design, "As built": built}
    for row, name in enumerate([line.measure.capitalize(), *rows]):
        middle = box.bottom - _ROW * (row + 0.5) - 3
        canvas.text(complex(8, middle), name, 12, palette.MUTED)
        canvas.page.line(points(8, box.right) + 1j * (middle - _ROW / 2), palette.RULE, 0.8)
        for station in plot.station_ticks(view):
            if row == 0 or stations[0] <= station <= stations[-1]:
                text = number(line.level_at(station, stations, rows[name]), 2) if row else number(station)
                canvas.text(complex(view.on_page(station).real, middle), text, 12, anchor="centre", bold=not row)


def draw_design(view: View, stations: Values, ground: Values, design: Values) -> None:
    """From rim to rim."""
    designed = np.convolve(design < ground, np.ones(3), "same") > 0
    view.line(stations + 1j * np.where(designed, design, np.nan), palette.TARGET, 1.6, dash=6)


def _deviation(canvas: Canvas, box: Box, works: Works, cells: slice, left: float, right: float) -> None:
    line, centimetres = works.line, 100 * works.deviation[:, cells]
    stations, band = line.stations[cells], 100 * line.tolerance
    high, low = np.fmax.reduce(centimetres), np.fmin.reduce(centimetres)
    limits = 1.12 * np.nanmin([*low, -2 * band]), 1.12 * np.nanmax([*high, 2 * band])
    view = View(canvas, box, Box(left, limits[0], right, limits[1]))
    view.fill(Box(left, -band, right, band).corners, plot.ON_GRADE)
    view.fill(between(stations, band, np.fmax(high, band)), plot.HIGH)
    view.fill(between(stations, -band, np.fmin(low, -band)), plot.LOW)
    plot.draw_axes(view, lambda value: number(value, sign="+" if value else ""))
    keys: list[Key] = [(f"tolerance ±{band:.3g} cm", plot.ON_GRADE, "area")]
    keys += [("too high", plot.HIGH, "area"), ("too deep", plot.LOW, "area")]
    if len(centimetres) > 1:
        for outermost in (high, low):
            view.line(stations + 1j * outermost, palette.MUTED, 0.8)
        keys += [("highest and lowest across", palette.MUTED, "line"), ("middle", palette.INK, "line")]
    middle = 100 * (line.section(works.surface) - line.section(line.site.target))[cells]
    view.line(stations + 1j * np.where(np.isnan(high), np.nan, middle), palette.INK, 1.3)
    plot.draw_heading(view, "As built less design [cm]", keys)


def _plan(view: View, works: Works) -> None:
    line = works.line
    plot.draw_plan(view, line, works.surface, works.spoil if works.heap else None, works.heap_height)
    plot.draw_axes(view, plot.offset)
    keys = plot.grade_keys(line.tolerance)
    if works.heap:
        keys.append((f"spoil, to {works.heap_height:.1f} m", plot.HEAP[3], "area"))
    # On the overview of a long job, the stands would hide the trench.
    if works.stands and view.window.width < 2 * SHEET_LENGTH:
        keys.append(("stand", palette.STEEL, "dot"))
        for stand in works.stands:
            view.dot(stand, palette.STEEL, 3.5)
    for scoop in works.failed:
        plot.draw_cross(view, line.start_of(scoop))
    plot.draw_heading(view, "Plan", [*keys, *[_FAILED] * bool(works.failed)])


def draw_progress(works: Works, settings: WorkspaceConfig) -> Canvas:
    """What is left to dig against the clock, and what each cycle's time went on."""
    canvas, scoops = Canvas(Box(0, 0, _WIDTH, 340), _WIDTH), works.scoops
    phases = np.array([phase_seconds(scoop, settings) for scoop in scoops])
    minutes = np.cumsum([0, *phases.sum(axis=1)]) / 60
    curve = minutes + 1j * np.array([scoops[0].remaining_before_m3, *(s.remaining_after_m3 for s in scoops)])
    view = View(canvas, Box(64, 52, 610, 304), Box(0, 0, 1.02 * max(minutes[-1], 0.1), 1.04 * curve.imag.max()))
    plot.draw_axes(view)
    view.line(curve, palette.SOIL_LINE, 2)
    if finishing := [scoop.scoop for scoop in scoops if scoop.finishing]:
        view.line(np.array([(curve[n - 1], curve[n], np.nan) for n in finishing]).ravel(), palette.CURVES[2], 3)
    for scoop in works.failed:
        plot.draw_cross(view, curve[scoop.scoop])
    keys: list[Key] = [("bulk", palette.SOIL_LINE, "line"), ("finishing", palette.CURVES[2], "line")]
    plot.draw_heading(view, "Left to dig [m³]", [*keys * bool(finishing), *[_FAILED] * bool(works.failed)])
    canvas.text(complex(337, 16), "Working time [min]", 14, palette.MUTED, "centre")

    # A bar needs a few pixels, so a long job's bars are means over several scoops.
    step = math.ceil(len(scoops) / 150)
    edges = np.append(np.arange(0, len(scoops), step), len(scoops))
    tops = np.cumsum(np.add.reduceat(phases, edges[:-1]) / np.diff(edges)[:, None], axis=1)
    window = Box(0.5, 0, max(len(scoops), 6) + 0.5, 1.04 * max(tops.max(), 1))
    view = View(canvas, Box(690, 52, _RIGHT, 304), window)
    colours = palette.SOIL_TO_DIG, palette.PAINT, palette.CHROME, palette.TARGET
    for top, colour in reversed(list(zip(tops.T, colours, strict=True))):
        view.fill(between(np.repeat(edges + 0.5, 2)[1:-1], 0, np.repeat(top, 2)), colour)
    plot.draw_axes(view)
    title = "Cycle time [s]" + (f", means of {step}" if step > 1 else "")
    plot.draw_heading(view, title, [(name, colour, "area") for name, colour in zip(PHASES, colours, strict=True)])
    canvas.text(complex(971, 16), "Scoop", 14, palette.MUTED, "centre")
    return canvas

"""Axes, keys and the plan, on the canvas of the videos. A matplotlib figure takes longer than a small job's digging."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image as Pillow

from hardpan.storage.atomic import replacing
from hardpan.studies.workspace.report.line import Line
from hardpan.studies.workspace.site import Map, Plan, Values
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, Image, View
from hardpan.viewing.charts import ticks
from hardpan.viewing.shapes import circle, points, rectangle

Key = tuple[str, str, Literal["area", "line", "dashes", "dots", "dot", "cross"]]  # its name, colour and look

# As on earthwork drawings: red where soil is still to be cut, and blue where it would have to be filled.
GRADES = FAR_LOW, LOW, ON_GRADE, HIGH, FAR_HIGH = "#1f5fa8", "#8dbde6", "#b9dfb4", "#f4a95c", "#c0341d"
UNTOUCHED = "#f6f2ea"
HEAP = ("#e3d0b0", "#cfb389", "#b69466", "#9a7647", "#7a582f", "#573c1c")  # from its foot upward
_TRACE = 0.02  # [m] of spoil, below which none is drawn


def number(value: float, decimals: int | None = None, sign: str = "") -> str:
    return f"{value:{sign}z{'.10g' if decimals is None else f'.{decimals}f'}}".replace("-", "−")


def offset(left: float) -> str:
    return f"{abs(left):g} {'L' if left > 0 else 'R'}" if left else "0"


def station_ticks(view: View) -> list[float]:
    return ticks(view.window.left, view.window.right, round(view.box.width / 85))


def draw_axes(view: View, label: Callable[[float], str] = number, *, stations: bool = True) -> None:
    """Over what is drawn already, so the grid is faint."""
    canvas, window = view.canvas, view.window
    for value in ticks(window.bottom, window.top, max(round(view.box.height / 32), 3)):
        view.line(points(window.left, window.right) + 1j * value, palette.INK, alpha=0.1)
        canvas.text(view.on_page(complex(window.left, value)) - 7, label(value), 13, palette.MUTED, "right")
    for value in station_ticks(view):
        view.line(value + 1j * points(window.bottom, window.top), palette.INK, alpha=0.1)
        if stations:
            canvas.text(view.on_page(complex(value, window.bottom)) - 13j, number(value), 13, palette.MUTED, "centre")
    canvas.page.fill(view.box.corners, palette.PAPER, palette.MUTED, 0.8, alpha=0)


def draw_heading(view: View, title: str, keys: Iterable[Key] = ()) -> None:
    """The title at the left above a view, and the keys at the right."""
    canvas, page, at = view.canvas, view.canvas.page, complex(view.box.right, view.box.top + 16)
    canvas.text(complex(view.box.left, at.imag), title, 15, bold=True)
    for name, colour, look in reversed(list(keys)):
        at -= canvas.text(at, name, 13, anchor="right") + 6
        if look == "area":
            page.fill(rectangle(at - 14 - 6j, at + 6j), colour, palette.MUTED, 0.4)
        elif look == "cross":
            draw_cross(page, at - 6)
        elif look == "dot":
            page.fill(circle(at - 6, 3.5), colour)
        else:
            page.line(points(at - 20, at), colour, 1.8, {"line": 0, "dashes": 6, "dots": 2}[look])
        at -= 36 if look in ("line", "dashes", "dots") else 28


def draw_cross(view: View, at: complex) -> None:
    if view.window.left <= at.real <= view.window.right:
        arms = view.on_page(at) + 4 * points(-1 - 1j, 1 + 1j, np.nan, -1 + 1j, 1 - 1j)
        view.canvas.page.line(arms, palette.PAPER, 4)
        view.canvas.page.line(arms, palette.INK, 1.8)


def grade_keys(tolerance: float) -> list[Key]:
    one, two = (f"{100 * times * tolerance:.3g}" for times in (1, 2))
    names = f"to fill: over {two}", f"over {one}", f"within {one}", f"to cut: over {one}", f"over {two} cm"
    return [(name, colour, "area") for name, colour in zip(names, GRADES, strict=True)]


def spoil_depths(bare: Plan, covered: Plan) -> Plan:
    return Plan(bare.x, bare.y, covered.heights - bare.heights)


def heap_box(line: Line, spoil: Plan) -> Box | None:
    """In stations and offsets."""
    rows, columns = (np.flatnonzero((spoil.heights > _TRACE).any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return None
    stations, offsets = line.along(spoil.x[columns]), line.sign * spoil.y[rows]
    return Box(stations.min(), offsets.min(), stations.max(), offsets.max())


def draw_plan(view: View, line: Line, surface: Map, spoil: Plan | None, highest: float) -> None:
    """The trench by its grade, and the heap in layers up to `highest` [m]."""
    view.fill(view.window.corners, UNTOUCHED)
    if spoil is not None:
        _draw_heap(view, line, spoil, highest)
    first, last = np.searchsorted(line.stations, [view.window.left - line.cell, view.window.right + line.cell])
    deviation = line.deviation(surface)[:, first:last]
    if not deviation.size:
        return
    # Where several cells share a pixel, it shows the worst of them.
    step = int(np.ceil(view.window.width / line.cell / view.box.width))
    high, low = (pick.reduceat(deviation, np.arange(0, last - first, step), axis=1) for pick in (np.fmax, np.fmin))
    worst = np.where(high > -low, high, low)
    grade = 2 + np.sign(worst) * np.digitize(np.abs(worst), [line.tolerance, 2 * line.tolerance], right=True)
    left = line.stations[first] - line.cell / 2
    extent = Box(left, -line.half_width, left + step * line.cell * worst.shape[1], line.half_width)
    view.raster(_colours(*GRADES, UNTOUCHED)[np.nan_to_num(grade, nan=len(GRADES)).astype(int)], extent)


def _draw_heap(view: View, line: Line, spoil: Plan, highest: float) -> None:
    stations, offsets = line.along(spoil.x)[:: line.sign], (line.sign * spoil.y)[:: line.sign]
    window, size = view.window, (round(view.box.width), round(view.box.height))
    (left, right), (bottom, top) = (
        (np.array(ends) - grid[0]) / (grid[1] - grid[0]) + 0.5
        for ends, grid in (((window.left, window.right), stations), ((window.bottom, window.top), offsets))
    )
    depths = Pillow.fromarray(line.turned(spoil.heights).astype(np.float32))
    smooth = depths.transform(size, Pillow.Transform.EXTENT, (left, bottom, right, top), Pillow.Resampling.BILINEAR)
    layers = np.digitize(np.asarray(smooth), np.linspace(_TRACE, max(highest, 2 * _TRACE), len(HEAP), endpoint=False))
    view.raster(_colours(UNTOUCHED, *HEAP)[layers], window)


def _colours(*colours: str) -> Image:
    return np.array([palette.rgb(colour) for colour in colours], dtype=np.uint8)


def padded(values: Values, margin: float) -> tuple[float, float]:
    return float(np.min(values)) - margin, float(np.max(values)) + margin


def save(canvas: Canvas, path: Path) -> None:
    with replacing(path) as temporary:
        Pillow.fromarray(canvas.image()).save(temporary, "PNG", compress_level=3)

"""Anti-aliased drawing on matplotlib's Agg rasteriser, which needs no display.

A figure with artists takes several times as long for each frame, so this talks to the rasteriser itself.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from matplotlib import get_data_path
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from hardpan.viewing import palette
from hardpan.viewing.shapes import Points, circle, points, rectangle

Image = NDArray[np.uint8]
Anchor = Literal["left", "centre", "right"]

_OVERSAMPLING = 3
_SMALLEST_DISC = 0.5  # [px] of radius


@dataclass(frozen=True)
class Box:
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def corners(self) -> Points:
        return rectangle(complex(self.left, self.bottom), complex(self.right, self.top))


class Canvas:
    """A page of fixed size in layout units, origin at the bottom left, rasterised at any width in pixels."""

    def __init__(self, page: Box, width: int) -> None:
        self.scale = width / page.width
        # Video encoders need even sizes.
        size = width + width % 2, 2 * round(page.height * self.scale / 2)
        self.renderer: Any = RendererAgg(*size, 72)  # type: ignore[no-untyped-call]
        self.pixels: Image = np.asarray(self.renderer.buffer_rgba())  # type: ignore[no-untyped-call]
        self.page = View(self, page, page)
        self.pixels[:] = 255
        self._background: object = None

    def keep_as_background(self) -> None:
        self._background = self.renderer.copy_from_bbox(self.renderer.bbox)

    def clear_to_background(self) -> None:
        self.renderer.restore_region(self._background)

    def image(self) -> Image:
        """RGB, shape (height, width, 3)."""
        return np.array(Pillow.fromarray(self.pixels).convert("RGB"))

    def text_width(self, text: str, size: float, bold: bool = False) -> float:
        return len(_lettering(text, size * self.scale, bold)[0]) / self.scale

    def text(
        self,
        at: complex,
        text: str,
        size: float = 14,
        colour: str = palette.INK,
        anchor: Anchor = "left",
        bold: bool = False,
        room: float = np.inf,
    ) -> float:
        """Write one line of plain text, centred vertically on `at` and shortened to `room`. Returns its width."""
        text = " ".join(text.split())[:200]
        width = self.text_width(text, size, bold)
        while width > room and len(text) > 1:
            text = text[:-2] + "…"
            width = self.text_width(text, size, bold)
        ink = _lettering(text, size * self.scale, bold)
        left = max(round((at.real - width * {"left": 0, "centre": 0.5, "right": 1}[anchor]) * self.scale), 0)
        top = max(round(len(self.pixels) - at.imag * self.scale - len(ink) / 2), 0)
        patch = self.pixels[top : top + ink.shape[0], left : left + ink.shape[1], :3]
        cover = ink[: patch.shape[0], : patch.shape[1], None]
        patch[:] = np.rint(patch + cover * (np.array(palette.rgb(colour)) - patch))
        return width


class View:
    """A `window` of data, shown in a `box` of the page. Widths of lines are in layout units."""

    def __init__(self, canvas: Canvas, box: Box, window: Box) -> None:
        self.canvas, self.box, self.window = canvas, box, window
        self._to_page = (
            Affine2D()
            .translate(-window.left, -window.bottom)
            .scale(box.width / window.width, box.height / window.height)
            .translate(box.left, box.bottom)
        )
        self._to_pixels = Affine2D(self._to_page.get_matrix()).scale(canvas.scale)
        self._clip = Bbox(np.array([[box.left, box.bottom], [box.right, box.top]]) * canvas.scale)

    def on_page(self, point: complex) -> complex:
        return complex(*self._to_page.transform((point.real, point.imag)))

    def pixel(self, point: complex) -> tuple[int, int]:
        """The row and column of the image at which `point` is drawn."""
        at = self.on_page(point) * self.canvas.scale
        return int(self.canvas.renderer.height - at.imag), int(at.real)

    def fill(self, outline: Points, colour: str, rim: str | None = None, width: float = 1, alpha: float = 1) -> None:
        if len(outline) > 2 and self._sees(outline):
            pen = self._pen(rim or colour, width if rim else 0)
            path = Path(_pairs(np.append(outline, outline[0])), closed=True)
            self.canvas.renderer.draw_path(pen, path, self._to_pixels, to_rgba(colour, alpha))

    def line(self, curve: Points, colour: str, width: float = 1, dash: float = 0, alpha: float = 1) -> None:
        """A line through `curve`, broken wherever a point is NaN."""
        pen = self._pen(colour, width, alpha)
        if dash:
            pen.set_dashes(0, [dash * self.canvas.scale, 0.7 * dash * self.canvas.scale])
            pen.set_capstyle("butt")
        self.canvas.renderer.draw_path(pen, Path(_pairs(curve)), self._to_pixels)

    def dot(self, at: complex, colour: str, radius: float = 4) -> None:
        if self._clip.contains(*self._to_pixels.transform((at.real, at.imag))):
            self.canvas.page.fill(circle(self.on_page(at), radius, 16), colour, palette.PAPER)

    def discs(self, centres: Points, radius: float, colour: str) -> None:
        """Many at once. Their `radius` is in the window's units."""
        pixels = max(radius * self.box.width / self.window.width * self.canvas.scale, _SMALLEST_DISC)
        disc = Path.unit_circle(), Affine2D().scale(pixels)
        places = Path(_pairs(centres)), self._to_pixels
        self.canvas.renderer.draw_markers(self._pen(colour, 0), *disc, *places, to_rgba(colour))

    def arrow(self, start: complex, end: complex, colour: str) -> None:
        tail, tip = self.on_page(start), self.on_page(end)
        length = abs(tip - tail)
        if length >= 3:
            neck, spread = max(length - 13, 0), min(length, 13) * 0.48j
            side = points(1.6j, neck + 1.6j, neck + spread)
            outline = np.concatenate([side, [length], side[::-1].conj()])
            page = View(self.canvas, self.box, self.box)
            page.fill(tail + outline * (tip - tail) / length, colour, palette.PAPER, 0.8)

    def raster(self, colours: Image, extent: Box) -> None:
        """Spread RGB `colours`, whose first row lies at the bottom, over `extent`, one crisp block to each."""
        left, bottom, right, top = np.round(self._clip.extents).astype(int)
        x = self.window.left + (np.arange(right - left) + 0.5) / (right - left) * self.window.width
        y = self.window.bottom + (np.arange(top - bottom) + 0.5) / (top - bottom) * self.window.height
        row = np.floor((y - extent.bottom) / extent.height * colours.shape[0]).astype(int)
        column = np.floor((x - extent.left) / extent.width * colours.shape[1]).astype(int)
        rows, columns = (row >= 0) & (row < colours.shape[0]), (column >= 0) & (column < colours.shape[1])
        pixels = self.canvas.pixels[::-1][bottom:top, left:right, :3]
        pixels[np.ix_(rows, columns)] = colours[np.ix_(row[rows], column[columns])]

    def _sees(self, outline: Points) -> bool:
        x, window = outline.real, self.window
        return bool(x.max() >= window.left and x.min() <= window.right)

    def _pen(self, colour: str, width: float, alpha: float = 1) -> Any:
        pen = self.canvas.renderer.new_gc()
        pen.set_foreground(to_rgba(colour, alpha), isRGBA=True)
        pen.set_linewidth(width * self.canvas.scale)
        pen.set_joinstyle("round")
        pen.set_capstyle("round")
        pen.set_snap(False)
        pen.set_clip_rectangle(self._clip)
        return pen


def _pairs(curve: Points) -> NDArray[np.float64]:
    parts: NDArray[np.float64] = np.ascontiguousarray(curve, dtype=np.complex128).view(np.float64)
    return parts.reshape(-1, 2)


@lru_cache(maxsize=1024)
def _lettering(text: str, size: float, bold: bool) -> NDArray[np.float64]:
    """How much of each pixel a line of text covers. Most lines recur in every frame."""
    # Small letters are spaced unevenly when fitted to whole pixels, so they are drawn large and shrunk.
    large = _OVERSAMPLING * size
    font = _font(large, bold)
    mask = Pillow.new("L", (round(font.getlength(text)) + _OVERSAMPLING, 2 * _OVERSAMPLING * round(0.75 * size)))
    ImageDraw.Draw(mask).text((0, mask.height // 2 + _OVERSAMPLING * round(0.36 * size)), text, 255, font, "ls")
    return np.asarray(np.asarray(mask.reduce(_OVERSAMPLING)) / 255)


@cache
def _font(size: float, bold: bool) -> ImageFont.FreeTypeFont:
    # DejaVu Sans ships with matplotlib, so frames look alike on every machine.
    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf", size)

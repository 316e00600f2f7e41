"""Whole frames: a title, the side view, the view from above where the cabin turns, and the charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from hardpan.errors import HardpanError
from hardpan.storage.atomic import replacing
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, Image
from hardpan.viewing.charts import Chart, ChartView, standard_charts
from hardpan.viewing.playback import Moment, Playback
from hardpan.viewing.trajectory import Trajectory
from hardpan.viewing.views import SideView, TopView

_MARGIN = 16


@dataclass(frozen=True)
class _Layout:
    page: Box
    scene: Box
    panels: Box
    columns: int

    def cells(self, count: int, first_is_map: bool) -> list[Box]:
        """Row by row from the top. In a single column, a map gets more height. The last cell fills its row."""
        weights = np.ones(-(-count // self.columns))
        weights[:1] = 1.5 if first_is_map and self.columns == 1 else 1
        tops = self.panels.top - (self.panels.height + 6) * np.cumsum([0, *weights]) / max(weights.sum(), 1)
        width = (self.panels.width + _MARGIN) / self.columns
        cells = []
        for cell in range(count):
            row, column = divmod(cell, self.columns)
            left = self.panels.left + width * column
            right = self.panels.right if cell == count - 1 else left + width - _MARGIN
            cells.append(Box(left, tops[row + 1] + 6, right, tops[row]))
        return cells


_WIDE = _Layout(Box(0, 0, 1280, 720), Box(16, 16, 896, 668), Box(916, 12, 1264, 668), columns=1)
_TALL = _Layout(Box(0, 0, 912, 1080), Box(16, 392, 896, 1006), Box(16, 12, 896, 380), columns=2)
_SCENE = _Layout(Box(0, 0, 912, 720), Box(16, 16, 896, 668), Box(0, 0, 0, 0), columns=1)


class Panel:
    """One trajectory's share of a frame."""

    def __init__(
        self, trajectory: Trajectory, layout: _Layout, width: int, charts: Sequence[Chart], duration: float, debug: bool
    ) -> None:
        self.playback = Playback(trajectory)
        self.canvas = canvas = Canvas(layout.page, width)
        self.side = SideView(canvas, layout.scene, self.playback, debug=debug)
        cells = layout.cells(len(charts) + self.playback.has_lanes, self.playback.has_lanes)
        self.top = TopView(canvas, cells.pop(0), self.playback) if self.playback.has_lanes else None
        times = trajectory["time"][0] + trajectory.setting.policy_dt * np.arange(trajectory.steps + 1)
        self._charts = [
            ChartView(canvas, cell, chart, times, duration) for cell, chart in zip(cells, charts, strict=True)
        ]
        title = complex(_MARGIN, layout.page.top - 26)
        self._clock = complex(layout.page.right - _MARGIN, title.imag)
        room, name = layout.page.width - 220, trajectory.title
        used = canvas.text(title, name, 19, bold=True, room=room if layout is _TALL else 0.55 * room)
        at, room = (title - 26j, layout.scene.width) if layout is _TALL else (title + used + 16, room - used)
        canvas.text(at, self.playback.caption(), 14, palette.MUTED, room=room)
        canvas.keep_as_background()

    def draw(self, step: float) -> Image:
        moment = self.playback.at(step)
        self.canvas.clear_to_background()
        self.side.draw(moment)
        if self.top:
            self.top.draw(moment)
        for chart in self._charts:
            chart.draw(moment)
        self._status(moment)
        return self.canvas.image()

    def _status(self, moment: Moment) -> None:
        canvas, scene = self.canvas, self.side.view.box
        step = int(self.playback.trajectory["steps"][0]) + moment.frame
        canvas.text(self._clock, f"{moment.time:.1f} s", 19, anchor="right", bold=True)
        canvas.text(self._clock - 76, f"step {step}", 14, palette.MUTED, "right")
        if verdict := self.playback.verdict(moment):
            outcome, colour = verdict
            left, bottom = scene.left + 14, scene.bottom + 36
            badge = Box(left, bottom, left + canvas.text_width(outcome, 17, bold=True) + 24, bottom + 32)
            canvas.page.fill(badge.corners, colour, colour, 4)
            canvas.text(complex(left + 12, bottom + 16), outcome, 17, palette.PAPER, bold=True)


class Film:
    """The frames of one trajectory, or of several side by side. `width` is that of a lone trajectory's frame.

    `charts` replaces the standard ones. Side by side, an episode that ends first holds its last frame.
    """

    def __init__(
        self, *trajectories: Trajectory, debug: bool = False, width: int = 1280, charts: Sequence[Chart] | None = None
    ) -> None:
        self.duration = max(trajectory.steps * trajectory.setting.policy_dt for trajectory in trajectories)
        self._policy_dts = [trajectory.setting.policy_dt for trajectory in trajectories]
        self.steps = math.ceil(round(self.duration / self._policy_dts[0], 6))
        """Of the first trajectory, until all have ended."""
        self.panels = []
        for trajectory in trajectories:
            if trajectory.terrain.heights is None:
                raise HardpanError("This trajectory was recorded without its terrain, so it cannot be drawn.")
            shown = charts if charts is not None else standard_charts(trajectory) if trajectory.steps else []
            layout = _TALL if len(trajectories) > 1 else _WIDE if shown or len(trajectory.terrain.y) > 1 else _SCENE
            pixels = round(width * layout.page.width / _WIDE.page.width)
            self.panels.append(Panel(trajectory, layout, pixels, shown, max(self.duration, 1), debug))

    def at_time(self, seconds: float) -> Image:
        """RGB, shape (height, width, 3)."""
        # Rounding keeps a time that is meant to be a whole step from falling just past it.
        steps = [round(seconds / policy_dt, 6) for policy_dt in self._policy_dts]
        return np.hstack([panel.draw(step) for panel, step in zip(self.panels, steps, strict=True)])

    def at_step(self, step: float) -> Image:
        """The frame at the end of a step of the first trajectory."""
        return self.at_time(step * self._policy_dts[0])


def draw_frame(trajectory: Trajectory, output_path: Path | str | None = None, *, debug: bool = False) -> Image:
    """The trajectory's last frame, also saved if a path is given. A live env passes a trajectory of one frame."""
    image = Film(trajectory, debug=debug).at_step(trajectory.steps)
    if output_path is not None:
        save_image(Path(output_path), image)
    return image


def save_image(path: Path, image: Image) -> None:
    kind = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}.get(path.suffix.lower())
    if kind is None:
        raise HardpanError(f"Cannot save a frame as {path}: the name must end in .png or .jpg.")
    with replacing(path) as temporary:
        Pillow.fromarray(image).save(temporary, kind)

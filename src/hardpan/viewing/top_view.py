"""The 2-D map and the turning machine, seen from above."""

import cmath

import numpy as np

from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, View
from hardpan.viewing.excavator import Mount
from hardpan.viewing.playback import Moment, Playback
from hardpan.viewing.shapes import points, rectangle

_DEEPEST_SHADE = 0.5  # [m] of digging at which a cell is darkest


class TopView:
    def __init__(self, canvas: Canvas, box: Box, playback: Playback) -> None:
        self.canvas, self.playback = canvas, playback
        terrain = playback.trajectory.terrain
        cell, lane = float(terrain.x[1] - terrain.x[0]), float(terrain.y[1] - terrain.y[0])
        self._map = Box(
            terrain.x[0] - cell / 2, terrain.y[0] - lane / 2, terrain.x[-1] + cell / 2, terrain.y[-1] + lane / 2
        )
        self._path = playback.pins[:, 3].real * np.exp(1j * playback.turns)
        self._to_dig = terrain.ground - terrain.target > 1e-3
        left, right = -2.7 * playback.excavator.size, self._map.right + 0.2
        side = max(-self._map.bottom, self._map.top, np.abs(self._path.imag).max() + 0.8) + 0.2
        half = complex(box.width, box.height) * max((right - left) / box.width, 2 * side / box.height) / 2
        centre = (left + right) / 2
        self.view = View(canvas, box, Box(centre - half.real, -half.imag, centre + half.real, half.imag))

    def draw(self, moment: Moment) -> None:
        view = self.view
        view.fill(view.window.corners, palette.OFF_MAP)
        self._ground(moment)
        self._machine(moment)
        self.canvas.text(complex(view.box.left + 8, view.box.top - 14), "From above", 14, bold=True)
        error = float(self.playback.signal("bearing_error", moment))
        self.canvas.text(
            complex(view.box.left + 8, view.box.bottom + 13), f"{abs(np.degrees(error)):.0f}° off the strip", 13
        )

    def _ground(self, moment: Moment) -> None:
        dug = self.playback.trajectory.terrain.ground - moment.heights
        shade = np.where(dug > 0.005, 0.35 + 0.65 * np.clip(dug / _DEEPEST_SHADE, 0, 1), 0)[..., None]
        base = np.where(self._to_dig[..., None], palette.rgb(palette.SOIL_TO_DIG), palette.rgb(palette.SOIL))
        self.view.raster((base + shade * (np.array(palette.rgb(palette.SOIL_DEEP)) - base)).astype(np.uint8), self._map)
        heading = cmath.rect(1, self.playback.trajectory.label.bearing)
        for side in (-1j, 1j):
            border = (
                points(self._map.left, self._map.right) + side * self.playback.trajectory.setting.rules.strip_half_width
            )
            self.view.line(border * heading, palette.TARGET, 1.4, dash=5)
        self.view.line(self._path[: int(moment.step) + 1], palette.VELOCITY, 1.4)

    def _machine(self, moment: Moment) -> None:
        excavator = self.playback.excavator
        mounts = excavator.mounts(moment.pose)
        placed = [(part, mounts[part.mount].place(part.outline)) for part in excavator.parts]
        for part, outline in sorted(placed, key=lambda entry: (entry[0].mount != "chassis", entry[1].imag.max())):
            heading = cmath.rect(1, 0 if part.mount == "chassis" else moment.turn)
            for right, left in part.spans:
                footprint = rectangle(complex(outline.real.min(), right), complex(outline.real.max(), left))
                self.view.fill(footprint * heading, part.colour, palette.RUBBER, 0.3)
            if part.colour == palette.BUCKET and len(part.spans) == 1:
                self._load(mounts["bucket"], moment)

    def _load(self, bucket: Mount, moment: Moment) -> None:
        excavator = self.playback.excavator
        if len(load := bucket.place(excavator.load(bucket, moment.fill_ratio))):
            side = 0.44j * excavator.bucket_width
            self.view.fill(
                rectangle(load.real.min() - side, load.real.max() + side) * cmath.rect(1, moment.turn), palette.LOAD
            )

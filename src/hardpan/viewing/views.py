"""The machine and the ground in two views: across the arm's plane, and from above."""

import cmath

import numpy as np

from hardpan.viewing import palette
from hardpan.viewing.bodies import Part
from hardpan.viewing.canvas import Box, Canvas, View
from hardpan.viewing.excavator import BODY, Mount
from hardpan.viewing.playback import Moment, Playback, Section
from hardpan.viewing.shapes import between, points, rectangle

_CLOSE_UP_ZOOM = 2.0
_CLOSE_UP_HEIGHT = 0.33  # of the side view's
_DEEPEST_SHADE = 0.5  # [m] of digging at which a cell is darkest, times the machine's size


class SideView:
    """A camera that stands still for the whole episode, and a close-up that follows the edge."""

    def __init__(self, canvas: Canvas, box: Box, playback: Playback, *, debug: bool) -> None:
        self.canvas, self.playback, self.debug = canvas, playback, debug
        self.view = View(canvas, box, _window(playback, box))
        self._inset = Box(
            box.right - 12 - 0.37 * box.width,
            box.top - 12 - _CLOSE_UP_HEIGHT * box.height,
            box.right - 12,
            box.top - 12,
        )
        self.view.fill(self.view.window.corners, palette.SKY)
        _parts(self.view, playback, [part for part in playback.excavator.parts if part.mount in BODY], playback.at(0))

    def draw(self, moment: Moment) -> None:
        """Draw what moves, over the sky and the body that the canvas keeps as its background."""
        self._scene(self.view, moment)
        self._ruler()
        self._close_up(moment)
        self._legend(moment)

    def _scene(self, view: View, moment: Moment) -> None:
        draw_dig(view, self.playback, moment)
        if self.debug:
            view.fill(self.playback.failure_wedge(moment), palette.WEDGE, palette.FORCE, 1.2, alpha=0.6)
            for gate in self.playback.gates(moment):
                view.line(gate.line, gate.colour, 2.2 if gate.passed else 1.2, dash=0 if gate.passed else 3)
                if view is self.view:
                    self.canvas.text(view.on_page(gate.label_at), gate.name, 13, gate.colour, "centre")
            for arrow in self.playback.arrows(moment):
                view.arrow(arrow.start, arrow.end, arrow.colour)

    def _close_up(self, moment: Moment) -> None:
        inset, pose = self._inset, moment.pose
        half = complex(inset.width, inset.height) * self.view.window.width / self.view.box.width / _CLOSE_UP_ZOOM / 2
        centre = pose.edge + (pose.bucket_pivot - pose.edge) * (0.24 - 0.1j)
        low, high = centre - half, centre + half
        self.canvas.page.fill(inset.corners, palette.SKY)
        self._scene(View(self.canvas, inset, Box(low.real, low.imag, high.real, high.imag)), moment)
        self.canvas.page.fill(inset.corners, palette.PAPER, palette.PAPER, 4, alpha=0)

    def _ruler(self) -> None:
        view = self.view
        if self.playback.particles:
            strip = Box(view.box.left, view.box.bottom, view.box.right, view.box.bottom + 26)
            self.canvas.page.fill(strip.corners, palette.SOIL)
        every = max(1, round(view.window.width / 11))
        for metres in range(0, int(view.window.right - 0.3 * every) + 1, every):
            foot = view.on_page(complex(metres, view.window.bottom))
            self.canvas.page.line(points(foot, foot + 6j), palette.SOIL_LINE)
            self.canvas.text(foot + 16j, f"{metres} m", 13, palette.SOIL_LINE, "centre")

    def _legend(self, moment: Moment) -> None:
        rows = [("original ground", "", palette.SOIL_LINE, 2.0), ("target", "", palette.TARGET, 7.0)]
        if self.debug:
            angle = float(self.playback.signal("failure_angle", moment))
            rows.append(("failure wedge", f"{np.degrees(angle):.0f}°" if angle > 0 else "", palette.WEDGE, 0))
            rows += [(arrow.name, arrow.reading, arrow.colour, 0) for arrow in self.playback.arrows(moment)]
            for gate in self.playback.gates(moment):
                rows.append((f"{gate.name} gate", gate.reading, gate.colour, 0 if gate.passed else 3))
        for row, (name, reading, colour, dash) in enumerate(rows):
            at = complex(self.view.box.left + 14, self.view.box.top - 20 - 20 * row)
            self.canvas.page.line(points(at, at + 24), colour, 1.8 if dash else 3, dash)
            self.canvas.text(at + 33, name, 14)
            if reading:
                self.canvas.text(at + 140, reading, 14, palette.MUTED)


def draw_dig(view: View, playback: Playback, moment: Moment) -> None:
    """The ground, the arm with its load, and the target."""
    draw_soil(view, moment.section)
    _parts(view, playback, [part for part in playback.excavator.parts if part.mount not in BODY], moment)
    view.line(moment.section.distance + 1j * moment.section.target, palette.TARGET, 1.8, dash=7)


def _parts(view: View, playback: Playback, parts: list[Part], moment: Moment) -> None:
    excavator = playback.excavator
    mounts = excavator.mounts(moment.pose)
    for part in parts:
        mount = mounts[part.mount]
        outline = mount.place(part.outline)
        # Bucket steel has no rim, so that the edge is drawn exactly where it is.
        view.fill(outline, part.colour, None if part.colour == palette.BUCKET else palette.RUBBER, 0.7)
        if part.colour == palette.BUCKET_SIDE:
            # The near side plate is drawn like glass, to show the load.
            if particles := playback.particles:
                for colour, places in particles.at(moment.step).items():
                    view.discs(places, 0.5 * particles.spacing, colour)
            else:
                view.fill(mount.place(excavator.load(mount, moment.fill_ratio)), palette.LOAD)
            view.fill(outline, part.colour, palette.BUCKET, 1.6, alpha=0.22)


def draw_soil(view: View, section: Section) -> None:
    distance, surface = section.distance, section.surface
    view.fill(between(distance, view.window.bottom - 1, surface), palette.SOIL)
    view.fill(between(distance, np.fmin(section.target, surface), surface), palette.SOIL_TO_DIG)
    view.fill(between(distance, surface, np.maximum(section.ground, surface)), palette.SOIL_REMOVED)
    view.fill(between(distance, np.minimum(section.ground, surface), surface), palette.SOIL_LOOSE)
    view.line(distance + 1j * section.ground, palette.SOIL_LINE, 1.2, dash=2)
    view.line(distance + 1j * surface, palette.SOIL_LINE, 1.5)


def _window(playback: Playback, box: Box) -> Box:
    """Undistorted, and set by the map and the machine, so that separate frames of one episode line up."""
    terrain, pins = playback.trajectory.terrain, playback.pins
    left, right = -playback.excavator.rear, max(float(terrain.x[-1]), pins.real.max() + 0.4 * playback.size)
    bottom = min(float(terrain.target.min()), 0) - 0.9 * playback.size
    height = pins.imag.max() + 0.3 * playback.size - bottom
    if playback.machine.base.tracks:  # its long boom works under the close-up, with the stick's tail above it
        height = (height + 0.25 * playback.machine.stick.length) / (1 - _CLOSE_UP_HEIGHT)
    metres_per_unit = max((right - left) / box.width, height / box.height)
    return Box(left, bottom, left + metres_per_unit * box.width, bottom + metres_per_unit * box.height)


class TopView:
    def __init__(self, canvas: Canvas, box: Box, playback: Playback) -> None:
        self.canvas, self.playback = canvas, playback
        terrain, size = playback.trajectory.terrain, playback.size
        cell, lane = float(terrain.x[1] - terrain.x[0]), float(terrain.y[1] - terrain.y[0])
        self._map = Box(
            terrain.x[0] - cell / 2, terrain.y[0] - lane / 2, terrain.x[-1] + cell / 2, terrain.y[-1] + lane / 2
        )
        self._path = playback.pins[:, 3].real * np.exp(1j * playback.turns)
        self._to_dig = terrain.ground - terrain.target > 1e-3
        left, right = -2.7 / 2.75 * playback.excavator.rear, self._map.right + 0.2 * size
        side = max(-self._map.bottom, self._map.top, np.abs(self._path.imag).max() + 0.8 * size) + 0.2 * size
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
        dug = (self.playback.trajectory.terrain.ground - moment.heights) / self.playback.size
        shade = np.where(dug > 0.005, 0.35 + 0.65 * np.clip(dug / _DEEPEST_SHADE, 0, 1), 0)[..., None]
        base = np.where(self._to_dig[..., None], palette.rgb(palette.SOIL_TO_DIG), palette.rgb(palette.SOIL))
        base = np.where(dug[..., None] < -0.005, palette.rgb(palette.SOIL_LOOSE), base)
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

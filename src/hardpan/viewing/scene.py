"""One trajectory in a viser scene, as triangle meshes: x outward, y leftward, z up."""

import cmath
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.path import Path
from scipy.spatial import Delaunay

from hardpan.viewing import palette
from hardpan.viewing.particles import Particles
from hardpan.viewing.playback import Moment, Playback
from hardpan.viewing.shapes import Points, area, points
from hardpan.viewing.trajectory import Array, Terrain

_LIFT = np.array([0, 0, 0.004])  # [m] keeps what lies on the ground from flickering through it
_ARROW_CLEARANCE = 0.3  # [m] times the machine's size
_GROUND = ("soil", "dug", "heaped")
_MOST_COPIES = 48  # of a particle, across the bucket


@dataclass(frozen=True)
class Mesh:
    vertices: Array  # shape (n, 3)
    faces: Array  # shape (m, 3)


def in_space(outline: Points, leftward: float | Array = 0.0) -> Array:
    return np.column_stack(np.broadcast_arrays(outline.real, leftward, outline.imag)).astype(np.float32)


def segments(line: Array) -> Array:
    return np.stack([line[:-1], line[1:]], axis=1)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    faces = [mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=True)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces).astype(np.uint32))


def extruded(outline: Points, spans: Sequence[tuple[float, float]]) -> Mesh:
    """A prism of the outline over each span."""
    flat = np.column_stack([outline.real, outline.imag])
    hull = Delaunay(flat, qhull_options="QJ").simplices if len(flat) > 3 else np.array([[0, 1, 2]])
    cap = hull[Path(flat).contains_points(flat[hull].mean(axis=1))]
    count = len(outline)
    corner, following = np.arange(count), np.roll(np.arange(count), -1)
    walls = [(corner, following, following + count), (corner, following + count, corner + count)]
    faces = np.concatenate([cap, cap + count, *map(np.column_stack, walls)])
    return joined([Mesh(np.concatenate([in_space(outline, side) for side in span]), faces) for span in spans])


def lane_grid(terrain: Terrain, surface: Array, lane_width: float) -> Array:
    """Vertices of shape (2 × lanes, cells, 3). Each lane is level across its width, with walls between lanes."""
    borders = (terrain.y[:, None] + lane_width * np.array([-0.5, 0.5])).ravel()
    return np.stack(np.broadcast_arrays(terrain.x, borders[:, None], np.repeat(surface, 2, axis=0)), axis=-1)


def with_surroundings(grid: Array, terrain: Terrain, apron: float) -> Array:
    """The grid with `apron` [m] of undisturbed ground to either side, and the footing under the machine."""
    right, left = np.repeat(grid[:1], 2, axis=0), np.repeat(grid[-1:], 2, axis=0)
    right[..., 2], left[..., 2] = terrain.ground[0], terrain.ground[-1]
    right[0, :, 1] -= apron
    left[1, :, 1] += apron
    wide = np.concatenate([right, grid, left])
    footing = np.repeat(wide[:, :1], 2, axis=1)
    footing[..., 0], footing[..., 2] = (-apron, 0), 0
    return np.concatenate([footing, wide], axis=1)


def sheet(grid: Array, shown: Array | None = None) -> Mesh:
    """The grid's quadrilaterals: all, or those with a corner that is `shown`."""
    index = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1).reshape(-1, 4)
    if shown is not None:
        quads = quads[shown.ravel()[quads].any(axis=1)]
    faces = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    return Mesh(grid.reshape(-1, 3).astype(np.float32), faces.astype(np.uint32))


def wires(grid: Array) -> Array:
    """Segments along every border of a lane, and across every second cell."""
    lines = [*grid, *grid[:, ::2].swapaxes(0, 1)]
    return np.concatenate([segments(line) for line in lines]).astype(np.float32)


class Scene:
    """The machine's parts are sent once. After that only poses, the ground, the load and the overlays change."""

    def __init__(self, scene: Any, root: str, playback: Playback, leftward: float) -> None:
        self.playback, self._scene, self._root = playback, scene, root
        terrain = playback.trajectory.terrain
        self._lane_width = float(terrain.y[1] - terrain.y[0]) if playback.has_lanes else playback.machine.bucket.width
        self._nodes: dict[str, Any] = {}
        scene.add_frame(root, show_axes=False, position=(0, leftward, 0))
        self.turning = scene.add_frame(f"{root}/turning", show_axes=False)
        self._debug = scene.add_frame(f"{root}/turning/debug", show_axes=False)
        grouped: dict[tuple[str, str], list[Mesh]] = defaultdict(list)
        for part in playback.excavator.parts:
            grouped[part.mount, part.colour].append(extruded(part.outline, part.spans))
        self.parts = [
            (mount, self._mesh(f"{'' if mount == 'chassis' else 'turning/'}{mount} {colour}", joined(group), colour))
            for (mount, colour), group in grouped.items()
        ]
        to_dig = np.repeat(terrain.ground - terrain.target > 1e-3, 2, axis=0)
        target = sheet(lane_grid(terrain, terrain.target, self._lane_width), to_dig)
        self._mesh("target", target, palette.TARGET)
        # The target lies under the soil, so its sides are marked on the ground: the cabin must turn between them.
        strip = np.flatnonzero(to_dig.any(axis=1)) if to_dig.any() else np.arange(len(to_dig))
        sides = lane_grid(terrain, terrain.ground, self._lane_width)[strip[[0, -1]]] + 5 * _LIFT
        self._lines("strip", np.concatenate([segments(line) for line in sides]), palette.TARGET, 2.5)

    def show(self, moment: Moment, *, wireframe: bool, debug: bool) -> None:
        excavator = self.playback.excavator
        self.turning.wxyz = (math.cos(moment.turn / 2), 0, 0, math.sin(moment.turn / 2))
        mounts = excavator.mounts(moment.pose)
        for name, node in self.parts:
            mount = mounts[name]
            pitch = -cmath.phase(mount.heading)
            node.position = (mount.origin.real, 0, mount.origin.imag)
            node.wxyz = (math.cos(pitch / 2), 0, math.sin(pitch / 2), 0)
            node.scale = (mount.stretch, 1, 1)
        half_width = excavator.bucket_width / 2 - 0.03 * self.playback.size
        if particles := self.playback.particles:
            self._particles(particles, moment, half_width, wireframe)
        else:
            load = mounts["bucket"].place(excavator.load(mounts["bucket"], moment.fill_ratio))
            if len(load):
                # Slightly shrunk, so that it does not flicker through the bucket's steel.
                load = load.mean() + 0.96 * (load - load.mean())
            self._slab("turning/load", load, half_width, palette.LOAD)
        self._ground(moment, wireframe)
        self._debug.visible = debug
        if debug:
            self._overlays(moment)

    def _particles(self, particles: Particles, moment: Moment, half_width: float, wireframe: bool) -> None:
        """The slab is plane, so its particles repeat across the bucket. Buried ones show only in translucent soil."""
        spacing, section = particles.spacing, moment.section
        near, far = self.playback.trajectory.terrain.x[[0, -1]]
        across = np.linspace(-half_width, half_width, min(math.ceil(2 * half_width / spacing) + 1, _MOST_COPIES))
        for colour, all_places in particles.at(moment.step).items():
            places = all_places[(near <= all_places.real) & (all_places.real <= far)]
            exposed = places.imag > np.interp(places.real, section.distance, section.surface) - 2 * spacing
            cloud = [in_space(places if wireframe else places[exposed], across[0])]
            cloud += [in_space(places[exposed], leftward) for leftward in across[1:]]
            name, spots = f"turning/particles {colour}", np.concatenate(cloud)
            if name not in self._nodes:
                self._nodes[name] = self._scene.add_point_cloud(
                    f"{self._root}/{name}", spots, palette.rgb(colour), point_size=0.8 * spacing, point_shape="circle"
                )
            self._nodes[name].points = spots

    def _ground(self, moment: Moment, wireframe: bool) -> None:
        terrain = self.playback.trajectory.terrain
        grid = lane_grid(terrain, moment.heights, self._lane_width)
        apron = 2.8 / 2.75 * self.playback.excavator.rear
        soil = self._mesh("soil", sheet(with_surroundings(grid, terrain, apron)), palette.SOIL_TO_DIG)
        soil.opacity = 0.35 if wireframe else None
        self._nodes["target"].opacity = None if wireframe else 0.4
        dug = np.repeat(terrain.ground - moment.heights > 0.005, 2, axis=0)
        self._mesh("dug", sheet(grid + _LIFT, dug), palette.LOAD)
        heaped = np.repeat(moment.heights - terrain.ground > 0.005, 2, axis=0)
        self._mesh("heaped", sheet(grid + 1.5 * _LIFT, heaped), palette.SOIL_LOOSE)
        self._lines("wireframe", wires(grid + 2 * _LIFT), palette.SOIL_LINE, 1).visible = wireframe

    def _overlays(self, moment: Moment) -> None:
        half, size = self.playback.excavator.bucket_width / 2, self.playback.size
        self._slab("turning/debug/wedge", self.playback.failure_wedge(moment), half + 0.02, palette.WEDGE)
        for gate in self.playback.gates(moment):
            loop = np.concatenate([in_space(gate.line, half), in_space(gate.line[::-1], -half)])
            self._lines(f"turning/debug/{gate.name}", segments(np.vstack([loop, loop[:1]])), gate.colour, 2.5)
        # Arrows start beside the near corner of the edge and above the ground, where neither hides them.
        edge = moment.pose.edge
        raised = 1j * max(moment.section.ground_at(edge.real) + _ARROW_CLEARANCE * size - edge.imag, 0)
        for arrow in self.playback.arrows(moment):
            leftward = np.array([0, arrow.leftward]) - half - 0.1 * size
            ends = in_space(points(arrow.start, arrow.end) + raised, leftward)[None]
            name = f"turning/debug/{arrow.name}"
            if name not in self._nodes:
                self._nodes[name] = self._scene.add_arrows(
                    f"{self._root}/{name}",
                    ends,
                    palette.rgb(arrow.colour),
                    shaft_radius=0.025 * size,
                    head_radius=0.07 * size,
                )
            self._nodes[name].points = ends
            self._nodes[name].visible = bool(np.linalg.norm(ends[0, 1] - ends[0, 0]) > 0.1 * size)

    def _slab(self, name: str, outline: Points, half_width: float, colour: str) -> None:
        if area(outline) > 1e-5:
            self._mesh(name, extruded(outline, [(-half_width, half_width)]), colour)
        elif name in self._nodes:
            self._nodes[name].visible = False

    def _mesh(self, name: str, mesh: Mesh, colour: str) -> Any:
        if name not in self._nodes:
            self._nodes[name] = self._scene.add_mesh_simple(
                f"{self._root}/{name}",
                mesh.vertices,
                mesh.faces,
                color=palette.rgb(colour),
                flat_shading=True,
                side="double",
                receive_shadow=name in _GROUND,
                cast_shadow=name not in (*_GROUND, "target"),
            )
        node = self._nodes[name]
        node.vertices, node.faces, node.visible = mesh.vertices, mesh.faces, len(mesh.faces) > 0
        return node

    def _lines(self, name: str, ends: Any, colour: str, pixels: float) -> Any:
        colours = np.array(palette.rgb(colour), dtype=np.uint8)
        if name not in self._nodes:
            self._nodes[name] = self._scene.add_line_segments(
                f"{self._root}/{name}", ends, colours, thickness=pixels, thickness_units="screen"
            )
        node = self._nodes[name]
        node.points, node.colors = ends, colours
        return node

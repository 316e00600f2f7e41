"""Triangle meshes for the 3-D viewer: x outward, y leftward, z up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.path import Path
from scipy.spatial import Delaunay

from hardpan.formats.trajectory import Array, Terrain
from hardpan.viewing.shapes import Points

_APRON = 2.8  # [m] of undisturbed ground shown beside the map and behind the turn axis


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


def with_surroundings(grid: Array, terrain: Terrain) -> Array:
    """The grid with undisturbed ground to either side, and the footing under the machine."""
    right, left = np.repeat(grid[:1], 2, axis=0), np.repeat(grid[-1:], 2, axis=0)
    right[..., 2], left[..., 2] = terrain.ground[0], terrain.ground[-1]
    right[0, :, 1] -= _APRON
    left[1, :, 1] += _APRON
    wide = np.concatenate([right, grid, left])
    footing = np.repeat(wide[:, :1], 2, axis=1)
    footing[..., 0], footing[..., 2] = (-_APRON, 0), 0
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

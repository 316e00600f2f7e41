"""The cross-section of what digs: a bucket or a blade. Points are complex, and in the tool's own frame."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.typing import NDArray
from scipy.spatial import KDTree

Points = NDArray[np.complex128]

_SAMPLES = 200  # along the face


class Placement(NamedTuple):
    origin: complex
    heading: complex  # of the tool's real axis

    def place(self, points: Any) -> Any:
        return self.origin + self.heading * points

    def local(self, points: Any) -> Any:
        return (points - self.origin) / self.heading


class Tool:
    """A plate between two lines that both begin at the edge. Soil slides along the `face`, which has it on its left."""

    def __init__(self, face: Points, back: Points) -> None:
        self.outline = np.concatenate([back, face[:0:-1]])  # anticlockwise
        along = np.concatenate([[0], np.cumsum(np.abs(np.diff(face)))])
        self.face = np.interp(np.linspace(0, along[-1], _SAMPLES), along, face)
        self._normals = 1j * np.gradient(self.face)
        self._tree = KDTree(pairs(self.face))
        self._thickness = self._tree.query(pairs(back))[0].max() + along[-1] / _SAMPLES

    def is_near(self, points: Points, distance: float) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self._tree.query(pairs(points), distance_upper_bound=distance)[0]))

    def is_ahead(self, points: Points, distance: float) -> NDArray[np.bool_]:
        """Within this distance, and with the edge itself as the nearest steel."""
        relative = points - self.outline[0]
        beyond = [(relative / (corner - self.outline[0])).real < 0 for corner in self.outline[[1, -1]]]
        return np.asarray(beyond[0] & beyond[1] & (np.abs(relative) < distance))

    def overlaps(self, points: Points, radius: float) -> NDArray[np.bool_]:
        """Whether particles of this radius reach into the steel."""
        starts, sides = self.outline, np.roll(self.outline, -1) - self.outline
        found = self.is_near(points, radius + self._thickness)
        relative = points[found, None] - starts
        distances = np.abs(relative - sides * np.clip((relative / sides).real, 0, 1)).min(axis=1)
        found[found] = (distances < radius) | Path(pairs(self.outline)).contains_points(pairs(points[found]))
        return found

    def is_on_face(self, points: Points, normals: Points) -> NDArray[np.bool_]:
        """Of contacts, whose normals point out of the steel."""
        return np.asarray((normals * np.conj(self._normals[self._tree.query(pairs(points))[1]])).real > 0)


def pairs(points: NDArray[Any]) -> NDArray[Any]:
    return np.stack([points.real, points.imag], axis=-1)

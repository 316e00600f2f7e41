"""Soil as particles: what each one carries, how they are laid, and the voxels that they lie in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Array = NDArray[Any]

PER_VOXEL = 2  # particles along each side of a voxel
MATERIAL = ("cohesion", "adhesion", "friction_angle", "unit_weight")

PARTICLE = np.dtype(
    [
        ("position", np.complex64),  # [m] outward + 1j * up
        ("velocity", np.complex64),
        ("velocity_gradient", np.float32, (2, 2)),
        ("stress", np.float32, (2, 2)),  # [Pa] compression is positive
        ("stress_across", np.float32),
        ("swell", np.float32),  # its volume, over what it was
        ("contact", np.complex64),  # the tool's last impulse on it, in the solver's units
        *((name, np.float32) for name in MATERIAL),
        ("anchored", np.int16),  # it bounds the soil, and never moves
        ("was_held", np.int16),  # by the bucket, at some time in this episode
        ("unrest", np.float32),  # [m/s] its recent speed
    ]
)
FIRST_GUESS = ["stress", "stress_across", "contact"]  # these only speed the next solve up


class Solved(NamedTuple):
    particles: Array
    impulse: Array  # on the tool: (outward, up, moment about its origin)
    converged: bool


def at_rest(positions: Array, depths: Any, **material: Any) -> Array:
    """Particles that bear the weight of `depths` [m] of soil. That stress is only the solver's first guess."""
    particles = np.zeros(len(positions), PARTICLE)
    particles["position"], particles["swell"] = positions, 1.0
    for name in MATERIAL:
        particles[name] = material[name]
    pressure = particles["unit_weight"] * depths
    particles["stress"], particles["stress_across"] = pressure[:, None, None] * np.eye(2), pressure
    return particles


def laid_under(x: Array, surface: Array, rows: int, spacing: float, **material: Any) -> Array:
    """A column of particles under each point of the surface. The outermost columns and the lowest row are anchored."""
    depths = spacing * (np.arange(rows) + 0.5) + np.zeros((len(x), 1))
    particles = at_rest((x[:, None] + 1j * (surface[:, None] - depths)).ravel(), depths.ravel(), **material)
    anchored = particles["anchored"].reshape(len(x), rows)
    anchored[[0, -1]] = anchored[:, -1] = 1
    return particles


class Voxels:
    """The voxels that these points lie in, as indices into a picture that holds them all with a border."""

    def __init__(self, points: Array, voxel: float) -> None:
        self._voxel = voxel
        indices = np.floor(np.stack([points.real, points.imag]) / voxel).astype(int)
        self._corner = indices.min(axis=1, keepdims=True) - 1
        self.of = tuple(indices - self._corner)
        self.centres = voxel * (indices[0] + 0.5 + 1j * (indices[1] + 0.5))
        self._shape = tuple(axis.max() + 2 for axis in self.of)

    def picture(self, chosen: Array) -> Array:
        picture = np.zeros(self._shape, bool)
        picture[self.of[0][chosen], self.of[1][chosen]] = True
        return picture

    def joined_to(self, seeds: Array, among: Array) -> Array:
        """Which points of `among` are connected to any of the `seeds`, through voxels that share a side."""
        labels = ndimage.label(self.picture(among))[0][self.of]
        return np.asarray(among & np.isin(labels, labels[seeds & among]))

    def corners_of(self, chosen: Array) -> Callable[[Array], Array]:
        """A test of whether a node of the grid is a corner of a voxel that holds any of the chosen points."""
        padded = np.pad(self.picture(chosen), 1)
        corners = padded[1:, 1:] | padded[:-1, 1:] | padded[1:, :-1] | padded[:-1, :-1]

        def test(nodes: Array) -> Array:
            indices = np.rint(np.stack([nodes.real, nodes.imag]) / self._voxel).astype(int) - self._corner
            return np.asarray(corners[tuple(np.clip(indices, 0, np.array(corners.shape)[:, None] - 1))])

        return test

"""The ground as a robot maps it."""

import cmath
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates

from hardpan.config.arm import Values
from hardpan.deploy.command import Fault
from hardpan.errors import HardpanError
from hardpan.sim.terrain.maps import Grid

EDGE_POINTS = 4  # at which the ground is read across the bucket's width

Points = NDArray[np.complex128]  # x + iy [m], so that turning them is one product


class HeightMap:
    """A regular grid in the base frame: the origin on the turn axis at the footing, x at a turn of 0, and z up.

    `x` and `y` [m] are the cells' centres. Each layer [m] has shape (len(x), len(y)), and NaN where it is unknown.
    All beyond the outermost cells is unknown too, so the map must reach wherever the bucket goes.
    `original_elevation` is the ground before any digging; by default, the elevation as a scoop starts.
    Where nothing is to be dug, let `desired_elevation` equal `elevation`. Gaps ahead of the bucket are bridged.
    A single `y` is a profile along x, which holds at any y.
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        elevation: ArrayLike,
        desired_elevation: ArrayLike,
        original_elevation: ArrayLike | None = None,
    ) -> None:
        self.x, self.y = _axis("x", x, fewest=2), _axis("y", y, fewest=1)
        shape = len(self.x), len(self.y)
        self.elevation = _layer("elevation", elevation, shape)
        self.desired_elevation = _layer("desired_elevation", desired_elevation, shape)
        self.original_elevation = (
            None if original_elevation is None else _layer("original_elevation", original_elevation, shape)
        )

        self._first = np.array([[self.x[0]], [self.y[0]]])
        self._middle = np.array([[len(self.x) - 1], [len(self.y) - 1]]) / 2
        self._per_metre = np.array([[_cells_per_metre(self.x)], [_cells_per_metre(self.y)]])

    def at(self, points: Points, *layers: NDArray[np.float32]) -> list[Values]:
        """Each layer at these points, interpolated between the cells' centres. Next to an unknown cell it is NaN."""
        places = (np.array([points.real.ravel(), points.imag.ravel()]) - self._first) * self._per_metre
        on_map = (np.abs(places - self._middle) <= self._middle + 0.5).all(axis=0)
        sampled = (map_coordinates(layer, places, float, order=1, mode="nearest") for layer in layers)
        return [np.where(on_map, heights, np.nan).reshape(points.shape) for heights in sampled]


def _cells_per_metre(axis: Values) -> float:
    return float((len(axis) - 1) / (axis[-1] - axis[0])) if len(axis) > 1 else 0.0


def _numbers(name: str, values: ArrayLike, dtype: type) -> NDArray[Any]:
    """A copy, since the caller's mapper may go on writing. What a masked array hides is unknown."""
    try:
        return np.ma.filled(np.ma.array(values, dtype, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise HardpanError(f"HeightMap: {name} must be an array of numbers ({error}).") from error


def _axis(name: str, values: ArrayLike, fewest: int) -> Values:
    axis = _numbers(name, values, np.float64)
    if axis.ndim != 1 or len(axis) < fewest or not np.isfinite(axis).all():
        raise HardpanError(f"HeightMap: {name} must list {fewest} or more finite cell centres, in one dimension.")
    steps = np.diff(axis)
    if len(steps) and not np.ptp(steps) < 0.01 * np.abs(steps).min():
        raise HardpanError(
            f"HeightMap: {name} must be evenly spaced; its steps are {steps.min():g} to {steps.max():g}."
        )
    return axis


def _layer(name: str, values: ArrayLike, shape: tuple[int, int]) -> NDArray[np.float32]:
    layer = _numbers(name, values, np.float32)
    if layer.shape != shape:
        raise HardpanError(f"HeightMap: {name} must have the shape (len(x), len(y)) = {shape}, not {layer.shape}.")
    layer[np.isinf(layer)] = np.nan
    return layer


def across(width: float, points: int) -> Values:
    """[m] evenly spread over a width, about its middle."""
    return width * ((np.arange(points) + 0.5) / points - 0.5)


def on_strip(ground: HeightMap, grid: Grid, heading: float, *layers: NDArray[np.float32]) -> list[Values]:
    """The layers on a task's grid that lies along `heading` [rad], each of shape (lanes, cells), without gaps.

    A lane that is wider than the map's cells takes the highest of several points, as the edge would meet it first.
    """
    cell = abs(ground.y[1] - ground.y[0]) if len(ground.y) > 1 else np.inf
    points = max(1, min(int(grid.lane_width / cell), EDGE_POINTS // grid.lanes_per_bucket))
    places = _places(grid, points) * cmath.exp(1j * heading)
    return [_without_gaps(np.fmax.reduce(heights)) for heights in ground.at(places, *layers)]


@functools.cache
def _places(grid: Grid, points: int) -> Points:
    """Shape (points in a lane, lanes, cells)."""
    return grid.x + 1j * (across(grid.lane_width, points)[:, None] + grid.y)[..., None]


def _without_gaps(heights: Values) -> Values:
    """Gaps are bridged along each lane, and then across the lanes. Past the last known cell, its height continues."""
    known = ~np.isnan(heights)
    if known.all():
        return heights
    if not known.any():
        raise Fault("unknown_ground", "The map holds nothing of the strip that is to be dug. Check its bearing.")
    cells, mapped = np.arange(heights.shape[1]), known.any(axis=1)
    for lane in np.flatnonzero(mapped & ~known.all(axis=1)):
        heights[lane] = np.interp(cells, cells[known[lane]], heights[lane, known[lane]])
    lanes = np.flatnonzero(mapped)
    nearest: Values = heights[lanes[np.abs(np.arange(len(heights))[:, None] - lanes).argmin(axis=1)]]
    return nearest

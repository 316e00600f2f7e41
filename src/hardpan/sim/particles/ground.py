"""One env's particles: laying them, and reading the ground and the fill from them."""

import math
from typing import Any

import numpy as np
from matplotlib.path import Path

from hardpan.config import Config
from hardpan.config.bucket import bucket_section
from hardpan.sim.particles.soil import PER_VOXEL, Array, Voxels, at_rest, laid_under
from hardpan.sim.particles.tool import Placement, Tool, pairs
from hardpan.sim.particles.waking import BELOW_TOOL
from hardpan.sim.terrain.maps import Grid


class Ground:
    """The layout that all envs of a config share. The bucket's frame has its origin at the edge."""

    def __init__(self, cfg: Config) -> None:
        bucket, terrain, grid = cfg.machine.bucket, cfg.terrain, Grid.of(cfg.task.map, cfg.machine)
        self.length, self.voxel = bucket.length, cfg.soil_model.voxel_for(bucket.length)
        self.spacing = spacing = self.voxel / PER_VOXEL
        self.tool = Tool(*(line - bucket.length for line in bucket_section(bucket)))
        self._hollow = Path(pairs(self.tool.face))
        self._cells, self._borders = grid.x, grid.near + grid.cell * np.arange(grid.cells + 1)

        # Beyond the map, its border continues for a bucket's length.
        first, end = (round(x / spacing) for x in self._borders[[0, -1]] + (-bucket.length, bucket.length))
        self._columns = spacing * (np.arange(first, end) + 0.5)
        overshoot = max(cfg.task.rules_at(level).max_overshoot for level in (0, 100))
        deepest = terrain.target_depth[1] * (1 + terrain.depth_variation) + overshoot
        self._rows = math.ceil((deepest + BELOW_TOOL * bucket.length) / spacing) + 2 * PER_VOXEL
        self._most_held = math.ceil(bucket.capacity / bucket.width / spacing**2)
        self.count = len(self._columns) * self._rows + self._most_held

    def lay(self, heights: Array, at: Placement, load: float, soil: dict[str, Any]) -> Array:
        """Soil under these heights of the map, and `load` [m²] in the bucket. Rows that are left over are at NaN."""
        surface = np.interp(self._columns, self._cells, heights)
        ground = laid_under(self._columns, surface, self._rows, self.spacing, **soil)
        points = ground["position"]
        points[self._is_in_bucket(points, at) | self._is_in_steel(points, at)] = np.nan

        across = self.spacing * np.arange(-math.ceil(2 * self.length / self.spacing), 2 * self.length / self.spacing)
        places = at.origin + (across + 1j * across[:, None]).ravel()  # lowest first
        clear = (places.imag > np.interp(places.real, self._cells, heights)) & (places.real > at.origin.real)
        over_edge = clear & self._hollow.contains_points(pairs(at.local(places)))
        places = places[(self._is_in_bucket(places, at) | over_edge) & ~self._is_in_steel(places, at)]
        places = places[: min(round(load / self.spacing**2), self._most_held)]
        held = at_rest(np.pad(places, (0, self._most_held - len(places)), constant_values=np.nan), 0.0, **soil)
        held["was_held"][: len(places)] = 1
        return np.concatenate([ground, held])

    def loosen(self, particles: Array, firm: Array, swell: float) -> None:
        """What lies above the map `firm` has been dug before."""
        loose = particles["position"].imag > np.interp(particles["position"].real, self._cells, firm)
        loose[-self._most_held :] = False
        particles["cohesion"][loose] = particles["adhesion"][loose] = 0.0
        particles["unit_weight"][loose] /= 1 + swell

    def sort(self, particles: Array, at: Placement) -> tuple[Array, Array]:
        """Which particles are the ground's and which the bucket's. The rest are falling."""
        rows = np.flatnonzero(np.isfinite(particles["position"]))
        points, (grounded, held) = particles["position"][rows], np.zeros((2, len(particles)), bool)
        voxels, inside = Voxels(points, self.voxel), self._is_in_bucket(points, at)
        grounded[rows] = voxels.joined_to(particles["anchored"][rows] != 0, ~inside)
        held[rows] = voxels.joined_to(inside, ~grounded[rows])  # with what hangs over its edge and lip
        return grounded, held

    def thickness(self, points: Array) -> Array:
        """[m] of these particles' soil in each cell of the map, smoothed over a voxel."""
        last = len(self._columns) - 1
        place = np.clip((points.real - self._columns[0]) / self.spacing, 0, last)
        below = np.minimum(place.astype(int), last - 1)
        counts = np.bincount(below, 1 - (place - below), last + 1) + np.bincount(below + 1, place - below, last + 1)
        areas = np.cumsum(np.convolve(counts, [0.25, 0.5, 0.25], "same")) * self.spacing**2
        up_to_borders = np.interp(self._borders, self._columns + self.spacing / 2, areas)
        return np.asarray(np.diff(up_to_borders) / np.diff(self._borders))

    def _is_in_bucket(self, points: Array, at: Placement) -> Array:
        """Within its shell or heaped over its mouth. The voxel at the edge is still the ground's, as on a map."""
        inside = np.abs(points - at.origin) < 2 * self.length
        near, lip = points[inside], at.place(self.tool.face[-1])
        heaped = (near.real < lip.real) & (at.local(near).imag < 0)
        within = self._hollow.contains_points(pairs(at.local(near)))
        inside[inside] = (within | heaped) & (near.real > at.origin.real + self.voxel)
        return np.asarray(inside)

    def _is_in_steel(self, points: Array, at: Placement) -> Array:
        return self.tool.overlaps(at.local(np.nan_to_num(points)), self.spacing / 2)

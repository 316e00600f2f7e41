"""The layout of a height map, and fresh ground with its target. At a turn of 0 the arm points along +x.

A map's x axis lies along the target strip. Starting the cabin turned away is the same task as a strip at a bearing, on
a far smaller map.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.sim import Ground, TerrainConfig
from hardpan.config.schema.task import Map

Maps = NDArray[np.float32]

_BATCH = 256  # terrains drawn at once: few enough that the temporaries stay in a core's cache


@dataclass(frozen=True)
class Grid:
    """Maps have shape (lanes, cells): lanes lie side by side along y, and cells run outward along x."""

    near: float  # [m]
    cell: float  # [m]
    cells: int
    lane_width: float  # [m]
    lanes: int
    lanes_per_bucket: int

    @classmethod
    def of(cls, layout: Map, machine: MachineConfig) -> "Grid":
        lane_width = machine.bucket.width / layout.lanes_per_bucket
        return cls(layout.near, layout.cell, layout.cells, lane_width, layout.lanes, layout.lanes_per_bucket)

    @property
    def x(self) -> NDArray[np.float64]:
        """[m] the cells' centres."""
        return self.near + self.cell * (np.arange(self.cells) + 0.5)

    @property
    def y(self) -> NDArray[np.float64]:
        """[m] the lanes' centres."""
        return self.lane_width * (np.arange(self.lanes) - (self.lanes - 1) / 2)

    @property
    def tines(self) -> NDArray[np.float64]:
        """[m] leftward of the edge's middle: where it reads and cuts the map, once for each lane that it covers."""
        return self.lane_width * (np.arange(self.lanes_per_bucket) - (self.lanes_per_bucket - 1) / 2)

    @property
    def under_bucket(self) -> NDArray[np.bool_]:
        """By lane, whether its centre lies under a bucket on bearing 0."""
        return np.abs(self.y) <= self.lane_width * self.lanes_per_bucket / 2

    @property
    def cell_area(self) -> float:
        return self.cell * self.lane_width

    def cell_of(self, x: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.clip(np.floor((x - self.near) / self.cell), 0, self.cells - 1).astype(np.intp)

    def lane_of(self, y: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.clip(np.floor(y / self.lane_width + self.lanes / 2), 0, self.lanes - 1).astype(np.intp)


@dataclass(frozen=True)
class Terrains:
    """Each map is in metres, shape (terrains, lanes, cells)."""

    ground: Maps  # before any digging
    surface: Maps  # when the episode starts
    target: Maps
    kind: NDArray[np.int8]  # indexes TARGET_KINDS
    part: NDArray[np.int8]  # indexes TRENCH_PARTS


def generate_terrains(
    cfg: TerrainConfig,
    grid: Grid,
    strip_half_width: float,
    reach: NDArray[np.float64],
    rng: np.random.Generator,
    threads: int = 1,
) -> Terrains:
    """One terrain for each entry of `reach` [m], the place where its episode will begin to dig."""
    count = len(reach)
    is_profile = rng.random(count) < cfg.profile_share
    odds = np.array([getattr(cfg.parts, name) for name in TRENCH_PARTS])
    part = np.where(is_profile, rng.choice(len(odds), count, p=odds / odds.sum()), TRENCH_PARTS.index("continuing"))
    depth = rng.uniform(*cfg.target_depth, count)
    level = rng.uniform(*cfg.ground.level, count)

    # A profile's floor is level, so it is the ground's relief that varies its depth.
    relief = rng.uniform(*cfg.ground.relief, count)
    relief = np.where(is_profile, np.minimum(relief, cfg.depth_variation * depth), relief)
    bumps = gaussian_bumps(cfg.ground, grid.x, grid.y, count, rng)
    swell = gaussian_bumps(cfg.ground, grid.x, np.zeros(1), count, rng)
    ramps = _ramps(cfg, grid.x, reach, depth, part, rng)
    on_strip = np.abs(grid.y) < strip_half_width
    ground, target = (np.empty((count, grid.lanes, grid.cells), np.float32) for _ in range(2))

    def draw(first: int) -> None:
        rows = slice(first, first + _BATCH)
        maps = bumps(rows)
        maps *= relief[rows, None, None]
        maps += level[rows, None, None]
        # The edge is straight, so a target is level across the strip.
        strip = maps[:, on_strip]
        rbf_depth = np.clip(depth[rows, None] * (1 + cfg.depth_variation * swell(rows)[:, 0]), *cfg.target_depth)
        profile = (level[rows] - depth[rows])[:, None] + ramps(rows)
        line = np.where(is_profile[rows, None], profile, strip.mean(axis=1) - rbf_depth).astype(np.float32)
        ground[rows] = target[rows] = maps
        target[rows, on_strip] = np.minimum(strip, line[:, None])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(draw, range(0, count, _BATCH)))
    kind = np.where(is_profile, TARGET_KINDS.index("profile"), TARGET_KINDS.index("rbf"))
    return Terrains(ground, ground, target, kind.astype(np.int8), part.astype(np.int8))


def gaussian_bumps(
    cfg: Ground, x: NDArray[np.float64], y: NDArray[np.float64], count: int, rng: np.random.Generator
) -> Callable[[slice], Maps]:
    """For some of the terrains: sums of Gaussians, each shifted to a mean of 0 and scaled to reach ±1."""
    shape = (count, cfg.bumps, 1)
    width = rng.uniform(*cfg.bump_width, shape).astype(np.float32)
    centre = rng.uniform(x[0], x[-1], shape).astype(np.float32)
    across = (y - rng.uniform(y[0], y[-1], shape)) / width
    weights = (rng.uniform(-1, 1, shape) * np.exp(-0.5 * across**2)).astype(np.float32)

    def of(rows: slice) -> Maps:
        along = (x.astype(np.float32) - centre[rows]) / width[rows]
        # The cap keeps far tails out of the denormal range, where arithmetic is slow.
        field: Maps = weights[rows].transpose(0, 2, 1) @ np.exp(-0.5 * np.minimum(along**2, 60))
        field -= field.mean(axis=(1, 2), keepdims=True)
        field /= np.maximum(np.abs(field).max(axis=(1, 2), keepdims=True), 1e-6)
        return field

    return of


def _ramps(
    cfg: TerrainConfig,
    x: NDArray[np.float64],
    reach: NDArray[np.float64],
    depth: NDArray[np.float64],
    part: NDArray[np.int64],
    rng: np.random.Generator,
) -> Callable[[slice], NDArray[np.float64]]:
    """For some of the terrains: [m] by which a profile stands above its floor, shape (terrains, cells)."""
    count = len(reach)
    entry_slope, exit_slope = (np.tan(rng.uniform(*angles, count)) for angles in (cfg.entry_angle, cfg.exit_angle))
    entry_foot = (reach + rng.uniform(*cfg.entry_rim, count) - depth / entry_slope)[:, None]
    exit_foot = (reach - rng.uniform(*cfg.exit_foot, count))[:, None]
    far = (entry_slope * (part == TRENCH_PARTS.index("entry")))[:, None]
    near = (exit_slope * (part == TRENCH_PARTS.index("exit")))[:, None]
    return lambda rows: (
        np.maximum((x - entry_foot[rows]) * far[rows], 0) + np.maximum((exit_foot[rows] - x) * near[rows], 0)
    )

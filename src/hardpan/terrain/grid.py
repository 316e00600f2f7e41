"""The layout of a height map. The turn axis is at the origin, and the arm points along +x at a turn of 0."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.task import Map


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
    def cell_area(self) -> float:
        return self.cell * self.lane_width

    def cell_of(self, x: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.clip(np.floor((x - self.near) / self.cell), 0, self.cells - 1).astype(np.intp)

    def lane_of(self, y: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.clip(np.floor(y / self.lane_width + self.lanes / 2), 0, self.lanes - 1).astype(np.intp)

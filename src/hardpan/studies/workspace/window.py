"""The part of a site that one scoop is simulated on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.site import Map, Site


@dataclass(frozen=True)
class Window:
    """The task's map, carried over the site by the machine. In it, heights count from the ground under the tracks."""

    site: Site
    grid: Grid
    first_cell: int = 0  # the site's cell under the map's first. Beyond the site the ground goes on level
    lane_shift: int = 0  # to the left
    height: float = 0.0  # [m] of the ground under the machine

    @property
    def x(self) -> float:
        """[m] of the turn axis."""
        return round(float(self.site.x[0] - self.grid.x[0]) + self.first_cell * self.grid.cell, 6)

    @property
    def y(self) -> float:
        return round(self.lane_shift * self.grid.lane_width, 6)

    @property
    def cells(self) -> slice:
        """Those of the site that it covers."""
        return slice(max(self.first_cell, 0), self.first_cell + self.grid.cells)

    def read(self, heights: Map) -> Map:
        lanes, cells = self._places()
        part: Map = heights[np.ix_(lanes.clip(0, len(self.site.y) - 1), cells.clip(0, len(self.site.x) - 1))]
        return part - np.float32(self.height)

    def written(self, heights: Map, changed: Map) -> Map:
        """`heights` over `cells`, with the window's `changed` map laid into it."""
        lanes, cells = self._places()
        on_site = np.ix_((lanes >= 0) & (lanes < len(self.site.y)), (cells >= 0) & (cells < len(self.site.x)))
        patch, rows = heights[:, self.cells].copy(), lanes[on_site[0][:, 0]]
        # What was not touched keeps its bits, which adding the height back would round.
        touched = (changed != self.read(heights))[on_site]
        patch[rows] = np.where(touched, changed[on_site] + np.float32(self.height), patch[rows])
        return patch

    def _places(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return self.lane_shift + np.arange(self.grid.lanes), self.first_cell + np.arange(self.grid.cells)

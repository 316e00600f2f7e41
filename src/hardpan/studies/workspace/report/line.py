"""A job as drawings show it: stations rise to the right, and the line's left is up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardpan.studies.workspace.records import Attempt
from hardpan.studies.workspace.site import Map, Site, Values

_BRIDGED = 0.5  # [m] of good ground between two faults that still make one stretch


@dataclass(frozen=True)
class Stretch:
    """Where some of the ground is out of tolerance, in one direction."""

    first: float  # [m] station
    last: float
    worst_m: float  # above the design; negative where it is too deep
    volume_m3: float  # between the design and the ground that is out of tolerance


@dataclass(frozen=True)
class Line:
    """A job without a line has no stations, and counts the distance from the turn axis, as it was laid out."""

    site: Site
    tolerance: float

    @property
    def sign(self) -> int:
        """A machine that backs along a line faces its start."""
        return -1 if self.site.frame else 1

    @property
    def measure(self) -> str:
        return "station" if self.site.frame else "distance"

    @property
    def datum(self) -> float:
        return self.site.frame.datum if self.site.frame else 0.0

    @property
    def cell(self) -> float:
        return float(self.site.x[1] - self.site.x[0])

    @property
    def half_width(self) -> float:
        return len(self.site.y) * self.site.cell_area / self.cell / 2

    @cached_property
    def stations(self) -> Values:
        return self.along(self.site.x)[:: self.sign]

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The stations of the design's rims."""
        designed = self.stations[self.turned(self.site.target < self.site.ground).any(axis=0)]
        return float(designed[0] - self.cell / 2), float(designed[-1] + self.cell / 2)

    def along(self, x: ArrayLike) -> Values:
        return self.site.frame.station(x) if self.site.frame else np.asarray(x, dtype=float)

    def place(self, x: float, y: float) -> complex:
        """Station + 1j * offset to the left."""
        return complex(self.along(x), self.sign * y)

    def start_of(self, scoop: Attempt) -> complex:
        aim = scoop.aim_reach_m * np.exp(1j * scoop.aim_bearing_rad)
        return self.place(scoop.stand_x_m + aim.real, scoop.stand_y_m + aim.imag)

    def turned(self, values: NDArray[np.generic]) -> Values:
        """A map with its rows from right to left, and its columns by station."""
        return np.array(values[:: self.sign, :: self.sign], dtype=np.float64)

    def section(self, heights: Map, lane: int | None = None) -> Values:
        """Elevations along a lane, by default the middle one."""
        levels: Map = heights[len(heights) // 2 if lane is None else lane, :: self.sign]
        return np.asarray(levels.astype(float) + self.datum, dtype=np.float64)

    def level_at(self, station: float, stations: Values, levels: Values) -> float:
        """A rim takes the cell inside it, or a wall there would show at part of its height."""
        inside = np.clip(station, self.ends[0] + self.cell / 2, self.ends[1] - self.cell / 2)
        return float(np.interp(inside if abs(inside - station) <= self.cell else station, stations, levels))

    def deviation(self, surface: Map) -> Values:
        """[m] above the design, where acceptance judges the ground. Elsewhere it is NaN."""
        error = surface.astype(float) - self.site.target
        return self.turned(np.where((self.site.target < self.site.ground) | (error < -self.tolerance), error, np.nan))

    def stretches(self, surface: Map) -> list[Stretch]:
        deviation, found = np.nan_to_num(self.deviation(surface)), []
        for direction in (1, -1):
            beyond = np.where(direction * deviation > self.tolerance, direction * deviation, 0)
            columns = np.flatnonzero(beyond.any(axis=0))
            runs = np.split(columns, np.flatnonzero((np.diff(columns) - 1) * self.cell > _BRIDGED) + 1)
            for run in filter(len, runs):
                (first, last), faults = self.stations[run[[0, -1]]].tolist(), beyond[:, run]
                worst, volume = direction * float(faults.max()), self.site.cell_area * float(faults.sum())
                found.append(Stretch(first - self.cell / 2, last + self.cell / 2, worst, volume))
        return sorted(found, key=lambda stretch: stretch.first)

"""A job's ground and design, where they lie in the world, and the earthwork between them.

In the job's frame the arm points along +x, y is to its left, and a machine that moves backs toward -x.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

Map = NDArray[np.float32]  # [m], shape (lanes, cells)
Values = NDArray[np.float64]

STEEPEST = 1.0  # slope that a bucket is asked to follow, and at which the machine's weight spreads into the ground


class Frame(BaseModel):
    """Ties the job's frame to a line. Maps hold small numbers, as float32 cannot tell large coordinates apart."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    start: float  # [m] x where the line begins
    length: float  # [m]
    first_station: float = 0.0  # [m]
    datum: float = 0.0  # [m] the elevation of the job's height 0
    origin: tuple[float, float] | None = None  # easting and northing where the line begins, in the site's unit
    heading: float = 0.0  # [rad] of the line, counter-clockwise from east
    crs: str | None = None  # WKT
    unit: float = 1.0  # [m] in one unit of the site's coordinates

    def station(self, x: ArrayLike) -> Values:
        stations: Values = self.first_station + self.start - np.asarray(x, dtype=float)
        return stations

    def coordinates(self, x: ArrayLike, y: ArrayLike) -> tuple[Values, Values]:
        """Easting and northing. The arm points back along the line, so its left is the line's right."""
        along = self.start - np.asarray(x, dtype=float) - 1j * np.asarray(y, dtype=float)
        place = complex(*(self.origin or (0, 0))) + along * np.exp(1j * self.heading) / self.unit
        return place.real, place.imag


@dataclass(frozen=True)
class Plan:
    """Heights on a coarse, even grid in the job's frame."""

    x: Values  # [m]
    y: Values  # [m]
    heights: Map  # shape (y, x)


@dataclass(frozen=True)
class Site:
    x: Values  # [m] the cells' centres
    y: Values  # [m] the lanes' centres
    cell_area: float  # [m²]
    ground: Map  # before the first scoop
    target: Map  # never above the ground
    frame: Frame | None = None  # None for a design that is laid out from where the machine stands
    beside: Plan | None = None  # the surveyed ground as far as spoil may lie; None if it is level across

    def part(self, cells: slice) -> "Site":
        return replace(self, x=self.x[cells], ground=self.ground[:, cells], target=self.target[:, cells], beside=None)


@dataclass(frozen=True)
class Earthwork:
    design_m3: float
    removed_m3: float
    remaining_m3: float
    overdig_m3: float
    # These four cover the design's area, and whatever was dug deeper than the tolerance outside it.
    met_share: float
    rmse_m: float
    max_error_m: float
    max_overdig_m: float

    @property
    def dug_share(self) -> float:
        return 1 - self.remaining_m3 / self.design_m3

    def is_accepted(self, tolerance: float, accepted_share: float) -> bool:
        return self.met_share >= accepted_share and self.rmse_m <= tolerance


def measure_earthwork(site: Site, surface: Map, tolerance: float) -> Earthwork:
    ground, target, present = (heights.astype(float) for heights in (site.ground, site.target, surface))
    error = present - target
    judged = error[(target < ground) | (error < -tolerance)]
    return Earthwork(
        design_m3=site.cell_area * float((ground - target).sum()),
        removed_m3=site.cell_area * float((ground - present).sum()),
        remaining_m3=site.cell_area * float(np.maximum(error, 0).sum()),
        overdig_m3=site.cell_area * float(np.maximum(-error, 0).sum()),
        met_share=float(np.mean(np.abs(judged) <= tolerance)),
        rmse_m=float(np.sqrt(np.mean(judged**2))),
        max_error_m=float(np.abs(judged).max()),
        max_overdig_m=max(0.0, -float(error.min())),
    )


def no_steeper(heights: Map, rise: float) -> Map:
    """The lowest surface on or above `heights` that climbs at most `rise` from one cell to the next."""
    ramp = rise * np.arange(heights.shape[1])
    outward = np.maximum.accumulate(heights + ramp, axis=1) - ramp
    inward = np.maximum.accumulate((heights - ramp)[:, ::-1], axis=1)[:, ::-1] + ramp
    gentle: Map = np.maximum(np.maximum(outward, inward).astype(np.float32), heights)
    return gentle

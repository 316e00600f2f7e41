"""The shape of a design, along and across."""

import math

import numpy as np
from numpy.typing import NDArray

from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.sim.terrain.maps import Grid
from hardpan.studies.workspace.options import Design
from hardpan.studies.workspace.site import Values

NEGLIGIBLE = 0.001  # [m]


def trench(design: Design, x: Values, near: float, far: float) -> Values:
    """[m] heights from the rims. The walls go on rising past them, to meet ground that is higher."""
    walls = (
        (x - far) * math.tan(min(design.entry_angle, 1.57)),
        (near - x) * math.tan(min(design.exit_angle, 1.57)),
    )
    line: Values = np.maximum(np.maximum(*walls), -design.depth)
    return line


def lanes_of(design: Design, grid: Grid, bucket_width: float) -> NDArray[np.bool_]:
    width = design.width or bucket_width
    if width < bucket_width - NEGLIGIBLE:
        raise HardpanError(f"workspace.design.width={width:g} is narrower than the bucket's {bucket_width:g} m.")
    if width > grid.lanes * grid.lane_width + NEGLIGIBLE:
        raise HardpanError(f"workspace.design.width={width:g} is wider than the map. Raise task.map.lanes.")
    lanes = np.abs(grid.y) < width / 2 + NEGLIGIBLE
    if abs(lanes.sum() * grid.lane_width - width) > NEGLIGIBLE:
        warn(f"workspace.design.width becomes {lanes.sum() * grid.lane_width:g} m, a whole number of lanes.")
    return lanes

"""Which particles a step has to solve. Soil at rest and far from the tool sleeps, and holds the rest in place."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hardpan.sim.particles.soil import Array, Voxels
from hardpan.sim.particles.tool import Placement, Tool

# Soil is solved this far around what touches the tool, in its lengths. Soil that moves widens that.
BELOW_TOOL, _BESIDE_TOOL = 0.25, 0.35
_WEDGE = 2.5  # the longest wedge that fails before the edge, over its depth
_RESTING_SPEED = 0.02  # [1/s] of the tool's length
_AROUND_MOVING = 3  # voxels


class Awake(NamedTuple):
    rows: Array
    is_fixed: Callable[[Array], Array]  # of the grid's nodes: whether sleeping soil holds them still


def awake(
    particles: Array, tool: Tool, at: Placement, velocity: Array, dt: float, voxel: float, length: float
) -> Awake | None:
    """None while the tool is clear of all soil, and none moves. Its origin is its edge."""
    rows = np.flatnonzero(np.isfinite(particles["position"]))
    points, anchored = particles["position"][rows], particles["anchored"][rows] != 0
    # What falls off either end of the ground stops there.
    free = ~anchored & (points.real > points.real[anchored].min()) & (points.real < points.real[anchored].max())
    reach = voxel + dt * (math.hypot(velocity[0], velocity[1]) + abs(velocity[2]) * length)
    near = np.abs(points - at.origin) < np.abs(tool.outline).max() + reach
    near[near] = tool.is_near(at.local(points[near]), reach)
    moving = free & (particles["unrest"][rows] > _RESTING_SPEED * length)
    if not (near.any() or moving.any()):
        return None

    voxels = Voxels(points, voxel)
    picture = ndimage.maximum_filter(voxels.picture(moving), 2 * _AROUND_MOVING + 1)
    if near.any():
        touching, x, z = points[near], voxels.centres.real, voxels.centres.imag
        lowest, beside = touching.imag.min(), _BESIDE_TOOL * length
        wedge = _WEDGE * (z[np.abs(x - at.origin.real) < beside].max(initial=lowest) - lowest)
        inward, outward = (beside + wedge * (side * velocity[0] >= 0) for side in (-1, 1))
        between = (x > touching.real.min() - inward) & (x < touching.real.max() + outward)
        picture |= voxels.picture(between & (z > lowest - BELOW_TOOL * length))
    solved = free & np.logical_or.accumulate(picture, axis=1)[voxels.of]  # with all that rests on it
    return Awake(rows[solved], voxels.corners_of(~solved)) if solved.any() else None

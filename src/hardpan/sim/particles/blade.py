"""A flat blade drawn through particles, for the soil bin."""

import math
from typing import NamedTuple

import numpy as np

from hardpan.config.arm import GRAVITY
from hardpan.config.schema.sim import VOXELS_IN_A_BUCKET, SoilModelConfig
from hardpan.errors import HardpanError, import_extra
from hardpan.sim.particles.soil import Array, laid_under
from hardpan.sim.particles.tool import Placement, Tool
from hardpan.sim.particles.waking import BELOW_TOOL, awake
from hardpan.sim.runtime import start_warp

_VOXELS_IN_THE_CUT = 4  # as in a bucket's usual cut
_STRIDE = 0.25  # voxels that the blade moves in a solve
_FROUDE = 0.2  # its speed over √(g·depth): slow enough that the soil's inertia adds only a few percent
_STEEL = 0.08  # of the depth
_LONGEST = 100  # depths of travel, which take about ten minutes


class Draft(NamedTuple):
    horizontal: Array  # [N/m] against the cut
    vertical: Array  # [N/m] pulling the blade in
    solves: int
    unconverged: int


def draw_blade(
    travel: Array,
    depth: float,
    height: float,
    rake: float,
    soil: dict[str, float],
    options: SoilModelConfig | None = None,
) -> Draft:
    """The force at each `travel`. It ripples as the blade crosses the grid, so each is a mean over half a depth."""
    import_extra("newton", "particles")
    if depth == 0 or not travel.size:
        return Draft(np.zeros(travel.shape), np.zeros(travel.shape), 0, 0)
    if travel.max() > _LONGEST * depth:
        raise HardpanError(f"blade_test: in particles, travel may be at most {_LONGEST} times the depth")
    start_warp()
    from hardpan.sim.particles.slab import Slab

    options, length = options or SoilModelConfig(name="particles"), VOXELS_IN_A_BUCKET / _VOXELS_IN_THE_CUT * depth
    voxel, span, steel = options.voxel_for(length), height / math.sin(rake), _STEEL * depth
    # Its back is bevelled, and clears the cut at any rake.
    bevel = min(steel / math.tan(min(rake, 1.0) / 2), span / 2)
    tool = Tool(np.array([0, span + 0j]), np.array([0, bevel - 1j * steel, span - 1j * steel]))
    slab, at = Slab(tool, voxel, options.iterations, options.tolerance), Placement(-1j * depth, np.exp(1j * rake))

    spacing, end = slab.spacing, max(travel.max(), depth / 4) + depth / 4
    first, last = -round((2 * end + 2 * length) / spacing), round((span + length) / spacing)
    x = spacing * (np.arange(first, last) + 0.5)
    rows = math.ceil((depth + BELOW_TOOL * length + 2 * voxel) / spacing)
    particles = laid_under(x, np.zeros(len(x)), rows, spacing, **soil)
    points = particles["position"]
    particles = particles[(at.local(points).imag > 0.49 * spacing) | (points.imag < -depth)]  # the cut behind is open

    velocity, forces, unconverged = np.array([-_FROUDE * math.sqrt(GRAVITY * depth), 0.0, 0.0]), [], 0
    dt, places = _STRIDE * voxel / -velocity[0], np.arange(0, end, _STRIDE * voxel)
    for place in places:
        now, impulse = at._replace(origin=at.origin - place), np.zeros(3)
        if woken := awake(particles, tool, now, velocity, dt, voxel, length):
            given, friction = particles[woken.rows], soil["tool_friction_angle"]
            solved = slab.solve(given, woken.is_fixed, now, velocity, np.zeros((3, 3)), friction, dt)
            particles[woken.rows], impulse = solved.particles, solved.impulse
            unconverged += not solved.converged
        forces.append(impulse[:2] * (1, -1) / dt)
    around = np.abs(places - np.maximum(travel, depth / 4)[..., None]) <= max(depth / 4, _STRIDE * voxel)
    means = around @ np.array(forces) / around.sum(axis=-1, keepdims=True)
    return Draft(means[..., 0], means[..., 1], len(places), unconverged)

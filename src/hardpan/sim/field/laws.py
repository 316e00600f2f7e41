"""The laws that the field model adds to the wedge. docs/soil.md gives their sources.

Their forms were chosen with the measurements of docs/validation.md in view: half cones on the heap rather than quarter
cones, and a bearing capacity without depth factors.
"""

import warp as wp

from hardpan.sim.primitives import at_least, at_most, cosine_and_sine, exponential
from hardpan.sim.soil.parameters import Soil

_LEAST_REPOSE = 0.3  # [rad] clods of a clay with no friction angle still form a pile
_LEAST_FRICTION = 0.01  # [rad] at which Nc is within 3% of its limit, π + 2


@wp.struct
class BearingFactors:
    cohesion: float  # Nc
    overburden: float  # Nq
    weight: float  # Nγ
    tan_friction: float


@wp.func
def bearing_factors(friction_angle: float) -> BearingFactors:
    """Prandtl's Nc, Reissner's Nq and Vesić's Nγ."""
    cosine, sine = cosine_and_sine(at_least(friction_angle, _LEAST_FRICTION))
    tangent = sine / cosine
    overburden = exponential(wp.pi * tangent) * (1.0 + sine) / (1.0 - sine)
    return BearingFactors((overburden - 1.0) / tangent, overburden, 2.0 * (overburden + 1.0) * tangent, tangent)


@wp.func
def bearing_capacity(
    factors: BearingFactors, cohesion: float, unit_weight: float, depth: float, width: float, length: float
) -> float:
    """[Pa] under a rectangle at `depth` [m], with Vesić's shape factors. A circle counts as a square."""
    breadth = at_most(width, length)
    aspect = breadth / at_least(width, length)
    return (
        cohesion * (factors.cohesion + aspect * factors.overburden)
        + unit_weight * depth * factors.overburden * (1.0 + aspect * factors.tan_friction)
        + 0.5 * unit_weight * breadth * factors.weight * (1.0 - 0.4 * aspect)
    )


@wp.func
def soil_at(soil: Soil, swell: float, is_firm: bool, added: float) -> Soil:
    """What bears at one point, where the ground may be loose, or harder by `added` [Pa]."""
    here = Soil(soil.cohesion + added, 0.0, soil.friction_angle, 0.0, soil.unit_weight, soil.cavity_factor)
    if not is_firm:
        here.cohesion = 0.0
        here.unit_weight /= 1.0 + swell
    return here


@wp.func
def repose_slope(soil: Soil) -> float:
    """The rise over the run at which loose soil stands."""
    cosine, sine = cosine_and_sine(at_least(soil.friction_angle, _LEAST_REPOSE))
    return sine / cosine


@wp.func
def critical_height(soil: Soil) -> float:
    """[m] of the tallest vertical wall that stands, by Culmann's plane of failure."""
    cosine, sine = cosine_and_sine(soil.friction_angle)
    return 4.0 * soil.cohesion * cosine / (soil.unit_weight * (1.0 - sine))


@wp.func
def heap_surcharge(soil: Soil, swell: float, volume: float, width: float, tallest: float) -> float:
    """[N] that a heap of `volume` [m³, as it lay in the ground] lays on the wedge.

    At its angle of repose the heap is a prism before the tool, with half a cone at each end. Only the prism is in the
    tool's way. What would stand above `tallest` [m] has gone over the top.
    """
    run, loose = 1.0 / repose_slope(soil), volume * (1.0 + swell)
    prism, cones = 0.5 * width * run, wp.pi / 3.0 * run * run
    # Newton's method for prism · h² + cones · h³ = loose, from above.
    height = at_most(wp.sqrt(loose / prism), wp.cbrt(loose / cones))
    for _ in range(3):
        height -= ((prism + cones * height) * height - loose / height) / (2.0 * prism + 3.0 * cones * height)
    height = at_most(height, at_least(tallest, 0.0))
    return prism * height * height * soil.unit_weight / (1.0 + swell)

"""What the simulator adds to the wedge. The bearing factors are modelling choices, not published laws."""

import warp as wp

from hardpan.sim.machine.model import Machine
from hardpan.sim.primitives import at_most, within
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.wedge_warp import Wedge

_MIN_RAKE = 0.35  # [rad] the law's adhesion term grows without bound as the rake nears 0
_MAX_THETA = 2.6  # [rad] and the whole law as rake and both friction angles together near π
_SURCHARGE_DEPTH = 0.1  # [m] a thinner wedge carries less of the payload, so that force starts from 0


@wp.func
def wedge_in(soil: Soil, depth: float, width: float, rake: float, slope: float, surcharge: float) -> Wedge:
    """The law's inputs, moved to the nearest for which a wedge exists."""
    wedge = Wedge()
    wedge.depth = depth
    wedge.width = width
    wedge.surcharge = surcharge
    wedge.rake = within(rake, _MIN_RAKE, _MAX_THETA - soil.friction_angle - soil.tool_friction_angle)
    wedge.slope = within(slope, -soil.friction_angle, wedge.rake + soil.tool_friction_angle)
    wedge.cohesion = soil.cohesion
    wedge.adhesion = soil.adhesion
    wedge.unit_weight = soil.unit_weight
    wedge.friction_angle = soil.friction_angle
    wedge.tool_friction_angle = soil.tool_friction_angle
    return wedge


@wp.func
def teeth_pressure(soil: Soil, depth: float) -> float:
    """[Pa] against the teeth as they penetrate."""
    return 9.0 * soil.cohesion + soil.cavity_factor * soil.unit_weight * depth


@wp.func
def bearing_pressure(soil: Soil, depth: float) -> float:
    """[Pa] against a blunt face: the underside, the back or a side."""
    return 6.0 * soil.cohesion + 20.0 * soil.unit_weight * depth


@wp.func
def surcharge_on_wedge(machine: Machine, soil: Soil, fill: float, depth: float) -> float:
    return machine.surcharge_share * fill * soil.unit_weight * at_most(depth * (1.0 / _SURCHARGE_DEPTH), 1.0)

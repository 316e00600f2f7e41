"""What the controller works out where a machine has no sensor: the bucket's fill, and the joints' efforts."""

import warp as wp

from hardpan.sim.machine.dynamics import dynamics_of
from hardpan.sim.machine.kinematics import Pose, pose_of
from hardpan.sim.machine.model import JointVector, Machine, with_turn
from hardpan.sim.primitives import at_least, at_most, within
from hardpan.sim.terrain.height_map import MapLayout, OpenCut, cell_at, lane_at, sweep, tine_position

_SOIL_DENSITY = 1900.0  # [kg/m³] amid the soil presets' range


@wp.func
def swept_fill(
    machine: Machine,
    layout: MapLayout,
    heights: wp.array2d[float],
    cuts: wp.array[OpenCut],
    before: Pose,
    after: Pose,
    fill_ratio: float,
    dt: float,
) -> float:
    """The fill after the edge has cut straight from one pose to the next through `heights`, which it lowers."""
    buried, advance = bool(False), before.edge.x - after.edge.x
    for tine in range(layout.tines):
        start = tine_position(layout, tine, before.edge.x, before.heading)
        end = tine_position(layout, tine, after.edge.x, after.heading)
        buried = buried or heights[lane_at(layout, end.y), cell_at(layout, end.x)] > after.edge.y
        first, last = wp.vec3(start.x, start.y, before.edge.y), wp.vec3(end.x, end.y, after.edge.y)
        fill_ratio += sweep(layout, heights, cuts[tine], first, last, advance, wp.inf, True) / machine.capacity
    kept = at_most(fill_ratio, 1.0)
    holds = wp.where(buried, 1.0, within(1.0 - after.rake / machine.spill_rake, 0.0, 1.0))
    return kept - at_least(kept - holds, 0.0) * (1.0 - wp.exp(-dt / machine.spill_time))


@wp.func
def holding_torque(machine: Machine, q: JointVector, fill_ratio: float) -> JointVector:
    """[N·m or N] the weight of the arm and its load. It knows nothing of the soil's resistance."""
    payload = fill_ratio * machine.capacity * _SOIL_DENSITY
    return with_turn(0.0, dynamics_of(machine, pose_of(machine, q), q, JointVector(), payload).gravity)

"""How much force the soil can exert on the bucket where it is now."""

import warp as wp

from hardpan.sim.arm.soil_rows import SoilBounds
from hardpan.sim.machine.kinematics import Pose
from hardpan.sim.primitives import arctangent, at_least, at_most
from hardpan.sim.soil.resistance import bearing_pressure, surcharge_on_wedge, teeth_pressure, wedge_in
from hardpan.sim.soil.wedge_warp import Wedge, WedgeForce
from hardpan.sim.state import EnvState, Model, World
from hardpan.sim.terrain.height_map import cell_at, lane_at, tine_position

_SLOPE_CELLS = 6  # the surface's slope is taken over about a wedge's length
_MAX_RETURNED_WORK = 0.15  # the wedge costs at least 0.59 × cohesion × volume, and 0.5 must remain


@wp.struct
class Contact:
    """Forces [N] are the most that the soil can resist with, each against one direction of motion."""

    touching: bool
    depth: float  # [m] at the deepest tine
    cut_depths: wp.vec4  # [m] of the wedge, at each tine
    wedge: Wedge
    teeth: float
    underside: float
    backward: float
    sideways: float


@wp.func
def lowest_of_edge(model: Model, state: EnvState, pose: Pose) -> float:
    """The wedge is sized for what the coming substep is likely to sweep. No more than that will be cut."""
    return pose.edge.y + at_most(state.edge_velocity.y, 0.0) * model.dt


@wp.func
def find_contact(model: Model, world: World, env: int, state: EnvState, pose: Pose) -> Contact:
    layout, machine, soil, heights = model.layout, model.machine, state.soil, world.heights[env]
    lowest = lowest_of_edge(model, state, pose)
    look_ahead = at_least(-state.edge_velocity.x * model.dt, layout.cell)

    contact = Contact()
    cutting_tines, cut_depths, rises = float(0.0), float(0.0), float(0.0)
    tine = int(0)
    while tine < layout.tines:
        point = tine_position(layout, tine, pose.edge.x, pose.heading)
        lane, cell = lane_at(layout, point.y), cell_at(layout, point.x)
        face = heights[lane, cell]
        depth = face - pose.edge.y
        ahead = wp.max(wp.min(cell_at(layout, point.x - look_ahead), cell - 1), 0)
        while ahead < cell:
            face = at_least(face, heights[lane, ahead])
            ahead += 1
        if face > lowest:
            cutting_tines += 1.0
            contact.cut_depths[tine] = face - lowest
            cut_depths += face - lowest
            rises += heights[lane, wp.max(cell - 1 - _SLOPE_CELLS, 0)] - heights[lane, wp.max(cell - 1, 0)]
        if depth > 0.0:
            pressure, buried_plate = bearing_pressure(soil, depth), at_most(2.0 * depth, machine.plate_length)
            contact.depth = at_least(contact.depth, depth)
            contact.teeth += teeth_pressure(soil, depth) * machine.teeth_area / float(layout.tines)
            contact.underside += pressure * layout.lane_width * buried_plate
            contact.backward += pressure * layout.lane_width * depth
            contact.sideways = at_least(contact.sideways, pressure * 0.5 * depth * buried_plate)
        tine += 1

    contact.touching = cutting_tines > 0.0
    if contact.touching:
        cut_depth = cut_depths / cutting_tines
        slope = arctangent(rises / (cutting_tines * float(_SLOPE_CELLS) * layout.cell))
        surcharge = surcharge_on_wedge(machine, soil, state.fill, cut_depth)
        contact.wedge = wedge_in(soil, cut_depth, cutting_tines * layout.lane_width, pose.rake, slope, surcharge)
    return contact


@wp.func
def soil_bounds(contact: Contact, wedge: WedgeForce, state: EnvState, dt: float) -> SoilBounds:
    """The wedge's vertical force follows the horizontal force that it bore in the previous substep.

    It is the one soil force that can drive the bucket. On a steep path it would hand back most of the cutting work,
    and in a stall it would make work from none, so it may return only a share of what that substep paid.
    """
    bounds, vertical = SoilBounds(), float(0.0)
    if wedge.horizontal > 0.0:
        vertical = wp.abs(wedge.vertical) * at_most(state.cutting_force / wedge.horizontal, 1.0)
    bounds.least = wp.vec4(-dt * contact.backward, 0.0, 0.0, 0.0)
    bounds.most = dt * wp.vec4(at_least(wedge.horizontal, 0.0), contact.underside, contact.teeth, vertical)
    bounds.upward = -wp.sign(wedge.vertical)
    bounds.sideways = contact.sideways
    bounds.pull = dt * vertical
    bounds.pull_work = _MAX_RETURNED_WORK * dt * state.cutting_force * at_least(-state.edge_velocity.x, 0.0)
    return bounds

"""How much force field soil can exert on the bucket's edge."""

import warp as wp

from hardpan.sim.analytic.contact import Contact, find_contact, lowest_of_edge
from hardpan.sim.field.laws import bearing_capacity, bearing_factors, heap_surcharge, soil_at
from hardpan.sim.machine.kinematics import Pose
from hardpan.sim.primitives import at_least, at_most, within
from hardpan.sim.soil.resistance import teeth_pressure
from hardpan.sim.soil.strata import added_cohesion
from hardpan.sim.state import EnvState, Model, World
from hardpan.sim.terrain.height_map import cell_at, lane_at, tine_position

_LEAST_HEAP = 1e-9  # [m³]


@wp.func
def find_edge_contact(model: Model, world: World, env: int, state: EnvState, pose: Pose) -> Contact:
    """The basic model's wedge, in the mean of the soil that it cuts, and its other bounds by Vesić's law."""
    layout, machine, heights, firm = model.layout, model.machine, world.heights[env], world.firm[env]
    found, contact = find_contact(model, world, env, state, pose), Contact()
    if not found.touching:
        return contact
    contact.touching = True
    contact.depth = found.depth
    contact.cut_depths = found.cut_depths
    contact.wedge = found.wedge

    swell, factors = world.loose[env].swell, bearing_factors(state.soil.friction_angle)
    lowest = lowest_of_edge(model, state, pose)
    cut_depths, firm_depths, added = float(0.0), float(0.0), float(0.0)
    tine = int(0)
    while tine < layout.tines:
        cut_depth = found.cut_depths[tine]
        if cut_depth > 0.0:
            point = tine_position(layout, tine, pose.edge.x, pose.heading)
            lane, cell = lane_at(layout, point.y), cell_at(layout, point.x)
            ahead = wp.max(cell - 1, 0)
            # The thinner of the two loose covers, so that no firm soil is cut at the price of loose.
            cover = at_most(heights[lane, cell] - firm[lane, cell], heights[lane, ahead] - firm[lane, ahead])
            firm_depth = at_least(cut_depth - cover, 0.0)
            harder = added_cohesion(world.inclusions[env], point, lowest, lowest + firm_depth)
            cut_depths += cut_depth
            firm_depths += firm_depth
            added += harder.x
            depth = heights[lane, cell] - pose.edge.y
            if depth > 0.0:
                soil = soil_at(state.soil, swell, firm_depth > 0.0, harder.y)
                plate = at_most(2.0 * depth, machine.plate_length)
                pressure = bearing_capacity(factors, soil.cohesion, soil.unit_weight, depth, plate, machine.width)
                contact.teeth += teeth_pressure(soil, depth) * machine.teeth_area / float(layout.tines)
                contact.underside += pressure * layout.lane_width * plate
                # Behind the edge lies its own cut, unless it was stabbed in.
                behind = heights[lane, wp.min(cell + 1, layout.cells - 1)] - pose.edge.y
                contact.backward += pressure * layout.lane_width * within(behind, 0.0, depth)
                contact.sideways = at_least(contact.sideways, pressure * 0.5 * depth * plate)
        tine += 1

    firm_share = firm_depths / cut_depths
    contact.wedge.cohesion = state.soil.cohesion * firm_share + added / cut_depths
    contact.wedge.adhesion = state.soil.adhesion * firm_share
    contact.wedge.unit_weight = state.soil.unit_weight * (1.0 + swell * firm_share) / (1.0 + swell)
    heap = world.loose[env].heap
    if heap > _LEAST_HEAP:
        contact.wedge.surcharge += heap_surcharge(state.soil, swell, heap, machine.width, machine.bucket.length)
    return contact

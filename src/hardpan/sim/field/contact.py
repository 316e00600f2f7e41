"""How much force field soil can exert on the bucket's edge, and on its heel and back."""

import warp as wp

from hardpan.sim.analytic.contact import Contact, find_contact, lowest_of_edge
from hardpan.sim.arm.soil_rows import BackRow
from hardpan.sim.field.laws import bearing_capacity, bearing_factors, heap_surcharge
from hardpan.sim.machine.kinematics import Pose, swing
from hardpan.sim.machine.model import BACK_POINTS
from hardpan.sim.primitives import at_least, at_most
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.resistance import teeth_pressure
from hardpan.sim.soil.strata import added_cohesion
from hardpan.sim.state import EnvState, Model, World
from hardpan.sim.terrain.height_map import cell_at, lane_at, smooth_height, tine_position

_LEAST_HEAP = 1e-9  # [m³]
_CLEARANCE = 0.015  # of the bucket's length: the map's cells only approximate the path that the edge has cut
_OVERHEAD = 0.2  # where the shell's outside faces up by more than this, it is its inside that lies on the soil


@wp.func
def _soil_at(soil: Soil, swell: float, is_firm: bool, added: float) -> Soil:
    here = Soil(soil.cohesion + added, 0.0, soil.friction_angle, 0.0, soil.unit_weight, soil.cavity_factor)
    if not is_firm:
        here.cohesion = 0.0
        here.unit_weight /= 1.0 + swell
    return here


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
    for tine in range(layout.tines):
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
                soil = _soil_at(state.soil, swell, firm_depth > 0.0, harder.y)
                plate = at_most(2.0 * depth, machine.plate_length)
                pressure = bearing_capacity(factors, soil.cohesion, soil.unit_weight, depth, plate, machine.width)
                contact.teeth += teeth_pressure(soil, depth) * machine.teeth_area / float(layout.tines)
                contact.underside += pressure * layout.lane_width * plate
                contact.backward += pressure * layout.lane_width * depth
                contact.sideways = at_least(contact.sideways, pressure * 0.5 * depth * plate)

    firm_share = firm_depths / cut_depths
    contact.wedge.cohesion = state.soil.cohesion * firm_share + added / cut_depths
    contact.wedge.adhesion = state.soil.adhesion * firm_share
    contact.wedge.unit_weight = state.soil.unit_weight * (1.0 + swell * firm_share) / (1.0 + swell)
    heap = world.loose[env].heap
    if heap > _LEAST_HEAP:
        contact.wedge.surcharge += heap_surcharge(state.soil, swell, heap, machine.width, machine.bucket.length)
    return contact


@wp.struct
class BackContact:
    row: BackRow
    sideways: float  # [N] against the cabin's turn


@wp.func
def _on_bucket(pose: Pose, local: wp.vec2) -> wp.vec2:
    return local.x * pose.bucket_axis - local.y * swing(pose.bucket_axis)


@wp.func
def _buried(model: Model, heights: wp.array2d[float], pose: Pose, tine: int, place: wp.vec2) -> float:
    """[m] of depth, beyond the clearance."""
    point = tine_position(model.layout, tine, place.x, pose.heading)
    return smooth_height(model.layout, heights, point) - place.y - _CLEARANCE * model.machine.bucket.length


@wp.func(inline=False)
def _press_back(model: Model, world: World, env: int, host: Soil, pose: Pose) -> BackContact:
    """One row: the resultant of the ground's bearing capacity at every buried point.

    Deeper points count for more in its direction, which so turns against any that is still sinking.
    """
    layout, machine, factors = model.layout, model.machine, bearing_factors(host.friction_angle)
    contact, direction, weights, most = BackContact(), wp.vec3(), float(0.0), float(0.0)
    for index in range(BACK_POINTS):
        place = pose.bucket_pivot + _on_bucket(pose, machine.back_points[index])
        inward = -_on_bucket(pose, machine.back_normals[index])
        push = wp.where(inward.y > -_OVERHEAD, inward, -inward)
        for tine in range(layout.tines):
            depth = _buried(model, world.heights[env], pose, tine, place)
            if depth > 0.0:
                point = tine_position(layout, tine, place.x, pose.heading)
                is_firm = place.y < smooth_height(layout, world.firm[env], point)
                harder = added_cohesion(world.inclusions[env], point, place.y, place.y)
                soil = _soil_at(host, world.loose[env].swell, is_firm, harder.y)
                # The chord that the back's curve sinks in, up to the share of the outline that this point stands for.
                length = at_most(2.0 * wp.sqrt(2.0 * machine.back_spacing * depth), machine.back_spacing)
                pressure = bearing_capacity(factors, soil.cohesion, soil.unit_weight, depth, length, machine.width)
                most += pressure * length * layout.lane_width
                contact.sideways += pressure * length * depth / float(layout.tines)
                direction += depth * wp.vec3(push.x, push.y, wp.dot(push, swing(place - pose.edge)))
                weights += depth
    if weights > 0.0:
        direction /= weights
        contact.row = BackRow(wp.vec2(direction.x, direction.y), direction.z, most * model.dt)
    return contact


@wp.func
def find_back_contact(model: Model, world: World, env: int, state: EnvState, pose: Pose) -> BackContact:
    deepest = float(0.0)
    for index in range(BACK_POINTS):
        place = pose.bucket_pivot + _on_bucket(pose, model.machine.back_points[index])
        for tine in range(model.layout.tines):
            deepest = at_least(deepest, _buried(model, world.heights[env], pose, tine, place))
    if deepest > 0.0:
        return _press_back(model, world, env, state.soil, pose)
    return BackContact()

"""One env through one substep in field soil."""

import warp as wp

from hardpan.sim.analytic.contact import Contact, soil_bounds
from hardpan.sim.analytic.substep import cut_by_tine, spill
from hardpan.sim.arm.motion import move_joints, pose_after, record_contact
from hardpan.sim.field.back import find_back_contact
from hardpan.sim.field.laws import repose_slope
from hardpan.sim.field.settling import disturb, drop, settle
from hardpan.sim.machine.kinematics import Pose
from hardpan.sim.primitives import at_least, at_most
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.wedge_warp import WedgeForce
from hardpan.sim.state import EnvState, LooseSoil, Model, World
from hardpan.sim.terrain.height_map import cell_at, tine_position


@wp.func
def _lower_firm(world: World, env: int, lane: int, cell: int) -> float:
    """[m] of firm soil that a cut has taken from the cell."""
    firm = world.firm[env, lane, cell]
    left = at_most(firm, world.heights[env, lane, cell])
    world.firm[env, lane, cell] = left
    return firm - left


@wp.func
def _cut(model: Model, world: World, env: int, state: EnvState, before: Pose, after: Pose, contact: Contact) -> float:
    """[m³] that leave the map, as they lay before anything was loosened."""
    layout = model.layout
    loose = world.loose[env]
    volume, firm_depth = float(0.0), float(0.0)
    tine = int(0)
    while tine < layout.tines:
        was_open = world.open_cuts[env, tine]
        taken = cut_by_tine(model, world, env, state, before, after, contact, tine)
        if taken > 0.0:
            volume += taken
            first = cell_at(layout, tine_position(layout, tine, after.edge.x, after.heading).x)
            last = cell_at(layout, tine_position(layout, tine, before.edge.x, before.heading).x)
            firm_depth += _lower_firm(world, env, was_open.lane, was_open.cell)
            for cell in range(first, last + 1):
                firm_depth += _lower_firm(world, env, world.open_cuts[env, tine].lane, cell)
            disturb(loose, layout, first, last)
        tine += 1
    world.loose[env] = loose
    return (volume + loose.swell * firm_depth * layout.cell * layout.lane_width) / (1.0 + loose.swell)


@wp.func
def _come_to_rest(model: Model, world: World, env: int, soil: Soil, pose: Pose, in_soil: bool) -> None:
    """While the edge cuts, the bucket holds up the heap and the face. Once it has left, both fall."""
    width, heights = model.machine.width, world.heights[env]
    loose = world.loose[env]
    falling = loose.falling + wp.where(in_soil, 0.0, loose.heap)
    if falling > 0.0:
        length = wp.sqrt(falling / (width * repose_slope(soil)))  # short enough to be steeper than repose
        drop(model.layout, heights, loose, pose.heading, pose.edge.x - model.layout.cell, length, falling)
        loose.falling = 0.0
    if not in_soil:
        loose.heap = 0.0
        loose = settle(model.layout, heights, world.firm[env], loose, soil, model.dt * float(model.substeps))
    world.loose[env] = loose


@wp.func
def _is_restless(loose: LooseSoil, in_soil: bool) -> bool:
    return loose.falling > 0.0 or (not in_soil and (loose.heap > 0.0 or loose.end > 0))


@wp.func(inline=True)
def substep(
    model: Model,
    world: World,
    env: int,
    index: int,
    state: wp.ref[EnvState],
    pose: Pose,
    contact: Contact,
    wedge: WedgeForce,
) -> Pose:
    """Run the step's substep number `index` with the valves as they are, and return the new pose."""
    bounds, back = soil_bounds(contact, wedge, state, model.dt), find_back_contact(model, world, env, state, pose)
    bounds.back = back.row
    bounds.sideways = at_least(bounds.sideways, back.sideways)
    force = move_joints(model, world, env, state, pose, bounds, contact.touching)
    moved = pose_after(model, state, pose)
    state.totals.failure_angle = wedge.failure_angle
    if contact.touching or back.row.most > 0.0:
        record_contact(model, state, pose, contact.depth, force)
    if contact.touching:
        volume = _cut(model, world, env, state, pose, moved, contact)
        state.cut_volume += volume
        state.fill += volume
    spilled = spill(model.machine, state.fill, moved.rake, contact.touching, model.dt)
    if spilled > 0.0:
        state.spilled_volume += spilled
        state.fill -= spilled
        if contact.touching:
            world.loose[env].heap = world.loose[env].heap + spilled
        else:
            world.loose[env].falling = world.loose[env].falling + spilled
    if index == model.substeps - 1 and _is_restless(world.loose[env], contact.touching):
        _come_to_rest(model, world, env, state.soil, moved, contact.touching)
    return moved

"""One env through one substep: motion, the cut and the bucket's load."""

import warp as wp

from hardpan.sim.analytic.contact import Contact, soil_bounds
from hardpan.sim.arm.motion import move_joints, pose_after, record_contact
from hardpan.sim.machine.kinematics import Pose
from hardpan.sim.machine.model import Machine
from hardpan.sim.primitives import at_least, at_most, within
from hardpan.sim.soil.wedge_warp import WedgeForce
from hardpan.sim.state import EnvState, Model, World
from hardpan.sim.terrain.height_map import sweep, tine_position


@wp.func
def cut_by_tine(
    model: Model, world: World, env: int, state: EnvState, before: Pose, after: Pose, contact: Contact, tine: int
) -> float:
    """[m³] over the travel that the soil resisted. Joints that swing about a held edge make it creep further."""
    start = tine_position(model.layout, tine, before.edge.x, before.heading)
    end = tine_position(model.layout, tine, after.edge.x, after.heading)
    return sweep(
        model.layout,
        world.heights[env],
        world.open_cuts[env, tine],
        wp.vec3(start.x, start.y, before.edge.y),
        wp.vec3(end.x, end.y, after.edge.y),
        -state.edge_velocity.x * model.dt,
        contact.cut_depths[tine],
        model.update_heights != 0,
    )


@wp.func
def spill(machine: Machine, fill: float, rake: float, in_soil: bool, dt: float) -> float:
    """[m³] that overflows, or runs out of a tilted bucket once no soil face holds it in."""
    overflow = at_least(fill - machine.capacity, 0.0)
    if in_soil:
        return overflow
    held = machine.capacity * within(1.0 - rake / machine.spill_rake, 0.0, 1.0)
    return overflow + at_least(fill - overflow - held, 0.0) * at_most(dt / machine.spill_time, 1.0)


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
    force = move_joints(model, world, env, state, pose, soil_bounds(contact, wedge, state, model.dt), contact.touching)
    moved = pose_after(model, state, pose)
    state.totals.failure_angle = wedge.failure_angle
    # Without contact nothing is cut: an edge that enters unforeseen starts to cut when it starts to pay.
    if contact.touching:
        record_contact(model, state, pose, contact.depth, force)
        volume, tine = float(0.0), int(0)
        while tine < model.layout.tines:
            volume += cut_by_tine(model, world, env, state, pose, moved, contact, tine)
            tine += 1
        state.cut_volume += volume
        state.fill += volume
    spilled = spill(model.machine, state.fill, moved.rake, contact.touching, model.dt)
    state.spilled_volume += spilled
    state.fill -= spilled
    return moved

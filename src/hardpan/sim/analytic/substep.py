"""One env through one substep: hydraulics, motion, the cut and the bucket's load."""

import warp as wp

from hardpan.sim.analytic.contact import Contact, soil_bounds
from hardpan.sim.analytic.solver import ArmServos, solve_arm, solve_turn
from hardpan.sim.machine.dynamics import base_load, dynamics_of
from hardpan.sim.machine.hydraulics import Servo, servo_demand, servo_for, torque_stages
from hardpan.sim.machine.kinematics import Pose, edge_jacobian, point_velocity, pose_of, underside_normal
from hardpan.sim.machine.model import (
    BOOM,
    PITCH,
    STICK,
    TELE,
    TURN,
    JointVector,
    Machine,
    arm_part,
    effort_at,
    with_turn,
)
from hardpan.sim.machine.valves import delayed_command, desired_speeds
from hardpan.sim.primitives import at_least, at_most, each_within, within
from hardpan.sim.soil.wedge_warp import WedgeForce
from hardpan.sim.state import EnvState, Model, World, payload_mass
from hardpan.sim.terrain.height_map import sweep, tine_position

_HELD_SPEED = 1e-4  # [m/s]


@wp.func
def _arm_servo(model: Model, state: EnvState, effort: JointVector, gravity: JointVector, joint: int) -> Servo:
    slowest = (model.machine.lower[joint - BOOM] - state.q[joint]) * model.rate
    fastest = (model.machine.upper[joint - BOOM] - state.q[joint]) * model.rate
    return servo_for(model.machine, joint, effort[joint], state.qd_desired[joint], gravity[joint], slowest, fastest)


@wp.func
def _move_joints(
    model: Model, world: World, env: int, state: wp.ref[EnvState], pose: Pose, contact: Contact, wedge: WedgeForce
) -> wp.vec3:
    """Advance the joints, add their torques to the totals, and return the soil's force on the edge."""
    machine, dt = model.machine, model.dt
    dynamics = dynamics_of(machine, pose, state.q, state.qd, payload_mass(state))
    gravity, effort = with_turn(0.0, dynamics.gravity), effort_at(machine, state.q)
    servos = ArmServos(
        _arm_servo(model, state, effort, gravity, BOOM),
        _arm_servo(model, state, effort, gravity, STICK),
        _arm_servo(model, state, effort, gravity, TELE),
        _arm_servo(model, state, effort, gravity, PITCH),
    )
    bounds = soil_bounds(contact, wedge, state, dt)
    arm = solve_arm(dynamics, pose, servos, state.servo_pieces, bounds, contact.touching, arm_part(state.qd), dt)

    turn_speed, turn_demand, side_force = float(0.0), float(0.0), float(0.0)
    if model.turns != 0:
        turn_servo = servo_for(machine, TURN, effort[TURN], state.qd_desired[TURN], 0.0, -wp.inf, wp.inf)
        lever = wp.where(wp.abs(pose.edge.x) > 1e-3, pose.edge.x, 1e-3)
        turn = solve_turn(dynamics, turn_servo, state.qd[TURN], contact.sideways * wp.abs(lever), dt)
        turn_speed, turn_demand, side_force = turn.x, servo_demand(turn_servo, turn.x), turn.y / lever

    state.qd = with_turn(turn_speed, wp.cw_mul(arm.qd, machine.moves))
    moved = state.q + dt * state.qd
    state.q = with_turn(moved[TURN], each_within(arm_part(moved), machine.lower, machine.upper))
    state.servo_pieces = arm.pieces
    state.edge_velocity = point_velocity(edge_jacobian(pose), arm.qd)
    # A held edge keeps the wedge loaded. Were it unloaded, a pressed bucket would slip and stick its way down.
    if not contact.touching or wp.length_sq(state.edge_velocity) > _HELD_SPEED * _HELD_SPEED:
        state.cutting_force = at_least(arm.impulse.cutting * model.rate, 0.0)
    state.unsolved_substeps += wp.where(arm.solved, 0, 1)

    demand = JointVector(
        turn_demand,
        servo_demand(servos.boom, arm.qd[0]),
        servo_demand(servos.stick, arm.qd[1]),
        servo_demand(servos.telescope, arm.qd[2]),
        servo_demand(servos.pitch, arm.qd[3]),
    )
    torque = torque_stages(machine, effort, demand, gravity)
    state.totals.torque.preclip += torque.preclip
    state.totals.torque.clipped += torque.clipped
    state.totals.torque.applied += torque.applied
    if world.circuits.shape[0] != 0:
        world.circuits[env].torque = torque.applied
    power = wp.cw_mul(torque.applied, state.qd)
    for joint in range(len(power)):
        state.joint_work += dt * at_least(power[joint], 0.0)

    force = wp.vec3(arm.impulse.total.x * model.rate, side_force, arm.impulse.total.y * model.rate)
    load = base_load(dynamics, pose, force)
    state.totals.base.normal += load.normal
    state.totals.base.forward += load.forward
    state.totals.base.leftward += load.leftward
    return force


@wp.func
def _record_contact(model: Model, state: wp.ref[EnvState], pose: Pose, contact: Contact, force: wp.vec3) -> None:
    velocity = wp.vec3(state.edge_velocity.x, state.qd[TURN] * pose.edge.x, state.edge_velocity.y)
    power = -wp.dot(force, velocity)
    state.soil_work += power * model.dt
    state.totals.soil_power += power
    state.totals.soil_force += force
    if contact.depth > 0.0:
        state.totals.in_soil = 1
        state.totals.cutting_speed += at_least(-velocity.x, 0.0)
        state.totals.peak_soil_speed_squared = at_least(wp.length_sq(velocity), state.totals.peak_soil_speed_squared)
    if contact.depth > model.plate_margin:
        plate_speed = wp.dot(underside_normal(pose), wp.vec2(velocity.x, velocity.z))
        state.totals.peak_plate_speed = at_least(state.totals.peak_plate_speed, plate_speed)


@wp.func
def _cut(model: Model, world: World, env: int, before: Pose, after: Pose, contact: Contact, advance: float) -> float:
    """`advance` [m] is the travel that the soil resisted. Joints that swing about a held edge make it creep further."""
    volume = float(0.0)
    for tine in range(model.layout.tines):
        start = tine_position(model.layout, tine, before.edge.x, before.heading)
        end = tine_position(model.layout, tine, after.edge.x, after.heading)
        volume += sweep(
            model.layout,
            world.heights[env],
            world.open_cuts[env, tine],
            wp.vec3(start.x, start.y, before.edge.y),
            wp.vec3(end.x, end.y, after.edge.y),
            advance,
            contact.cut_depths[tine],
            model.update_heights != 0,
        )
    return volume


@wp.func
def _spill(machine: Machine, fill: float, rake: float, in_soil: bool, dt: float) -> float:
    """[m³] that overflows, or runs out of a tilted bucket once no soil face holds it in."""
    overflow = at_least(fill - machine.capacity, 0.0)
    if in_soil:
        return overflow
    held = machine.capacity * within(1.0 - rake / machine.spill_rake, 0.0, 1.0)
    return overflow + at_least(fill - overflow - held, 0.0) * at_most(dt / machine.spill_time, 1.0)


@wp.func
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
    """Run the step's substep number `index`, and return the new pose."""
    commands = world.commands[env]
    if world.circuits.shape[0] != 0:
        circuit = world.circuits[env]
        state.qd_desired = desired_speeds(circuit, commands, state.qd_desired, model.dt, index, model.substeps)
    else:
        command = delayed_command(commands, state.delay * model.rate - float(index), float(model.substeps))
        state.qd_desired += state.lag_blend * (wp.cw_mul(command, model.machine.speed) - state.qd_desired)
    force = _move_joints(model, world, env, state, pose, contact, wedge)
    moved = pose_of(model.machine, state.q)
    if model.turns == 0:
        moved.heading = pose.heading  # saves its sine and cosine
    state.totals.failure_angle = wedge.failure_angle
    # Without contact nothing is cut: an edge that enters unforeseen starts to cut when it starts to pay.
    if contact.touching:
        _record_contact(model, state, pose, contact, force)
        volume = _cut(model, world, env, pose, moved, contact, -state.edge_velocity.x * model.dt)
        state.cut_volume += volume
        state.fill += volume
    spilled = _spill(model.machine, state.fill, moved.rake, contact.touching, model.dt)
    state.spilled_volume += spilled
    state.fill -= spilled
    return moved

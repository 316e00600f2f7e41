"""The machine through one substep: its valves, its joints against the soil's bounds, and the step's totals."""

import warp as wp

from hardpan.sim.arm.soil_rows import SoilBounds
from hardpan.sim.arm.solver import ArmServos, solve_arm, solve_turn
from hardpan.sim.machine.dynamics import Dynamics, base_load, dynamics_of
from hardpan.sim.machine.hydraulics import Servo, servo_demand, servo_for, torque_stages
from hardpan.sim.machine.kinematics import BUCKET_SPIN, Pose, edge_jacobian, point_velocity, pose_of, underside_normal
from hardpan.sim.machine.model import BOOM, PITCH, STICK, TELE, TURN, JointVector, arm_part, effort_at, with_turn
from hardpan.sim.machine.valves import Arrivals, arrivals_at, delayed_command, speeds_after
from hardpan.sim.primitives import at_least, each_within
from hardpan.sim.state import EnvState, Model, World, payload_mass

_HELD_SPEED = 1e-4  # [m/s]


@wp.func
def _arm_servo(model: Model, state: EnvState, effort: JointVector, gravity: JointVector, joint: int) -> Servo:
    slowest = (model.machine.lower[joint - BOOM] - state.q[joint]) * model.rate
    fastest = (model.machine.upper[joint - BOOM] - state.q[joint]) * model.rate
    return servo_for(model.machine, joint, effort[joint], state.qd_desired[joint], gravity[joint], slowest, fastest)


@wp.func
def arm_servos(model: Model, state: EnvState, effort: JointVector, gravity: JointVector) -> ArmServos:
    return ArmServos(
        _arm_servo(model, state, effort, gravity, BOOM),
        _arm_servo(model, state, effort, gravity, STICK),
        _arm_servo(model, state, effort, gravity, TELE),
        _arm_servo(model, state, effort, gravity, PITCH),
    )


@wp.func
def step_arrivals(model: Model, world: World, env: int) -> Arrivals:
    """What `drive_valves` needs throughout the step that has begun."""
    if world.circuits.shape[0] == 0:
        return Arrivals()
    driven = with_turn(float(model.turns), model.machine.moves)
    return arrivals_at(world.circuits[env], driven, world.commands[env], model.dt, model.substeps)


@wp.func
def drive_valves(model: Model, world: World, env: int, index: int, arrivals: Arrivals, state: wp.ref[EnvState]) -> None:
    """Set the speeds that the servos aim for in the step's substep number `index`."""
    if world.circuits.shape[0] != 0:
        driven = with_turn(float(model.turns), model.machine.moves)
        state.qd_desired = speeds_after(world.circuits[env], driven, arrivals, state.qd_desired, index)
    else:
        command = delayed_command(world.commands[env], state.delay * model.rate - float(index), float(model.substeps))
        state.qd_desired += state.lag_blend * (wp.cw_mul(command, model.machine.speed) - state.qd_desired)


@wp.func(inline=True)
def move_with(
    dynamics: Dynamics,
    model: Model,
    world: World,
    env: int,
    state: wp.ref[EnvState],
    pose: Pose,
    bounds: SoilBounds,
    touching: bool,
) -> wp.vec3:
    """`move_joints`, for a soil model that puts loads of its own into the `dynamics`."""
    machine, dt = model.machine, model.dt
    gravity, effort = with_turn(0.0, dynamics.gravity), effort_at(machine, state.q)
    servos = arm_servos(model, state, effort, gravity)
    arm = solve_arm(dynamics, pose, servos, state.servo_pieces, bounds, touching, arm_part(state.qd), dt)

    turn_speed, turn_demand, side_force = float(0.0), float(0.0), float(0.0)
    if model.turns != 0:
        turn_servo = servo_for(machine, TURN, effort[TURN], state.qd_desired[TURN], 0.0, -wp.inf, wp.inf)
        lever = wp.where(wp.abs(pose.edge.x) > 1e-3, pose.edge.x, 1e-3)
        turn = solve_turn(dynamics, turn_servo, state.qd[TURN], bounds.sideways * wp.abs(lever), dt)
        turn_speed, turn_demand, side_force = turn.x, servo_demand(turn_servo, turn.x), turn.y / lever

    state.qd = with_turn(turn_speed, wp.cw_mul(arm.qd, machine.moves))
    moved = state.q + dt * state.qd
    state.q = with_turn(moved[TURN], each_within(arm_part(moved), machine.lower, machine.upper))
    state.servo_pieces = arm.pieces
    state.edge_velocity = point_velocity(edge_jacobian(pose), arm.qd)
    # A held edge keeps the wedge loaded. Were it unloaded, a pressed bucket would slip and stick its way down.
    if not touching or wp.length_sq(state.edge_velocity) > _HELD_SPEED * _HELD_SPEED:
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
    if arm.on_back > 0.0:
        # The force acts on the back, which is as if it acted on the edge together with this couple.
        couple = arm.on_back * model.rate * bounds.back.lever
        load.forward += couple
        couple_power = -couple * wp.dot(BUCKET_SPIN, arm.qd)
        state.soil_work += couple_power * dt
        state.totals.soil_power += couple_power
    state.totals.base.normal += load.normal
    state.totals.base.forward += load.forward
    state.totals.base.leftward += load.leftward
    return force


@wp.func(inline=True)
def move_joints(
    model: Model, world: World, env: int, state: wp.ref[EnvState], pose: Pose, bounds: SoilBounds, touching: bool
) -> wp.vec3:
    """Advance the joints, add their torques to the totals, and return the soil's force on the bucket.

    `touching` says whether the edge is in the soil.
    """
    dynamics = dynamics_of(model.machine, pose, state.q, state.qd, payload_mass(state))
    return move_with(dynamics, model, world, env, state, pose, bounds, touching)


@wp.func
def record_contact(model: Model, state: wp.ref[EnvState], pose: Pose, depth: float, force: wp.vec3) -> None:
    """`depth` [m] is the edge's, below the surface."""
    velocity = wp.vec3(state.edge_velocity.x, state.qd[TURN] * pose.edge.x, state.edge_velocity.y)
    power = -wp.dot(force, velocity)
    state.soil_work += power * model.dt
    state.totals.soil_power += power
    state.totals.soil_force += force
    if depth > 0.0:
        state.totals.in_soil = 1
        state.totals.cutting_speed += at_least(-velocity.x, 0.0)
        state.totals.peak_soil_speed_squared = at_least(wp.length_sq(velocity), state.totals.peak_soil_speed_squared)
    if depth > model.plate_margin:
        plate_speed = wp.dot(underside_normal(pose), wp.vec2(velocity.x, velocity.z))
        state.totals.peak_plate_speed = at_least(state.totals.peak_plate_speed, plate_speed)


@wp.func
def pose_after(model: Model, state: EnvState, before: Pose) -> Pose:
    pose = pose_of(model.machine, state.q)
    if model.turns == 0:
        pose.heading = before.heading  # saves its sine and cosine
    return pose

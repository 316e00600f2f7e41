"""The driven arm as the particles meet it. Motions are (outward, up, anticlockwise) about the bucket's edge."""

import warp as wp

from hardpan.config.arm import GRAVITY
from hardpan.sim.arm.motion import arm_servos, drive_valves, move_with, record_contact, step_arrivals
from hardpan.sim.arm.soil_rows import SoilBounds
from hardpan.sim.arm.solver import factor, forward, inverse_product, solve_arm
from hardpan.sim.machine.dynamics import Dynamics, dynamics_of
from hardpan.sim.machine.hydraulics import torque_law
from hardpan.sim.machine.kinematics import BUCKET_SPIN, Pose, edge_jacobian, joint_load, point_velocity, pose_of
from hardpan.sim.machine.model import arm_part, effort_at, with_turn
from hardpan.sim.state import EnvState, Model, World, begin_step, payload_mass
from hardpan.sim.terrain.height_map import cell_at

wp.set_module_options({"enable_backward": False})


@wp.struct
class Response:
    """How the bucket would move under an impulse."""

    edge: wp.vec2
    bucket_axis: wp.vec2
    velocity: wp.vec3
    mobility: wp.mat33  # its change for a unit more of impulse, while no servo saturates or recovers


@wp.func
def _loaded(model: Model, state: EnvState, pose: Pose, impulse: wp.vec3) -> Dynamics:
    """The payload's weight and inertia come with the particles' impulse. The servos still compensate for its weight."""
    empty = dynamics_of(model.machine, pose, state.q, state.qd, 0.0)
    dynamics = dynamics_of(model.machine, pose, state.q, state.qd, payload_mass(state))
    load = joint_load(edge_jacobian(pose), wp.vec2(impulse.x, impulse.y)) - impulse.z * BUCKET_SPIN
    dynamics.mass = empty.mass
    dynamics.bias = empty.bias + empty.gravity - dynamics.gravity - model.rate * load
    return dynamics


@wp.kernel
def open_valves(env: int, model: Model, world: World, actions: wp.array2d[float], first: int, end: int) -> None:
    """Through these of the step's substeps."""
    state = world.states[env]
    if first == 0:
        begin_step(model, world, env, state, actions)
    arrivals = step_arrivals(model, world, env)
    for index in range(first, end):
        drive_valves(model, world, env, index, arrivals, state)
    world.states[env] = state


@wp.kernel
def respond(env: int, model: Model, world: World, impulse: wp.vec3, responses: wp.array[Response]) -> None:
    state = world.states[env]
    pose = pose_of(model.machine, state.q)
    dynamics, jacobian = _loaded(model, state, pose, impulse), edge_jacobian(pose)
    servos = arm_servos(model, state, effort_at(model.machine, state.q), with_turn(0.0, dynamics.gravity))
    arm = solve_arm(dynamics, pose, servos, state.servo_pieces, SoilBounds(), False, arm_part(state.qd), model.dt)
    damping = wp.vec4(
        torque_law(servos.boom, arm.pieces[0]).damping,
        torque_law(servos.stick, arm.pieces[1]).damping,
        torque_law(servos.telescope, arm.pieces[2]).damping,
        torque_law(servos.pitch, arm.pieces[3]).damping,
    )
    inertia = factor(dynamics.mass + wp.diag(model.dt * damping))
    rows = wp.matrix_from_rows(
        forward(inertia, jacobian.outward), forward(inertia, jacobian.up), forward(inertia, -BUCKET_SPIN)
    )
    mobility = wp.mat33()
    for row in range(3):
        for column in range(3):
            mobility[row, column] = inverse_product(inertia, rows[row], rows[column])
    velocity = point_velocity(jacobian, arm.qd)
    motion = wp.vec3(velocity.x, velocity.y, -wp.dot(BUCKET_SPIN, arm.qd))
    responses[0] = Response(pose.edge, pose.bucket_axis, motion, mobility)


@wp.kernel
def move(env: int, model: Model, world: World, impulse: wp.vec3) -> None:
    state = world.states[env]
    pose = pose_of(model.machine, state.q)
    move_with(_loaded(model, state, pose, impulse), model, world, env, state, pose, SoilBounds(), False)

    # As in the other models, the soil's force and work leave out the payload's weight.
    weight = GRAVITY * payload_mass(state)
    lever = (model.machine.load_centre - model.machine.bucket.length) * pose.bucket_axis.x
    force = wp.vec3(impulse.x * model.rate, 0.0, impulse.y * model.rate + weight)
    couple = impulse.z * model.rate + weight * lever
    depth = world.heights[env, 0, cell_at(model.layout, pose.edge.x)] - pose.edge.y
    record_contact(model, state, pose, depth, force)
    power = couple * wp.dot(BUCKET_SPIN, arm_part(state.qd))
    state.soil_work += power * model.dt
    state.totals.soil_power += power
    state.totals.base.normal -= force.z
    state.totals.base.forward += force.x * pose.edge.y - force.z * pose.edge.x - couple
    world.states[env] = state

"""The joint speeds at the end of a substep.

Soil forces are bounds on impulses, like dry friction: they resist motion and never drive it. The servos are implicit,
so the soil meets the stiffness of the whole driven arm, and the soil's rows are solved last and exactly.
"""

import warp as wp

from hardpan.machine.dynamics import Dynamics
from hardpan.machine.hydraulics import Servo, next_piece, servo_torque, torque_law
from hardpan.machine.kinematics import Jacobian, Pose, edge_jacobian, point_velocity, underside_normal

_MAX_PASSES = 24
_MAX_TEETH_PASSES = 8
_BOLD_PASSES = 2  # these change every wrong piece at once; later ones change one, which avoids cycles


@wp.struct
class SoilBounds:
    """Impulses [N·s] for one substep."""

    cutting: float
    backward: float
    underside: float
    teeth: float
    pull: float  # downward, and not a bound: see `wedge_pull`


@wp.struct
class SoilImpulse:
    total: wp.vec2  # (outward, up)
    cutting: float  # the horizontal row's part


@wp.struct
class ArmServos:
    boom: Servo
    stick: Servo
    telescope: Servo
    pitch: Servo


@wp.struct
class ArmMotion:
    qd: wp.vec4
    pieces: wp.vec4i
    impulse: SoilImpulse
    solved: bool


@wp.func
def _cost(coupling: wp.mat22, velocity: wp.vec2, impulse: wp.vec2) -> float:
    return wp.dot(impulse, 0.5 * (coupling * impulse) + velocity)


@wp.func
def bounded_block(coupling: wp.mat22, velocity: wp.vec2, least: wp.vec2, most: wp.vec2) -> wp.vec2:
    """The two impulses within their bounds that leave the least kinetic energy."""
    a, b, d = coupling[0, 0], coupling[0, 1], coupling[1, 1]
    determinant = a * d - b * b
    if determinant > 1e-6 * a * d:
        free = wp.vec2(b * velocity.y - d * velocity.x, b * velocity.x - a * velocity.y) / determinant
        if free.x >= least.x and free.x <= most.x and free.y >= least.y and free.y <= most.y:
            return free
    # Otherwise the minimum lies on one of the box's four sides.
    best = wp.vec2(0.0)
    for side in range(2):
        bound = wp.where(side == 0, least, most)
        first_held = wp.vec2(bound.x, wp.clamp(-(velocity.y + b * bound.x) / d, least.y, most.y))
        second_held = wp.vec2(wp.clamp(-(velocity.x + b * bound.y) / a, least.x, most.x), bound.y)
        if _cost(coupling, velocity, first_held) < _cost(coupling, velocity, best):
            best = first_held
        if _cost(coupling, velocity, second_held) < _cost(coupling, velocity, best):
            best = second_held
    return best


@wp.func
def _block_after_teeth(pose: Pose, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2, teeth: float) -> SoilImpulse:
    """The cutting and underside rows together. Solved one after the other, they let a pressed bucket sink."""
    known = -teeth * pose.plate_axis - wp.vec2(0.0, bounds.pull)
    support = -underside_normal(pose)
    rows = wp.mat22(1.0, 0.0, support.x, support.y)
    block = bounded_block(
        rows * mobility * wp.transpose(rows),
        rows * (free + mobility * known),
        wp.vec2(-bounds.backward, 0.0),
        wp.vec2(bounds.cutting, bounds.underside),
    )
    return SoilImpulse(known + wp.transpose(rows) * block, block.x)


@wp.func
def soil_impulse(pose: Pose, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2) -> SoilImpulse:
    """`free` is the edge's velocity without soil, and `mobility` its change for a unit impulse."""
    resisted = _block_after_teeth(pose, bounds, mobility, free, bounds.teeth)
    resisted_speed = wp.dot(pose.plate_axis, free + mobility * resisted.total)
    if resisted_speed >= -1e-5 or bounds.teeth == 0.0:
        return resisted
    unresisted = _block_after_teeth(pose, bounds, mobility, free, 0.0)
    unresisted_speed = wp.dot(pose.plate_axis, free + mobility * unresisted.total)
    if unresisted_speed <= 1e-5:
        return unresisted
    # The teeth hold with less than their bound. Their speed is piecewise linear in it: close in on its zero.
    least, most, impulse = float(0.0), float(bounds.teeth), unresisted
    attempt = int(0)
    while attempt < _MAX_TEETH_PASSES:
        attempt += 1
        teeth = least + (most - least) * unresisted_speed / (unresisted_speed - resisted_speed)
        impulse = _block_after_teeth(pose, bounds, mobility, free, teeth)
        speed = wp.dot(pose.plate_axis, free + mobility * impulse.total)
        if wp.abs(speed) <= 1e-5:
            break
        if speed > 0.0:
            least = teeth
            unresisted_speed = speed
        else:
            most = teeth
            resisted_speed = speed
    return impulse


@wp.func
def _move(
    dynamics: Dynamics,
    pose: Pose,
    servos: ArmServos,
    pieces: wp.vec4i,
    bounds: SoilBounds,
    touching: bool,
    qd: wp.vec4,
    dt: float,
) -> ArmMotion:
    """The exact motion if each servo stays on the given piece of its torque law."""
    boom, stick = torque_law(servos.boom, pieces[0]), torque_law(servos.stick, pieces[1])
    telescope, pitch = torque_law(servos.telescope, pieces[2]), torque_law(servos.pitch, pieces[3])
    offset = wp.vec4(boom.offset, stick.offset, telescope.offset, pitch.offset)
    damping = wp.vec4(boom.damping, stick.damping, telescope.damping, pitch.damping)
    # Gravity is absent because the compensation cancels it.
    yielding = wp.inverse(dynamics.mass + wp.diag(dt * damping))
    motion = ArmMotion()
    motion.qd = yielding * (dynamics.mass * qd + dt * (offset - dynamics.bias))
    if touching:
        jacobian = edge_jacobian(pose)
        response = Jacobian(yielding * jacobian.outward, yielding * jacobian.up)
        outward, up = point_velocity(jacobian, response.outward), point_velocity(jacobian, response.up)
        mobility = wp.mat22(outward.x, outward.y, outward.y, up.y)
        motion.impulse = soil_impulse(pose, bounds, mobility, point_velocity(jacobian, motion.qd))
        motion.qd += motion.impulse.total.x * response.outward + motion.impulse.total.y * response.up
    return motion


@wp.func
def solve_arm(
    dynamics: Dynamics,
    pose: Pose,
    servos: ArmServos,
    guess: wp.vec4i,
    bounds: SoilBounds,
    touching: bool,
    qd: wp.vec4,
    dt: float,
) -> ArmMotion:
    """Search for the pieces that the motion bears out. Failing that the arm stops, which cuts no soil unpaid."""
    pieces = guess
    attempt = int(0)
    while attempt < _MAX_PASSES:
        motion = _move(dynamics, pose, servos, pieces, bounds, touching, qd, dt)
        wanted = wp.vec4i(
            next_piece(servos.boom, pieces[0], motion.qd[0]),
            next_piece(servos.stick, pieces[1], motion.qd[1]),
            next_piece(servos.telescope, pieces[2], motion.qd[2]),
            next_piece(servos.pitch, pieces[3], motion.qd[3]),
        )
        changed = bool(False)
        for joint in range(4):
            if wanted[joint] != pieces[joint] and (attempt < _BOLD_PASSES or not changed):
                pieces[joint] = wanted[joint]
                changed = True
        if not changed:
            motion.pieces = pieces
            motion.solved = True
            return motion
        attempt += 1
    return ArmMotion()


@wp.func
def _turn_speed(servo: Servo, inertia: float, momentum: float, dt: float) -> float:
    tracking = (momentum + dt * servo.gain * servo.target) / (inertia + dt * servo.gain)
    return (momentum + dt * servo_torque(servo, tracking)) / inertia


@wp.func
def solve_turn(dynamics: Dynamics, servo: Servo, speed: float, resistance: float, dt: float) -> wp.vec2:
    """The cabin's new speed, and the soil's torque on it, which is at most `resistance` [N·m]."""
    momentum = dynamics.turn_inertia * speed - dt * dynamics.turn_bias
    holding = -(momentum / dt + servo_torque(servo, 0.0))
    if wp.abs(holding) <= resistance:
        return wp.vec2(0.0, holding)
    torque = wp.sign(holding) * resistance
    return wp.vec2(_turn_speed(servo, dynamics.turn_inertia, momentum + dt * torque, dt), torque)

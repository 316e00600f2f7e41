"""The joint speeds at the end of a substep.

The servos are implicit, so the soil meets the stiffness of the whole driven arm. Its rows are solved last, and exactly.
"""

import warp as wp

from hardpan.sim.arm.soil_rows import SoilBounds, SoilImpulse, soil_impulse, soil_impulse_with_back
from hardpan.sim.machine.dynamics import Dynamics
from hardpan.sim.machine.hydraulics import Servo, next_piece, servo_torque, torque_law
from hardpan.sim.machine.kinematics import BUCKET_SPIN, Pose, edge_jacobian

_MAX_PASSES = 24
_BOLD_PASSES = 2  # these change every wrong piece at once; later ones change one, which avoids cycles
# Of the servos' own give. Held at edge, back and a stop, a rigid arm's forces would be left to rounding.
_BACK_GIVE = 0.003


@wp.struct
class Factors:
    """matrix = lower · diag(1 / reciprocals) · lowerᵀ, with ones on the diagonal of `lower`."""

    lower: wp.mat44
    reciprocals: wp.vec4


@wp.func
def factor(m: wp.mat44) -> Factors:
    """Two columns at a time. The second pivot follows from the 2×2 minor, so its division waits for no other.

    Written out, since `wp.static` in a loop would make a kernel's cache key depend on what was compiled before it.
    """
    r0, r1 = 1.0 / m[0, 0], m[0, 0] / (m[0, 0] * m[1, 1] - m[1, 0] * m[1, 0])
    l10, l20, l30 = m[1, 0] * r0, m[2, 0] * r0, m[3, 0] * r0
    m21, m31 = m[2, 1] - l20 * m[1, 0], m[3, 1] - l30 * m[1, 0]
    l21, l31 = m21 * r1, m31 * r1
    m22 = m[2, 2] - l20 * m[2, 0] - l21 * m21
    m32 = m[3, 2] - l30 * m[2, 0] - l31 * m21
    m33 = m[3, 3] - l30 * m[3, 0] - l31 * m31
    r2, r3 = 1.0 / m22, m22 / (m22 * m33 - m32 * m32)
    lower = wp.mat44(0.0, 0.0, 0.0, 0.0, l10, 0.0, 0.0, 0.0, l20, l21, 0.0, 0.0, l30, l31, m32 * r2, 0.0)
    return Factors(lower, wp.vec4(r0, r1, r2, r3))


@wp.func
def forward(factors: Factors, given: wp.vec4) -> wp.vec4:
    """lower⁻¹ · given"""
    lower = factors.lower
    y0 = given[0]
    y1 = given[1] - lower[1, 0] * y0
    y2 = given[2] - lower[2, 0] * y0 - lower[2, 1] * y1
    y3 = given[3] - lower[3, 0] * y0 - lower[3, 1] * y1 - lower[3, 2] * y2
    return wp.vec4(y0, y1, y2, y3)


@wp.func
def inverse_product(factors: Factors, first: wp.vec4, second: wp.vec4) -> float:
    """aᵀ · matrix⁻¹ · b, given `forward` of a and of b."""
    products = wp.cw_mul(wp.cw_mul(first, second), factors.reciprocals)
    return (products[0] + products[1]) + (products[2] + products[3])


@wp.func
def backward(factors: Factors, given: wp.vec4) -> wp.vec4:
    """matrix⁻¹ · a, given `forward` of a."""
    lower, scaled = factors.lower, wp.cw_mul(given, factors.reciprocals)
    x3 = scaled[3]
    x2 = scaled[2] - lower[3, 2] * x3
    x1 = scaled[1] - lower[3, 1] * x3 - lower[2, 1] * x2
    x0 = scaled[0] - lower[3, 0] * x3 - lower[2, 0] * x2 - lower[1, 0] * x1
    return wp.vec4(x0, x1, x2, x3)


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
    impulse: SoilImpulse  # its total includes the back's
    on_back: float
    solved: bool


@wp.func
def _give(servos: ArmServos, row: wp.vec4, dt: float) -> float:
    """[m/s for each N·s] by which the ground yields under the back. It must not depend on the servos' pieces."""
    gains = wp.vec4(servos.boom.gain, servos.stick.gain, servos.telescope.gain, servos.pitch.gain)
    return _BACK_GIVE * wp.dot(row, wp.cw_div(row, gains)) / dt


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
    inertia = factor(dynamics.mass + wp.diag(dt * damping))
    motion = ArmMotion(wp.vec4(), pieces, SoilImpulse(), 0.0, True)
    momentum = forward(inertia, dynamics.mass * qd + dt * (offset - dynamics.bias))
    if touching or bounds.back.most > 0.0:
        jacobian = edge_jacobian(pose)
        outward, up = forward(inertia, jacobian.outward), forward(inertia, jacobian.up)
        across = inverse_product(inertia, outward, up)
        along = wp.vec2(inverse_product(inertia, outward, outward), inverse_product(inertia, up, up))
        mobility = wp.mat22(along.x, across, across, along.y)
        free = wp.vec2(inverse_product(inertia, outward, momentum), inverse_product(inertia, up, momentum))
        if bounds.back.most > 0.0:
            normal = bounds.back.normal
            row = normal.x * jacobian.outward + normal.y * jacobian.up + bounds.back.lever * BUCKET_SPIN
            back = forward(inertia, row)
            coupling = wp.vec2(inverse_product(inertia, outward, back), inverse_product(inertia, up, back))
            response = wp.vec3(coupling.x, coupling.y, inverse_product(inertia, back, back) + _give(servos, row, dt))
            speed = inverse_product(inertia, back, momentum)
            impulse, on_back = soil_impulse_with_back(pose, bounds, mobility, free, response, speed)
            motion.impulse = SoilImpulse(impulse.total + on_back * normal, impulse.cutting, impulse.pull)
            motion.on_back = on_back
            momentum += on_back * (back - normal.x * outward - normal.y * up)
        else:
            motion.impulse = soil_impulse(pose, bounds, mobility, free)
        momentum += motion.impulse.total.x * outward + motion.impulse.total.y * up
    motion.qd = backward(inertia, momentum)
    return motion


@wp.func
def _next_pieces(servos: ArmServos, pieces: wp.vec4i, qd: wp.vec4) -> wp.vec4i:
    return wp.vec4i(
        next_piece(servos.boom, pieces[0], qd[0]),
        next_piece(servos.stick, pieces[1], qd[1]),
        next_piece(servos.telescope, pieces[2], qd[2]),
        next_piece(servos.pitch, pieces[3], qd[3]),
    )


@wp.func(inline=True)
def _search(
    dynamics: Dynamics,
    pose: Pose,
    servos: ArmServos,
    guess: wp.vec4i,
    bounds: SoilBounds,
    touching: bool,
    qd: wp.vec4,
    dt: float,
) -> ArmMotion:
    """Seldom needed. Were the first pass in this loop, the compiler would prepare for every piece in every substep."""
    pieces, soil = guess, bounds
    attempt = int(1)
    while attempt < _MAX_PASSES:
        motion = _move(dynamics, pose, servos, pieces, soil, touching, qd, dt)
        wanted = _next_pieces(servos, pieces, motion.qd)
        if wanted == pieces:
            return motion
        changed = bool(False)
        for joint in range(4):
            if wanted[joint] != pieces[joint] and (attempt < _BOLD_PASSES or not changed):
                pieces[joint] = wanted[joint]
                changed = True
        attempt += 1
        if attempt > _BOLD_PASSES:
            soil.pull = motion.impulse.pull  # a pull that could grow again would make the search cycle
    return ArmMotion()


@wp.func(inline=True)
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
    motion = _move(dynamics, pose, servos, guess, bounds, touching, qd, dt)
    wanted = _next_pieces(servos, guess, motion.qd)
    if wanted == guess:
        return motion
    return _search(dynamics, pose, servos, wanted, bounds, touching, qd, dt)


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

"""From a joint's desired speed to its torque: a velocity servo, its effort limit and the stops."""

import warp as wp

from hardpan.sim.machine.model import JointVector, Machine
from hardpan.sim.primitives import at_least, at_most, each_within, within

# A joint's torque is piecewise linear in its speed. These name the pieces, from slowest to fastest.
AT_LOWER_STOP, PUSHING, TRACKING, BRAKING, AT_UPPER_STOP = range(-2, 3)

_STOP_STIFFNESS = 1000.0  # over the servo's gain
_SLACK = 1e-4  # of the effort: a joint on the border of two pieces may stay in either
_ROUNDING = 2e-6  # of a speed: a stop yields by less than this as a lightly loaded joint arrives at it


@wp.struct
class Servo:
    """One joint for one substep. Its torques leave out gravity compensation."""

    target: float  # [rad/s or m/s]
    gain: float
    least: float  # torque
    most: float
    slowest: float  # the speeds that would end the substep at the joint's stops
    fastest: float


@wp.struct
class TorqueLaw:
    """torque = offset − damping · speed"""

    offset: float
    damping: float


@wp.struct
class TorqueStages:
    preclip: JointVector  # what the servo asks for
    clipped: JointVector
    applied: JointVector  # what the joint gets, gravity compensation included


@wp.func
def servo_for(
    machine: Machine, joint: int, effort: float, desired: float, gravity: float, slowest: float, fastest: float
) -> Servo:
    reserved = wp.where(machine.compensate_before_clip != 0, gravity, 0.0)
    target = within(desired, at_most(slowest, 0.0), at_least(fastest, 0.0))
    return Servo(target, machine.servo_gain[joint], -effort - reserved, effort - reserved, slowest, fastest)


@wp.func
def servo_demand(servo: Servo, speed: float) -> float:
    return servo.gain * (servo.target - speed)


@wp.func
def servo_torque(servo: Servo, speed: float) -> float:
    return within(servo_demand(servo, speed), servo.least, servo.most)


@wp.func
def torque_law(servo: Servo, piece: int) -> TorqueLaw:
    if piece == TRACKING:
        return TorqueLaw(servo.gain * servo.target, servo.gain)
    if piece == PUSHING:
        return TorqueLaw(servo.most, 0.0)
    if piece == BRAKING:
        return TorqueLaw(servo.least, 0.0)
    stop = wp.where(piece == AT_LOWER_STOP, servo.slowest, servo.fastest)
    stiffness = _STOP_STIFFNESS * servo.gain
    return TorqueLaw(servo_torque(servo, stop) + stiffness * stop, stiffness)


@wp.func
def next_piece(servo: Servo, piece: int, speed: float) -> int:
    """The piece to try, given the speed that assuming `piece` led to. It stays the same when that was right."""
    demand = servo_demand(servo, speed)
    unsaturated = demand >= servo.least and demand <= servo.most
    if piece == TRACKING and unsaturated and speed >= servo.slowest and speed <= servo.fastest:
        return TRACKING  # a short cut for the usual case
    slack, rounding = _SLACK * (servo.most - servo.least), _ROUNDING * servo.gain
    found = TRACKING
    if servo.gain * (servo.slowest - speed) > wp.where(piece == AT_LOWER_STOP, rounding * servo.slowest, slack):
        found = AT_LOWER_STOP
    elif servo.gain * (speed - servo.fastest) > wp.where(piece == AT_UPPER_STOP, -rounding * servo.fastest, slack):
        found = AT_UPPER_STOP
    elif demand > servo.most + wp.where(piece == PUSHING, -slack, slack):
        found = PUSHING
    elif demand < servo.least - wp.where(piece == BRAKING, -slack, slack):
        found = BRAKING
    # A saturated joint that overshoots would overshoot back just as far.
    return wp.where(found * piece < 0, TRACKING, found)


@wp.func
def torque_stages(machine: Machine, effort: JointVector, demand: JointVector, gravity: JointVector) -> TorqueStages:
    before = wp.where(machine.compensate_before_clip != 0, gravity, JointVector())
    preclip = demand + before
    clipped = each_within(preclip, -effort, effort)
    return TorqueStages(preclip, clipped, clipped + gravity - before)

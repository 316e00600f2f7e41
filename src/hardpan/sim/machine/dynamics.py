"""Rigid-body dynamics of the arm with its payload.

The arm's plane holds the turn axis, so the mass matrix splits into the turn's inertia and a 4×4 block.
"""

import warp as wp

from hardpan.config.arm import GRAVITY
from hardpan.sim.machine.kinematics import Pose, swing
from hardpan.sim.machine.model import BOOM, PITCH, STICK, TELE, TURN, JointVector, Link, Machine, arm_part


@wp.struct
class Dynamics:
    """mass · q̈ + bias + gravity = torque, for the arm; turn_inertia · q̈ + turn_bias = torque, for the cabin."""

    mass: wp.mat44
    bias: wp.vec4  # Coriolis and centrifugal
    gravity: wp.vec4
    turn_inertia: float
    turn_bias: float
    weight: float  # [N] of the whole machine
    weight_moment: float  # [N·m] about the turn axis, tipping towards the bucket


@wp.struct
class Moments:
    """Of the mass that lies along one link, about the link's joint. Later links count as a point at its end."""

    mass: float  # [kg]
    first: float  # [kg·m]
    second: float  # [kg·m²]


@wp.func
def _point(mass: float, along: float) -> Moments:
    return Moments(mass, mass * along, mass * along * along)


@wp.func
def _with_rod(carried: Moments, rod: Link, start: float) -> Moments:
    own = _point(rod.mass, start + rod.centre)
    return Moments(carried.mass + own.mass, carried.first + own.first, carried.second + own.second + rod.inertia)


@wp.struct
class ArmMoments:
    bucket: Moments
    sliding: Moments  # the part of `stick` that the telescope moves
    stick: Moments
    boom: Moments


@wp.func
def _arm_moments(machine: Machine, stick_length: float, payload: float) -> ArmMoments:
    bucket = _with_rod(_point(payload, machine.load_centre), machine.bucket, 0.0)
    sliding = _with_rod(_point(bucket.mass, stick_length), machine.telescope, stick_length - machine.telescope.length)
    stick = _with_rod(sliding, machine.stick, 0.0)
    return ArmMoments(bucket, sliding, stick, _with_rod(_point(stick.mass, machine.boom.length), machine.boom, 0.0))


@wp.func
def _mass_matrix(arm: ArmMoments, pose: Pose, boom: wp.vec2, stick: wp.vec2, bucket_moment: wp.vec2) -> wp.mat44:
    """`boom` and `stick` run from joint to joint. Entries are named by their two joints."""
    stick_moment = arm.stick.first * pose.stick_axis + bucket_moment
    pitch_pitch = arm.bucket.second
    stick_pitch = pitch_pitch + wp.dot(stick, bucket_moment)
    boom_pitch = stick_pitch + wp.dot(boom, bucket_moment)
    stick_stick = arm.stick.second + 2.0 * stick_pitch - pitch_pitch
    boom_stick = stick_stick + wp.dot(boom, stick_moment)
    boom_boom = arm.boom.second + 2.0 * boom_stick - stick_stick
    tele_pitch = wp.dot(pose.stick_axis, swing(bucket_moment))
    boom_tele = tele_pitch + arm.sliding.mass * wp.dot(pose.stick_axis, swing(boom))
    return wp.matrix_from_rows(
        wp.vec4(boom_boom, boom_stick, boom_tele, boom_pitch),
        wp.vec4(boom_stick, stick_stick, tele_pitch, stick_pitch),
        wp.vec4(boom_tele, tele_pitch, arm.sliding.mass, tele_pitch),
        wp.vec4(boom_pitch, stick_pitch, tele_pitch, pitch_pitch),
    )


@wp.func
def _bias_in_plane(
    arm: ArmMoments, pose: Pose, boom: wp.vec2, stick: wp.vec2, bucket_moment: wp.vec2, qd: JointVector
) -> wp.vec4:
    """Newton and Euler, from the bucket inward, for joint speeds that stay as they are."""
    axis, stick_rate = pose.stick_axis, qd[BOOM] + qd[STICK]
    bucket_rate, inward, coriolis = stick_rate + qd[PITCH], -stick_rate * stick_rate, 2.0 * qd[TELE] * stick_rate
    at_tip = -qd[BOOM] * qd[BOOM] * boom  # accelerations
    at_pivot = at_tip + inward * stick + coriolis * swing(axis)
    swirl = -bucket_rate * bucket_rate * bucket_moment  # the force that keeps the bucket circling its pivot

    on_pitch = wp.dot(swing(bucket_moment), at_pivot)
    on_telescope = wp.dot(axis, arm.sliding.mass * at_tip + swirl) + inward * arm.sliding.first
    on_stick = on_pitch + wp.dot(swing(stick), swirl) + arm.stick.first * wp.dot(swing(axis), at_tip)
    on_stick += coriolis * arm.sliding.first
    at_tip_force = swirl + inward * arm.stick.first * axis + coriolis * arm.sliding.mass * swing(axis)
    return wp.vec4(on_stick + wp.dot(swing(boom), at_tip_force), on_stick, on_telescope, on_pitch)


@wp.func
def dynamics_of(machine: Machine, pose: Pose, q: JointVector, qd: JointVector, payload: float) -> Dynamics:
    """`payload` [kg] rides as a point mass in the bucket."""
    stick_length = machine.stick.length + q[TELE]
    arm = _arm_moments(machine, stick_length, payload)
    boom, stick = machine.boom.length * pose.boom_axis, stick_length * pose.stick_axis
    bucket_moment = arm.bucket.first * pose.bucket_axis

    # [kg·m] how far out the mass beyond each joint lies, from that joint and from the turn axis
    past_pitch = bucket_moment.x
    past_stick = past_pitch + arm.stick.first * pose.stick_axis.x
    past_boom = past_stick + arm.boom.first * pose.boom_axis.x
    past_axis = past_boom + arm.boom.mass * pose.boom_pivot.x

    # [kg·m²] the sums of mass × distance from the turn axis × distance along each link
    on_boom = pose.boom_pivot.x * arm.boom.first + arm.boom.second * pose.boom_axis.x + machine.boom.length * past_stick
    on_stick = pose.boom_tip.x * arm.stick.first + arm.stick.second * pose.stick_axis.x + stick_length * past_pitch
    on_bucket = pose.bucket_pivot.x * arm.bucket.first + arm.bucket.second * pose.bucket_axis.x
    sliding = pose.boom_tip.x * arm.sliding.mass + arm.sliding.first * pose.stick_axis.x + past_pitch
    # Half the gradient of the turn's inertia, which gives both the centrifugal and the Coriolis torques.
    by_pitch = on_bucket * pose.bucket_axis.y
    by_stick = by_pitch + on_stick * pose.stick_axis.y
    spreading = wp.vec4(by_stick + on_boom * pose.boom_axis.y, by_stick, sliding * pose.stick_axis.x, by_pitch)

    total = Dynamics()
    total.mass = _mass_matrix(arm, pose, boom, stick, bucket_moment)
    total.bias = _bias_in_plane(arm, pose, boom, stick, bucket_moment, qd)
    if qd[TURN] != 0.0:
        total.bias -= qd[TURN] * qd[TURN] * spreading
    total.gravity = GRAVITY * wp.vec4(-past_boom, -past_stick, arm.sliding.mass * pose.stick_axis.y, -past_pitch)
    total.turn_inertia = machine.turn_inertia + pose.boom_pivot.x * past_axis + on_boom * pose.boom_axis.x
    total.turn_inertia += on_stick * pose.stick_axis.x + on_bucket * pose.bucket_axis.x
    total.turn_bias = 2.0 * qd[TURN] * wp.dot(spreading, arm_part(qd))
    total.weight = GRAVITY * (machine.base_mass + arm.boom.mass)
    total.weight_moment = GRAVITY * (machine.base_mass * machine.base_centre + past_axis)
    return total


@wp.struct
class BaseLoad:
    """What the ground under the machine carries, quasi-statically."""

    normal: float  # [N]
    forward: float  # [N·m] tipping towards the bucket
    leftward: float


@wp.func
def base_load(dynamics: Dynamics, pose: Pose, force: wp.vec3) -> BaseLoad:
    """`force` acts on the edge: (outward, leftward, up)."""
    tipping = dynamics.weight_moment - force.z * pose.edge.x + force.x * pose.edge.y
    return BaseLoad(dynamics.weight - force.z, tipping, force.y * pose.edge.y)


@wp.func
def pressure_centre(machine: Machine, pose: Pose, load: BaseLoad) -> float:
    """[m] from the turn axis. A machine that is lifted off the ground reads as far out.

    On tracks it is the distance along them or, if that is greater, the one across them scaled to their length. So it
    is half their length anywhere on their outline.
    """
    moment = wp.length(wp.vec2(load.forward, load.leftward))
    if machine.track_aspect != 0.0:
        along = load.forward * pose.heading.x - load.leftward * pose.heading.y
        across = load.forward * pose.heading.y + load.leftward * pose.heading.x
        moment = wp.max(wp.abs(along), wp.abs(across) * machine.track_aspect)
    return moment / wp.max(load.normal, 1.0)


@wp.func
def slip_ratio(load: BaseLoad, force: wp.vec3) -> float:
    return wp.length(wp.vec2(force.x, force.y)) / wp.max(load.normal, 1.0)

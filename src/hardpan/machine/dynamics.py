"""Rigid-body dynamics of the arm with its payload.

The arm's plane holds the turn axis, so the mass matrix splits into the turn's inertia and a 4×4 block.
"""

import warp as wp

from hardpan.machine.kinematics import Pose, point_jacobian, swing
from hardpan.machine.model import BOOM, GRAVITY, PITCH, STICK, TELE, TURN, JointVector, Machine, arm_part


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


@wp.func
def add_point_mass(
    total: wp.ref[Dynamics], pose: Pose, qd: JointVector, mass: float, point: wp.vec2, drift: wp.vec2, moved_by: wp.vec4
) -> None:
    """`drift` is the point's acceleration in the plane while the joint speeds stay as they are."""
    jacobian = point_jacobian(pose, point, moved_by)
    outward, up = mass * jacobian.outward, mass * jacobian.up
    total.mass += wp.outer(outward, jacobian.outward) + wp.outer(up, jacobian.up)
    total.bias += (drift.x - qd[TURN] * qd[TURN] * point.x) * outward + drift.y * up
    total.gravity += GRAVITY * up
    total.turn_inertia += mass * point.x * point.x
    total.turn_bias += 2.0 * qd[TURN] * point.x * wp.dot(outward, arm_part(qd))
    total.weight += mass * GRAVITY
    total.weight_moment += mass * GRAVITY * point.x


@wp.func
def add_rod_inertia(
    total: wp.ref[Dynamics], qd: JointVector, inertia: float, axis: wp.vec2, turned_by: wp.vec4
) -> None:
    tilt = -inertia * axis.x * axis.y * qd[TURN]
    total.mass += wp.outer(inertia * turned_by, turned_by)
    total.bias += tilt * qd[TURN] * turned_by
    total.turn_inertia += inertia * axis.x * axis.x
    total.turn_bias -= 2.0 * tilt * wp.dot(turned_by, arm_part(qd))


@wp.func
def dynamics_of(machine: Machine, pose: Pose, q: JointVector, qd: JointVector, payload: float) -> Dynamics:
    """`payload` [kg] rides as a point mass in the bucket."""
    total = Dynamics()
    total.turn_inertia = machine.turn_inertia
    total.weight = machine.base_mass * GRAVITY
    total.weight_moment = total.weight * machine.base_centre

    stick_rate = qd[BOOM] + qd[STICK]
    bucket_rate = stick_rate + qd[PITCH]
    boom_pull = -qd[BOOM] * qd[BOOM] * pose.boom_axis  # centripetal acceleration for each metre along a link
    stick_pull = -stick_rate * stick_rate * pose.stick_axis
    bucket_pull = -bucket_rate * bucket_rate * pose.bucket_axis
    tip_drift = machine.boom.length * boom_pull
    pivot_drift = tip_drift + (machine.stick.length + q[TELE]) * stick_pull
    pivot_drift += 2.0 * qd[TELE] * stick_rate * swing(pose.stick_axis)

    on_boom, on_stick = wp.vec4(1.0, 0.0, 0.0, 0.0), wp.vec4(1.0, 1.0, 0.0, 0.0)
    on_telescope, on_bucket = wp.vec4(1.0, 1.0, 1.0, 0.0), wp.vec4(1.0)

    along = machine.boom.centre
    point = pose.boom_pivot + along * pose.boom_axis
    add_point_mass(total, pose, qd, machine.boom.mass, point, along * boom_pull, on_boom)
    along = machine.stick.centre
    point = pose.boom_tip + along * pose.stick_axis
    add_point_mass(total, pose, qd, machine.stick.mass, point, tip_drift + along * stick_pull, on_stick)
    along = machine.telescope.centre - machine.telescope.length
    point = pose.bucket_pivot + along * pose.stick_axis
    add_point_mass(total, pose, qd, machine.telescope.mass, point, pivot_drift + along * stick_pull, on_telescope)
    along = machine.bucket.centre
    point = pose.bucket_pivot + along * pose.bucket_axis
    add_point_mass(total, pose, qd, machine.bucket.mass, point, pivot_drift + along * bucket_pull, on_bucket)
    along = machine.load_centre
    point = pose.bucket_pivot + along * pose.bucket_axis
    add_point_mass(total, pose, qd, payload, point, pivot_drift + along * bucket_pull, on_bucket)

    add_rod_inertia(total, qd, machine.boom.inertia, pose.boom_axis, on_boom)
    add_rod_inertia(total, qd, machine.stick.inertia + machine.telescope.inertia, pose.stick_axis, on_stick)
    add_rod_inertia(total, qd, machine.bucket.inertia, pose.bucket_axis, wp.vec4(1.0, 1.0, 0.0, 1.0))
    return total


@wp.struct
class BaseLoad:
    """What the ground under the machine carries, quasi-statically."""

    normal: float  # [N]
    moment: wp.vec2  # [N·m] tipping towards the bucket, and to the left


@wp.func
def base_load(dynamics: Dynamics, pose: Pose, force: wp.vec3) -> BaseLoad:
    """`force` acts on the edge: (outward, leftward, up)."""
    tipping = dynamics.weight_moment - force.z * pose.edge.x + force.x * pose.edge.y
    return BaseLoad(dynamics.weight - force.z, wp.vec2(tipping, force.y * pose.edge.y))


@wp.func
def pressure_centre(load: BaseLoad) -> float:
    """[m] from the turn axis. A machine that is lifted off the ground reads as far out."""
    return wp.length(load.moment) / wp.max(load.normal, 1.0)


@wp.func
def slip_ratio(load: BaseLoad, force: wp.vec3) -> float:
    return wp.length(wp.vec2(force.x, force.y)) / wp.max(load.normal, 1.0)

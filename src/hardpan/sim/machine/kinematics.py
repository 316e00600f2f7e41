"""Where the links are. Points are (outward from the turn axis, up) in the arm's plane; angles grow downward."""

import warp as wp

from hardpan.sim.machine.model import BOOM, PITCH, STICK, TELE, TURN, JointVector, Machine, arm_part
from hardpan.sim.primitives import on_circle

BUCKET_SPIN = wp.vec4(1.0, 1.0, 0.0, 1.0)  # the bucket's angular speed for unit speeds of the four arm joints


@wp.struct
class Pose:
    heading: wp.vec2  # the arm's direction on the map
    boom_axis: wp.vec2  # unit vectors along the links
    stick_axis: wp.vec2
    bucket_axis: wp.vec2
    plate_axis: wp.vec2  # along the bottom plate, from heel to edge
    boom_pivot: wp.vec2
    boom_tip: wp.vec2
    bucket_pivot: wp.vec2
    edge: wp.vec2
    rake: float  # [rad] how far the bottom plate points down, when it faces the machine


@wp.struct
class Jacobian:
    """A point's velocity for unit speeds of the four arm joints."""

    outward: wp.vec4
    up: wp.vec4


@wp.func
def swing(lever: wp.vec2) -> wp.vec2:
    """The velocity of a lever's end for a unit speed of its joint."""
    return wp.vec2(lever.y, -lever.x)


@wp.func
def pose_of(machine: Machine, q: JointVector) -> Pose:
    bucket_angle = q[BOOM] + q[STICK] + q[PITCH]
    pose = Pose()
    pose.boom_axis = on_circle(-q[BOOM])
    pose.stick_axis = on_circle(-(q[BOOM] + q[STICK]))
    pose.bucket_axis = on_circle(-bucket_angle)
    pose.heading = on_circle(q[TURN])
    pose.plate_axis = machine.plate_turn.x * pose.bucket_axis + machine.plate_turn.y * swing(pose.bucket_axis)
    pose.boom_pivot = machine.boom_pivot
    pose.boom_tip = pose.boom_pivot + machine.boom.length * pose.boom_axis
    pose.bucket_pivot = pose.boom_tip + (machine.stick.length + q[TELE]) * pose.stick_axis
    pose.edge = pose.bucket_pivot + machine.bucket.length * pose.bucket_axis
    pose.rake = wp.pi - bucket_angle - machine.plate_angle
    return pose


@wp.func
def underside_normal(pose: Pose) -> wp.vec2:
    """Points out of the bottom plate, into the soil beneath it."""
    return wp.vec2(-pose.plate_axis.y, pose.plate_axis.x)


@wp.func
def edge_jacobian(pose: Pose) -> Jacobian:
    boom, stick = swing(pose.edge - pose.boom_pivot), swing(pose.edge - pose.boom_tip)
    telescope, pitch = pose.stick_axis, swing(pose.edge - pose.bucket_pivot)
    return Jacobian(wp.vec4(boom.x, stick.x, telescope.x, pitch.x), wp.vec4(boom.y, stick.y, telescope.y, pitch.y))


@wp.func
def point_velocity(jacobian: Jacobian, qd: wp.vec4) -> wp.vec2:
    return wp.vec2(wp.dot(jacobian.outward, qd), wp.dot(jacobian.up, qd))


@wp.func
def edge_velocity(pose: Pose, qd: JointVector) -> wp.vec3:
    """[m/s] (outward, leftward, up)"""
    in_plane = point_velocity(edge_jacobian(pose), arm_part(qd))
    return wp.vec3(in_plane.x, qd[TURN] * pose.edge.x, in_plane.y)


@wp.func
def joint_load(jacobian: Jacobian, force: wp.vec2) -> wp.vec4:
    """The joint torques that a force at the point exerts."""
    return force.x * jacobian.outward + force.y * jacobian.up

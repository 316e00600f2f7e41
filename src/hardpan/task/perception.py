"""From measurements to the signals that a real machine can know. Nothing here needs a simulator.

The simulator's truth, its imperfect sensors and a controller on a machine all go through `perceive`.
"""

import warp as wp

from hardpan.sim.machine.kinematics import Pose, edge_velocity, pose_of, underside_normal
from hardpan.sim.machine.model import TURN, JointVector, Machine, effort_at
from hardpan.sim.primitives import arctangent, at_least, at_most, on_circle
from hardpan.sim.terrain.height_map import MapLayout, cell_at, lane_at, smooth_height, tine_position
from hardpan.task.rules import Rules
from hardpan.task.signals import LOOKOUT_POINTS, Lookout, Signals

_RESTING_SPEED = 0.02  # [m/s] below which the angle of attack fades to 0, since a still edge has no path

# The fields of `Signals` that hold a value after `perceive`.
PERCEIVED = (
    *("time", "steps", "q", "qd", "action", "previous_action", "tau_applied", "fill_ratio"),
    *("boom_tip", "bucket_pivot", "edge", "edge_velocity", "rake", "angle_of_attack", "bearing_error"),
    *("depth", "height", "target_error", "target_depth", "surface_ahead", "target_ahead"),
    *("in_soil", "ever_in_soil", "off_strip", "overload_time", "high", "curl", "close"),
)


@wp.struct
class Measurement:
    """What a machine's sensors report at the end of a step. Vectors follow `JOINTS`; an absent joint reads zero."""

    q: JointVector  # [rad or m]
    qd: JointVector  # [rad/s or m/s]
    torque: JointVector  # [N·m or N] applied, the arm's weight included; mean over the step
    fill_ratio: float


@wp.struct
class Maps:
    """Heights [m] on the task's grid, shape (lanes, cells)."""

    surface: wp.array2d[float]
    ground: wp.array2d[float]  # undisturbed
    target: wp.array2d[float]
    bearing: float  # [rad] the turn angle at which the arm lies along the target strip


@wp.func
def timer(seconds: float, running: bool, steps: int, rules: Rules) -> float:
    """[s] for which something has held without a break. No time has passed at an episode's start."""
    return wp.where(running, seconds + wp.where(steps > 0, rules.policy_dt, 0.0), 0.0)


@wp.func
def _perceive_machine(s: wp.ref[Signals], measured: Measurement, machine: Machine, pose: Pose) -> None:
    s.q = measured.q
    s.qd = measured.qd
    s.tau_applied = wp.cw_div(measured.torque, effort_at(machine, measured.q))
    s.fill_ratio = measured.fill_ratio
    s.boom_tip = pose.boom_tip
    s.bucket_pivot = pose.bucket_pivot
    s.edge = pose.edge
    s.rake = pose.rake
    s.edge_velocity = edge_velocity(pose, measured.qd)
    in_plane = wp.vec2(s.edge_velocity.x, s.edge_velocity.z)
    forward = at_least(wp.dot(in_plane, pose.plate_axis), 0.0) + _RESTING_SPEED
    s.angle_of_attack = arctangent(-wp.dot(in_plane, underside_normal(pose)) / forward)


@wp.func
def _perceive_terrain(s: wp.ref[Signals], layout: MapLayout, lookout: Lookout, maps: Maps, pose: Pose) -> None:
    """Across the bucket's width the highest point counts: it is the one that the edge meets first."""
    surface, ground, target = float(-wp.inf), float(-wp.inf), float(-wp.inf)
    surface_ahead, target_ahead = Lookout(-wp.inf), Lookout(-wp.inf)
    tine = int(0)
    while tine < layout.tines:
        point = tine_position(layout, tine, pose.edge.x, pose.heading)
        surface = at_least(surface, maps.surface[lane_at(layout, point.y), cell_at(layout, point.x)])
        ground = at_least(ground, smooth_height(layout, maps.ground, point))
        target = at_least(target, smooth_height(layout, maps.target, point))
        for index in range(LOOKOUT_POINTS):
            ahead = point - lookout[index] * pose.heading
            height = maps.surface[lane_at(layout, ahead.y), cell_at(layout, ahead.x)]
            surface_ahead[index] = at_least(surface_ahead[index], height)
            target_ahead[index] = at_least(target_ahead[index], smooth_height(layout, maps.target, ahead))
        tine += 1
    s.depth = surface - pose.edge.y
    s.height = pose.edge.y - ground
    s.target_error = pose.edge.y - target
    s.target_depth = ground - target
    s.surface_ahead = surface_ahead - Lookout(pose.edge.y)
    s.target_ahead = target_ahead - Lookout(pose.edge.y)
    off_bearing = s.q[TURN] - maps.bearing
    s.bearing_error = off_bearing - wp.tau * wp.round(off_bearing / wp.tau)


@wp.func
def _apply_rules(s: wp.ref[Signals], rules: Rules, half_width: float) -> None:
    s.in_soil = int(s.depth > 0.0)
    s.ever_in_soil = wp.max(s.ever_in_soil, s.in_soil)
    dug = s.ever_in_soil != 0
    s.high = int(dug and s.height >= rules.high)
    s.curl = int(dug and -s.rake >= rules.curl)
    s.close = int(dug and s.edge.x <= rules.close)
    sideways = s.edge.x * on_circle(at_most(wp.abs(s.bearing_error), wp.half_pi)).y
    s.off_strip = int(s.depth > rules.contact_margin and sideways > at_least(rules.strip_half_width - half_width, 0.0))
    s.overload_time = timer(s.overload_time, wp.max(wp.abs(s.tau_applied)) > rules.max_torque_ratio, s.steps, rules)


@wp.func
def perceive(
    s: wp.ref[Signals],
    measured: Measurement,
    action: JointVector,
    previous_action: JointVector,
    maps: Maps,
    machine: Machine,
    layout: MapLayout,
    lookout: Lookout,
    rules: Rules,
) -> Pose:
    """Fill in the `PERCEIVED` signals. The caller counts `s.steps`; `ever_in_soil` and `overload_time` carry over.

    An episode begins with `Signals()` and zero actions. `action` is the latest one sent, clipped to ±1.
    """
    pose = pose_of(machine, measured.q)
    s.time = float(s.steps) * rules.policy_dt
    s.action = action
    s.previous_action = previous_action
    _perceive_machine(s, measured, machine, pose)
    _perceive_terrain(s, layout, lookout, maps, pose)
    _apply_rules(s, rules, 0.5 * machine.width)
    return pose

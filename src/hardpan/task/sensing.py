"""From the simulator's state to the signals that terms read."""

import warp as wp

from hardpan.sim.machine.dynamics import BaseLoad, pressure_centre, slip_ratio
from hardpan.sim.machine.kinematics import Pose, edge_velocity, pose_of, underside_normal
from hardpan.sim.machine.model import TURN, effort_at
from hardpan.sim.primitives import arctangent, at_least, at_most, on_circle
from hardpan.sim.state import EnvState, Model, World
from hardpan.sim.terrain.height_map import cell_at, lane_at, prefetch_ahead, smooth_height, tine_position
from hardpan.task.rules import Rules
from hardpan.task.signals import LOOKOUT_POINTS, Lookout, Signals
from hardpan.task.state import Task

_STEP_TRAVEL = 0.1  # [m] about how far the edge comes in a step
_RESTING_SPEED = 0.02  # [m/s] below which the angle of attack fades to 0, since a still edge has no path


@wp.func
def _sense_machine(s: wp.ref[Signals], model: Model, state: EnvState, pose: Pose) -> None:
    s.q = state.q
    s.qd = state.qd
    s.qd_desired = state.qd_desired
    s.boom_tip = pose.boom_tip
    s.bucket_pivot = pose.bucket_pivot
    s.edge = pose.edge
    s.rake = pose.rake
    s.edge_velocity = edge_velocity(pose, state.qd)
    in_plane = wp.vec2(s.edge_velocity.x, s.edge_velocity.z)
    forward = at_least(wp.dot(in_plane, pose.plate_axis), 0.0) + _RESTING_SPEED
    s.angle_of_attack = arctangent(-wp.dot(in_plane, underside_normal(pose)) / forward)
    s.fill_ratio = state.fill / model.machine.capacity
    s.cut_volume = state.cut_volume
    s.spilled_volume = state.spilled_volume
    s.soil_work = state.soil_work
    s.joint_work = state.joint_work
    s.soil = state.soil


@wp.func
def _sense_step_means(s: wp.ref[Signals], model: Model, state: EnvState, pose: Pose) -> None:
    totals, mean = state.totals, 1.0 / float(model.substeps)
    effort = effort_at(model.machine, state.q)
    s.tau_preclip = mean * wp.cw_div(totals.torque.preclip, effort)
    s.tau_clipped = mean * wp.cw_div(totals.torque.clipped, effort)
    s.tau_applied = mean * wp.cw_div(totals.torque.applied, effort)
    s.soil_force = mean * totals.soil_force
    s.soil_power = mean * totals.soil_power
    s.cutting_speed = mean * totals.cutting_speed
    s.failure_angle = totals.failure_angle
    s.peak_soil_speed = wp.sqrt(totals.peak_soil_speed_squared)
    s.peak_plate_speed = totals.peak_plate_speed
    load = BaseLoad(mean * totals.base.normal, mean * totals.base.forward, mean * totals.base.leftward)
    s.pressure_centre = pressure_centre(model.machine, pose, load)
    s.slip_ratio = slip_ratio(load, s.soil_force)


@wp.func
def _sense_terrain(s: wp.ref[Signals], model: Model, task: Task, heights: wp.array2d[float], pose: Pose) -> None:
    """Across the bucket's width the highest point counts: it is the one that the edge meets first."""
    layout, target_map = model.layout, task.starts.target[s.start]
    surface, ground, target = float(-wp.inf), float(-wp.inf), float(-wp.inf)
    surface_ahead, target_ahead = Lookout(-wp.inf), Lookout(-wp.inf)
    for tine in range(layout.tines):
        point = tine_position(layout, tine, pose.edge.x, pose.heading)
        surface = at_least(surface, heights[lane_at(layout, point.y), cell_at(layout, point.x)])
        ground = at_least(ground, smooth_height(layout, task.starts.ground[s.start], point))
        target = at_least(target, smooth_height(layout, target_map, point))
        for index in range(LOOKOUT_POINTS):
            ahead = point - task.lookout[index] * pose.heading
            height = heights[lane_at(layout, ahead.y), cell_at(layout, ahead.x)]
            surface_ahead[index] = at_least(surface_ahead[index], height)
            target_ahead[index] = at_least(target_ahead[index], smooth_height(layout, target_map, ahead))
    s.depth = surface - pose.edge.y
    s.height = pose.edge.y - ground
    s.target_error = pose.edge.y - target
    s.target_depth = ground - target
    s.surface_ahead = surface_ahead - Lookout(pose.edge.y)
    s.target_ahead = target_ahead - Lookout(pose.edge.y)


@wp.func
def prefetch_terrain(model: Model, world: World, task: Task, env: int) -> None:
    """What `sense` will read for this env, going by where its edge was a step ago."""
    start, reach = task.signals[env].start, task.signals[env].edge.x
    heading = on_circle(task.signals[env].q[TURN])
    furthest = wp.max(task.lookout) + _STEP_TRAVEL
    prefetch_ahead(model.layout, task.starts.ground, start, reach, heading, _STEP_TRAVEL)
    prefetch_ahead(model.layout, task.starts.target, start, reach, heading, furthest)
    prefetch_ahead(model.layout, world.heights, env, reach, heading, furthest)


@wp.func
def _timer(seconds: float, running: bool, elapsed: float) -> float:
    return wp.where(running, seconds + elapsed, 0.0)


@wp.func
def _apply_rules(s: wp.ref[Signals], rules: Rules, half_width: float) -> None:
    dug = s.ever_in_soil != 0
    s.high = int(dug and s.height >= rules.high)
    s.curl = int(dug and -s.rake >= rules.curl)
    s.close = int(dug and s.edge.x <= rules.close)
    sideways = s.edge.x * on_circle(at_most(wp.abs(s.bearing_error), wp.half_pi)).y
    s.off_strip = int(s.depth > rules.contact_margin and sideways > at_least(rules.strip_half_width - half_width, 0.0))

    elapsed = wp.where(s.steps > 0, rules.policy_dt, 0.0)
    unstable = s.pressure_centre > rules.max_pressure_centre or s.slip_ratio > rules.max_slip_ratio
    s.overload_time = _timer(s.overload_time, wp.max(wp.abs(s.tau_applied)) > rules.max_torque_ratio, elapsed)
    s.unstable_time = _timer(s.unstable_time, unstable, elapsed)
    s.side_load_time = _timer(s.side_load_time, wp.abs(s.soil_force.y) > rules.max_side_force, elapsed)


@wp.func
def sense(s: wp.ref[Signals], model: Model, world: World, task: Task, rules: Rules, env: int) -> None:
    """Bring the signals up to date. Their step count, start, timers and `ever_in_soil` carry over."""
    state = world.states[env]
    pose = pose_of(model.machine, state.q)
    s.time = float(s.steps) * rules.policy_dt
    s.action = world.commands[env, 0]
    s.previous_action = world.commands[env, 1]
    off_bearing = state.q[TURN] - task.starts.bearing[s.start]
    s.bearing_error = off_bearing - wp.tau * wp.round(off_bearing / wp.tau)
    _sense_machine(s, model, state, pose)
    _sense_step_means(s, model, state, pose)
    _sense_terrain(s, model, task, world.heights[env], pose)
    s.in_soil = int(state.totals.in_soil != 0 or s.depth > 0.0)
    s.ever_in_soil = wp.max(s.ever_in_soil, s.in_soil)
    _apply_rules(s, rules, 0.5 * model.machine.width)

    # One sum is enough: whatever is not finite spoils it.
    motion = wp.length_sq(s.q + s.qd + s.qd_desired + s.action + s.tau_preclip + s.tau_applied)
    surfaces = wp.length_sq(s.surface_ahead + s.target_ahead)
    s.finite = int(wp.abs(motion + surfaces + s.fill_ratio + s.soil_work + s.soil.cohesion) < wp.inf)

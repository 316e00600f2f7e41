"""From the simulator's state to the true signals: what perfect sensors would tell, and what none can."""

import warp as wp

from hardpan.sim.hints import never_negative
from hardpan.sim.machine.dynamics import BaseLoad, pressure_centre, slip_ratio
from hardpan.sim.machine.kinematics import Pose
from hardpan.sim.machine.model import effort_at
from hardpan.sim.state import EnvState, Model, World
from hardpan.task.perception import Maps, Measurement, perceive, timer
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals
from hardpan.task.state import Task
from hardpan.task.stretch import survey_stretch


@wp.func
def true_measurement(model: Model, state: EnvState) -> Measurement:
    torque = state.totals.torque.applied / float(model.substeps)
    return Measurement(state.q, state.qd, torque, state.fill / model.machine.capacity)


@wp.func
def _sense_state(s: wp.ref[Signals], state: EnvState) -> None:
    s.qd_desired = state.qd_desired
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
    s.tau_applied = mean * wp.cw_div(totals.torque.applied, effort)  # as perceived, but rounded like the other two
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
def sense(s: wp.ref[Signals], model: Model, world: World, task: Task, rules: Rules, env: int) -> None:
    """Bring the signals up to date. Their step count, start, timers and `ever_in_soil` carry over."""
    state, starts = world.states[env], task.starts
    start = never_negative(s.start)
    maps = Maps(world.heights[env], starts.ground[start], starts.target[start], starts.bearing[start])
    measured, action, previous_action = true_measurement(model, state), world.commands[env, 0], world.commands[env, 1]
    touched = int(state.totals.in_soil != 0)  # at any substep, where perception sees only the last
    s.ever_in_soil = wp.max(s.ever_in_soil, touched)
    pose = perceive(s, measured, action, previous_action, maps, model.machine, model.layout, task.lookout, rules)
    s.in_soil = wp.max(s.in_soil, touched)
    _sense_state(s, state)
    _sense_step_means(s, model, state, pose)
    if rules.stretch_end > 0.0:
        survey_stretch(s, model.layout, maps, rules)

    unstable = s.pressure_centre > rules.max_pressure_centre or s.slip_ratio > rules.max_slip_ratio
    s.unstable_time = timer(s.unstable_time, unstable, s.steps, rules)
    # The machine's weight spreads into the ground at 1:1. Once that is dug, no grace brings it back.
    if model.footing > 0.0 and s.depth > rules.contact_margin and s.edge.x < model.footing - wp.min(s.edge.y, 0.0):
        s.unstable_time += rules.grace_time + rules.policy_dt
    s.side_load_time = timer(s.side_load_time, wp.abs(s.soil_force.y) > rules.max_side_force, s.steps, rules)

    # One sum is enough: whatever is not finite spoils it.
    motion = wp.length_sq(s.q + s.qd + s.qd_desired + s.action + s.tau_preclip + s.tau_applied)
    surfaces = wp.length_sq(s.surface_ahead + s.target_ahead)
    s.finite = int(wp.abs(motion + surfaces + s.fill_ratio + s.soil_work + s.soil.cohesion) < wp.inf)

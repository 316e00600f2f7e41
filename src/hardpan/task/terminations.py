"""Ways for an episode to end. `task.terminations` lists them in order of precedence."""

import warp as wp

from hardpan.task.rules import Rules
from hardpan.task.signals import Signals


@wp.func
def _lasted(seconds: float, rules: Rules) -> bool:
    """Three steps of 0.15 s must count as 0.45 s, however their sum rounds."""
    return seconds > wp.max(rules.grace_time - 1e-4, 0.0)


@wp.func
def _lifted_out(s: Signals) -> bool:
    return s.high != 0 and s.curl != 0


@wp.func
def invalid_state(s: Signals, rules: Rules) -> bool:
    return s.finite == 0


@wp.func
def bucket_velocity(s: Signals, rules: Rules) -> bool:
    return s.peak_soil_speed > rules.max_soil_speed


@wp.func
def bucket_angle_of_attack(s: Signals, rules: Rules) -> bool:
    return s.peak_plate_speed > rules.max_plate_speed


@wp.func
def torque_limits(s: Signals, rules: Rules) -> bool:
    return _lasted(s.overload_time, rules)


@wp.func
def depth_overshoot(s: Signals, rules: Rules) -> bool:
    return s.target_error < -rules.max_overshoot


@wp.func
def base_stability(s: Signals, rules: Rules) -> bool:
    return _lasted(s.unstable_time, rules)


@wp.func
def out_of_workspace(s: Signals, rules: Rules) -> bool:
    return s.edge.x < rules.min_reach or s.edge.x > rules.max_reach or s.edge.y > rules.max_height or s.off_strip != 0


@wp.func
def side_load(s: Signals, rules: Rules) -> bool:
    return _lasted(s.side_load_time, rules)


@wp.func
def desired_full(s: Signals, rules: Rules) -> bool:
    return _lifted_out(s) and s.fill_ratio >= rules.full_fill


@wp.func
def desired_close(s: Signals, rules: Rules) -> bool:
    return _lifted_out(s) and s.close != 0 and s.fill_ratio >= rules.close_fill


@wp.func
def desired_partial(s: Signals, rules: Rules) -> bool:
    return _lifted_out(s) and s.close != 0 and s.fill_ratio >= rules.partial_fill


@wp.func
def time_out(s: Signals, rules: Rules) -> bool:
    return s.steps >= rules.max_steps

"""The terms of `task=grading`. They use nothing that a user's own may not, and conf/task/grading.yaml lists them.

Lengths are written for generic_14t and multiplied by `rules.size`, but for the tolerance, which is the site's.
"""

import warp as wp

from hardpan.task.rules import Rules
from hardpan.task.signals import LOOKOUT_POINTS, NEGATIVE, RUNNING, TIMED_OUT, Lookout, Signals
from hardpan.task.stretch import stretch_left

_FINE = 0.08  # [m] within which the policy sees its error magnified
_THICKEST = 0.5  # [m] of soil that it tells apart


@wp.func
def _ramp(value: float, start: float, end: float) -> float:
    return wp.clamp((value - start) / (end - start), 0.0, 1.0)


@wp.func
def _clearance(s: Signals) -> float:
    """[m] above the design and above the soil on it."""
    return wp.min(-s.depth, s.target_error)


@wp.func
def lifted_out(s: Signals, rules: Rules) -> bool:
    """Past the stretch, clear of the ground, and curled so that the load stays in."""
    return stretch_left(s, rules) <= 0.0 and _clearance(s) >= rules.high and -s.rake >= rules.curl


@wp.func
def graded(s: Signals, rules: Rules, tolerance: float) -> bool:
    return lifted_out(s, rules) and s.finished_rmse <= tolerance


@wp.func
def fine_error(s: Signals, rules: Rules) -> float:
    """above the design, in 8 cm × the machine's size, and squashed to ±1"""
    return wp.tanh(s.target_error / (_FINE * rules.size))


@wp.func
def design_ahead(s: Signals, rules: Rules) -> wp.vec4:
    """m × the machine's size by which the design rises from each lookout distance to the next"""
    rises = wp.vec4()
    for index in range(LOOKOUT_POINTS - 1):
        rises[index] = s.target_ahead[index + 1] - s.target_ahead[index]
    return rises / rules.size


@wp.func
def margin_ahead(s: Signals, rules: Rules) -> Lookout:
    """m × the machine's size of soil above the design at each lookout distance, from 0 to 0.5"""
    margins = Lookout()
    for index in range(LOOKOUT_POINTS):
        margins[index] = wp.clamp((s.surface_ahead[index] - s.target_ahead[index]) / rules.size, 0.0, _THICKEST)
    return margins


@wp.func
def above_design(s: Signals, rules: Rules) -> float:
    """m × the machine's size, at most 1"""
    return wp.min(s.target_error / rules.size, 1.0)


@wp.func
def to_the_end(s: Signals, rules: Rules) -> wp.vec2:
    """m × the machine's size to the stretch's end, clipped to ±0.6; and whether the edge has passed it"""
    left = stretch_left(s, rules) / rules.size
    return wp.vec2(wp.clamp(left, -0.6, 0.6), _ramp(left, 0.1, -0.1))


@wp.func
def ground_left(s: Signals, rules: Rules) -> wp.vec4:
    """m of the finished error, at most 0.1, and of soil over-dug; a tenth of the m to the stretch's start and end"""
    to_start = wp.max(s.edge.x - s.stretch[0], -0.2 * rules.size)
    return wp.vec4(wp.min(s.finished_rmse, 0.1), s.over_dug, 0.1 * to_start, 0.03 * stretch_left(s, rules))


@wp.func
def progress(s: Signals, rules: Rules) -> float:
    return -wp.max(stretch_left(s, rules) / rules.size, -0.1)


@wp.func
def off_design(s: Signals, rules: Rules, share: float) -> float:
    """The edge's error on each metre: its square within a band, and less beyond. Off the stretch, only below it.

    The band is `share` of the overshoot allowed, which the curriculum eases. Else a beginner would rather stand still.
    """
    on_stretch = s.edge.x < s.stretch[0] and stretch_left(s, rules) > 0.0
    error = wp.where(on_stretch, s.target_error, wp.min(s.target_error, 0.0)) / (share * rules.max_overshoot)
    return wp.max(-s.edge_velocity.x / rules.size, 0.0) * wp.log(1.0 + error * error)


@wp.func
def hovering(s: Signals, rules: Rules) -> float:
    """From 0 on the design to 1 far above it. Without it, a policy learns to fly over the soil and never meets it."""
    return float(stretch_left(s, rules) > 0.0) * _ramp(s.target_error, 0.0, _THICKEST * rules.size)


@wp.func
def over_dug(s: Signals, rules: Rules) -> float:
    """[m²] in the stretch's section."""
    return s.over_dug * (s.stretch[0] - s.stretch[1]) / rules.size


@wp.func
def left_over(s: Signals, rules: Rules) -> float:
    """[m²] in the stretch's section."""
    return s.left_over * (s.stretch[0] - s.stretch[1]) / rules.size


@wp.func
def unsteady(s: Signals, rules: Rules) -> float:
    """It rises as the machine nears tipping or slipping, or the edge cuts near the ground that bears the tracks."""
    load = wp.max(s.pressure_centre / rules.max_pressure_centre, s.slip_ratio / rules.max_slip_ratio)
    room = s.edge.x + wp.min(s.edge.y, 0.0) - rules.stretch_setback
    return _ramp(load, 0.8, 1.0) + float(s.in_soil) * _ramp(room, -0.1 * rules.size, -0.3 * rules.size)


@wp.func
def leaving(s: Signals, rules: Rules) -> float:
    """From 0 to 1 as the bucket rises and curls, once it is past the stretch."""
    risen = _ramp(s.target_error, 0.0, s.target_error + s.depth + 1.2 * rules.high)
    curled = _ramp(s.rake, 0.8, -rules.curl - 0.1)
    return _ramp(stretch_left(s, rules), 0.0, -0.1 * rules.size) * 0.5 * (risen + curled)


@wp.func
def finish(s: Signals, rules: Rules, band: float) -> float:
    """Paid on lifting out: 1 for ground that lies on the design, and less by 1/e for each `band` [m] of error."""
    return float(s.ending != RUNNING and s.ending != NEGATIVE and s.ending != TIMED_OUT) * wp.exp(
        -s.finished_rmse / band
    )

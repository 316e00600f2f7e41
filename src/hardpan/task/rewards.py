"""Reward terms. The config gives each a weight and a kind:

- a dense term is paid every step, scaled by the step's length;
- a potential term is paid for its change since the previous step;
- a terminal term is paid as it is, and is zero until the episode ends.
"""

import warp as wp

from hardpan.sim.primitives import at_least, at_most, within
from hardpan.task.rules import Rules
from hardpan.task.signals import NEGATIVE, Signals

_CUTTING_RAKE = 0.8  # [rad] curling is paid from here
_THINNEST_CUT = 0.03  # [m]
_LIFT_FROM = 0.8  # [m] below the ground


@wp.func
def _ramp(value: float, start: float, end: float) -> float:
    return within((value - start) / (end - start), 0.0, 1.0)


@wp.func
def _ready(s: Signals, rules: Rules) -> float:
    """1 once lifting out would succeed: the bucket is full, or it is close and holds enough."""
    full = _ramp(s.fill_ratio, rules.full_fill - 0.1, rules.full_fill + 0.05)
    enough = _ramp(s.fill_ratio, rules.close_fill - 0.1, rules.close_fill + 0.05)
    return at_least(full, enough * _ramp(s.edge.x, rules.close + 0.3 * rules.size, rules.close - 0.3 * rules.size))


@wp.func
def approach(s: Signals, rules: Rules) -> float:
    """Minus the distance [m] down to the soil, until the edge has been in it."""
    return wp.where(s.ever_in_soil != 0, 0.0, at_most(s.depth, 0.0))


@wp.func
def alignment(s: Signals, rules: Rules) -> float:
    return -wp.abs(s.bearing_error)


@wp.func
def fill(s: Signals, rules: Rules) -> float:
    return s.fill_ratio


@wp.func
def spill(s: Signals, rules: Rules) -> float:
    """[m³] that has overflowed or run out."""
    return s.spilled_volume


@wp.func
def curl(s: Signals, rules: Rules) -> float:
    return _ramp(s.rake, _CUTTING_RAKE, -rules.curl - 0.05)


@wp.func
def lift(s: Signals, rules: Rules) -> float:
    return _ramp(s.height, -_LIFT_FROM * rules.size, rules.high + 0.05 * rules.size)


@wp.func
def curl_when_ready(s: Signals, rules: Rules) -> float:
    return _ready(s, rules) * curl(s, rules)


@wp.func
def lift_when_ready(s: Signals, rules: Rules) -> float:
    return _ready(s, rules) * lift(s, rules)


@wp.func
def tracking(s: Signals, rules: Rules, band: float) -> float:
    """The cutting speed [m/s], paid in full on the target and less by 1/e for each `band` [m] away from it.

    Shaving a finished surface earns little, and cutting into a full bucket nothing.
    """
    useful = _ramp(s.depth, 0.0, _THINNEST_CUT * rules.size) * _ramp(s.fill_ratio, 1.0, 0.95)
    return s.cutting_speed * useful * wp.exp(-wp.abs(s.target_error) / band)


@wp.func
def off_target(s: Signals, rules: Rules, band: float) -> float:
    """In the soil: 0 on the target, rising to 1 at `band` [m] from it."""
    return float(s.in_soil) * at_most(wp.abs(s.target_error) / band, 1.0)


@wp.func
def too_deep(s: Signals, rules: Rules, allowed: float) -> float:
    """[m] below the target, beyond `allowed`."""
    return at_least(-s.target_error - allowed, 0.0)


@wp.func
def action_rate(s: Signals, rules: Rules) -> float:
    """The squared change of the action in a reference step."""
    return wp.length_sq((s.action - s.previous_action) / rules.time_scale)


@wp.func
def overload(s: Signals, rules: Rules, share: float) -> float:
    """How far the most loaded joint's applied torque is past `share` of its limit."""
    return wp.max(wp.max(wp.abs(s.tau_applied)) - share, 0.0)


@wp.func
def overspeed(s: Signals, rules: Rules, share: float) -> float:
    """How far the edge's and the plate's speeds in the soil are past `share` of their limits."""
    edge, plate = s.peak_soil_speed / rules.max_soil_speed, s.peak_plate_speed / rules.max_plate_speed
    return within(edge - share, 0.0, 1.0) + within(plate - share, 0.0, 1.0)


@wp.func
def hasty_exit(s: Signals, rules: Rules, share: float) -> float:
    """As `overspeed`, from the surface up to the gate `high`: real soil bulges before a bucket, above any scan."""
    leaving = s.ever_in_soil != 0 and s.in_soil == 0 and s.high == 0
    return float(leaving) * within(wp.length(s.edge_velocity) / rules.max_soil_speed - share, 0.0, 1.0)


@wp.func
def crowding(s: Signals, rules: Rules, margin: float) -> float:
    """0 until the edge is within `margin` [m] of the least reach, and 1 there."""
    return _ramp(s.edge.x, rules.min_reach + margin, rules.min_reach)


@wp.func
def elapsed(s: Signals, rules: Rules) -> float:
    return 1.0


@wp.func
def _ended_as(s: Signals, rules: Rules, outcome: float) -> float:
    """A terminal term that is named after an outcome is this, with that outcome's index."""
    return float(s.outcome == int(outcome))


@wp.func
def negative(s: Signals, rules: Rules) -> float:
    return float(s.ending == NEGATIVE)

"""A reward term of one's own."""

import warp as wp

from hardpan.task.rules import Rules
from hardpan.task.signals import Signals


@wp.func
def hard_push(s: Signals, rules: Rules, newtons: float) -> float:
    return wp.max(wp.length(s.soil_force) / newtons - 1.0, 0.0)

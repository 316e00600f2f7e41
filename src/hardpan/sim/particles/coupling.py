"""Solving soil and arm together. Either alone would meet the other as a rigid wall, and chatter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hardpan.sim.particles.soil import FIRST_GUESS, Array, Solved

_MOST_SOLVES = 5
_BISECTIONS = 8
_SLIP = 0.01  # [1/s] of the bucket's length: the most that its speed may differ from what the soil was solved for


class Motion(NamedTuple):
    """The bucket's under `impulse`. Its servos are implicit, which makes it linear until one of them saturates."""

    impulse: Array
    velocity: Array
    mobility: Array

    def under(self, impulse: Array) -> Array:
        return np.asarray(self.velocity + self.mobility @ (impulse - self.impulse))


def solve_together(
    arm: Callable[[Array], Motion],
    soil: Callable[[Array, Motion], Solved],
    particles: Array,
    guess: Array,
    length: float,
) -> Solved:
    """Solve the soil against the arm's linear motion. If a servo leaves that range, go on from where it does."""

    def holds(assumed: Motion, impulse: Array) -> bool:
        slip = arm(impulse).velocity - assumed.under(impulse)
        return bool(np.hypot(slip[0], slip[1]) / length + abs(slip[2]) <= _SLIP)

    motion, particles = arm(guess), particles.copy()
    for _ in range(_MOST_SOLVES):
        solved = soil(particles, motion)
        if holds(motion, solved.impulse):
            return solved
        within, beyond = motion.impulse, solved.impulse
        for _ in range(_BISECTIONS):
            middle = (within + beyond) / 2
            within, beyond = (middle, beyond) if holds(motion, middle) else (within, middle)
        motion, particles[FIRST_GUESS] = arm(beyond), solved.particles[FIRST_GUESS]
    return solved._replace(converged=False)

"""The questions put to each saved state: would an entry succeed, would a lift, and what would waiting gain?"""

from dataclasses import dataclass

import numpy as np

from hardpan.config.modes.readiness import Oracles
from hardpan.config.names import SUCCESSES, is_negative
from hardpan.formats.columns import Columns
from hardpan.formats.readiness import INTERVENTIONS
from hardpan.formats.trajectory import Array
from hardpan.studies.readiness.branches import UNTIL_THE_END, BranchPool, Scripts
from hardpan.task.env import ExcavationEnv, Snapshot

ATTEMPTS = 2  # a label needs a success in each
ORACLES = ("lift", "entry")


def attempt_gains(seed: int, episode: int, steps: int, joints: int, jitter: float) -> Array:
    """Like valves a little out of calibration. Shape (steps, oracles, attempts, joints), however it is batched."""
    noise = np.random.default_rng([seed, episode]).uniform(-1, 1, (steps, len(ORACLES), ATTEMPTS, joints))
    return (1 + jitter * noise).astype(np.float32)


@dataclass(frozen=True)
class Questioner:
    """`episode` and `step` name each row of `states`."""

    env: ExcavationEnv  # the audited one, which is only read
    pool: BranchPool
    settings: Oracles
    states: Snapshot
    episode: Array
    step: Array

    def attempts(self) -> Columns:
        """A row for each attempt of each oracle at each state, in the order of `attempt_gains`."""
        env, settings = self.env, self.settings
        gains = [
            attempt_gains(env.cfg.seed, int(episode), int(steps), env.num_actions, settings.jitter)
            for episode, steps in zip(*np.unique(self.episode, return_counts=True), strict=True)
        ]
        state, oracle, attempt = np.indices((len(self.step), len(ORACLES), ATTEMPTS)).reshape(3, -1)
        entering = oracle == ORACLES.index("entry")
        cut_steps = entering * self._steps(settings.entry_seconds)
        limit = np.where(entering, cut_steps, UNTIL_THE_END)
        scripts = Scripts(state, cut_steps, 0 * state, limit, np.concatenate(gains).reshape(len(state), -1))
        ends = self.pool.play(self.states, scripts)

        unharmed = ~np.isin(ends.outcome, [name for name in env.outcomes if is_negative(name)])
        entered = unharmed & (ends.cut_fill >= settings.entry_fill)
        return {
            "episode": self.episode[state],
            "step": self.step[state],
            "oracle": np.array(ORACLES)[oracle],
            "attempt": attempt,
            "success": np.where(entering, entered, np.isin(ends.outcome, SUCCESSES)),
            "outcome": ends.outcome,
            "steps": ends.steps,
            "final_fill": ends.fill,
            "cut_fill": ends.cut_fill,
            "gains": scripts.gains,
        }

    def interventions(self, ready: Array) -> Columns:
        """Each intervention at each offset from the step at which `ready` begins, if the episode has such a step."""
        onsets = np.flatnonzero(ready & ((self.step == 0) | ~np.roll(ready, 1)))
        cases = [
            (onset + offset, offset, kind)
            for onset in onsets
            for offset in sorted(set(self.settings.offsets))
            if 0 <= onset + offset < len(ready) and self.episode[onset + offset] == self.episode[onset]
            for kind in range(len(INTERVENTIONS))
        ]
        state, offset, kind = np.array(cases, int).reshape(-1, 3).T
        names, delay = np.array(INTERVENTIONS)[kind], self._steps(self.settings.delay_seconds)
        limit, gains = np.full(len(state), UNTIL_THE_END), np.ones((len(state), self.env.num_actions), np.float32)
        scripts = Scripts(state, delay * (names == "dig_more"), delay * (names == "hold"), limit, gains)
        ends = self.pool.play(self.states, scripts)
        return {
            "episode": self.episode[state],
            "offset": offset,
            "step": self.step[state],
            "intervention": names,
            "outcome": ends.outcome,
            "seconds": ends.steps * self.env.policy_dt,
            "final_fill": ends.fill,
            "return": ends.returns,
        }

    def _steps(self, seconds: float) -> int:
        return max(1, round(seconds / self.env.policy_dt))

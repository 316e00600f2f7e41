"""The questions put to each saved state: would an entry succeed, would a lift, and what would waiting gain?"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hardpan.policies.scripted import Operator, Style
from hardpan.studies.readiness.files import INTERVENTIONS, Columns
from hardpan.studies.readiness.options import Oracles
from hardpan.task.env import ExcavationEnv, Snapshot, make_env, restore_some, rows_of
from hardpan.viewing.trajectory import Array

UNTIL_THE_END = 2**30  # as a limit
ATTEMPTS = 2  # a label needs a success in each
ORACLES = ("lift", "entry")
_REFILL_SHARE = 1 / 8  # of the envs that must be idle before new branches are copied in


@dataclass(frozen=True)
class Scripts:
    """A row for each branch: it cuts, then holds still, then lifts out, and stops after `limit` steps at most."""

    state: Array  # the row of the snapshot that it starts from
    cut_steps: Array
    hold_steps: Array
    limit: Array
    gains: Array  # on each joint's action, shape (branches, joints)


@dataclass(frozen=True)
class Endings:
    outcome: Array  # its name, or "" where the limit came first
    steps: Array
    fill: Array
    cut_fill: Array  # soil cut in the branch, as a share of the bucket
    returns: Array


class BranchPool:
    """An env that has finished its branch takes up the next, so that a few long branches keep no others waiting."""

    def __init__(self, audited: ExcavationEnv, size: int) -> None:
        self._env = make_env(audited.cfg.updated({"num_envs": size}), audited.level, audited.starts)
        self._operator = Operator(self._env, Style())

    def play(self, states: Snapshot, scripts: Scripts) -> Endings:
        env, total = self._env, len(scripts.state)
        plan = {name: torch.as_tensor(column, device=env.device) for name, column in vars(scripts).items()}
        # Columns: outcome, steps, fill, volume cut, return.
        ended = torch.zeros((total, 5), device=env.device)
        branch, age = (torch.zeros(env.num_envs, dtype=torch.long, device=env.device) for _ in range(2))
        busy = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        returns, cut_before = (torch.zeros(env.num_envs, device=env.device) for _ in range(2))

        begun = 0
        while begun < total or busy.any():
            idle = (~busy).nonzero()[:, 0]
            if begun < total and len(idle) >= _REFILL_SHARE * env.num_envs:
                envs = idle[: total - begun]
                branch[envs] = begun + torch.arange(len(envs), device=env.device)
                restore_some(env, envs, rows_of(states, plan["state"][branch[envs]]))
                busy[envs], age[envs], returns[envs], cut_before[envs] = True, 0, 0.0, env.signals["cut_volume"][envs]
                begun += len(envs)

            cutting = busy & (age < plan["cut_steps"][branch])
            holding = ~cutting & (age < plan["cut_steps"][branch] + plan["hold_steps"][branch])
            _, reward, done, _ = env.step(self._actions(cutting, ~busy | holding) * plan["gains"][branch])
            age += 1
            returns += reward

            over = busy & (done | (age >= plan["limit"][branch]))
            outcome, fill, cut = (
                torch.where(done, env.final_signals[name], env.signals[name])
                for name in ("outcome", "fill_ratio", "cut_volume")
            )
            ended[branch[over]] = torch.stack([outcome, age, fill, cut - cut_before, returns], dim=1)[over]
            busy &= ~over

        outcomes, steps, fills, cuts, totals = ended.cpu().numpy().astype(float).T
        names = np.array([*env.outcomes, ""])[outcomes.astype(int)]
        return Endings(names, steps.astype(int), fills, cuts / env.cfg.machine.bucket.capacity, totals)

    def _actions(self, cutting: Tensor, still: Tensor) -> Tensor:
        operator = self._operator
        motion = torch.where(cutting[:, None], operator.cut(), operator.lift()) if cutting.any() else operator.lift()
        return operator.actions(motion).masked_fill(still[:, None], 0)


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

        negatives = [name for name, kind in env.cfg.task.outcome_kinds.items() if kind == "negative"]
        entered = ~np.isin(ends.outcome, negatives) & (ends.cut_fill >= settings.entry_fill)
        return {
            "episode": self.episode[state],
            "step": self.step[state],
            "oracle": np.array(ORACLES)[oracle],
            "attempt": attempt,
            "success": np.where(entering, entered, np.isin(ends.outcome, env.cfg.task.successes)),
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

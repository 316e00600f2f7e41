"""Plays scripted continuations of saved states, many at once, in an env of their own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hardpan.formats.trajectory import Array
from hardpan.learning.scripted import Operator, Style
from hardpan.task.env import ExcavationEnv, Snapshot
from hardpan.task.snapshots import restore_some, rows_of

UNTIL_THE_END = 2**30  # as a limit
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
        self._env = ExcavationEnv(audited.cfg.updated({"num_envs": size}), audited.level, audited.starts)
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

"""Plays the audited episodes, keeping an exact snapshot of every state in which the policy acts."""

from dataclasses import dataclass

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.evaluation.rollout import roll_out
from hardpan.formats.trajectory import Array, Trajectory
from hardpan.learning.policy import Actor, Policy
from hardpan.learning.trained import TrainedPolicy
from hardpan.task.env import ExcavationEnv, Snapshot
from hardpan.task.snapshots import joined, rows_of


@dataclass(frozen=True)
class Recording:
    """But for the trajectories, each field has a row for each step of each episode, episode after episode."""

    trajectories: list[Trajectory]
    states: Snapshot
    values: Array  # the critic's; NaN for a policy that has none
    rewards: Array


class _Witness(Actor):
    """Lets another actor act, and only reads the env."""

    def __init__(self, env: ExcavationEnv, policy: Policy, count: int) -> None:
        self._env, self._actor = env, policy.for_env(env)
        self._critic = policy.critic().to(env.device) if isinstance(policy, TrainedPolicy) else None
        self._running = torch.arange(count, device=env.device)
        self.envs: list[Tensor] = []
        self.states: list[Snapshot] = []
        self.values: list[Tensor] = []
        self.rewards: list[Tensor] = []

    def __call__(self, observations: TensorDict) -> Tensor:
        running = self._running
        self.envs.append(running)
        self.states.append(rows_of(self._env.snapshot(), running))
        unknown = torch.full((len(running),), torch.nan, device=running.device)
        self.values.append(unknown if self._critic is None else self._critic(observations)[running, 0])
        return self._actor(observations)

    def reset(self, done: Tensor | None = None) -> None:
        assert done is not None
        self._actor.reset(done)
        self.rewards.append(self._env.term_rewards[self._running].sum(dim=1))
        self._running = self._running[~done[self._running]]


class _Witnessed(Policy):
    witness: _Witness

    def __init__(self, policy: Policy, count: int) -> None:
        self.name, self._policy, self._count = policy.name, policy, count

    def for_env(self, env: ExcavationEnv) -> Actor:
        self.witness = _Witness(env, self._policy, self._count)
        return self.witness


def record(env: ExcavationEnv, policy: Policy, index: int, count: int, *, heights: bool) -> Recording:
    """Episode number `index` of the first `count` envs, played by the benchmark's own loop."""
    witnessed = _Witnessed(policy, count)
    played = roll_out(env, witnessed, index, envs=range(count), heights=heights, policy_name=policy.name)
    seen = witnessed.witness
    by_episode = torch.cat(seen.envs).argsort(stable=True)
    values, rewards = (np.asarray(torch.cat(tape)[by_episode].cpu(), float) for tape in (seen.values, seen.rewards))
    return Recording(list(played.values()), rows_of(joined(seen.states), by_episode), values, rewards)

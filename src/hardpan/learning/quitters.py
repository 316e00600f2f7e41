"""Scripted policies that end an episode early. A sound reward pays them less than digging."""

import torch
from tensordict import TensorDict
from torch import Tensor

from hardpan.learning.policy import Actor, Policy
from hardpan.learning.scripted import Operator, Style
from hardpan.task.env import ExcavationEnv


def _slam(env: ExcavationEnv) -> Tensor:
    """Boom down at full speed, which breaks a limit as soon as the bucket meets the ground."""
    actions = torch.zeros_like(env.sim.actions)
    actions[:, env.joints.index("J_BOOM")] = 1
    return actions


class Crash(Policy):
    """Ends the episode at once, on a negative."""

    name = "early:crash"

    def for_env(self, env: ExcavationEnv) -> Actor:
        return Actor(env, lambda _, memory: (_slam(env), memory))


class Abandon(Policy):
    """Digs as `scripted:dig` does, and crashes where that would lift out. It keeps all that was paid on the way."""

    name = "early:abandon"

    def for_env(self, env: ExcavationEnv) -> Actor:
        operator = Operator(env, Style())

        def step(observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
            actions, lifting = operator(observations, memory)
            return torch.where(lifting.bool(), _slam(env), actions), lifting

        return Actor(env, step, memory_size=1)


class Token(Policy):
    """Lifts out with the least that counts as a scoop."""

    name = "early:token"

    def for_env(self, env: ExcavationEnv) -> Actor:
        operator = Operator(env, Style())

        def step(observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
            enough = env.signals["fill_ratio"] >= env.rules.partial_fill
            return operator(observations, memory.masked_fill(enough[:, None], 1))

        return Actor(env, step, memory_size=1)

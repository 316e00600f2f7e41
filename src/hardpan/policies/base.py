"""What every kind of policy offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from hardpan.config import Config
from hardpan.task.env import ExcavationEnv, Indices

Step = Callable[[TensorDict, Tensor], tuple[Tensor, Tensor]]


class Actor:
    """A policy at work in one env. All that it remembers is `memory`, shape (envs, size), zero when an episode begins.

    `step` maps the observations and the memory to the actions and the next memory.
    """

    def __init__(self, env: ExcavationEnv, step: Step, memory_size: int = 0) -> None:
        self._step = step
        self.memory = torch.zeros((env.num_envs, memory_size), device=env.device)

    def __call__(self, observations: TensorDict) -> Tensor:
        with torch.no_grad():
            actions, self.memory = self._step(observations, self.memory)
        return actions

    def reset(self, done: Tensor | None = None) -> None:
        """Forget the episodes that have ended, or all of them."""
        self.memory = (
            torch.zeros_like(self.memory) if done is None else self.memory.masked_fill(done.bool()[:, None], 0)
        )

    def snapshot(self) -> Tensor:
        return self.memory.clone()

    def restore(self, saved: Tensor, rows: Indices | None = None) -> None:
        """The counterpart of the env's `restore`."""
        self.memory = saved.clone() if rows is None else saved[torch.as_tensor(rows, device=saved.device)]


class Policy(ABC):
    """Holds no episode's state, so one policy can act in many envs."""

    name: str
    config: Config | None = None
    """The config that it was trained with. None for a policy that suits any."""

    @abstractmethod
    def for_env(self, env: ExcavationEnv) -> Actor:
        """A fresh actor. An env that does not fit the policy is refused."""

    def describe(self) -> dict[str, Any]:
        """Plain data that identifies it. `reference` loads this very policy again, where anything can."""
        unknown = ("path", "run_id", "iteration", "samples", "sha256", "soil_mixture", "level")
        return {"name": self.name, "reference": None} | dict.fromkeys(unknown)


def _to_the_networks_device(network: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The env may be on a GPU, and a user's network anywhere."""
    if (weight := next(chain(network.parameters(), network.buffers()), None)) is None:
        return inputs
    return tuple(value.to(weight.device) if isinstance(value, Tensor) else value for value in inputs)


class FunctionPolicy(Policy):
    def __init__(self, function: Callable[[Any], Any], name: str, config: Config | None) -> None:
        self._function, self.name, self.config = function, name, config

    def for_env(self, env: ExcavationEnv) -> Actor:
        def step(observations: TensorDict, memory: Tensor) -> tuple[Tensor, Tensor]:
            # A hook also finds a network that the function only holds in a closure.
            with register_module_forward_pre_hook(_to_the_networks_device):  # type: ignore[arg-type]
                actions = self._function(observations["policy"])
            return torch.as_tensor(actions, dtype=torch.float32, device=env.device), memory

        return Actor(env, step)


def as_policy(
    function: Policy | Callable[[Tensor], Any], name: str | None = None, config: Config | None = None
) -> Policy:
    """Wrap a function from the actor's observations, shape (envs, size), to actions, shape (envs, joints).

    Give the `config` that it was trained with if its observations or control period are not the defaults.
    """
    if isinstance(function, Policy):
        return function
    return FunctionPolicy(function, name or str(getattr(function, "__name__", type(function).__name__)), config)

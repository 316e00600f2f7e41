"""The networks and PPO's settings."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.schema.base import NonNegative, Positive, Section, Share

Width = Annotated[int, Field(ge=1, le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Count = Annotated[int, Field(ge=1, le=4096)]


class AgentConfig(Section):
    name: str
    actor_layers: Layers
    critic_layers: Layers
    activation: Literal["relu", "elu", "tanh"]
    memory: Width | None  # the size of a GRU ahead of the actor's layers
    normalize_observations: bool
    initial_std: Positive

    steps_per_env: Count
    epochs: Count
    minibatches: Count
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    schedule: Literal["adaptive", "fixed"]
    desired_kl: Positive
    clip: Positive
    entropy_coef: NonNegative
    value_coef: Positive
    max_grad_norm: Positive
    gamma: Annotated[float, Field(gt=0, le=1)]  # for each reference step, like lam
    lam: Share

"""How a policy learns: networks and PPO, the curriculum, and where scalars are logged."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.schema.base import NonNegative, Positive, Section, Share
from hardpan.config.schema.units import SECOND

TOP_LEVEL = 100

Width = Annotated[int, Field(ge=1, le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Count = Annotated[int, Field(ge=1, le=4096)]
Level = Annotated[float, Field(ge=0, le=TOP_LEVEL)]
_WandbName = Annotated[str, Field(pattern=r"^[^/\\#?%:]{1,128}$", coerce_numbers_to_str=True)]


class AgentConfig(Section):
    name: str
    actor_layers: Layers
    critic_layers: Layers
    activation: Literal["relu", "elu", "tanh"]
    memory: Width | None  # the size of a GRU ahead of the actor's layers
    normalize_observations: bool
    initial_std: Positive

    algorithm: Literal["hardpan", "rsl_rl"] = Field("hardpan", description="whose PPO class learns")
    steps_per_env: Count
    epochs: Count
    minibatches: Count
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    schedule: Literal["adaptive", "fixed", "linear"] = Field(
        description="of the learning rate: it holds desired_kl, stays, or falls to zero at the end of the budget"
    )
    desired_kl: Positive
    clip: Positive
    entropy_coef: NonNegative
    value_coef: Positive
    max_grad_norm: Positive
    gamma: Annotated[float, Field(gt=0, le=1)]  # for each reference step, like lam
    lam: Share


class AdaptiveCurriculum(Section):
    name: Literal["adaptive"]
    level: Level  # at the start
    step: Positive  # levels gained each time that enough episodes finish
    finish_share: Share
    min_episodes: Annotated[int, Field(ge=1)]  # on which that share is judged


class LinearCurriculum(Section):
    name: Literal["linear"]
    level: Level  # at the start
    iterations: Annotated[int, Field(ge=1)]  # until the top level


class FixedCurriculum(Section):
    name: Literal["fixed"]
    level: Level


CurriculumConfig = Annotated[AdaptiveCurriculum | LinearCurriculum | FixedCurriculum, Field(discriminator="name")]


class LoggerConfig(Section):
    name: Literal["auto", "wandb", "tensorboard", "none"]
    entity: _WandbName | None
    project: _WandbName
    group: Annotated[str, Field(coerce_numbers_to_str=True)] | None
    timeout: Annotated[Positive, SECOND(0.1, 900)] = Field(
        description="Longest wait for W&B, when it starts and when it finishes [s]"
    )

    @property
    def tensorboard(self) -> bool:
        return self.name != "none"

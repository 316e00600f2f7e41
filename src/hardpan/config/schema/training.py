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
    """The networks, and how PPO trains them."""

    name: str = Field(description="names it in a run's records")
    actor_layers: Layers = Field(description="the widths of the actor's hidden layers")
    critic_layers: Layers = Field(description="the widths of the critic's hidden layers")
    activation: Literal["relu", "elu", "tanh"] = Field(description="between the layers")
    memory: Width | None = Field(description="the size of a GRU ahead of the actor's layers")
    normalize_observations: bool = Field(description="by their running mean and deviation")
    initial_std: Positive = Field(description="of the noise with which actions explore")

    algorithm: Literal["hardpan", "rsl_rl"] = Field("hardpan", description="whose PPO class learns")
    steps_per_env: Count = Field(description="in each iteration's rollout")
    epochs: Count = Field(description="passes over each rollout")
    minibatches: Count = Field(description="in each pass")
    learning_rate: Annotated[float, Field(gt=0, le=1)] = Field(description="Adam's, at the start")
    schedule: Literal["adaptive", "fixed", "linear"] = Field(
        description="of the learning rate: it holds desired_kl, stays, or falls to zero at the end of the budget"
    )
    desired_kl: Positive = Field(description="the KL divergence that an update aims at")
    clip: Positive = Field(description="of the probability ratio")
    entropy_coef: NonNegative = Field(description="the weight of the entropy bonus")
    value_coef: Positive = Field(description="the weight of the value loss")
    max_grad_norm: Positive = Field(description="at which gradients are clipped")
    gamma: Annotated[float, Field(gt=0, le=1)] = Field(description="the discount, for each reference step")
    lam: Share = Field(description="the λ of GAE, for each reference step")


class AdaptiveCurriculum(Section):
    name: Literal["adaptive"] = Field(description="how the level moves")
    level: Level = Field(description="at the start; 0 has the easiest rules, and 100 the benchmark's")
    step: Positive = Field(description="adaptive: levels gained each time that enough episodes finish")
    finish_share: Share = Field(description="adaptive: of episodes that must finish")
    min_episodes: Annotated[int, Field(ge=1)] = Field(description="adaptive: on which that share is judged")


class LinearCurriculum(Section):
    name: Literal["linear"] = Field(description="how the level moves")
    level: Level = Field(description="at the start")
    iterations: Annotated[int, Field(ge=1)] = Field(description="linear: until the top level")


class FixedCurriculum(Section):
    name: Literal["fixed"] = Field(description="how the level moves")
    level: Level = Field(description="throughout")


CurriculumConfig = Annotated[AdaptiveCurriculum | LinearCurriculum | FixedCurriculum, Field(discriminator="name")]


class LoggerConfig(Section):
    """Where scalars go besides metrics.jsonl."""

    name: Literal["auto", "wandb", "tensorboard", "none"] = Field(
        description="auto is TensorBoard, and W&B when you are logged in"
    )
    entity: _WandbName | None = Field(description="the W&B team; null is your default one")
    project: _WandbName = Field(description="the W&B project")
    group: Annotated[str, Field(coerce_numbers_to_str=True)] | None = Field(
        description="the W&B group; null is the sweep's name"
    )
    timeout: Annotated[Positive, SECOND(0.1, 900)] = Field(
        description="the longest wait for W&B, when it starts and when it finishes"
    )

    @property
    def tensorboard(self) -> bool:
        return self.name != "none"

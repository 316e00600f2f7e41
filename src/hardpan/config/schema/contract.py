"""The terms on which every policy sits a benchmark."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from hardpan.config.names import JOINTS
from hardpan.config.schema.base import NonNegative, Section

# A contract counts steps of this length [s], whatever the policy's own rate, and this many buy one episode.
REFERENCE_STEP = 0.15
STEPS_PER_EPISODE = 150

MAX_ENVS = 16_384
MAX_EPISODES = 65_536


class ContractConfig(Section):
    name: str
    num_envs: Annotated[int, Field(ge=1, le=MAX_ENVS)]
    steps: Annotated[int, Field(ge=1, description="reference steps for each env, spent on whole episodes")]
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    level: Annotated[int, Field(ge=0, le=100, description="curriculum level")]
    action_rate_weights: Annotated[dict[str, NonNegative], Field(description="of each joint in the action-rate cost")]

    @property
    def episodes(self) -> int:
        """How many episodes each env plays to their end."""
        return max(1, self.steps // STEPS_PER_EPISODE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.action_rate_weights) != set(JOINTS):
            raise ValueError(f"action_rate_weights needs exactly the joints {', '.join(JOINTS)}")
        if (total := self.num_envs * self.episodes) > MAX_EPISODES:
            raise ValueError(f"num_envs and steps ask for {total:,} episodes a case; the limit is {MAX_EPISODES:,}")
        return self

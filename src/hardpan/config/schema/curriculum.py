"""How the level moves during training."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.schema.base import Positive, Section, Share

TOP_LEVEL = 100
Level = Annotated[float, Field(ge=0, le=TOP_LEVEL)]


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

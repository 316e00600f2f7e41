"""The options of `mode=videos`."""

from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.modes._exams import Names
from hardpan.config.modes._filming import FilmOptions
from hardpan.config.schema.base import UserPath


class Options(FilmOptions):
    """Film episodes of a benchmark batch, and link them from the leaderboard."""

    uses = ("device", "threads")
    required = ("batch",)
    example = "batch=DIR episodes=3"

    batch: UserPath | None = Field(description="the folder that a benchmark wrote")
    policy: str | None = Field(description="film only this policy, by its name in the results or its run")
    policies: Names | None = Field(description="several, as in policies=[P,Q]")
    cases: Names | None = Field(description="film only these cases, as in cases=[A,B]")
    episodes: int = Field(ge=1, le=1000, description="of each result: the first, the worst, then the next in order")
    variants: bool = Field(description="write _h264.mp4 and _vp9.webm; false writes one quick .mp4")
    workers: Annotated[int, Field(ge=1, le=256)] | Literal["auto"] = Field(description="encoders at a time, or auto")
    overwrite: bool = Field(description="film again what already has its videos")
    leaderboard: bool = Field(description="refresh the global leaderboard afterwards")

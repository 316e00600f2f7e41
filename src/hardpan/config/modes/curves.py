"""The options of `mode=curves`."""

from typing import Literal

from pydantic import Field

from hardpan.config.modes._runs import RunSelection


class Options(RunSelection):
    """Compare the training curves of runs, and the order in which they discover each outcome."""

    uses = ("logger.timeout",)
    example = "runs=[A,B]"

    recent: int = Field(ge=1, description="how many of the latest runs to show when none is chosen")
    source: Literal["auto", "local", "wandb"] = Field(description="auto reads metrics.jsonl, or W&B if there is none")
    threshold: float = Field(gt=0, le=1, description="the share at which an outcome counts as discovered")
    min_episodes: int = Field(ge=1, description="iterations are pooled until a share rests on this many episodes")

"""The options of `mode=sync`."""

from typing import Literal

from pydantic import Field

from hardpan.config.modes._runs import RunSelection


class Options(RunSelection):
    """Fetch chosen runs from a remote cluster, with their checkpoints, Slurm logs and benchmark results."""

    example = "runs=[RUN,RUN@200]"

    checkpoints: Literal["latest", "all", "none"] = Field(description="latest, all or none; RUN@N names one instead")

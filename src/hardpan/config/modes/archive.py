"""The options of `mode=archive`."""

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath


class Options(ModeOptions):
    """Move a batch from a worktree or another machine into the main archive, and check it on the global page."""

    required = ("batch",)
    example = "batch=DIR"

    batch: UserPath | None = Field(description="the folder that a benchmark wrote")
    keep: bool = Field(description="leave the original where it is")

"""The options of `mode=leaderboard` and `archive`."""

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath


class LeaderboardOptions(ModeOptions):
    """Rebuild the global leaderboard from the result files, without simulating."""

    batch: UserPath | None = Field(description="a batch whose own page is rebuilt too")


class ArchiveOptions(ModeOptions):
    """Move a batch from a worktree or another machine into the main archive, and check it on the global page."""

    required = ("batch",)
    example = "batch=DIR"

    batch: UserPath | None = Field(description="the folder that a benchmark wrote")
    keep: bool = Field(description="leave the original where it is")

"""The options of `mode=leaderboard`."""

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import UserPath


class Options(ModeOptions):
    """Rebuild the global leaderboard from the result files, without simulating."""

    batch: UserPath | None = Field(description="a batch whose own page is rebuilt too")

"""The options of `mode=note`."""

from typing import Annotated

from pydantic import Field

from hardpan.config.modes._runs import RunSelection


class Options(RunSelection):
    """Add a dated finding to runs in the ledger."""

    required = ("text",)
    example = 'runs=[RUN] text="Stalls in hard soil"'

    text: Annotated[str, Field(max_length=100_000)] | None = Field(description="the finding")

"""How modes choose runs."""

from typing import Any

from pydantic import Field, field_validator

from hardpan.config.modes import ModeOptions


class RunSelection(ModeOptions):
    runs: tuple[str, ...] | None = Field(description="run ids or folders, as in runs=[A,B]")
    sweep: str | None = Field(description="every run of this sweep")

    @field_validator("runs", mode="before")
    @classmethod
    def _one_run_needs_no_brackets(cls, runs: Any) -> Any:
        return [runs] if isinstance(runs, str) else runs

"""The options of `mode=compare`."""

from pydantic import Field

from hardpan.config.modes._exams import EXAM_KEYS, ExamOptions, Paths


class Options(ExamOptions):
    """Play identical episodes with several policies, and give their paired differences from the first."""

    uses = EXAM_KEYS
    example = "policies=[scripted:scrape,scripted:dig]"

    checkpoint: int | None = Field(ge=0, description="the iteration for all runs; by default the highest that all have")
    results: Paths | None = Field(description="result files or batches to compare instead, without simulating")

"""The options of `mode=diagnose`."""

from pydantic import Field

from hardpan.config.modes import ModeOptions
from hardpan.config.modes._exams import Names
from hardpan.config.schema.base import UserPath


class Options(ModeOptions):
    """Say in which phase a policy fails, and the likely cause, from result files alone."""

    required = ("results",)
    example = "results=outputs/fee_benchmarks/BATCH"

    results: UserPath | None = Field(description="a result file, or the folder of a batch")
    cases: Names | None = Field(description="only these cases of a batch, as in cases=[A,B]")

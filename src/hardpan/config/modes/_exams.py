"""What the modes that sit benchmarks share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hardpan.config.modes._runs import RunSelection
from hardpan.config.schema.base import UserPath


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1, max_length=256)]
Paths = Annotated[tuple[UserPath, ...], BeforeValidator(_listed), Field(min_length=1, max_length=256)]

EXAM_KEYS = (
    *("contract", "suite", "soil", "terrain", "task", "machine", "sim", "experiment"),
    *("device", "threads", "smoke"),
)


class ExamOptions(RunSelection):
    policies: Names | None = Field(description="several policies, as in policies=[P,Q]")
    cases: Names | None = Field(description="a subset of the suite, as in cases=[A,B]")
    batch: UserPath | None = Field(description="a folder to add the results to; what it already holds is skipped")
    rubric: str | None = Field(description="a rubric of your own, as package.module:NAME")
    leaderboard: bool = Field(description="refresh the global leaderboard afterwards")

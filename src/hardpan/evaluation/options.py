"""The options of `mode=benchmark`, `compare` and `diagnose`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hardpan.config.modes import ALWAYS_USED, ModeOptions, RunSelection
from hardpan.config.schema.base import UserPath


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1, max_length=256)]
Paths = Annotated[tuple[UserPath, ...], BeforeValidator(_listed), Field(min_length=1, max_length=256)]

BENCHMARK_KEYS = (
    *("contract", "suite", "soil", "terrain", "task", "machine", "soil_model", "sim", "experiment"),
    *("device", "threads", "smoke"),
)


class SuiteOptions(RunSelection):
    policies: Names | None = Field(description="several policies, as in policies=[P,Q]")
    cases: Names | None = Field(description="a subset of the suite, as in cases=[A,B]")
    batch: UserPath | None = Field(description="a folder to add the results to; what it already holds is skipped")
    rubric: str | None = Field(description="a rubric of your own, as package.module:NAME")
    leaderboard: bool = Field(description="refresh the global leaderboard afterwards")


class BenchmarkOptions(SuiteOptions):
    """Run a suite of cases under a pinned contract, and report outcomes, precision and load."""

    uses = (*BENCHMARK_KEYS, "label", "cluster", "dry_run")
    example = "policy=scripted:dig suite=leaderboard"

    policy: str | None = Field(description="a run, RUN@N, a checkpoint file, or scripted:, bundled: or promoted:NAME")

    def missing(self) -> str | None:
        return None if self.references or self.runs or self.sweep else "policy=..."


class CompareOptions(SuiteOptions):
    """Play identical episodes with several policies, and give their paired differences from the first."""

    uses = BENCHMARK_KEYS
    example = "policies=[scripted:scrape,scripted:dig]"

    checkpoint: int | None = Field(ge=0, description="the iteration for all runs; by default the highest that all have")
    results: Paths | None = Field(description="result files or batches to compare instead, without simulating")

    def why_unused(self, key: str) -> str | None:
        unused = self.results and key not in (*ALWAYS_USED, "results", "cases")
        return f"results= compares files as they are, so it does not use '{key}'." if unused else None


class DiagnoseOptions(ModeOptions):
    """Say in which phase a policy fails, and the likely cause, from result files alone."""

    required = ("results",)
    example = "results=outputs/fee_benchmarks/BATCH"

    results: UserPath | None = Field(description="a result file, or the folder of a batch")
    cases: Names | None = Field(description="only these cases of a batch, as in cases=[A,B]")

"""What a sweeper sees of a point: its success rate on episodes that training never saw."""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hardpan.errors import HardpanError
from hardpan.evaluation.results import read_header
from hardpan.runs.folder import Run


def success_rate(document: Mapping[str, Any]) -> float | None:
    """The mean over the benchmark results that a point made, if it made any."""
    results = document.get("results")
    paths = [Path(path) for path in results if isinstance(path, str | Path)] if isinstance(results, list) else []
    return statistics.fmean(read_header(path)["summary"]["success_rate"] for path in paths) if paths else None


def scored(document: dict[str, Any]) -> dict[str, Any]:
    """With a `score`, or else an `error`. A mean over only some cases could flatter a point."""
    try:
        if "error" in document:
            return document | {"score": None}
        if document.get("run_dir") and (failure := Run(Path(document["run_dir"])).info().benchmark_failure):
            raise HardpanError(f"Its benchmark failed: {failure.cause}")
        if (score := success_rate(document)) is None:
            raise HardpanError("It gave no success rate.")
    except HardpanError as error:
        return document | {"score": None, "error": str(error)}
    return document | {"score": score}

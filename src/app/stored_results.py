"""Reading the result files that a command names."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from hardpan.errors import HardpanError, nearest_choice
from hardpan.formats.result import Result, read_results
from hardpan.report.tables import say


def chosen_results(console: Console, path: Path, cases: Sequence[str] | None) -> list[Result]:
    """The results in a file or a batch that `cases=[...]` picks. A damaged file gets a warning."""
    results, skipped = read_results(path)
    for problem in skipped:
        say(console, f"warning: {problem} It is skipped.", "yellow")
    held = {result["case"]["name"] for result in results}
    for name in (name for name in cases or () if name not in held):
        raise HardpanError(f"cases: {path} holds no case '{name}'. {nearest_choice(name, held)}")
    return [result for result in results if cases is None or result["case"]["name"] in cases]

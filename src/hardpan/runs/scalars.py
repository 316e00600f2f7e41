"""`metrics.jsonl`: one line of training scalars per iteration. A line that a kill cut short is skipped.

Episode Termination/last_<outcome>   shares of the episodes that ended in this iteration; left out when none did
Episode Count/<outcome>              their counts
Reward/<term>, Episode/*             means over those episodes
Soil/*                               solves and unconverged solves, only in particles
Curriculum/level, Task/*             the setting in force
Progress/*                           totals so far
Loss/*, Optimizer/*, Model/*, Performance/*   the learner
"""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from hardpan.storage.atomic import write_bytes
from hardpan.storage.documents import Format

Row = dict[str, float]
# Called with the iteration, the share of the budget that is used, and the iteration's scalars.
Show = Callable[[int, float, Mapping[str, float | None]], None]

SCALARS = Format("metrics", version=1, max_megabytes=2048)

ITERATION = "iteration"
SAMPLES = "Progress/samples"
SECONDS = "Progress/seconds"
EPISODES_AT_TOP_LEVEL = "Progress/episodes_at_top_level"
COUNT_PREFIX = "Episode Count/"
EPISODES_ENDED = COUNT_PREFIX + "total"
LEVEL = "Curriculum/level"
SHARE_PREFIX = "Episode Termination/last_"

SCOOP_FINISHES = ("full", "close", "partial")
SUCCESS = "success"

_OTHER_COUNTS = ("total", "tot_negative", "invalid_state")
_TAIL_BYTES = 16_384


def measured(scalars: Mapping[str, object]) -> Row:
    """The entries that are finite numbers."""
    return {name: value for name, value in scalars.items() if isinstance(value, int | float) and math.isfinite(value)}


def shown_outcomes(row: Row) -> tuple[str, ...]:
    """Full, close and partial, or for a task with finishes of its own, success and those. Training counts each."""
    counted = (name.removeprefix(COUNT_PREFIX) for name in row if name.startswith(COUNT_PREFIX))
    finishes = [name for name in counted if name not in _OTHER_COUNTS]
    if set(finishes) <= set(SCOOP_FINISHES) and (finishes or SHARE_PREFIX + SUCCESS not in row):
        return SCOOP_FINISHES
    return tuple(dict.fromkeys([SUCCESS, *finishes]))


def episodes_at_top_level(rows: Sequence[Row]) -> int:
    return int(max((row.get(EPISODES_AT_TOP_LEVEL, 0) for row in rows), default=0))


def append_row(path: Path, row: Row) -> None:
    line = json.dumps(SCALARS.stamp(row)).encode() + b"\n"
    with path.open("a+b") as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                line = b"\n" + line
        file.write(line)


def parse_row(line: bytes, source: Path) -> Row | None:
    try:
        document = json.loads(line)
    except ValueError:
        return None
    row = measured(SCALARS.accept(document, source))
    del row["format"]
    return row if ITERATION in row else None


def one_per_iteration(rows: Iterable[Row]) -> list[Row]:
    """Rows in order. Where a resumed run repeated an iteration, the later row counts."""
    by_iteration = {row[ITERATION]: row for row in rows}
    return [by_iteration[iteration] for iteration in sorted(by_iteration)]


def read_rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    SCALARS.check_file(path)
    with path.open("rb") as file:
        return one_per_iteration(row for line in file if (row := parse_row(line, path)))


def read_latest(path: Path) -> Row:
    """The last row, read from the file's end. If no episode ended in it, outcome shares come from an earlier one."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().splitlines()
    except FileNotFoundError:
        return {}
    latest: Row = {}
    for line in reversed(lines):
        # The first line of the tail may begin anywhere, even at something that parses.
        if line.startswith(b"{") and (row := parse_row(line, path)):
            latest = latest or row
            if shares := {name: value for name, value in row.items() if name.startswith(SHARE_PREFIX)}:
                return latest | shares
    return latest


def drop_rows_from(path: Path, iteration: int) -> None:
    """Forget `iteration` and all after it, which a resumed run is about to repeat."""
    if path.exists():
        lines = path.read_bytes().splitlines()
        kept = [line + b"\n" for line in lines if (row := parse_row(line, path)) and row[ITERATION] < iteration]
        if len(kept) < len(lines):
            write_bytes(path, b"".join(kept))

"""A readiness audit's folder. Its three tables and its setup are the record, from which every summary is made."""

import csv
import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardpan.storage.atomic import replacing, write_text
from hardpan.storage.documents import Format, FormatError

Columns = dict[str, NDArray[Any]]

LABELS = ("y_pre", "y_ext", "y_ready")
SIGNALS = ("approach", "fill", "phase", "value", "time")  # the last is the baseline
INTERVENTIONS = ("dig_more", "hold", "lift_now")

SETUP = Format(kind="readiness_setup", version=1)
SUMMARY = Format(kind="readiness_summary", version=1)
EPISODE = Format(kind="readiness_episode", version=1)
BRANCH = Format(kind="readiness_branch", version=1)

SETUP_FILE, SUMMARY_FILE, DEBUG_FILE = "setup.json", "summary.json", "debug.jsonl"


@dataclass(frozen=True)
class ColumnFormat:
    """Each row ends with the format's number and the count of rows, so that a file cut between rows is noticed.

    A float that was not measured is NaN in memory and empty in the file.
    """

    stored_as: Format
    types: Mapping[str, type]

    def write(self, path: Path, columns: Columns) -> None:
        cells = [[_cell(value) for value in columns[name].astype(kind).tolist()] for name, kind in self.types.items()]
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*self.types, "format", "rows"])
        writer.writerows([*row, self.stored_as.version, len(cells[0])] for row in zip(*cells, strict=True))
        write_text(path, text.getvalue())

    def read(self, path: Path) -> Columns:
        stored_as = self.stored_as
        stored_as.check_file(path)
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                reader = csv.DictReader(file, restval="")
                header, rows = reader.fieldnames or [], list(reader)
            if rows and "format" in header:
                stored_as.accept({"kind": stored_as.kind, "format": int(rows[0]["format"])}, path)
            for name in (*self.types, "format", "rows"):
                if name not in header:
                    raise stored_as.damaged(path, f"it has no comma-separated column '{name}'")
            if any(row["rows"] != str(len(rows)) for row in rows):
                raise stored_as.damaged(path, f"it has {len(rows)} rows, and was written with {rows[0]['rows']}")
            return {
                name: np.array([kind(row[name] or ("nan" if kind is float else "")) for row in rows], kind)
                for name, kind in self.types.items()
            }
        except OSError as error:
            raise FormatError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValueError, OverflowError, csv.Error) as error:
            raise stored_as.damaged(path, error) from error


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}" if math.isfinite(value) else ""
    return value


TABLES = {
    "episodes": ColumnFormat(
        Format(kind="readiness_episodes", version=1),
        {"episode": int, "outcome": str, "steps": int, "seconds": float, "final_fill": float, "partial_state": int},
    ),
    "steps": ColumnFormat(
        Format(kind="readiness_steps", version=1, max_megabytes=1024),
        {"episode": int, "step": int}
        | dict.fromkeys((*LABELS, "entry_successes", "lift_successes", "in_soil"), int)
        | dict.fromkeys((*SIGNALS, "reward", "reach", "height", "depth", "rake"), float),
    ),
    "interventions": ColumnFormat(
        Format(kind="readiness_interventions", version=1),
        {"episode": int, "offset": int, "step": int, "intervention": str, "outcome": str}
        | dict.fromkeys(("seconds", "final_fill", "return"), float),
    ),
}


@dataclass(frozen=True)
class AuditTables:
    episodes: Columns
    steps: Columns  # a row for each state in which the policy acted; the reward is that of the step taken from it
    interventions: Columns  # seconds and return count from the intervention's step


def write_tables(folder: Path, tables: AuditTables) -> None:
    for name, table in TABLES.items():
        table.write(folder / f"{name}.csv", getattr(tables, name))


def read_tables(folder: Path) -> AuditTables:
    tables = AuditTables(**{name: table.read(folder / f"{name}.csv") for name, table in TABLES.items()})
    lengths = dict(zip(tables.episodes["episode"].tolist(), tables.episodes["steps"].tolist(), strict=True))
    steps, tried = (
        list(zip(table["episode"].tolist(), table["step"].tolist(), strict=True))
        for table in (tables.steps, tables.interventions)
    )
    whole = min(lengths.values(), default=0) > 0 and sum(lengths.values()) == len(steps)
    if not whole or steps != [(episode, step) for episode, length in lengths.items() for step in range(length)]:
        raise TABLES["steps"].stored_as.damaged(folder / "steps.csv", "its rows are not the steps of episodes.csv")
    if not set(tried) <= set(steps) or not np.isin(tables.interventions["intervention"], INTERVENTIONS).all():
        raise TABLES["interventions"].stored_as.damaged(folder / "interventions.csv", "it is of another audit")
    return tables


def write_debug_log(folder: Path, attempts: Columns) -> None:
    """A line for each attempt, which tells why a label is what it is."""

    def plain(column: Any) -> Any:
        if column.dtype.kind == "f":
            values = column.astype(float).round(5).astype(object)
            values[~np.isfinite(column)] = None
            return values.tolist()
        return [value if value != "" else None for value in column.tolist()]

    with replacing(folder / DEBUG_FILE) as unfinished, unfinished.open("w", encoding="utf-8") as file:
        for row in zip(*map(plain, attempts.values()), strict=True):
            file.write(json.dumps(BRANCH.stamp(dict(zip(attempts, row, strict=True)))) + "\n")

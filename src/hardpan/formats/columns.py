"""Stored CSV tables of numbers and plain names, read and written as columns."""

import csv
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardpan.formats.atomic import write_text
from hardpan.formats.documents import Format, FormatError

Columns = dict[str, NDArray[Any]]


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
            for name in (name for name in (*self.types, "format", "rows") if name not in header):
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

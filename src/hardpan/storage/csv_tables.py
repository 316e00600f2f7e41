"""The rows and numbers of a CSV file, however a person, a logger or a spreadsheet saved it. All is in lower case."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hardpan.config.files import decoded, read_limited
from hardpan.errors import HardpanError

# What may follow a column's name. The unit is in the first group for `x (m)` or `x/m`, and in the second for `x_m`.
UNIT_IN_HEADING = r"(?:[\s_]*[(\[/,]\s*(?:in )?(.*?)\s*[)\]]?|[\s_.-]+(?:in[\s_])?(\w.*?))?[:*]?"
NUMBER = re.compile(r"'?([-+]?) ?(\d[\d., ']*?|[.,]\d+)(e[-+]?\d+)? ?([a-z][a-z .]*)?")
SPREADSHEET_ERROR = re.compile(r"#(##+|\S+[!?]|n/?[adv])")

_DELIMITERS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN = 200  # rows
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([., '])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_DASHES = str.maketrans("−–—‑‐", "-----", "\ufeff\u200b\x1a")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


class Number(NamedTuple):
    value: float
    unit: str  # the words after it
    may_be_thousands: bool  # `1,234` or `1.234`, whose mark is taken for a decimal one


class CsvTable(NamedTuple):
    path: Path
    above: list[Row]  # titles and comments
    header: Row
    below: list[Row]

    def refusal(self, row: Row, text: str) -> HardpanError:
        return HardpanError(f"{self.path}, line {row.line}: {text}")

    def data_rows(self) -> list[Row]:
        """Those below the header, less comments and repeats of it."""
        return [
            row
            for row in self.below
            if row.cells != self.header.cells
            and (not row.cells[0].startswith("#") or SPREADSHEET_ERROR.fullmatch(row.cells[0]))
        ]

    def check_width(self, row: Row) -> None:
        if len(row.cells) > len(self.header.cells):
            raise self.refusal(
                row,
                f"{len(row.cells)} values stand under {len(self.header.cells)} headings. "
                "With decimal commas, separate the columns by semicolons.",
            )


def read_table(
    path: Path,
    kind: str,
    megabytes: int,
    rank: Callable[[list[str]], int],
    is_unit: Callable[[str], object],
    needs: str,
) -> CsvTable:
    """The header is the row to which `rank` gives most, under the first delimiter for which it gives any.

    `needs` names the columns, for the refusal of a file without them.
    """
    raw = read_limited(path, kind, megabytes)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise HardpanError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    text = unicodedata.normalize("NFKC", decoded(raw).translate(_DASHES)).lower()
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, path)
        top = list(islice(rows, _HEADER_WITHIN))
        if any(ranks := [rank(row.cells) for row in top]):
            line, cells = top[place := ranks.index(max(ranks))]
            if delimiter == " ":
                cells = cells[cells[0] == "#" :]  # as numpy.savetxt writes it
                # Between spaces, a unit would count as a column of its own.
                if any(map(is_unit, cells)):
                    raise HardpanError(f"{path}, line {line}: separate the columns by commas, semicolons or tabs.")
            return CsvTable(path, top[:place], Row(line, cells), [*top[place + 1 :], *rows])
    first = next((line for line in text.splitlines() if line.strip()), "")
    raise HardpanError(
        f"{path} needs a heading row with {needs}. " + (f"It begins with {first[:60]!r}." if first else "It is empty.")
    )


def number_in(cell: str) -> Number | None:
    """With a decimal point or comma, and with its thousands grouped or not. None unless it is a finite number."""
    if len(cell) > 64 or not (match := NUMBER.fullmatch(cell)):
        return None
    sign, digits, exponent, unit = match.groups("")
    if not re.fullmatch(r"\d*[.,]\d{3}", digits) and (grouped := _GROUPED.fullmatch(digits)):
        digits = digits.replace(grouped[1], "")
    try:
        value = float(sign + digits.replace(",", ".") + exponent)
    except ValueError:
        return None
    doubtful = bool(re.fullmatch(r"[1-9]\d?[.,]\d{3}", match[2] + exponent))
    return Number(value, unit, doubtful) if math.isfinite(value) else None


def _rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    """Those that are not empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    data_row = re.compile(rf"\n *[-+]?[\d.,]+ *{re.escape(delimiter)} *[-+]?\d")
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells != row and any(map(data_row.search, row)):
                raise HardpanError(f"{path}, line {reader.line_num}: a quote that is left open swallows rows of data.")
            if cells:
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise HardpanError(f"{path}, line {reader.line_num}: this is not CSV ({error}).") from error

"""A height profile from a CSV file with the columns `distance` and `height`, however a spreadsheet saved it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardpan.config.files import decoded, read_limited
from hardpan.errors import HardpanError

COLUMNS = ("distance", "height")

_MAX_MEGABYTES = 20
_DELIMITERS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN = 200  # rows
_METRES_PER_UNIT = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("cm", "centimetres", "centimeters"), 0.01),
    **dict.fromkeys(("mm", "millimetres", "millimeters"), 0.001),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
}
_HEADING = re.compile(
    r"[#\s]*(distance|height)(?:[\s_]*[(\[/,]\s*(?:in )?(.*?)\s*[)\]]?|[\s_.-]+(?:in[\s_])?(\w+))?[:*]?"
)
_NUMBER = re.compile(r"'?([-+]?) ?(\d[\d., ']*?|[.,]\d+)(e[-+]?\d+)? ?([a-z]*)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([., '])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_SPREADSHEET_ERROR = re.compile(r"#(##+|\S+[!?]|n/?[adv])")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean):?")
_DASHES = str.maketrans("−–—‑‐", "-----", "\ufeff\u200b\x1a")

Row = tuple[int, list[str]]  # its line's number, and its cells


@dataclass(frozen=True)
class Profile:
    """In metres, by rising distance. Two points at one distance make a vertical wall."""

    distance: NDArray[np.float64]
    height: NDArray[np.float64]


@dataclass(frozen=True)
class _Column:
    name: str
    place: int
    unit: str | None


def read_profile(path: Path) -> Profile:
    header, columns, rows = _table(_text(path), path)
    points: list[list[float]] = []
    for line, cells in rows:
        if not cells or cells == header or _is_comment(cells, columns):
            continue
        where = f"{path}, line {line}"
        if len(cells) > len(header):
            raise HardpanError(
                f"{where}: {len(cells)} values stand under {len(header)} headings. "
                "With decimal commas, separate the columns by semicolons."
            )
        if any(_SUMMARY.fullmatch(cell) for cell in cells):
            raise HardpanError(f"{where}: this row sums up the others, and is no point of the profile. Remove it.")
        values = [cells[column.place] if column.place < len(cells) else "" for column in columns]
        units = [value.strip("()[] ") for value in values]
        if not points and all(unit in _METRES_PER_UNIT or unit == "-" for unit in units):
            columns = [
                _Column(c.name, c.place, _agreed(c, unit, where)) for c, unit in zip(columns, units, strict=True)
            ]
        else:
            points.append([_metres(value, column, where) for value, column in zip(values, columns, strict=True)])
    if len({distance for distance, _ in points}) < 2:
        raise HardpanError(f"{path}: a profile needs rows at two or more distances.")
    return _in_order(np.array(points), path)


def _is_comment(cells: list[str], columns: list[_Column]) -> bool:
    """A spreadsheet's `#REF!` and a point's number `#7` begin as a comment does."""
    numbered = re.fullmatch(r"# ?\d+", cells[0]) and all(column.place for column in columns)
    failed = len(cells) > 1 and _SPREADSHEET_ERROR.fullmatch(cells[0])
    return cells[0].startswith("#") and not (numbered or failed)


def _text(path: Path) -> str:
    raw = read_limited(path, "profile", _MAX_MEGABYTES)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise HardpanError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    return unicodedata.normalize("NFKC", decoded(raw).translate(_DASHES)).lower()


def _rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if any(re.search(rf"\n *[-+]?[\d.,]+ *{re.escape(delimiter)} *[-+]?\d", cell) for cell in row):
                raise HardpanError(f"{path}, line {reader.line_num}: a quote that is left open swallows rows of data.")
            yield reader.line_num, cells
    except csv.Error as error:
        raise HardpanError(f"{path}, line {reader.line_num}: this is not CSV ({error}).") from error


def _table(text: str, path: Path) -> tuple[list[str], list[_Column], Iterator[Row]]:
    """The first row that names both columns under some delimiter, those columns, and the rows below it."""
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, path)
        for _, (line, cells) in zip(range(_HEADER_WITHIN), rows, strict=False):
            cells = cells[1:] if delimiter == " " and cells[:1] == ["#"] else cells  # as numpy.savetxt writes it
            found = [column for place, cell in enumerate(cells) if (column := _column(cell, place))]
            if {column.name for column in found} == set(COLUMNS):
                # Between spaces, a unit would count as a column of its own.
                if delimiter == " " and any(cell.strip("()[]") in _METRES_PER_UNIT for cell in cells):
                    raise HardpanError(f"{path}, line {line}: separate the columns by commas, semicolons or tabs.")
                return cells, [_only(name, found, f"{path}, line {line}") for name in COLUMNS], rows
    first = next((line for line in text.splitlines() if line.strip()), "")
    raise HardpanError(
        f"{path} needs a heading row with the columns 'distance' and 'height', in metres. "
        + (f"It begins with {first[:60]!r}." if first else "It is empty.")
    )


def _column(cell: str, place: int) -> _Column | None:
    match = _HEADING.fullmatch(cell)
    # `height_error` is some other column, but `height (yd)` is this one in a unit that will be refused.
    if not match or (match[3] and match[3] not in _METRES_PER_UNIT):
        return None
    return _Column(match[1], place, match[2] or match[3])


def _only(name: str, columns: list[_Column], where: str) -> _Column:
    column, *others = (column for column in columns if column.name == name)
    if others:
        raise HardpanError(f"{where}: {len(others) + 1} columns are called '{name}'. Rename all but one.")
    if column.unit and column.unit not in _METRES_PER_UNIT:
        raise HardpanError(f"{where}: {name} is in '{column.unit}'. Give it in m, cm, mm, ft or in.")
    return column


def _agreed(column: _Column, unit: str, where: str) -> str | None:
    unit = unit.strip("-")
    if unit and column.unit and _METRES_PER_UNIT[unit] != _METRES_PER_UNIT[column.unit]:
        raise HardpanError(f"{where}: {column.name} is in {unit} here, and in {column.unit} in the heading.")
    return unit or column.unit


def _metres(value: str, column: _Column, where: str) -> float:
    refusal = HardpanError(f"{where}: {column.name} is {f'{value[:40]!r}, which is no number' if value else 'empty'}.")
    match = _NUMBER.fullmatch(value) if len(value) <= 64 else None
    if not match or (match[4] and match[4] not in _METRES_PER_UNIT):
        raise refusal
    sign, digits, exponent, unit = match.groups("")
    scale = _METRES_PER_UNIT[_agreed(column, unit, where) or "m"]
    if re.fullmatch(r"\d*[.,]\d{3}", digits):
        # No distance here is a thousand metres or feet, but it may well be a thousand millimetres.
        if scale <= 0.01 and re.fullmatch(r"[1-9]\d?[.,]\d{3}", digits) and not exponent:
            raise HardpanError(f"{where}: {column.name} {value!r} may mean thousands or decimals. Write it in metres.")
    elif grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    try:
        metres = float(sign + digits.replace(",", ".") + exponent) * scale
    except ValueError:
        raise refusal from None
    if not np.isfinite(metres):
        raise refusal
    return metres


def _in_order(points: NDArray[np.float64], path: Path) -> Profile:
    steps = np.diff(points[:, 0])
    if (steps <= 0).all():
        points = points[::-1]
    elif (steps < 0).any():
        points = np.unique(points, axis=0)
        if len(walls := points[1:, 0][np.diff(points[:, 0]) == 0]):
            raise HardpanError(
                f"{path}: there are two heights at {walls[0]:g} m, and the rows are not sorted by distance, so it is "
                "unclear which way that wall faces. Sort them."
            )
    return Profile(points[:, 0].copy(), points[:, 1].copy())

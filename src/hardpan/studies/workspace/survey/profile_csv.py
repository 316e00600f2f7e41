"""One height profile from a CSV file, however a surveyor or a spreadsheet saved it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.storage.csv_tables import NUMBER, SPREADSHEET_ERROR, CsvTable, Row, number_in, read_table
from hardpan.studies.workspace.survey.headings import (
    AXES,
    Role,
    for_role,
    heading,
    metres_in,
    unit_column_axes,
    units_in,
)

MAX_MEGABYTES = 20
_COLUMNS = "the columns 'distance' and 'height', or others such as x and z, or station and elevation"
_STATION = re.compile(
    r"^(?:sta|ch)?[. ]*(-?)(?:0+\+|(\d+)\+(?=\d{2,3}(?!\d)))"
)  # 1+25.5 is 125.5, and 1+025.5 is 1025.5
_STATIONS = re.compile("sta(?!nce)|stn|ch")
_GROUPED = re.compile(r"\d([.,])\d{3}(?!\1)[.,]\d")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean):?")
_NAMES_PROFILES = re.compile(r"section|profile|alignment|transect|station|chainage|\b(xs|line|sta|stn|ch)\b")
_MAY_NAME_PROFILES = re.compile(r"id\b|name|\b(no|nr|number|label|surface|layer|survey|date)\b")
_ONE_PROFILE = "Keep one profile in the file"


@dataclass(frozen=True)
class Profile:
    """In metres, by rising distance. Two points at one distance make a vertical wall."""

    distance: NDArray[np.float64]
    height: NDArray[np.float64]
    from_depths: bool = False  # the file counts downward from the ground
    in_stations: bool = False  # its distances are called so
    has_unit: bool = False  # it states the unit of its distances

    def at(self, distance: ArrayLike) -> NDArray[np.float64]:
        """Level beyond its ends."""
        return np.asarray(np.interp(np.asarray(distance), self.distance, self.height))

    def within(self, distance: ArrayLike) -> NDArray[np.float64]:
        """NaN beyond its ends."""
        return np.asarray(np.interp(np.asarray(distance), self.distance, self.height, np.nan, np.nan))


def read_profile(path: Path, role: Role | None = None) -> Profile:
    """The role picks the ground or the design from a file that holds both."""
    sheet = _Sheet(path, role)
    points = sheet.points()
    if len(np.unique(points[:, 0])) < 2:
        raise HardpanError(f"{path}: a profile needs rows at two or more distances.")
    sheet.check_names(np.argsort(points[:, 0], kind="stable").tolist())
    distance, height = sheet.in_order(points).T
    in_stations = bool(_STATIONS.search(sheet.names["distance"]))
    if "depth" not in sheet.names["height"]:
        return Profile(distance, height, False, in_stations, sheet.has_unit)
    if height.max() <= 0 and height.any():
        raise sheet.refusal(
            sheet.header, "a depth is positive downward, and these are negative. Call the column height."
        )
    return Profile(distance, 0.0 - height, True, in_stations, sheet.has_unit)


class _Sheet:
    """A file's header, its rows of data, and the notes around them: titles, comments and rows of units."""

    def __init__(self, path: Path, role: Role | None) -> None:
        self.path, self.role, self.has_unit = path, role, False
        self._table = table = read_table(path, "profile", MAX_MEGABYTES, rank_as_header, metres_in, _COLUMNS)
        self.notes, self.header, below, self.refusal = table.above, table.header, table.below, table.refusal
        self.has_blocks = any(row.cells == self.header.cells for row in below)
        self.rows: list[Row] = []
        for row in below:
            if row.cells != self.header.cells:
                (self.notes if self._is_note(row.cells) else self.rows).append(row)
        self.places, self.names = dict[str, int](), dict[str, str]()
        self._stated: dict[str, dict[str, int]] = {axis: {} for axis in AXES}  # units of a whole column, with a line
        self._seen: dict[str, int] = {}  # every unit in the file, with its first line
        self._choose_columns()
        self._read_notes()

    def _is_note(self, cells: list[str]) -> bool:
        # A spreadsheet's `#REF!` and a point's number `#7` begin as a comment does.
        numbered = re.fullmatch(r"# ?\d+", cells[0]) and not heading(self.header.cells[0])
        if cells[0].startswith("#"):
            return not (numbered or (len(cells) > 1 and SPREADSHEET_ERROR.fullmatch(cells[0])))
        if any(map(_is_number, cells)):
            return False
        if len(cells) == 1 and (self.has_blocks or cells[0] == "```"):  # a block's title, or Markdown's fence
            return True
        return any(map(metres_in, cells)) or cells.count("-") > 1 or any(units_in(" ".join(cells)))

    def _choose_columns(self) -> None:
        found = {place: named for place, cell in enumerate(self.header.cells) if (named := heading(cell))}
        heights = [place for place, named in found.items() if named.axis == "height"]
        # Beside another height, y runs across the ground.
        across = [place for place in heights if found[place].name == "y" and len(heights) > 1]
        heights = [place for place in heights if place not in across] or across
        distances = [place for place, named in found.items() if named.axis == "distance"] + across
        plain = [place for place in distances if found[place].name == "distance"]
        if built := [place for place in heights if "built" in found[place].name]:
            # An as_built.csv has ground, design and coordinates too. Beside one other height, this is a remark.
            heights = [place for place in heights if len(heights) != 2 or place not in built]
            distances = distances[:1] if len(heights) > 2 else distances
        choices = {
            "distance": plain or [place for place in distances if self._varies(place)] or distances[:1],
            "height": [place for place in heights if plain and found[place].name == "height"]
            or for_role(heights, self.header.cells, self.role),
        }
        for axis, (place, *others) in choices.items():
            names = [found[one].name for one in (place, *others)]
            if others and len(set(names)) == 1:
                raise self.refusal(self.header, f"{len(names)} columns are called '{names[0]}'. Rename all but one.")
            if others:
                cause = "as in map coordinates or several cross-sections, " if axis == "distance" else ""
                raise self.refusal(
                    self.header,
                    f"there are values under {' and '.join(names)}, {cause}and each could be the {axis}. "
                    f"{_ONE_PROFILE}, and call its columns 'distance' and 'height'.",
                )
            self.places[axis], self.names[axis] = place, names[0]
            self._state(found[place].unit, {axis}, self.header)

    def _varies(self, place: int) -> bool:
        return sum(map(_is_number, {row.at(place) for row in self.rows})) > 1

    def _read_notes(self) -> None:
        texts: dict[str, Row] = {}
        for row in self.notes:
            units = {axis: row.at(place).strip("#()[]- ") for axis, place in self.places.items()}
            if (
                len(row.cells) > 1
                and any(units.values())
                and all(not unit or metres_in(unit) for unit in units.values())
            ):
                for axis, unit in units.items():
                    self._state(unit, {axis}, row)
            else:
                texts.setdefault(" ".join(row.cells), row)
        for place, title in enumerate(self.header.cells):
            if place not in self.places.values() and not unit_column_axes(title):
                remarks = {row.at(place): row for row in reversed(self.rows) if row.at(place)}
                # The title keeps a remark such as `ft` from stating a unit: it may be a code, or another value's unit.
                texts |= {f"remark {text}": row for text, row in remarks.items()} or {title: self.header}
        for text, row in texts.items():
            for unit, axes in units_in(text):
                self._state(unit, axes, row)

    def _state(self, unit: str, axes: set[str], row: Row) -> None:
        if unit:
            self._seen.setdefault(unit, row.line)
            for axis in sorted(axes):
                self._scale(axis, [unit], row)
                self._stated[axis].setdefault(unit, row.line)

    def _scale(self, axis: str, units: Sequence[str], row: Row) -> float | None:
        """[m] of the unit that this row and the whole file agree on. None if neither states one."""
        stated = self._stated[axis] | dict.fromkeys(filter(None, units), row.line)
        sizes: list[float] = []
        for unit, line in stated.items():
            self._seen.setdefault(unit, line)
            if not (size := metres_in(unit)):
                raise self.refusal(row, f"{axis} is in '{unit[:40]}'. Give it in m, cm, mm, ft or in.")
            # A survey foot is a foot that is named more exactly.
            if sizes and not math.isclose(size, sizes[0], rel_tol=1e-5):
                first, line = next(iter(stated.items()))
                place = "the heading" if line == self.header.line else f"line {line}"
                raise self.refusal(row, f"{axis} is in {unit} here, and in {first} in {place}.")
            sizes.append(size)
        return max(sizes, default=None)

    def points(self) -> NDArray[np.float64]:
        """[m] each row's distance and height."""
        columns = {place: axes for place, title in enumerate(self.header.cells) if (axes := unit_column_axes(title))}
        if sum(len(axes) > 1 for axes in columns.values()) > 1:  # distance, unit, height, unit
            columns = {place: {axis} for axis, left in self.places.items() if (place := left + 1) in columns}
        units = dict.fromkeys(columns, "")
        refuse_mixed_marks(self._table, self.rows, self.places.values())
        points, scales, bare = [], set[float](), dict[str, None]()
        for row in self.rows:
            self._table.check_width(row)
            if any(_SUMMARY.fullmatch(cell) for cell in row.cells):
                raise self.refusal(row, "this row sums up the others, and is no point of the profile. Remove it.")
            units = {place: row.at(place).strip("-") or above for place, above in units.items()}
            for axis in AXES:
                value, scale = self._value(row, axis, [units[place] for place in units if axis in columns[place]])
                points.append(value * (scale or 1))
                scales.add(round(scale or 1, 4))
                self.has_unit |= bool(scale) and axis == "distance"
                bare |= {axis: None} if value and not scale else {}
        for unit, line in self._seen.items():
            size = round(metres_in(unit) or 0, 4)
            if size not in scales or (bare and size != 1):
                reading = f"a {' or '.join(bare)} without a unit is read in metres" if bare else "nothing is read in it"
                warn(f"{self.path}, line {line}: this names '{unit}', but {reading}.")
        return np.reshape(points, (-1, 2))

    def _value(self, row: Row, axis: str, units: list[str]) -> tuple[float, float | None]:
        """The number in a cell, and its unit in metres."""
        cell = row.at(self.places[axis])
        number = number_in(_STATION.sub(r"\1\2", cell) if axis == "distance" else cell)
        if not number or (number.unit and not metres_in(number.unit)):
            raise self.refusal(row, f"{axis} is {f'{cell[:40]!r}, which is no number' if cell else 'empty'}.")
        scale = self._scale(axis, [*units, number.unit], row)
        # Metres and feet are often given to three decimals, and millimetres never.
        if number.may_be_thousands and scale and scale <= 0.01:
            raise self.refusal(row, f"{axis} {cell!r} may mean thousands or decimals. Write it in metres.")
        return number.value, scale

    def check_names(self, by_distance: list[int]) -> None:
        """A column may name each point, or each row's profile. The names of profiles repeat, and alternate."""
        for place, title in enumerate(self.header.cells):
            certain, possible = (
                words.search(title.replace("_", " ")) for words in (_NAMES_PROFILES, _MAY_NAME_PROFILES)
            )
            names = [name for index in by_distance if (name := self.rows[index].at(place))]
            repeated = [name for name, count in Counter(names).items() if count > 1]
            if place in self.places.values() or len(repeated) < 2:
                continue
            # `rim, floor, floor, rim` are parts of one profile, and `a, b, a, b` are not.
            alternate = len(list(groupby(names))) >= 2 * len(set(names))
            found = f"the column '{title}' names several profiles ({', '.join(repeated[:4])})"
            if certain and alternate:
                raise self.refusal(self.header, f"{found}. {_ONE_PROFILE}.")
            if certain or (possible and alternate):
                warn(f"{self.path}, line {self.header.line}: {found}, unless those are parts of one.")

    def in_order(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        steps = np.diff(points[:, 0])
        if (steps >= 0).all() or (steps <= 0).all():
            return points if steps.max() > 0 else points[::-1]
        restarts = 1 + min(np.flatnonzero(steps < 0), np.flatnonzero(steps > 0), key=len)
        runs, row, unique = np.split(points[:, 0], restarts), self.rows[restarts[0]], np.unique(points, axis=0)
        spans = sorted((run.min(), run.max()) for run in runs)
        overlap = (np.diff(np.ravel(spans)) < 0).any() and len(unique) > max(map(len, runs))
        # Shuffled rows seldom fall into long runs.
        if overlap and (self.has_blocks or min(map(len, runs)) >= 3):
            raise self.refusal(
                row, f"the distances begin again, as in several profiles. {_ONE_PROFILE}, sorted by distance."
            )
        if len(walls := unique[1:, 0][np.diff(unique[:, 0]) == 0]):
            raise self.refusal(
                row,
                f"the rows are not sorted by distance, and there are two heights at {walls[0]:g} m: several profiles, "
                f"or a wall that may face either way. {_ONE_PROFILE}, sorted by distance.",
            )
        warn(f"{self.path}, line {row.line}: the distances turn back. The rows are sorted, and read as one profile.")
        return unique


def refuse_mixed_marks(table: CsvTable, rows: Sequence[Row], places: Iterable[int]) -> None:
    """Alone, `1,240` is read as 1.24. Below `1,202.5` it cannot be."""
    for place in places:
        if grouped := _GROUPED.search("\n".join(row.at(place) for row in rows)):
            for row in (row for row in rows if re.fullmatch(rf"-?\d{{1,3}}[{grouped[1]}]\d{{3}}", row.at(place))):
                raise table.refusal(row, f"{row.at(place)!r} may mean thousands or decimals. Do not group the digits.")


def rank_as_header(cells: list[str]) -> int:
    """0 for a row that is no header. A title or a remark may name both axes too, but ranks lower."""
    found = [named for cell in cells if (named := heading(cell))]
    if len({named.axis for named in found}) < 2:
        return 0
    return 1 + (set(AXES) <= {named.name for named in found}) + (not any(map(_is_number, cells)))


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(_STATION.sub(r"\1\2", cell[:64])))

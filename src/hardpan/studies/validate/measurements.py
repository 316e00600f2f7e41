"""Blade and plate tests from a CSV file, whose headings name their units. The shipped ones are such files too."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hardpan.config.arm import GRAVITY, Values
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.storage.csv_tables import UNIT_IN_HEADING, CsvTable, number_in, read_table

Tool = Literal["blade", "plate"]

MOST_TESTS = 24
_MAX_MEGABYTES = 1
_SHIPPED = ("blade", "plate_loose", "plate_dense")


@dataclass(frozen=True)
class BinTest:
    """One tool in one soil, and what a model should give there. All is in SI units."""

    name: str
    tool: Tool
    setup: dict[str, float]  # the arguments of `blade_test` or `plate_test`
    distance: Values  # travel or sinkage, rising
    expected: dict[str, Values]  # by quantity; NaN where it was not measured
    source: str
    reference: str = "measured"


class _Column(NamedTuple):
    units: dict[str, float]
    lowest: float  # beyond these, a value is in another unit than its heading says
    highest: float


_LENGTH = {"m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_FORCE = {"n": 1, "kn": 1e3, "lbf": 4.44822}
_STRESS = {"kpa": 1e3, "pa": 1, "mpa": 1e6, "kn/m2": 1e3, "n/m2": 1, "psi": 6894.76}
_ANGLE = dict.fromkeys(("deg", "degree", "degrees", "°"), math.pi / 180) | {"rad": 1, "radians": 1}
_COLUMNS = {
    "travel": _Column(_LENGTH, 0, 20),
    "sinkage": _Column(_LENGTH, 0, 3),
    "draft": _Column(_FORCE, -1e7, 1e7),
    "vertical": _Column(_FORCE, -1e7, 1e7),
    "pressure": _Column(_STRESS, 0, 1e8),
    "depth": _Column(_LENGTH, 0.001, 3),
    **dict.fromkeys(("width", "height", "diameter"), _Column(_LENGTH, 0.005, 5)),
    "rake": _Column(_ANGLE, 0.05, 2.6),
    **dict.fromkeys(("cohesion", "adhesion"), _Column(_STRESS, 0, 5e6)),
    **dict.fromkeys(("friction_angle", "tool_friction_angle"), _Column(_ANGLE, 0, 1.1)),
    "unit_weight": _Column({"kn/m3": 1e3, "n/m3": 1}, 1e3, 40e3),
    "density": _Column({"kg/m3": GRAVITY, "g/cm3": 1e3 * GRAVITY, "t/m3": 1e3 * GRAVITY}, 1e3, 40e3),
}
_SOIL = ("cohesion", "friction_angle", "unit_weight")
DISTANCE: dict[Tool, str] = {"blade": "travel", "plate": "sinkage"}
_QUANTITIES = {"blade": ("draft", "vertical"), "plate": ("pressure",)}
_SETUP = {
    "blade": ("depth", "width", "height", "rake", "tool_friction_angle", *_SOIL, "adhesion"),
    "plate": ("diameter", *_SOIL),
}
_OTHER_NAMES = {"draught": "draft", "horizontal": "draft", "rake_angle": "rake", "bulk_density": "density"}
_NAMES = "|".join(name.replace("_", "[ _-]?") for name in sorted((*_COLUMNS, *_OTHER_NAMES), key=len, reverse=True))
_HEADING = re.compile(rf"[#% ]*(?:blade[ _]|plate[ _])?({_NAMES})(?:[ _]force)?{UNIT_IN_HEADING}")
_BY_LETTERS = {name.replace("_", ""): _OTHER_NAMES.get(name, name) for name in (*_COLUMNS, *_OTHER_NAMES)}
_NEEDS = "'travel (m)' and 'draft (N)' for a blade, or 'sinkage (m)' and 'pressure (kPa)' for a plate"
_EMPTY = ("", "-", "na", "n/a", "nan", "null", "none")
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?![\d.,e])")


def shipped_tests() -> list[BinTest]:
    """Each file's comments are its source."""
    tests = []
    for name in _SHIPPED:
        path = Path(__file__).with_name("data") / f"{name}.csv"
        comments = [line[2:] for line in path.read_text(encoding="utf-8").splitlines() if line.startswith("# ")]
        tests += [replace(test, source=" ".join(comments)) for test in read_tests(path)]
    return tests


def read_tests(path: Path) -> list[BinTest]:
    """A test for each set-up in the file, such as each depth."""
    sheet = _Sheet(read_table(path, "measurement", _MAX_MEGABYTES, _rank_as_header, _is_unit, _NEEDS))
    tool = sheet.tool()
    distance = sheet.values(DISTANCE[tool])
    expected = {name: sheet.values(name) for name in _QUANTITIES[tool] if name in sheet.places}
    # Nothing has been cut or pressed at a distance of 0.
    used = (distance != 0) & np.isfinite([*expected.values()]).any(axis=0)
    if len(lacking := np.flatnonzero(used & np.isnan(distance))):
        raise sheet.refusal(f"'{sheet.title(DISTANCE[tool])}' is empty.", lacking[0])
    if not used.any():
        raise sheet.refusal(f"no row has a {DISTANCE[tool]} above 0 and a {' or '.join(expected)}.")
    setups = np.column_stack([sheet.setting(name, used) for name in _SETUP[tool]])
    distinct = np.unique(setups[used], axis=0)
    if len(distinct) > MOST_TESTS:
        changing = [name for name, column in zip(_SETUP[tool], distinct.T, strict=True) if np.ptp(column)]
        raise HardpanError(
            f"{path} holds {len(distinct)} set-ups, which differ in {', '.join(changing)}; the limit is {MOST_TESTS}. "
            "Give the value that was set for each run, not one that was logged."
        )
    tests = []
    for number, setup in enumerate(distinct, start=1):
        rows = np.flatnonzero(used & (setups == setup).all(axis=1))
        rows = rows[np.argsort(distance[rows], kind="stable")]
        held = {name: values[rows] for name, values in expected.items() if np.nan_to_num(values[rows]).any()}
        if not held:
            raise sheet.refusal(f"every {' and '.join(expected)} of this set-up is 0.", rows[0])
        if np.nansum(held.get("draft", 0)) < 0:
            raise sheet.refusal(f"'{sheet.title('draft')}' is negative. Count it positive against the travel.", rows[0])
        name = path.stem if len(distinct) == 1 else f"{path.stem}_{number}"
        arguments = dict(zip(_SETUP[tool], setup.tolist(), strict=True))
        tests.append(BinTest(name, tool, arguments, distance[rows], held, f"From {path.name}."))
    return tests


def _unit(text: str) -> str:
    return re.sub(r"[\s^#()\[\]]", "", text).replace("_", "/")


def _is_unit(text: str) -> bool:
    return any(_unit(text) in column.units for column in _COLUMNS.values())


def _heading(cell: str) -> tuple[str, str] | None:
    """A column's name and unit. `draft_scatter` is some other column."""
    match = _HEADING.fullmatch(re.sub(r"[ _]*°$", " (°)", cell))
    if not match or (match[3] and not _is_unit(match[3])):
        return None
    return _BY_LETTERS[re.sub(r"[ _-]", "", match[1])], _unit(match[2] or match[3] or "")


def _rank_as_header(cells: list[str]) -> int:
    names = {named[0] for cell in cells if (named := _heading(cell))}
    return len(names) if len(names) > 1 else 0


class _Sheet:
    """The columns of a file, by name."""

    def __init__(self, table: CsvTable) -> None:
        self.table, self.places, self.units = table, dict[str, int](), dict[str, str]()
        for place, cell in enumerate(table.header.cells):
            if named := _heading(cell):
                if self.places.setdefault(named[0], place) != place:
                    raise self.refusal(f"'{self.title(named[0])}' and '{cell}' are the same column. Rename one.")
                self.units[named[0]] = named[1]
            elif cell:
                warn(f"{table.path}: the column '{cell[:40]}' is not read.")
        self.rows = table.data_rows()
        if self.rows and any(_is_unit(self.rows[0].at(place)) for place in self.places.values()):
            stated = self.rows.pop(0)
            self.units = {name: unit or _unit(stated.at(self.places[name])) for name, unit in self.units.items()}
        for row in self.rows:
            table.check_width(row)
        cells = [row.at(place) for row in self.rows for place in self.places.values()]
        plain = [re.fullmatch(r"[-+]?\d*([.,])\d+", cell) for cell in cells if not _DOUBTFUL.match(cell)]
        self.decimal_marks = {match[1] for match in plain if match}

    def title(self, name: str) -> str:
        return self.table.header.at(self.places[name])

    def refusal(self, text: str, index: int | np.integer | None = None) -> HardpanError:
        return self.table.refusal(self.table.header if index is None else self.rows[index], text)

    def tool(self) -> Tool:
        tools = [tool for tool, name in DISTANCE.items() if name in self.places]
        if len(tools) != 1 or not self.places.keys() & {*_QUANTITIES[tools[0]]}:
            raise self.refusal(f"a file needs either {_NEEDS}.")
        if {"unit_weight", "density"} <= self.places.keys():
            raise self.refusal(f"give '{self.title('unit_weight')}' or '{self.title('density')}', not both.")
        given = {*self.places, "adhesion", *["unit_weight"] * ("density" in self.places)}
        if lacking := [name for name in _SETUP[tools[0]] if name not in given]:
            columns = ", ".join(f"'{name} ({next(iter(_COLUMNS[name].units))})'" for name in lacking)
            raise self.refusal(f"a {tools[0]} test also needs {columns}. One value in the first row is enough.")
        return tools[0]

    def values(self, name: str) -> Values:
        """In SI units, and NaN for an empty cell."""
        (units, lowest, highest), unit, title = _COLUMNS[name], self.units[name], self.title(name)
        if unit not in units:
            problem = f"is in '{unit}'" if unit else "names no unit"
            raise self.refusal(f"'{title}' {problem}. Write '{name} (UNIT)' with one of: {', '.join(units)}.")
        values = units[unit] * np.array([self._number(name, index) for index in range(len(self.rows))])
        if len(beyond := np.flatnonzero((values < lowest) | (values > highest))):
            cell, size = self.rows[beyond[0]].at(self.places[name]), units[unit]
            span = f"{lowest / size:.3g} and {highest / size:.3g}"
            raise self.refusal(f"'{title}' is {cell}, and must lie between {span}. Is its unit right?", beyond[0])
        return np.asarray(values)

    def _number(self, name: str, index: int) -> float:
        cell = self.rows[index].at(self.places[name])
        if cell in _EMPTY:
            return math.nan
        digits = cell.removesuffix(self.units[name])
        # 6,503 has the decimal mark of the file's other numbers, or else groups thousands.
        if (doubtful := _DOUBTFUL.match(digits)) and {doubtful[1]} != (self.decimal_marks or {"."}):
            if len(self.decimal_marks) != 1:
                raise self.refusal(f"'{self.title(name)}' is {cell}, which may mean thousands or decimals.", index)
            digits = digits.replace(doubtful[1], "")
        if not (number := number_in(digits.strip())) or number.unit:
            raise self.refusal(f"'{self.title(name)}' is {cell[:40]!r}, which is no number.", index)
        return number.value

    def setting(self, name: str, used: np.ndarray) -> Values:
        """A column with one value holds it for all rows. In any other, an empty cell repeats the one above."""
        name = "density" if name == "unit_weight" and "density" in self.places else name
        if name not in self.places:
            return np.zeros(len(self.rows))
        values = self.values(name)
        given = np.isfinite(values)
        if len(only := np.unique(values[given])) == 1:
            return np.full(len(values), only[0])
        values = values[np.maximum.accumulate(np.where(given, np.arange(len(values)), 0))]
        if len(lacking := np.flatnonzero(used & np.isnan(values))):
            raise self.refusal(f"'{self.title(name)}' is empty.", lacking[0])
        return values

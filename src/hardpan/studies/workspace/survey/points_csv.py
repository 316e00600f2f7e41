"""Surveyed points from a CSV file: an easting, a northing and an elevation in each row."""

import re
from pathlib import Path

import numpy as np

from hardpan.config.files import decoded, read_limited
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.storage.csv_tables import UNIT_IN_HEADING, CsvTable, Row, number_in, read_table
from hardpan.studies.workspace.site import Values
from hardpan.studies.workspace.survey.headings import (
    Role,
    for_role,
    heading,
    metres_in,
    unit_column_axes,
    units_in,
)
from hardpan.studies.workspace.survey.profile_csv import MAX_MEGABYTES, rank_as_header, refuse_mixed_marks
from hardpan.studies.workspace.survey.surfaces import IN_DEGREES, NO_DATA, Surface, crs_from, same_unit, unit_of
from hardpan.studies.workspace.survey.triangles import through

_DEGREES = ("lon|lng|long|longitude", "lat|latitude")
_PAIRS = (("eastings?|east", "northings?|north"), ("e", "n"), ("x", "y"), _DEGREES)  # in order of preference
_NAMES = ("easting", "northing", "elevation")
_AXES = ("distance", "distance", "height")
_COLUMNS = "easting, northing and elevation in the file's order (such as P,N,E,Z,D), or station and elevation"
_MISSING = ("", "-", "nan", "na", "n/a", "null", "nodata")
_MAX_MEGABYTES_PRJ = 1


def points_table(path: Path) -> CsvTable | None:
    """None if the file holds a profile."""
    table = read_table(
        path,
        "site",
        MAX_MEGABYTES,
        lambda cells: 10 * _holds_points(cells) + rank_as_header(cells),
        metres_in,
        _COLUMNS,
    )
    return table if _holds_points(table.header.cells) else None


def read_points(table: CsvTable, role: Role, source: str) -> Surface:
    cells = table.header.cells
    pair, eastings, northings = _coordinates(cells) or ((), {}, {})
    if pair == _DEGREES:
        raise HardpanError(f"{source} has its coordinates in degrees. {IN_DEGREES}")
    heights = _heights(cells)
    columns = eastings, northings, {place: heights[place] for place in for_role(list(heights), cells, role)}
    units = _Units(table)
    for name, axis, found in zip(_NAMES, _AXES, columns, strict=True):
        if len(found) > 1:
            titles = " and ".join(cells[place] for place in found)
            raise table.refusal(table.header, f"{titles} could each be the {name}. Rename all but one.")
        units.state(next(iter(found.values())), {axis}, table.header)
    places = [next(iter(found)) for found in columns]

    notes, rows = list(table.above), list[Row]()
    for row in table.below:
        is_note = row.cells[0].startswith("#") and not re.fullmatch(r"# ?\d+|#\S+[!?]|#n/a", row.cells[0])
        is_text = not any(map(number_in, row.cells)) and (len(row.cells) == 1 or _is_row_of_units(row))
        if row.cells != cells:
            (notes if is_note or is_text else rows).append(row)
    for row in notes:
        units.read_note(row, places)
    points = _points(table, rows, places, units, source)

    crs = _declared_crs(table.path, notes, source)
    unit, of_crs = units.sizes.get("distance"), unit_of(crs)
    if unit and of_crs and not same_unit(unit, of_crs):
        raise HardpanError(f"{source} is in units of {unit:.4g} m, and its coordinate system in {of_crs:.4g} m.")
    return through(points, None, source=source, crs=crs, unit=of_crs or unit, height_unit=units.sizes.get("height"))


class _Units:
    """The one unit of the coordinates, and that of the heights, wherever the file states them."""

    def __init__(self, table: CsvTable) -> None:
        self.table, self.sizes = table, dict[str, float]()

    def state(self, unit: str, axes: set[str], row: Row) -> None:
        for axis in axes if unit else ():
            if not (size := metres_in(unit)):
                raise self.table.refusal(row, f"'{unit[:40]}' is no unit of length here. Give m, cm, mm, ft or in.")
            if not same_unit(size, self.sizes.setdefault(axis, size)):
                raise self.table.refusal(row, f"this is in {unit}, and the rest of the file in another unit.")

    def read_note(self, row: Row, places: list[int]) -> None:
        under = [row.at(place).strip("#()[]- ") for place in places]
        if any(under) and all(map(metres_in, filter(None, under))):
            for unit, axis in zip(under, _AXES, strict=True):
                self.state(unit, {axis}, row)
            return
        for unit, axes in units_in(" ".join(row.cells)):
            self.state(unit, axes, row)
            if not axes and metres_in(unit) != 1:
                warn(f"{self.table.path}, line {row.line}: this names '{unit}', but not as the unit of a column.")


def _is_row_of_units(row: Row) -> bool:
    return any(map(metres_in, row.cells)) or row.cells.count("-") > 1


def _points(table: CsvTable, rows: list[Row], places: list[int], units: _Units, source: str) -> Values:
    unit_columns = {place: axes for place, title in enumerate(table.header.cells) if (axes := unit_column_axes(title))}
    refuse_mixed_marks(table, rows, places)
    values = []
    for row in rows:
        # A code or description in the last column may hold the separator itself.
        if len(table.header.cells) - 1 in places or number_in(row.at(len(table.header.cells) - 1)):
            table.check_width(row)
        for place, axes in unit_columns.items():
            units.state(row.at(place), axes, row)
        for place, name, axis in zip(places, _NAMES, _AXES, strict=True):
            number = number_in(cell := row.at(place))
            if not number and not (axis == "height" and cell in _MISSING):
                raise table.refusal(row, f"{name} is {f'{cell[:40]!r}, which is no number' if cell else 'empty'}.")
            if number and number.unit:
                units.state(number.unit, {axis}, row)
            values.append(number.value if number else NO_DATA)
    points = np.unique(np.reshape(values, (-1, 3)), axis=0)
    repeated = np.flatnonzero(~np.diff(points[:, :2], axis=0).any(axis=1))
    if len(points) - len(repeated) < 2:
        raise HardpanError(f"{source} needs points at two or more places.")
    if len(repeated):
        east, north, _ = points[repeated[0]]
        warn(
            f"{source} has several elevations at one place, first at E {east:.2f}, N {north:.2f}. The highest is taken."
        )
    return np.delete(points, repeated, axis=0)


def _declared_crs(path: Path, notes: list[Row], source: str) -> object:
    if code := re.search(r"epsg\W{0,3}(?:code\W{0,3})?(\d+)", " ".join(cell for row in notes for cell in row.cells)):
        return crs_from(code[1], source)
    beside = path.with_suffix(".prj")
    return crs_from(decoded(read_limited(beside, ".prj", _MAX_MEGABYTES_PRJ)), source) if beside.is_file() else None


def _holds_points(cells: list[str]) -> bool:
    return bool(_heights(cells) and _coordinates(cells))


def _heights(cells: list[str]) -> dict[int, str]:
    """The columns of elevations, with their units."""
    found = {place: named for place, cell in enumerate(cells) if (named := heading(cell.removeprefix("point_")))}
    return {
        place: named.unit
        for place, named in found.items()
        if named.axis == "height" and named.name != "y" and "depth" not in named.name
    }


def _coordinates(cells: list[str]) -> tuple[tuple[str, str], dict[int, str], dict[int, str]] | None:
    """The pair of names, and the columns under each with their units."""
    for pair in _PAIRS:
        eastings, northings = (_columns(cells, names) for names in pair)
        if eastings and northings:
            return pair, eastings, northings
    return None


def _columns(cells: list[str], names: str) -> dict[int, str]:
    title = rf"[#/\s]*(?:(?:point|grid|utm)[ _])?(?:{names})(?:[ _-]?coord(?:inate)?s?|[ _]\(?[xyen]\)?)?\.?"
    matches = {
        place: match for place, cell in enumerate(cells) if (match := re.fullmatch(title + UNIT_IN_HEADING, cell))
    }
    # `x_error` is some other column.
    return {
        place: found[1] or found[2] or "" for place, found in matches.items() if not found[2] or metres_in(found[2])
    }

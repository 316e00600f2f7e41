"""One run of a machine, from a CSV file of its commands and joint positions."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hardpan.config.arm import Values
from hardpan.config.schema.machine import MachineConfig
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.storage.csv_tables import UNIT_IN_HEADING, CsvTable, number_in, read_table

NAMES = {"J_TURN": "swing", "J_BOOM": "boom", "J_STICK": "stick", "J_TELE": "telescope", "J_EE_PITCH": "bucket"}

_MAX_MEGABYTES = 200
_JOINTS = {spelling: joint for joint, name in NAMES.items() for spelling in (joint.lower(), name)}
_HEADING = re.compile(
    rf"[#% ]*(?:time(?:[ _]?stamp)?|t|({'|'.join(_JOINTS)})[ _.-]*(command|position))(%)?{UNIT_IN_HEADING}"
)
_COLUMNS = "the columns 'time' and, for a joint, such as 'boom_command' and 'boom_position'"
_UNITS = {  # the first is meant where a heading names none
    "time": {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "milliseconds": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9},
    "command": {"-": 1, "1": 1, "share": 1, "%": 0.01, "percent": 0.01, "pct": 0.01},
    "angle": {"rad": 1, "radians": 1} | dict.fromkeys(("deg", "degree", "degrees", "°"), math.pi / 180),
    "length": {"m": 1, "cm": 0.01, "mm": 0.001},
}
_EMPTY = ("", "-", "na", "n/a", "nan", "-nan", "null", "none")
JITTER = 0.05  # [s] by which a row may be out of order
SLOWEST_RATE = 2  # [Hz]
FASTEST_JOINT = 4  # [rad/s or m/s] over three times a quick swing
_TURN = 2 * math.pi + 0.1  # [rad] with room for noise


class Series(NamedTuple):
    time: Values  # [s] since the log's first row, rising
    values: Values


@dataclass(frozen=True)
class Log:
    """Each column has its own times, since it may have empty cells."""

    path: Path
    commands: dict[str, Series]
    positions: dict[str, Series]

    def between(self, start: float, end: float) -> "Log":
        """Without the joints that have too few rows there."""
        commands, positions = (
            {joint: Series(*np.compress((start <= one.time) & (one.time < end), one, axis=1)) for joint, one in part}
            for part in (self.commands.items(), self.positions.items())
        )
        kept = [joint for joint in commands if min(len(commands[joint].time), len(positions[joint].time)) > 1]
        return Log(self.path, {joint: commands[joint] for joint in kept}, {joint: positions[joint] for joint in kept})

    def negated(self, joint: str, kind: str) -> "Log":
        """With the other sign in a joint's `command` or `position`."""
        columns = getattr(self, f"{kind}s")
        changed = {joint: Series(columns[joint].time, -columns[joint].values)} if joint in columns else {}
        return replace(self, **{f"{kind}s": columns | changed})


def read_log(path: Path, machine: MachineConfig) -> Log:
    sheet = _Sheet(read_table(path, "log", _MAX_MEGABYTES, _rank_as_header, _is_unit, _COLUMNS))
    commands, positions = {}, {}
    for joint in NAMES:
        found = [sheet.places[joint, kind] for kind in ("command", "position") if (joint, kind) in sheet.places]
        if found and joint not in machine.joints.by_name:
            warn(f"{path}: {machine.name} has no {NAMES[joint]}, so '{sheet.title(found[0])}' is not read.")
        elif len(found) == 1:
            other = "position" if (joint, "command") in sheet.places else "command"
            raise sheet.refusal(f"'{sheet.title(found[0])}' needs a column '{NAMES[joint]}_{other}' beside it.")
        elif found:
            command, position = sheet.command(found[0]), sheet.position(found[1], joint)
            if min(len(command.time), len(position.time)) > 1:
                commands[joint], positions[joint] = command, position
            else:
                warn(f"{path}: '{sheet.title(found[len(command.time) > 1])}' is empty.")
    if not commands:
        raise sheet.refusal(f"no joint of {machine.name} has values for both its command and its position.")
    return Log(path, commands, positions)


def brisk_speed(time: Values, positions: Values) -> float:
    """Over half a second, and exceeded only now and then, so that noise and single wild values do not count."""
    later = np.minimum(np.searchsorted(time, time + 0.5), len(time) - 1)
    return float(np.percentile(np.abs(positions[later] - positions) / np.maximum(time[later] - time, 0.5), 98))


def _is_unit(text: str) -> bool:
    return any(text.strip("#()[] ") in units for units in _UNITS.values()) and text != "1"


def _heading(cell: str) -> tuple[tuple[str, str], str] | None:
    """The joint and kind of a column, and its unit. `boom_position_error` is some other column."""
    match = _HEADING.fullmatch(re.sub(r"[ _]+([%°])$", r" (\1)", cell))
    if not match or (match[5] and not _is_unit(match[5])):
        return None
    return (_JOINTS.get(match[1], ""), match[2] or "time"), match[3] or match[4] or match[5] or ""


def _rank_as_header(cells: list[str]) -> int:
    found = [named for cell in cells if (named := _heading(cell))]
    return len(found) if any(joint for (joint, _), _ in found) and len(cells) > 1 else 0


class _Sheet:
    """The columns of a file, by their place in a row."""

    def __init__(self, table: CsvTable) -> None:
        self.table, self.title = table, table.header.at
        self.places, self.units = dict[tuple[str, str], int](), dict[int, str]()
        for place, cell in enumerate(table.header.cells):
            if named := _heading(cell):
                if (first := self.places.setdefault(named[0], place)) != place:
                    raise self.refusal(f"'{self.title(first)}' and '{cell}' are the same column. Rename one.")
                self.units[place] = named[1]
        if ("", "time") not in self.places:
            raise self.refusal("there is no column 'time'.")
        self.rows = table.data_rows()
        if self.rows and any(_is_unit(self.rows[0].at(place)) for place in self.units if self.rows[0].at(place) != "-"):
            stated = self.rows.pop(0)
            self.units = {place: unit or stated.at(place).strip("()[] ") for place, unit in self.units.items()}
        for row in self.rows:
            table.check_width(row)
        self.time = self._sorted_times(self.places["", "time"])

    def refusal(self, text: str, index: int | np.integer | None = None) -> HardpanError:
        return self.table.refusal(self.table.header if index is None else self.rows[index], text)

    def _values(self, place: int, kind: str) -> Values:
        """In SI units, and NaN for an empty cell."""
        units, unit = _UNITS[kind], self.units[place]
        if unit and unit not in units:
            raise self.refusal(f"'{self.title(place)}' is in '{unit}'. Give it in one of: {', '.join(units)}.")
        cells = [row.at(place) for row in self.rows]
        try:
            values = np.array([float(cell.replace(",", ".") or "nan") for cell in cells])
        except ValueError:
            values = np.full(len(cells), np.inf)
        for index in np.flatnonzero(np.isinf(values)):
            number = number_in(cells[index])
            if cells[index] not in _EMPTY and (not number or number.unit not in ("", unit)):
                raise self.refusal(f"'{self.title(place)}' is {cells[index][:40]!r}, which is no number.", index)
            values[index] = number.value if number else np.nan
        return np.asarray(values * units.get(unit, 1))

    def _sorted_times(self, place: int) -> Values:
        """Sorts the rows too, and drops those without a time."""
        time = self._values(place, "time")
        timed = np.flatnonzero(np.isfinite(time))
        if len(timed) < 10:
            raise self.refusal(f"only {len(timed)} rows have a time, which is too few to fit.")
        if (np.diff(time[timed]) <= 0).all():  # newest first
            timed = timed[::-1]
        steps = np.diff(time[timed])
        usual = np.median(steps[steps > 0]) if steps.max() > 0 else 0.0
        if not 1e-4 <= usual <= 1 / SLOWEST_RATE:
            raise self.refusal(
                f"'{self.title(place)}' advances by {usual:.3g} s a row, and a log needs {SLOWEST_RATE} to 10,000 "
                "rows a second. If it is not in seconds, name its unit, as in 'time (ms)' or 'time (ns)'."
            )
        if len(back := timed[1:][steps < -JITTER]):
            raise self.refusal(f"'{self.title(place)}' goes back. Keep each run in a file of its own.", back[0])
        order = timed[np.argsort(time[timed], kind="stable")]
        self.rows = [self.rows[index] for index in order]
        return np.asarray(time[order] - time[order[0]])

    def command(self, place: int) -> Series:
        values = self._values(place, "command")
        if len(beyond := np.flatnonzero(np.abs(values) > 1.05)):
            title, cell = self.title(place), self.rows[beyond[0]].at(place)
            advice = "" if self.units[place] else f" If it is in percent, call the column '{title} (%)'."
            raise self.refusal(f"'{title}' is {cell}, which is more than a full command.{advice}", beyond[0])
        return Series(*np.compress(np.isfinite(values), [self.time, np.clip(values, -1, 1)], axis=1))

    def position(self, place: int, joint: str) -> Series:
        slides = joint == "J_TELE"
        values = self._values(place, "length" if slides else "angle")
        time, values = np.compress(np.isfinite(values), [self.time, values], axis=1)
        if len(values) < 2:
            return Series(time, values)
        start = abs(np.median(values[:9]))
        if not slides and (self.units[place] or np.percentile(np.abs(values), 99) < _TURN):
            values = np.unwrap(values)
        speed = brisk_speed(time, values)
        if not self.units[place] and (speed > FASTEST_JOINT or (start > _TURN and joint != "J_TURN")):
            title, (right, likely, unit) = self.title(place), ("m", "mm", "mm") if slides else ("rad", "degrees", "deg")
            raise self.refusal(
                f"'{title}' looks like {likely}: it starts {start:.3g} from zero and moves by up to {speed:.3g} a "
                f"second. Name its unit, as in '{title} ({unit})' or '{title} ({right})'."
            )
        return Series(time, values)

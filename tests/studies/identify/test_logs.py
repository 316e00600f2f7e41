"""Reading a log, however it was saved, and refusing one that cannot be trusted."""

import numpy as np
import pytest

import hardpan
from hardpan.errors import HardpanError
from hardpan.studies.identify.logs import read_log
from tests.builders.plant import write_log

TIME = np.arange(300) / 100
COMMAND = np.where(TIME > 1, 0.5, -0.25)
POSITION = 0.3 * TIME - 0.4
COLUMNS = {"time": TIME, "boom_command": COMMAND, "boom_position": POSITION}


@pytest.fixture(scope="module")
def machine():
    return hardpan.load_config(["machine=tracked_22t"]).machine


def assert_is_the_boom(log, rows=slice(None)):
    np.testing.assert_allclose(log.commands["J_BOOM"], [TIME, COMMAND], atol=1e-5)
    np.testing.assert_allclose(log.positions["J_BOOM"], [TIME[rows], POSITION[rows]], atol=1e-5)


@pytest.mark.parametrize(
    "columns",
    [
        {"Time": TIME + 1.7e9, "J_BOOM_command": COMMAND, "j_boom_Position": POSITION, "boom_position_error": TIME},
        {
            "time (ms)": 1e3 * TIME + 1.7e12,
            "boom_command (%)": 100 * COMMAND,
            "boom_position [deg]": np.degrees(POSITION),
        },
        {
            "timestamp_ns": 1e9 * TIME + 1.7e18,
            "boom_command_pct": 100 * COMMAND,
            "boom_position_deg": np.degrees(POSITION),
        },
        {"time [µs]": 1e6 * TIME, "Boom command %": 100 * COMMAND, "Boom position (°)": np.degrees(POSITION)},
        {heading: values[::-1] for heading, values in COLUMNS.items()},
    ],
    ids=["epoch and case", "brackets", "suffixes", "symbols", "newest first"],
)
def test_headings_name_the_units(columns, machine, tmp_path):
    assert_is_the_boom(read_log(write_log(tmp_path / "log.csv", columns), machine))


def test_a_spreadsheets_title_semicolons_decimal_commas_and_row_of_units_are_read(machine, tmp_path):
    path = write_log(tmp_path / "log.csv", COLUMNS | {"boom_position": np.degrees(POSITION)})
    header, rows = path.read_text().replace(",", ";").replace(".", ",").split("\n", 1)
    path.write_text(f"Boom test\n\n{header}\ns;-;deg\n{rows}", "utf-16")
    assert_is_the_boom(read_log(path, machine))


def test_an_empty_cell_costs_only_its_own_column_a_row(machine, tmp_path):
    path = write_log(tmp_path / "log.csv", COLUMNS | {"boom_position": np.where(np.arange(300) % 2, np.nan, POSITION)})
    path.write_text(path.read_text().replace(",\n", ",N/A\n", 3))
    assert_is_the_boom(read_log(path, machine), slice(None, None, 2))


def test_a_swing_angle_that_wraps_is_unwrapped(machine, tmp_path):
    columns = {"time": TIME, "swing_command": COMMAND, "swing_position": (2 + TIME + np.pi) % (2 * np.pi) - np.pi}
    log = read_log(write_log(tmp_path / "log.csv", columns), machine)
    np.testing.assert_allclose(log.positions["J_TURN"].values, 2 + TIME, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"boom_position": np.degrees(POSITION)}, "'boom_position' looks like degrees"),
        ({"boom_position": 40 + TIME}, "'boom_position' looks like degrees"),
        ({"boom_command": 100 * COMMAND}, r"line 2: 'boom_command' is -25.*'boom_command \(%\)'"),
        ({"time": 1e3 * TIME}, r"'time' advances by 10 s a row.*'time \(ms\)'"),
        ({"time": TIME % 2}, "line 202: 'time' goes back"),
        ({"time": None}, "no column 'time'"),
        ({"boom_position": None}, "'boom_command' needs a column 'boom_position'"),
        ({"J_BOOM_position": POSITION}, "'boom_position' and 'j_boom_position' are the same column"),
        ({"boom_position": None, "boom_position (gon)": POSITION}, "is in 'gon'"),
        ({"boom_position": np.where(TIME == 1, np.inf, POSITION)}, "line 102: 'boom_position' is 'inf'"),
        ({"boom_position": np.nan * TIME}, "no joint of tracked_22t has values"),
        ({heading: values[:3] for heading, values in COLUMNS.items()}, "only 3 rows"),
        ({"boom_command": None, "boom_position": None}, "needs a heading row"),
    ],
)
def test_a_bad_log_is_refused_with_its_line_or_column(changes, message, machine, tmp_path):
    columns = {heading: values for heading, values in (COLUMNS | changes).items() if values is not None}
    with pytest.raises(HardpanError, match=message):
        read_log(write_log(tmp_path / "log.csv", columns), machine)

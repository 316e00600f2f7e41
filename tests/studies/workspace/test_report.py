import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.report import plot, summarise_workspace, timelapse, write_workspace_report
from hardpan.studies.workspace.report.line import Line
from hardpan.viewing import palette
from hardpan.viewing.canvas import Box, Canvas, View
from tests.builders.workspaces import made_up_job
from tests.studies.workspace.survey.sites import laid_out

FAILING = {2: "time_out", 4: "desired_partial", 7: "depth_overshoot"}


def faults(station):
    """8 cm too high from 1203 to 1204, and 12 cm too deep from 1208 to 1208.5."""
    return 0.08 * (np.abs(station - 1203.5) < 0.5) - 0.12 * (np.abs(station - 1208.25) < 0.25)


def reported(workspace, settings, stopped="It ended."):
    files = write_workspace_report(workspace, settings, summarise_workspace(workspace, settings), stopped)
    return files["report"].read_text()


def cells_of(page, first):
    """The other cells of the table row that begins so."""
    (row,) = (line for line in page.splitlines() if line.startswith(f"| {first} |"))
    return row.strip("| ").split(" | ")[1:]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return made_up_job(tmp_path_factory.mktemp("job"), error=faults, failing=FAILING)


@pytest.fixture(scope="module")
def page(job):
    (job[0].folder / "as_built.tif").touch()
    return reported(*job, "<script>[x](y)")


def test_the_clock_counts_digging_swinging_dumping_and_driving(job):
    summary = summarise_workspace(*job)
    seconds = 8 * 9 + 4 * 6 + 12 * (5 + 10) + 3 * 12
    assert (summary["scoops"], summary["finishing_scoops"], summary["moves"]) == (12, 4, 3)
    assert (summary["working_seconds"], summary["hours"]) == (seconds, seconds / 3600)
    assert summary["m3_per_hour"] == pytest.approx(summary["removed_m3"] / summary["hours"])
    assert summary["cycle_seconds"]["bulk"] == {"dig": 9, "swing": 5, "dump": 10, "drive": 4.5, "total": 28.5}
    assert summary["cycle_seconds"]["finishing"]["total"] == 21
    assert summary["energy_j_per_m3"] == pytest.approx(1e5)


def test_a_time_out_is_a_failed_scoop_and_a_partial_is_none(job, page):
    summary = summarise_workspace(*job)
    assert (summary["failed_scoops"], summary["negatives"]) == (2, 1)
    assert cells_of(page, "7")[:4] == ["bulk", "1206.0", "0", "depth_overshoot"]
    assert "1 × time_out: it had not ended" in page


def test_the_verdict_comes_first(page):
    assert page.splitlines()[2].startswith(
        "**Not accepted.** Within 5 cm of the design: 87.5% of the area (90% needed)"
    )


def test_the_volumes_balance_from_the_design_to_the_heap(page):
    names = "Design", "less what is left", "plus over-dig", "Dug", "Carried", "Spoil"
    design, left, over = 1.4 * 11, 1.4 * 0.08, 1.4 * 0.5 * 0.12
    dug = design - left + over
    found = [float(cells_of(page, name)[0]) for name in names]
    assert found == pytest.approx([design, left, over, dug, dug, 1.25 * dug], abs=1e-3)
    assert f"The heap on the plan holds {1.25 * dug:.3f} m³" in page
    assert "plus the difference" not in page


def test_soil_that_went_missing_is_not_hidden(tmp_path):
    workspace, settings = made_up_job(tmp_path, 3)
    workspace.attempts[0] = workspace.attempts[0].model_copy(
        update={"bucket_m3": workspace.attempts[0].bucket_m3 - 0.2}
    )
    assert cells_of(reported(workspace, settings), "plus the difference") == ["\\-0.200", "not accounted for"]


def test_stretches_out_of_tolerance_are_given_by_station(job, page):
    assert cells_of(page, "1203.00") == ["1204.00", "too high", "8.0", "0.112"]
    assert cells_of(page, "1208.00") == ["1208.50", "too deep", "12.0", "0.084"]
    with (job[0].folder / "out_of_tolerance.csv").open() as file:
        assert [float(row["worst_m"]) for row in csv.DictReader(file)] == [0.08, -0.12]


def test_levels_and_coordinates_are_the_sites_own(job, page):
    stations, levels = np.loadtxt(job[0].folder / "final_surface.csv", delimiter=",", skiprows=1).T
    assert np.interp(1206, stations, levels) == pytest.approx(412 + 0.02 * 6 - 1, abs=1e-3)
    assert cells_of(page, "Line") == ["E 21500100.00 N 6780000.00 to E 21500100.00 N 6780012.00"]


def test_users_text_stays_text_and_the_as_built_is_linked(page):
    assert "<" not in page
    assert "[x](y)" not in page
    assert cells_of(page, "Finishing policy") == ["&lt;b&gt;grader&lt;/b&gt;"]
    assert "(as_built.tif)" in page


@pytest.mark.parametrize("length", [12, 420])
def test_the_plan_shows_a_fault_of_one_cell_at_its_station_and_on_its_side(tmp_path, length):
    site = made_up_job(tmp_path, length, lanes=4)[0].site
    surface, cell = site.target.copy(), np.searchsorted(site.x, -1.0)
    surface[-1, cell] += 0.2  # on the arm's left, which is the line's right
    canvas = Canvas(page := Box(0, 0, 400, 40), 400)
    view = View(canvas, page, Box(1200, -1, 1200 + length, 1))
    plot.draw_plan(view, Line(site, 0.05), surface, None, 0)
    found = np.argwhere((canvas.image() == palette.rgb(plot.FAR_HIGH)).all(axis=2))
    assert found.mean(axis=0) == pytest.approx(view.pixel(1207 - 0.525j), abs=1.5)


def test_the_time_lapse_has_a_frame_for_each_scoop_and_the_machine_moves_along(job, page):
    with Image.open(job[0].folder / "timelapse.gif") as gif:
        assert gif.n_frames == 13
        places = []
        for frame in (0, 6, 12):
            gif.seek(frame)
            plan = np.asarray(gif.convert("RGB"), dtype=int)[340:452]
            places.append(np.nonzero(np.abs(plan - palette.rgb(palette.PAINT)).sum(axis=2) < 12)[1].mean())
    assert (places[1] - places[0]) / (places[2] - places[0]) == pytest.approx(6 / 9, abs=0.03)


def test_a_long_job_gets_sheets_and_no_more_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(timelapse, "MOST_FRAMES", 5)
    page = reported(*made_up_job(tmp_path, 120, error=faults, machine="tracked_22t"))
    assert sorted(path.name for path in tmp_path.glob("sheets/*")) == [f"sheet_00{n}.png" for n in (1, 2, 3)]
    assert cells_of(page, "[1](sheets/sheet_001.png)")[:2] == ["1200 to 1250", "97.0%"]
    assert cells_of(page, "[3](sheets/sheet_003.png)")[:2] == ["1300 to 1350", "100.0%"]
    with Image.open(tmp_path / "timelapse.gif") as gif:
        assert gif.n_frames == 5


def test_an_undug_site_reports_without_the_pictures_of_earlier_work(tmp_path):
    workspace, settings = made_up_job(tmp_path, 3)
    workspace.attempts.clear()
    (tmp_path / "timelapse.gif").touch()
    assert "**Not accepted.**" in reported(workspace, settings)
    assert not (tmp_path / "timelapse.gif").exists()


def test_a_workspace_of_release_1_reports_what_it_recorded(tmp_path):
    workspace = Workspace(shutil.copytree(Path(__file__).parents[2] / "samples" / "workspace", tmp_path / "sample"))
    page = reported(workspace, settings := workspace.config().options.workspace)
    assert summarise_workspace(workspace, settings)["energy_j_per_m3"] is None
    assert cells_of(page, "Digging energy") == ["not measured"]
    assert "No spoil was recorded." in page
    assert (workspace.folder / "final_surface.csv").read_text().startswith("distance,height\n1.6250,")


def test_the_levels_under_a_section_give_a_walls_foot_at_either_rim():
    site = laid_out(
        "workspace.design.length=7.02", "workspace.design.entry_angle=1.57", "workspace.design.exit_angle=1.57"
    )[2]
    line = Line(site, 0.05)
    levels = [line.level_at(station, line.stations, line.section(site.target)) for station in (-1, 0, 3, 7.02, 8)]
    assert levels == pytest.approx([0, -0.6, -0.6, -0.6, 0])

"""Jobs along a line that need no map: a length, and files of stations."""

import logging

import numpy as np
import pytest

from hardpan.errors import HardpanError
from hardpan.studies.workspace.survey.preview import preview
from tests.studies.workspace.survey.sites import laid_out, line, volume

pytestmark = pytest.mark.slow

STATIONS = "station,elevation"
LENGTH = "workspace.design.length=42"


@pytest.mark.parametrize("machine", ["generic_14t", "mini_2t"])
def test_a_long_trench_has_its_trapezoids_volume_on_the_tasks_cells_and_room_to_stand_behind_it(machine):
    cfg, settings, site = laid_out(LENGTH, "workspace.design.exit_angle=0.7854", f"machine={machine}")
    depth, layout = settings.design.depth, cfg.task.map
    section = depth * (42 - depth * (np.sqrt(3) + 1) / 2)
    assert volume(site) == pytest.approx(cfg.machine.bucket.width * section, rel=1e-3)
    stations = site.frame.station(site.x)
    assert np.interp([41.9, 0.1], stations[::-1], site.target[0, ::-1]) == pytest.approx([-0.1, -0.0577], abs=1e-3)
    assert stations.max() >= 42 + cfg.task.rules.max_reach + cfg.machine.footing - layout.cell
    np.testing.assert_allclose((site.x - layout.near) / layout.cell % 1, 0.5, atol=1e-6)


def test_a_survey_alone_is_followed_from_its_first_station(csv):
    site = laid_out(csv("survey", "1+200,412 1+250,414", STATIONS), LENGTH)[2]
    assert (site.frame.first_station, site.frame.datum) == pytest.approx((1200, 412), abs=1e-3)
    at = np.abs(site.frame.station(site.x) - 1225).argmin()
    assert (site.ground[0, at], site.target[0, at]) == pytest.approx((1, 0.4), abs=2e-3)
    assert site.beside is None


@pytest.mark.parametrize("first", [0, 1200])
@pytest.mark.parametrize("length", [6, 42])
def test_a_target_that_one_spot_cannot_dig_is_read_as_stations(csv, caplog, first, length):
    caplog.set_level(logging.INFO, "hardpan")
    survey = csv("survey", f"{first - 5},412 {first + 50},412", STATIONS)
    target = csv("target", f"{first},412 {first + 2},411 {first + length - 2},411 {first + length},412", STATIONS)
    site = laid_out(survey, target)[2]
    assert volume(site) == pytest.approx(1.4 * (length - 2), rel=1e-3)
    assert (site.frame.first_station, site.frame.length) == (first, length)
    assert [record.levelname for record in caplog.records] == ["INFO"]
    assert f"these {length} m" in caplog.text


def test_stations_within_reach_are_still_dug_from_one_spot(csv):
    assert laid_out(csv("target", "0,0 3,0 4,-0.5 6,0 42,0", STATIONS))[2].frame is None


def test_one_long_section_serves_as_survey_and_as_target(csv):
    rows, header = "0,50,50 2,50,49 18,50,49 20,50,50", "chainage,ground level,design level"
    assert volume(laid_out(csv("survey", rows, header), csv("target", rows, header))[2]) == pytest.approx(
        1.4 * 18, rel=1e-3
    )


def test_a_wall_is_kept_with_a_warning_of_its_wedge(csv, caplog):
    site = laid_out(csv("survey", "0,50 20,51", STATIONS), csv("target", "0,1 20,1", "station,depth"))[2]
    assert volume(site) == pytest.approx(1.4 * 20, rel=1e-3)
    assert "at station 0.0 m and station 20.0 m" in caplog.text
    assert "That alone fails the job: 91% within tolerance, and an RMSE of 0.18 m" in caplog.text


@pytest.mark.parametrize(
    ("more", "place"),
    [(LENGTH, "station 0.2 m"), ("workspace.finish_policy=scripted:grade", "6.2 m from the turn axis")],
)
def test_every_machine_that_moves_warns_of_a_steep_ramp(caplog, more, place):
    laid_out(more)
    assert not caplog.text
    laid_out(more, "workspace.design.entry_angle=1.3")
    assert f"steeper than 1:1 at {place}." in caplog.text


def test_a_depth_that_the_ramps_do_not_reach_is_pointed_out(caplog):
    laid_out("workspace.design.length=4", "workspace.design.depth=1")
    assert not caplog.text
    laid_out("workspace.design.length=2", "workspace.design.depth=1")
    assert "its ramps meet 0.56 m down" in caplog.text


def test_a_line_may_keep_its_quotes():
    assert laid_out("workspace.line='[[-3, 0], [0, 4]]'")[2].frame.length == 5


@pytest.mark.parametrize(
    ("idle", "useful"),
    [
        (["workspace.design.near=3.5", LENGTH], []),
        (["workspace.margin=0.2", LENGTH], [LENGTH, "policy=scripted:dig", "finish_policies=[null,scripted:grade]"]),
        (["workspace.planner.reach=4", LENGTH], []),
        (["workspace.planner.reach=4", "workspace.finish_policy=scripted:grade"], []),
        (["workspace.travel_speed=1"], [LENGTH]),
    ],
)
def test_a_key_is_refused_only_where_it_has_no_effect(cli, idle, useful):
    assert f"{idle[0].partition('=')[0]} has no effect" in cli.refusal("mode=workspace", "dry_run=true", *idle)
    assert cli("mode=workspace", "dry_run=true", idle[0], *useful).code == 0


def test_a_target_that_turns_out_to_be_a_line_has_no_use_for_a_reach(cli, csv):
    target = csv("target", "3,0 4,-0.5 14,-0.5 15,0")
    assert "has no effect" in cli.refusal("mode=workspace", "dry_run=true", target, "workspace.planner.reach=4")


def test_depth_counts_from_where_the_machine_stands(csv):
    trench = LENGTH, "workspace.design.depth=2.8"
    laid_out(csv("survey", "0,50 60,38", STATIONS), *trench)
    with pytest.raises(HardpanError, match=r"too deep: at station .* generic_14t digs 3\.\d\d m deep at most"):
        laid_out(csv("survey", "0,50 60,62", STATIONS), *trench)


@pytest.mark.parametrize(
    ("survey", "target", "more", "message"),
    [
        ("0,50 30,50", None, [LENGTH], "covers the stations 0 to 30 m, and the line runs off the survey"),
        ("0,50 30,50", "0,49 40,49", [], "runs off the survey"),
        ("0,50 50,50", "0,50.5 40,51", [], r"nowhere below the ground along the line\. It is 0\.50 m above"),
        (None, "0,412 2,411 40,412", [], "Without workspace.survey"),
        ("0,412 50,412", "0,0 2,-1 40,0", [], "too deep.* one datum"),
        ("0,50 20,50 30,56 60,56", None, [LENGTH], "slopes by 31° at station 2"),
        (None, "0,-1 42000,-1", [], r"42000 m long.* 'station \(mm\)'"),
        (None, None, [LENGTH, "workspace.design.depth=5"], "workspace.design is too deep"),
        ("1200,50 1300,50", None, [line()], "unclear where they meet"),
        (None, None, [LENGTH, line()], "design.length conflicts with line"),
        (None, "0,-1 42,-1", [LENGTH], "design.length conflicts with target"),
        (None, None, ["workspace.line=[[0,0],[5,5],[9,0]]"], "a line is two points"),
        (None, None, ["workspace.line=[[8.54,47.37],[8.541,47.37]]"], "not degrees"),
        (None, None, ["workspace.line=[[0,0],[0,6000]]"], "a job is 0.5 to 5000 m"),
        (None, None, ["workspace.design.far=12"], "With workspace.design.length, the machine moves"),
    ],
)
def test_what_cannot_be_dug_is_refused(csv, survey, target, more, message):
    files = [csv(key, rows, STATIONS) for key, rows in (("survey", survey), ("target", target)) if rows]
    with pytest.raises(HardpanError, match=message):
        laid_out(*files, *more)


@pytest.mark.parametrize(
    ("more", "section"), [([], 0.6 * 2.361), ([LENGTH], 0.6 * 40.961)], ids=["from one spot", "along a line"]
)
def test_a_dry_run_gives_the_volume_without_a_policy_and_writes_nothing(cli, more, section):
    assert cli.json("mode=workspace", "dry_run=true", *more) == {"design_m3": pytest.approx(1.4 * section, rel=1e-3)}
    assert not cli.output_root.exists()


def test_a_dry_run_shows_the_section_in_the_sites_stations_and_heights(csv, caplog):
    caplog.set_level(logging.INFO, "hardpan")
    preview(laid_out(csv("survey", "1200,412 1250,414", STATIONS), LENGTH)[2], "generic_14t")
    assert ["1225.00", "413.00", "412.40", "0.60"] in [row[:4] for row in caplog.records[0].msg.rows]


@pytest.mark.parametrize("policy", ["policy=bundled:field", "workspace.finish_policy=bundled:grading"])
def test_a_dry_run_takes_the_policys_machine(cli, policy):
    of_policy = cli.json("mode=workspace", "dry_run=true", LENGTH, policy)
    assert of_policy["design_m3"] == pytest.approx(volume(laid_out(LENGTH, "machine=tracked_22t")[2]))


def test_a_dry_run_refuses_the_finisher_that_the_job_would(cli):
    crew = "policy=bundled:fee_excavation", "workspace.finish_policy=bundled:grading"
    assert cli.refusal("mode=workspace", "dry_run=true", *crew) == cli.refusal("mode=workspace", *crew)

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from hardpan.config import load_config
from hardpan.policies.scripted import ScriptedPolicy
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.layout import lay_out_site, with_map_for
from hardpan.studies.workspace.planning.moving import MovingPlanner
from hardpan.studies.workspace.scoop import Digger
from hardpan.studies.workspace.site import measure_earthwork, no_steeper
from hardpan.studies.workspace.spoil import heaped
from tests.builders.cli import Cli

pytestmark = pytest.mark.slow

BUNDLED = ("mode=workspace", "policy=bundled:field", "workspace.finish_policy=bundled:grading", "seed=10")
GRADIENT, SWELL = 0.04, 0.25


@pytest.fixture(scope="module")
def trench(tmp_path_factory):
    """9 m long and 1 m deep, in ground that rises along it."""
    folder = tmp_path_factory.mktemp("trench")
    (folder / "ground.csv").write_text(f"station,elevation\n0,412\n30,{412 + 30 * GRADIENT}\n")
    design = "workspace.design.length=9", "workspace.design.depth=1", f"workspace.survey={folder / 'ground.csv'}"
    done = Cli(folder).json(*BUNDLED, *design)
    return done, Workspace(Path(done["workspace"]))


def planner_for(*overrides):
    cfg = load_config(["mode=workspace", *overrides])
    cfg = with_map_for(cfg, (settings := cfg.options.workspace).design)
    site = lay_out_site(cfg, settings)
    return cfg, site, MovingPlanner(cfg, settings, site, None)


def test_a_trench_longer_than_the_arm_is_finished_to_grade(trench):
    done, workspace = trench
    error = (workspace.surface() - workspace.site.target)[workspace.site.target < workspace.site.ground]
    assert (done["accepted"], done["tolerance_m"], done["stopped"]) == (True, 0.05, "The design is met.")
    assert np.mean(np.abs(error) <= 0.05) >= 0.95 and np.sqrt(np.mean(error**2)) <= 0.03
    assert done["moves"] == len({scoop.stand_x_m for scoop in workspace.scoops}) - 1 >= 4


def test_the_machine_only_backs_and_stands_on_undug_ground_at_its_height(trench):
    workspace = trench[1]
    site, footing = workspace.site, workspace.config().machine.footing
    surface, firm = site.ground.copy(), site.ground.copy()
    assert np.all(np.diff([scoop.stand_x_m for scoop in workspace.scoops]) <= 0)
    for scoop in workspace.scoops:
        workspace.patch_of(scoop).lay_on(surface, firm)
        reach = site.x - scoop.stand_x_m
        assert np.array_equal(surface[:, reach < footing], site.ground[:, reach < footing])
        dug = surface[0] < site.ground[0]
        assert np.all(reach[dug] - footing >= scoop.stand_height_m - surface[0, dug])
        assert scoop.stand_height_m == pytest.approx(GRADIENT * site.frame.station(scoop.stand_x_m), abs=0.01)


def test_bulk_digging_takes_most_of_the_soil_and_never_goes_below_the_design(trench):
    done, workspace = trench
    bulk = [scoop for scoop in workspace.scoops if not scoop.finishing]
    assert {scoop.policy for scoop in bulk} == {"bundled:field"}
    assert {scoop.policy for scoop in workspace.scoops if scoop.finishing} == {"bundled:grading"}
    assert sum(scoop.removed_m3 for scoop in bulk) > 0.6 * done["design_m3"]
    assert sum(max(scoop.overdug_m3, 0) for scoop in bulk) < 0.003 * done["design_m3"]


def test_what_left_the_trench_lies_swelled_beside_it(trench):
    done, workspace = trench
    site, surface, firm = workspace.site, workspace.surface(), workspace.firm()
    gone = site.cell_area * float(np.sum((site.ground - firm) * (1 + SWELL) - (surface - firm), dtype=float))
    before, after = heaped(site, workspace.scoops)
    heap = after.heights - before.heights
    assert [done["spoil_m3"], 0.25**2 * heap.sum()] == pytest.approx([gone, gone], rel=1e-3)
    assert before.y[heap.any(axis=1)].min() > 1.25 / 2 + 0.6


def test_the_clock_counts_swinging_dumping_and_driving(trench):
    done, workspace = trench
    scoops = workspace.scoops
    driven = scoops[0].stand_x_m - scoops[-1].stand_x_m
    assert sum(scoop.drive_seconds for scoop in scoops) == pytest.approx(driven / 0.8 + 3 * done["moves"])
    assert all(1 < scoop.swing_seconds < 5 for scoop in scoops)
    seconds = sum(scoop.seconds + scoop.swing_seconds + 10 + scoop.drive_seconds for scoop in scoops)
    assert done["hours"] == pytest.approx(seconds / 3600)


def test_an_attempt_stores_only_the_ground_within_reach(trench):
    workspace = trench[1]
    assert np.load(workspace.folder / workspace.scoops[3].map_file)["surface"].shape == (1, 128)
    assert len(workspace.site.x) > 250


def test_going_back_to_an_earlier_stand_repeats_the_job(cli, trench, tmp_path):
    done, workspace = trench
    folder = shutil.copytree(workspace.folder, tmp_path / "copy")
    again = cli.json("mode=workspace", f"resume={folder}", "from_scoop=7")
    assert (again["scoops"], again["attempts"], again["hours"]) == (
        done["scoops"],
        2 * done["scoops"] - 7,
        done["hours"],
    )
    assert np.array_equal(Workspace(folder).surface(), workspace.surface())


def test_another_length_is_refused_with_a_command_that_digs_it_from_the_ground_that_is_left(cli, trench):
    done = trench[0]
    refusal = cli.refusal("mode=workspace", f"resume={done['workspace']}", "workspace.design.length=12")
    anew = cli.json(*shlex.split(refusal[refusal.index("mode=workspace") :]), "dry_run=true")
    assert 0 < anew["design_m3"] < 12 * 1.25


def test_a_pit_is_finished_in_strips(cli):
    done = cli.json(*BUNDLED, "workspace.design.width=3.5")
    assert done["accepted"]
    assert {scoop.stand_y_m for scoop in Workspace(Path(done["workspace"])).scoops} == {-1.25, 0, 1.25}


@pytest.mark.parametrize("machine", ["generic_14t", "tracked_22t", "tracked_12t", "mini_2t"])
def test_every_machine_covers_a_line_without_a_gap_and_digs_from_a_later_stand(machine):
    cfg, site, planner = planner_for(f"machine={machine}", "workspace.design.length=20", "soil=soft")
    far, near = (
        np.array([stand.window.x + getattr(stand, end) for stand in planner.stands]) for end in ("far", "near")
    )
    dug = site.x[site.target[0] < site.ground[0]]
    assert far[0] > dug.max() and near[-1] < dug.min()
    np.testing.assert_allclose(far[1:], near[:-1], atol=site.x[1] - site.x[0])

    # Dug so far, the first stands are undermined or have nothing to do.
    surface = np.where(site.x > far[3], site.target, site.ground)
    planned = next(planner.options(surface, []))
    assert planned.window.x <= planner.stands[2].window.x
    scoop = Digger(cfg, ScriptedPolicy("dig")).dig(planned, surface, surface, 1)
    removed = site.cell_area * (surface[:, scoop.patch.cells] - scoop.patch.surface).sum()
    assert removed == pytest.approx(scoop.bucket_m3, abs=1e-4)
    assert removed > 0.3 * cfg.machine.bucket.capacity


def test_a_job_that_ends_with_wedges_says_that_they_lie_at_walls():
    _, site, planner = planner_for(
        "workspace.design.length=9", "workspace.design.depth=0.875", "workspace.design.exit_angle=1.57"
    )
    best = no_steeper(site.target, site.x[1] - site.x[0])
    for surface, high in ((best, "0.8"), (site.ground, "8.9")):
        reason = planner.why_stopped(measure_earthwork(site, surface, 0.05), surface, [])
        assert f"Along {high} m of it" in reason and "Of that, 0.8 m lie at walls steeper than 1:1" in reason


def test_a_hard_spot_stays_where_it_is_when_the_machine_moves():
    cfg, site, planner = planner_for("soil_model=field", "soil=hard_spots", "workspace.design.length=20")
    digger, places = Digger(cfg, ScriptedPolicy("dig")), []
    for stand in planner.stands[2:4]:
        surface = np.where(site.x > stand.window.x + stand.far, site.target, site.ground)
        planned = next(planner.options(surface, []))
        digger.dig(planned, surface, surface, 1)
        places.append(digger._env.sim.inclusions["low"][0, :, 0].numpy() + planned.window.x)
    moved = np.abs(places[0] - places[1])
    assert np.all(np.isclose(moved, 0, atol=1e-4) | np.isclose(moved, 128 * 0.05, atol=1e-4))


def test_a_policy_that_digs_nothing_is_not_carried_along_the_whole_line(cli):
    done = cli.json("mode=workspace", "policy=scripted:idle", "workspace.design.length=400", "task.episode_seconds=1")
    assert done["stopped"].startswith("No progress")
    assert (done["scoops"], done["failed_scoops"], done["moves"]) == (16, 16, 2)


def test_a_finisher_for_another_machine_is_refused_before_anything_is_written(cli):
    command = "mode=workspace", "policy=bundled:fee_excavation", "workspace.finish_policy=bundled:grading"
    assert "bundled:grading does not fit" in cli.refusal(*command)
    assert not cli.output_root.exists()


def test_a_script_digs_in_the_world_of_a_trained_finisher(cli):
    command = "mode=workspace", "policy=scripted:dig", "workspace.finish_policy=bundled:grading"
    cfg = Workspace(Path(cli.json(*command, "workspace.max_scoops=1")["workspace"])).config()
    assert (cfg.machine.name, cfg.soil_model.name, cfg.task.rules.max_reach) == ("tracked_22t", "field", 8.62)

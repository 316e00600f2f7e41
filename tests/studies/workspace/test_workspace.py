import csv
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from hardpan.config import load_config
from hardpan.policies.base import Actor
from hardpan.policies.scripted import ScriptedPolicy
from hardpan.runs.folder import open_run
from hardpan.studies.workspace.digging import dig_workspace
from hardpan.studies.workspace.folder import Workspace, holding
from hardpan.studies.workspace.layout import lay_out_site
from hardpan.studies.workspace.maps import read_map
from hardpan.studies.workspace.scoop import Digger
from tests.builders.checkpoints import untrained_run
from tests.builders.cli import Cli
from tests.builders.configs import write_config
from tests.builders.envs import SHARED_TURN
from tests.builders.page_examples import run_examples

pytestmark = pytest.mark.slow

DIG = ("mode=workspace", "policy=scripted:dig", "soil=soft")
SHORT = (*DIG, "workspace.max_scoops=3")
SAMPLE = Path(__file__).parents[2] / "samples" / "workspace"

# Dies between the second attempt's map and the ledger that would show it.
KILLED = """
import os, signal, sys
from hardpan.cli.main import main
from hardpan.runs.folder import open_run
from hardpan.studies.workspace.folder import Workspace
write = Workspace.write_ledger
Workspace.write_ledger = lambda self: os.kill(os.getpid(), signal.SIGKILL) if len(self.attempts) == 2 else write(self)
main(sys.argv[1:])
"""


def rows_of(document):
    with Path(document["scoop_ledger"]).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def final_surface(document):
    return read_map(Path(document["final_surface"]))[1]


def assert_balanced(document):
    """From the stored arrays alone."""
    folder = Path(document["workspace"])
    for row in rows_of(document):
        before, after = (
            np.load(folder / name) for name in (f"maps/attempt_{int(row['from_attempt']):04}.npz", row["map_file"])
        )
        area = 0.05 * (1.4 if len(after["y"]) == 1 else 0.35)
        gone = area * (before["surface"] - after["surface"]).sum()
        left = [area * np.maximum(maps["surface"] - maps["target"], 0).sum() for maps in (before, after)]
        found = [
            float(row[f"{key}_m3"]) for key in ("removed", "bucket", "remaining_before", "remaining_after", "overdug")
        ]
        assert found == pytest.approx([gone, gone, *left, gone - (left[0] - left[1])], abs=1e-4)
    kept = sum(float(row["removed_m3"]) for row in rows_of(document) if row["kept"] == "1")
    assert kept == pytest.approx(document["removed_m3"], abs=1e-6)
    assert document["remaining_m3"] == pytest.approx(document["design_m3"] - kept + document["overdig_m3"])


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("left alone")).json(*SHORT)


@pytest.fixture
def copy(left_alone, tmp_path):
    return shutil.copytree(left_alone["workspace"], tmp_path / "moved here")


@pytest.mark.parametrize("policy", ["scripted:dig", "bundled:fee_excavation"])
def test_nine_tenths_of_a_trench_in_soft_soil_come_out_and_the_ledger_balances(cli, policy):
    done = cli.json("mode=workspace", f"policy={policy}", "soil=soft", "workspace.planner.patience=2")
    site = read_map(Path(done["final_surface"]))[0]
    assert (site.ground - site.target).max() == pytest.approx(0.6)
    assert done["remaining_m3"] <= 0.1 * done["design_m3"]
    assert done["scoops"] >= 0.9 * done["design_m3"] / 0.6
    assert_balanced(done)
    hours = sum(float(row["seconds"]) + 10 for row in rows_of(done)) / 3600
    assert done["m3_per_hour"] == pytest.approx(done["removed_m3"] / hours, rel=1e-4)
    assert Path(done["picture"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("task", ["task=fee_excavation", SHARED_TURN])
def test_a_pit_is_dug_on_several_bearings_and_its_walls_stand(cli, task):
    done = cli.json(*SHORT, task, "workspace.design.width=2.8")
    assert len({row["aim_bearing_rad"] for row in rows_of(done)}) > 1
    assert done["removed_m3"] > 1.5
    assert not final_surface(done)[[0, -1]].any()
    assert_balanced(done)


def test_it_stops_once_the_users_own_design_is_met(cli, tmp_path):
    target = tmp_path / "tranchée =2.csv"
    target.write_text("Distance (m);Height (cm)\n6,2;0\n5,6;-20\n4;-20\n3,4;0\n", encoding="utf-16")
    done = cli.json(*DIG, f"workspace.target={target}", "workspace.tolerance=0.1", "workspace.max_scoops=3")
    assert done["design_m3"] == pytest.approx(1.4 * 0.2 * 2.2, rel=1e-3)
    assert (done["accepted"], done["stopped"]) == (True, "The design is met.")
    target.unlink()
    assert cli.json("mode=workspace", f"resume={Path(done['workspace']).name}") == done


def test_it_stops_and_says_why_when_scoops_make_no_progress(cli):
    done = cli.json("mode=workspace", "policy=scripted:idle", "workspace.planner.patience=3")
    assert (done["scoops"], done["removed_m3"], done["accepted"]) == (3, 0, False)
    assert "No progress" in done["stopped"]
    assert "3 time_out" in Path(done["report"]).read_text()
    assert all((Path(done["workspace"]) / row["map_file"]).is_file() for row in rows_of(done))


@pytest.mark.parametrize(
    ("far_height", "expected"),
    [(-0.8, "Nothing is left to dig, but"), (0, "No progress is possible: no start within")],
)
def test_ground_that_is_too_deep_is_told_from_soil_out_of_reach(far_height, expected):
    site = lay_out_site(cfg := load_config(["mode=workspace"]), cfg.options.workspace)
    settings = cfg.updated({"workspace.planner.reach": 3.6}).options.workspace
    workspace = Mock(site=site, scoops=[], **{"journal.segments": []})
    workspace.surface.return_value = np.where(
        site.x < 5, site.target - 0.08, np.maximum(far_height, site.target - 0.08)
    )
    assert dig_workspace(workspace, settings, Digger(cfg, ScriptedPolicy("dig")), None).startswith(expected)


def test_soil_that_is_spilled_is_not_counted_as_dug(cli):
    done = cli.json("mode=workspace", "policy=scripted:spill", "soil=soft", "workspace.max_scoops=1")
    assert float(rows_of(done)[0]["spilled_m3"]) > 0.3
    assert done["removed_m3"] < 0.05
    assert_balanced(done)


def test_a_scoop_that_goes_invalid_is_recorded_and_spoils_no_map(cli, monkeypatch):
    def broken(self, env):
        return Actor(env, lambda _, memory: (torch.full((1, 4), torch.nan), memory))

    monkeypatch.setattr(ScriptedPolicy, "for_env", broken)
    done = cli.json(*DIG, "workspace.max_scoops=1")
    assert rows_of(done)[0]["outcome"] == "invalid_state"
    assert not final_surface(done).any()


def test_a_job_killed_midway_ends_the_same_as_one_left_alone(cli, left_alone, tmp_path):
    folders = f"output_root={cli.output_root}", f"ledger_dir={cli.ledger_dir}"
    killed = subprocess.run([sys.executable, "-c", KILLED, *SHORT, *folders], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    (folder,) = (cli.output_root / "workspaces").iterdir()
    assert len(list(folder.glob("maps/*.npz"))) == 3
    elsewhere = shutil.copytree(folder, tmp_path / "elsewhere")

    typed_again, by_name = cli.json(*SHORT), cli.json("mode=workspace", f"resume={elsewhere}")
    assert typed_again["workspace"] == str(folder)
    for resumed in (typed_again, by_name):
        for key in ("scoop_ledger", "final_surface"):
            assert Path(resumed[key]).read_bytes() == Path(left_alone[key]).read_bytes()


def test_going_back_keeps_every_attempt_and_the_users_notes(cli, left_alone, copy):
    notes = {"problem": "=HYPERLINK(1) | too <deep>", "change": "a scraper", "reason": "thin cuts, é"}
    typed = "policy=scripted:scrape", "workspace.max_scoops=2", *(f"{key}={text}" for key, text in notes.items())
    done = cli.json("mode=workspace", f"resume={copy}", "from_scoop=1", *typed)
    rows = rows_of(done)
    assert [(row["scoop"], row["kept"]) for row in rows] == [("1", "1"), ("2", "0"), ("3", "0"), ("2", "1")]
    assert (rows[-1]["from_attempt"], rows[-1]["policy"], done["scoops"]) == ("1", "scripted:scrape", 2)
    assert {key: rows[-1][key] for key in notes} == notes | {"problem": "'" + notes["problem"]}
    assert_balanced(done)
    page = (copy / "scoop_ledger.md").read_text()
    assert r"HYPERLINK(1) \| too &lt;deep&gt;" in page
    assert "`workspace.max_scoops=2`" in page
    assert Workspace(copy).segment.config["soil"]["name"] == "soft"


def test_going_back_with_nothing_changed_repeats_the_same_scoops(cli, left_alone, copy):
    done = cli.json("mode=workspace", f"resume={copy}", "from_scoop=2")
    assert (done["scoops"], done["attempts"]) == (3, 4)
    assert np.array_equal(final_surface(done), final_surface(left_alone))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["from_scoop=5"], "scoops 0 (undug) to 3"),
        (["workspace.design.depth=0.8"], "keeps its design"),
        (["machine.bucket.width=1.2"], "keeps its design"),
        (["policy=scripted:digg"], "Did you mean 'dig'"),
    ],
)
def test_a_refused_change_leaves_the_workspace_as_it_was(cli, copy, arguments, message):
    journal = (copy / "workspace.json").read_bytes()
    assert message in cli.refusal("mode=workspace", f"resume={copy}", *arguments)
    assert (copy / "workspace.json").read_bytes() == journal


def test_a_workspace_in_use_or_with_a_map_missing_is_refused(cli, copy):
    with holding(copy):
        assert "Another process" in cli.refusal("mode=workspace", f"resume={copy}")
    (copy / "maps" / "attempt_0002.npz").unlink()
    assert "attempt_0002.npz" in cli.refusal("mode=workspace", f"resume={copy}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mode=workspace"], "needs policy="),
        (["mode=workspace", "resume=nowhere"], "no such workspace"),
        ([*DIG, "from_scoop=1"], "from_scoop needs resume="),
        ([*DIG, "sim.update_heights=false"], "sim.update_heights=false"),
        ([*DIG, "workspace.design.far=9"], "works from 2 to 7.5 m"),
        ([*DIG, "workspace.design.width=1"], "narrower than the bucket"),
        ([*DIG, "workspace.design.entry_angle=45"], "entry_angle"),
        ([*DIG, "workspace.target=no.csv"], "no profile file at no.csv"),
        ([*DIG, "workspace.target=no.csv", "workspace.design.depth=1"], "has no effect"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, arguments, message):
    assert message in cli.refusal(*arguments)
    assert not cli.output_root.exists()


def test_the_sample_workspace_opens():
    workspace = Workspace(SAMPLE)
    assert [(attempt.scoop, attempt.outcome) for attempt in workspace.scoops] == [(1, "desired_full")]
    assert workspace.surface().min() < -0.1


def test_the_sample_workspace_goes_on_with_its_machine_and_task_under_the_stored_names(cli, tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "sample")
    done = cli.json("mode=workspace", f"resume={folder}", "workspace.max_scoops=2")
    assert [(row["scoop"], row["leg"]) for row in rows_of(done)] == [("1", "1"), ("2", "2")]
    assert json.loads((folder / "workspace.json").read_text())["legs"][1]["changed"] == ["workspace.max_scoops=2"]
    assert "## Segment 2" in (folder / "scoop_ledger.md").read_text()


@pytest.mark.parametrize("dry_run", ["true", "false"])
def test_resuming_refuses_another_design_and_an_idle_key(cli, tmp_path, dry_run):
    resume = "mode=workspace", f"resume={shutil.copytree(SAMPLE, tmp_path / 'sample')}", f"dry_run={dry_run}"
    assert "keeps its design" in cli.refusal(*resume, "workspace.design.length=9")
    assert "has no effect" in cli.refusal(*resume, "workspace.margin=0.2")


def test_a_policy_brings_its_own_machine_and_geometry_and_the_workspace_keeps_them(cli, tmp_path):
    own = "machine.name=narrow", "machine.bucket.width=1.0", "task.rules.max_reach=7"
    policy = f"policy={untrained_run(tmp_path, [1], *own).checkpoint_path(1)}"
    assert "works from 2 to 7 m" in cli.refusal("mode=workspace", policy, "workspace.design.far=7.2")
    begun = cli.json("mode=workspace", policy, "workspace.max_scoops=1")
    assert begun["design_m3"] == pytest.approx(1.0 * 0.6 * (3.4 - 0.6 / np.tan(np.pi / 6)), rel=1e-3)

    resume = "mode=workspace", f"resume={begun['workspace']}"
    assert cli.json(*resume) == begun
    other = cli(*resume, "policy=bundled:fee_excavation")
    assert other.code == 0
    assert "trained on another machine" in other.err
    workspace = Workspace(Path(begun["workspace"]))
    assert [len(segment.changed) for segment in workspace.journal.segments] == [0, 1]
    assert (workspace.config().machine.name, workspace.config().task.rules.max_reach) == ("narrow", 7)


def own_task(folder, *outcomes):
    ends = ", ".join(["invalid_state", *outcomes, "time_out"])
    write_config(folder, "task/own.yaml", f"defaults: [fee_excavation, _self_]\nname: own\nterminations: [{ends}]\n")
    return "--config-dir", folder, "task=own"


def test_a_task_without_scoops_is_refused(cli, tmp_path):
    task = own_task(tmp_path, "{name: touched, func: depth_overshoot, kind: success}")
    assert "dug in scoops, and the task own has none" in cli.refusal(*DIG, *task)
    assert not cli.output_root.exists()


@pytest.mark.parametrize(("kind", "negatives"), [("success", 0), ("truncation", 0), ("negative", 1)])
def test_the_task_decides_which_outcomes_are_negative(cli, tmp_path, kind, negatives):
    task = own_task(tmp_path, f"{{name: lifted, func: desired_full, kind: {kind}}}", "desired_full")
    outcome = cli(*DIG, *task, "workspace.max_scoops=1", "json=true")
    assert (rows_of(outcome.json)[0]["outcome"], outcome.json["negatives"]) == ("lifted", negatives)
    assert f"To go back: python -m app --config-dir {tmp_path} mode=workspace" in outcome.err


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("terrain.md")
    run_examples("jobs.md")
    assert list(tmp_path.glob("outputs/workspaces/*/report.md"))
    (tuned,) = tmp_path.glob("outputs/runs/*")
    assert open_run(tuned, tmp_path / "outputs").info().parent == "bundled:fee_excavation"

"""bundled:grading is tested on the task, ground and world that it was made for, in every mode."""

from pathlib import Path

import numpy as np
import pytest

import hardpan
from hardpan.evaluation.contracts import describe_case
from hardpan.evaluation.results import read_result
from hardpan.evaluation.setting import settled
from tests.builders.cli import Cli
from tests.builders.robot import dig, robot_for

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*torch.jit")]

POLICY = "policy=bundled:grading"
SMALL = ("contract.num_envs=64", "contract.steps=150", "contract.robustness=false", "threads=1")


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("grading"))


@pytest.fixture(scope="module")
def result_file(cli):
    return Path(cli.json("mode=benchmark", POLICY, "cases=[default]", *SMALL)["results"][0])


def test_it_finishes_to_grade_on_its_own_suite(result_file):
    result = read_result(result_file)
    contract, summary = result["contract"], result["summary"]
    assert (contract["task"], contract["name"], result["suite"]) == ("grading", "field", "grading")
    assert summary["finished_rmse_m"] == pytest.approx(np.mean([one["finished_rmse_m"] for one in result["episodes"]]))
    assert summary["finished_rmse_m"] < 0.018 and summary["success_rate"] > 0.9
    assert "Finished error" in (result_file.parent / "report.md").read_text()


def test_a_single_case_is_on_the_tasks_own_ground():
    trained = hardpan.load_policy("bundled:grading").config
    cfg = settled(hardpan.load_config(["mode=benchmark", "suite=single", "soil=soft"]), trained)
    case = describe_case(cfg, "single")
    assert (case["soil"]["name"], case["headline"]) == ("soft", "finished_rmse_m")
    assert case["terrain"]["design"]["depth"][1] == pytest.approx(3.5, abs=0.02)


def test_an_episode_that_fails_counts_with_the_ground_that_it_left():
    cfg = hardpan.load_config(["mode=benchmark", "task=grading", "cases=[default]", *SMALL])
    summary = hardpan.evaluate("scripted:idle", cfg)["default"]["summary"]
    assert (summary["time_out_rate"], summary["over_dug_m"]) == (1, 0)
    assert summary["finished_rmse_m"] > summary["left_over_m"] > 0.04


def test_a_scoop_has_no_finished_error_and_is_not_ranked_by_one(cli):
    assert "Add task=grading" in cli.refusal("mode=benchmark", "policy=scripted:dig", "suite=grading", *SMALL)
    result = hardpan.evaluate("scripted:idle", hardpan.load_config(["mode=benchmark", "contract=verify"]))["default"]
    assert result["summary"]["finished_rmse_m"] is None


def test_its_results_are_diagnosed(cli, result_file):
    assert "of 64 episodes succeeded" in cli("mode=diagnose", f"results={result_file}").out


def test_the_audit_sets_the_shortcuts_against_the_script(cli):
    audit = cli.json("mode=reward_audit", "task=grading", "episodes=16", "threads=1")
    assert audit["policies"]["scripted:grade"]["success_rate"] > 0.8 and not audit["warnings"]


def test_its_export_grades_behind_a_controller(cli, tmp_path):
    cli.json("mode=export", POLICY, f"output_dir={tmp_path}")
    controller = hardpan.Controller(tmp_path)
    env = robot_for(controller, changes={"terrain": controller.config.terrain, "task.starts.partial_share": 0})
    steps, outcome = dig(controller, env)
    assert (outcome or steps[-1].command.reason.name) in ("graded", "lifted_out")
    assert steps[-1].signals["finished_rmse"] < 0.03 < steps[0].signals["finished_rmse"]
    for step in steps:
        np.testing.assert_allclose(step.command.observation, step.observations["policy"][0], rtol=0, atol=2e-3)

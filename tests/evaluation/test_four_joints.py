"""A policy for a tracked preset is benchmarked, compared, played, promoted and exported on it, with no key set."""

import json
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import hardpan
from hardpan.deploy.description import describe_policy
from hardpan.evaluation.results import read_result
from hardpan.studies.workspace.folder import Workspace
from hardpan.viewing.trajectory import read_trajectory
from tests.builders.cli import Cli
from tests.builders.envs import SHARED_TURN, SMALL

pytestmark = pytest.mark.slow

MACHINE = "machine=tracked_22t"
JOINTS = ["J_BOOM", "J_STICK", "J_EE_PITCH"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """No smoke run can be promoted, so this is one real iteration at the top level."""
    cli = Cli(tmp_path_factory.mktemp("tracked"))
    outcome = cli(MACHINE, "curriculum=fixed", "max_iterations=1", "suite=default", "json=true")
    assert outcome.code == 0, outcome.err
    trained = outcome.json
    policy = f"policy={trained['run_id']}"
    return SimpleNamespace(cli=cli, policy=policy, said=outcome.err, result=only_result(trained), **trained)


def only_result(document):
    [path] = document["results"]
    return read_result(Path(path))


def hashes(result):
    return result["contract"]["hash"], result["case"]["hash"]


def test_it_and_the_script_are_benchmarked_under_the_closing_benchmarks_hashes_and_compared(run):
    again = run.cli("mode=benchmark", run.policy, "json=true")
    script = run.cli.json("mode=benchmark", MACHINE, "policy=scripted:dig")
    assert hashes(run.result) == hashes(only_result(again.json)) == hashes(only_result(script))
    assert run.result["contract"]["machine"]["name"] == "tracked_22t" and not run.result.get("set_aside")
    assert "on the machine tracked_22t" in again.err
    assert not any(words in said for said in (run.said, again.err) for words in ("Set aside", "another"))
    assert list(run.result["summary"]["joints"]) == JOINTS
    assert only_result(script)["summary"]["success_rate"] > 0.9

    compared = run.cli("mode=compare", f"policies=[{run.run_id},scripted:dig]")
    assert compared.code == 0 and "generic_14t" not in compared.out + compared.err, compared.err
    page = (run.cli.output_root / "fee_benchmarks" / "fee_category_leaderboard_latest.html").read_text()
    assert ", stick" in page and ", tele" not in page


def test_play_repeats_the_benchmarks_episode(run):
    played, recorded = run.cli.json("mode=play", run.policy, "viewer=none"), run.result["episodes"][0]
    assert (played["faithful"], played["outcome"], played["steps"]) == (True, recorded["outcome"], recorded["steps"])


def test_it_is_promoted_under_its_machine_and_never_under_a_shipped_condition(run, monkeypatch):
    monkeypatch.setattr("hardpan.evaluation.promotion.promote.episodes_to_judge", lambda: 100)
    assert run.cli.json("mode=promote", run.policy)["condition"] == "tracked_22t"
    refusal = run.cli.refusal("mode=promote", run.policy, "condition=default")
    assert "on generic_14t, whose joints this policy does not drive" in refusal


def test_its_export_says_what_a_node_needs_and_benchmarks_as_it_does(run):
    export = run.cli.json("mode=export", run.policy, "threads=1")
    manifest = json.loads(Path(export["manifest"]).read_text())
    assert (manifest["machine"], manifest["joint_names"]) == ("tracked_22t", JOINTS)
    assert manifest["arm_columns"] == ["J_BOOM", "J_STICK", None, "J_EE_PITCH"]
    machine, golden = hardpan.load_config([MACHINE]).machine, manifest["golden"]
    assert manifest["machine_size"] == machine.size != 1

    down, up = (machine.top_speed("J_BOOM", way) for way in ("positive", "negative"))
    assert (manifest["actions"][0]["speed_positive"], manifest["actions"][0]["speed_negative"]) == (down, up)
    boom = np.array(golden["actions"])[:, 0]
    assert down > up and np.allclose(np.array(golden["velocity_commands"])[:, 0], boom * np.where(boom > 0, down, up))

    last = next(term for term in manifest["observations"] if term["name"] == "arm_last_action")
    columns = np.array(golden["observations"])[:, last["offset"] : last["offset"] + last["size"]] / last["scale"]
    by_age = columns.reshape(len(boom), 1 + last["history"], 4)
    assert last["history"] >= 1 and manifest["history_order"] == "newest_first"
    np.testing.assert_allclose(by_age[2:, 1][:, [0, 1, 3]], golden["actions"][:-2], atol=1e-6)

    exported = only_result(run.cli.json("mode=benchmark", f"policy={export['onnx']}"))
    assert hashes(exported) == hashes(run.result)
    assert exported["summary"]["counts"] == run.result["summary"]["counts"]


def test_a_manifest_names_the_robots_joints_where_they_are_known(run):
    policy, urdf = hardpan.load_policy(run.checkpoint), {"name": "boom_joint", "sign": -1, "zero": 0.25}
    policy.config = policy.config.updated({"machine.joints.J_BOOM.urdf": urdf})
    actions = describe_policy(policy, hardpan.load_config(["threads=1"])).model_dump()["actions"]
    assert [action["urdf"] for action in actions] == [urdf, None, None]


def test_its_workspace_is_laid_out_for_its_machine(run):
    folder = run.cli.json("mode=workspace", run.policy, "workspace.max_scoops=1")["workspace"]
    site, design = (
        Workspace(Path(folder)).site,
        hardpan.load_config(["mode=workspace", MACHINE]).options.workspace.design,
    )
    assert -site.target.min() == pytest.approx(design.depth) and design.depth > 0.7


def test_a_script_plays_a_named_machine_on_that_machines_terrain(cli):
    played = cli.json("mode=play", "policy=scripted:dig", "machine=mini_2t", "viewer=none")
    terrain = read_trajectory(Path(played["trajectory"])).terrain
    assert played["faithful"] and np.max(terrain.ground - terrain.target) < 0.4


def test_a_bank_keeps_a_small_machines_scoops(cli):
    study = cli.json("mode=bank", "action=collect", "policy=scripted:dig", "machine=mini_2t", "smoke=true")
    assert study["entries"] > 0.8 * study["episodes"]
    assert cli.json("mode=bank", "action=verify", f"bank={study['bank']}")["verified"]


@pytest.mark.parametrize("task", [[], [SHARED_TURN]])
def test_a_policy_with_a_telescope_is_refused_even_where_the_actions_are_as_many(cli, task):
    refusal = cli.refusal("mode=benchmark", "policy=bundled:fee_excavation", MACHINE, *task)
    assert "it drives J_BOOM, J_STICK, J_TELE, J_EE_PITCH, and on tracked_22t the task has" in refusal


def test_it_is_refused_on_a_machine_with_a_telescope(run):
    assert "on generic_14t the task has" in run.cli.refusal("mode=benchmark", run.policy, "machine=generic_14t")


def test_speed_is_measured_on_the_default_machine_alone(cli):
    assert "mode=speed does not use 'machine'" in cli.refusal("mode=speed", MACHINE)


def test_gymnasiums_spaces_follow_the_machine():
    env = gymnasium.make("hardpan.gym:FeeExcavation-v0", overrides=[MACHINE, *SMALL[1:]])
    observation, _ = env.reset(seed=0)
    assert env.action_space.shape == (3,) and observation in env.observation_space
    assert env.step(env.action_space.sample())[0] in env.observation_space

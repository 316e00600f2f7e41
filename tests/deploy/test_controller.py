"""The controller in closed loop with the simulator, and beside the env's own observations."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import warp as wp

import hardpan
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals
from tests.builders.page_examples import run_examples
from tests.builders.robot import deepest_dives, dig, ground_of, readings_of, robot_for

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*torch.jit")]

RELEASE_1 = Path(__file__).parents[1] / "samples" / "export_v1"


def assert_agrees(controller, policy, env, episode):
    steps, outcome = dig(controller, env, episode)
    act = policy.for_env(env)
    assert len(steps) >= 3
    for step in steps:
        assert step.command.state == "digging", step.command.reason.sentence
        np.testing.assert_allclose(step.command.observation, step.observations["policy"][0], rtol=0, atol=1e-3)
        np.testing.assert_allclose(step.command.action, act(step.observations)[0], rtol=0, atol=1e-3)
    return outcome


@pytest.mark.parametrize("name", ["planar", "turning", "tracked"])
def test_observations_and_actions_are_the_envs_scoop_after_scoop(exports, name):
    policy, folder = exports[name]
    controller = hardpan.Controller(folder / "policy.onnx")
    env = robot_for(controller, changes={"task.starts.partial_share": 0.5})
    outcomes = {assert_agrees(controller, policy, env, episode) for episode in range(2)}
    assert name == "tracked" or outcomes <= {*env.cfg.task.successes}


def test_an_export_of_release_1_runs():
    controller = hardpan.Controller(RELEASE_1)
    assert controller.manifest.geometry is None
    assert_agrees(controller, controller.policy, robot_for(controller), episode=0)


def test_commands_are_in_the_robots_names_and_signs_at_each_directions_speed(exports):
    controller = hardpan.Controller(exports["tracked"][1], depth_margin=math.inf)
    assert controller.joints == ("swing", "boom", "arm", "bucket")
    env = robot_for(controller)
    for boom, speed in ((0.5, -0.5 * 0.39), (-0.5, 0.5 * 0.25)):
        controller.policy.network = lambda _, memory, boom=boom: (np.float32([[boom, 0.5, 0.25]]), memory)
        first = dig(controller, env)[0][0].command
        assert first.velocities == pytest.approx({"swing": 0, "boom": speed, "arm": 0.275, "bucket": -0.2})


@pytest.mark.parametrize("name", ["planar", "turning"])
def test_it_is_done_in_the_step_and_with_the_outcome_that_the_task_gives(exports, name):
    controller = hardpan.Controller(exports[name][1])
    judged, outcome = dig(controller, robot_for(controller))
    steps, _ = dig(controller, robot_for(controller, successes_wait=True))
    last = steps[-1].command
    assert (last.state, last.reason, len(steps)) == ("done", outcome, len(judged) + 1)
    assert not any(last.velocities.values())


def test_it_digs_on_positions_and_one_scan_with_a_fill_close_to_the_truth(exports, monkeypatch):
    warnings = []
    monkeypatch.setattr("hardpan.deploy.controller.warn", warnings.append)
    controller = hardpan.Controller(exports["turning"][1])
    env = robot_for(controller, soil="soft", successes_wait=True)
    for episode in range(2):
        steps, _ = dig(controller, env, episode, without=["velocities", "efforts", "fill"], one_scan=True)
        assert steps[-1].command.reason in env.cfg.task.successes
        assert max(abs(step.fill - step.signals["fill_ratio"]) for step in steps) < 0.05
    assert len(warnings) == 1 and "No efforts" in warnings[0]
    # At rest, the efforts are the arm's weight alone.
    torques = controller.terms["arm_joint_torque"]
    np.testing.assert_allclose(steps[0].command.observation[torques], steps[0].observations["policy"][0, torques], 0.02)


@pytest.mark.parametrize(("name", "heading"), [("planar", 2.0), ("turning", -3.0)])
def test_a_strip_in_any_direction_of_a_square_map_looks_as_it_did_in_training(exports, name, heading):
    controller = hardpan.Controller(exports[name][1])
    env = robot_for(controller)
    readings, axis = readings_of(controller.conventions, env.measured()), np.arange(-9, 9, 0.05)

    def observed(angle, bearing):
        along = np.add.outer(axis * np.cos(angle), axis * np.sin(angle))
        controller.set_ground(hardpan.HeightMap(axis, axis, 0.1 * along - 1.5, 0.2 * along - 2.6), bearing)
        positions = readings["positions"] | {
            "J_TURN": math.remainder(readings["positions"]["J_TURN"] + angle, math.tau)
        }
        controller.stop()
        controller.start()
        return controller.step(0.0, **readings | {"positions": positions}).observation

    # A planar task needs no bearing: it follows the cabin.
    np.testing.assert_allclose(observed(heading, heading * (name == "turning")), observed(0.0, 0.0), atol=1e-3)


@pytest.mark.parametrize(("name", "follows"), [("planar", True), ("tracked", False)])
def test_a_new_scan_reaches_only_a_policy_that_was_trained_on_the_live_surface(exports, name, follows):
    controller = hardpan.Controller(exports[name][1])
    env = robot_for(controller)
    ground, readings = ground_of(env, env.measured()), readings_of(controller.conventions, env.measured())
    controller.start()
    seen = []
    for step, lowered in enumerate((0.0, 0.1)):
        controller.set_ground(
            hardpan.HeightMap(ground.x, ground.y, ground.elevation - lowered, ground.desired_elevation)
        )
        seen.append(controller.step(step * controller.period, **readings).observation)
    change = seen[1] - seen[0]
    assert (change[controller.terms["surface_ahead"]] < -0.1).tolist() == [follows] * 5
    assert not change[controller.terms["edge_height"]].any()


@pytest.mark.parametrize("name", ["planar", "tracked"])
def test_the_shield_holds_a_diver_within_the_margin_at_the_longest_delay(exports, name):
    folder = exports[name][1]
    shielded = hardpan.Controller(folder)
    assert deepest_dives(hardpan.Controller(folder, depth_margin=math.inf), 1).max() > 2 * shielded.depth_margin
    assert 0 < deepest_dives(shielded, 3).max() < shielded.depth_margin


def test_the_policy_sees_the_action_that_was_commanded_and_not_the_one_it_chose(exports):
    controller = hardpan.Controller(exports["planar"][1], depth_margin=0.0)
    steps, _ = dig(controller, robot_for(controller, changes={"task.episode_seconds": 4}))
    assert "depth_limit" in {step.command.reason for step in steps[:-1]}
    for step in steps:
        np.testing.assert_allclose(step.command.observation, step.observations["policy"][0], rtol=0, atol=1e-3)


@wp.func
def own_rake(s: Signals) -> float:
    return s.rake - 0.3


@wp.func
def deeper_than(s: Signals, rules: Rules, metres: float) -> bool:
    return s.depth > metres


def with_task(folder, copy, edit):
    model = onnx.load(shutil.copy(folder / "policy.onnx", copy))
    document = json.loads(model.metadata_props[0].value)
    edit(document["config"]["task"])
    model.metadata_props[0].value = json.dumps(document)
    onnx.save(model, copy)
    return copy


def test_a_users_own_term_and_outcome_run_too(exports, tmp_path):
    def edit(task):
        task["name"], task["observations"]["policy"]["rake"]["func"] = "poke", f"{__name__}:own_rake"
        poked = {"name": "poked", "func": f"{__name__}:deeper_than", "kind": "success", "threshold": 0.05}
        task["terminations"].insert(-1, poked)

    folder = exports["planar"][1]
    controller = hardpan.Controller(with_task(folder, tmp_path / "own.onnx", edit))
    steps, _ = dig(controller, robot_for(hardpan.Controller(folder)))
    assert (steps[-1].command.state, steps[-1].command.reason) == ("done", "poked")
    assert steps[-2].signals["depth"] <= 0.05 < steps[-1].signals["depth"]
    assert torch.allclose(torch.tensor(steps[-1].command.observation), steps[-1].observations["policy"][0], atol=1e-3)


@pytest.mark.parametrize(
    ("term", "change", "message"),
    [
        ("rake", {"scale": 2.1}, "rake is up to .* off the export's golden episode"),
        ("edge_velocity", {"func": "hardpan.task.observations:soil_force"}, "edge_velocity, which reads soil_force"),
    ],
)
def test_a_term_that_has_changed_or_that_no_machine_measures_is_refused(exports, tmp_path, term, change, message):
    def edit(task):
        task["observations"]["policy"][term] |= change

    with pytest.raises(hardpan.HardpanError, match=message):
        hardpan.Controller(with_task(exports["planar"][1], tmp_path / "edited.onnx", edit))


def test_the_manuals_example_digs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("robot.md")
    assert names["command"].reason == "desired_full"
    assert names["controller"].command.state == "disabled"

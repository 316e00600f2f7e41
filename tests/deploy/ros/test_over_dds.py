"""Both nodes as processes of their own, over real rclpy and DDS."""

import json
import re
from pathlib import Path

import pytest

from tests.builders.cli import Cli
from tests.builders.ros import require_ros, run_with_ros

pytestmark = pytest.mark.slow

POLICIES = ("shared_turn", "field")


def printed(folder, *arguments):
    """Each JSON document."""
    require_ros()
    done = run_with_ros(folder, *arguments)
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, re.split(r"(?<=})\n(?={)", done.stdout)))


@pytest.fixture(scope="module")
def parity(tmp_path_factory):
    """By policy: the result, and the export that it made. One process runs both commands, to import torch once."""
    script = "import sys; from hardpan.cli.main import main; sys.exit(any(main(one.split()) for one in sys.argv[1:]))"
    commands = [f"mode=parity policy=bundled:{policy} episodes=2 threads=1 json=true" for policy in POLICIES]
    results = printed(tmp_path_factory.mktemp("parity"), "-c", script, *commands)
    return {name: (one, Path(one["bag"]).with_name("policy.onnx")) for name, one in zip(POLICIES, results, strict=True)}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_policy_digs_in_closed_loop_as_it_does_in_the_env_and_its_bag_replays_without_ros(policy, parity, tmp_path):
    live, export = parity[policy]
    assert live["episodes"] == 2 and live["success_rate"] > 0 and live["steps"] > 40
    assert live["max_observation_error"] < 1e-3 and live["max_action_error"] < 1e-3
    replay = Cli(tmp_path).json("mode=parity", f"policy={export}", f"bag={live['bag']}")
    assert replay["steps"] >= live["steps"] and replay["max_action_error"] < 1e-3


@pytest.fixture(scope="module")
def heard(parity, tmp_path_factory):
    return printed(tmp_path_factory.mktemp("kill"), "-m", "tests.builders.killing_nodes", parity["shared_turn"][1])[0]


def test_killing_the_controller_stops_the_sims_machine(heard):
    after = heard["controller_killed"]
    moved = [step for step, moves in after["moved_by_step"] if moves]
    # A command holds for two steps, and may itself have come two steps late.
    assert after["last_moves"] and moved and max(moved) <= 4
    assert after["final_speed"] < 0.01


def test_killing_the_sim_makes_the_controller_command_zero(heard):
    after = heard["sim_killed"]
    first_zero = after["moves"].index(False)
    print(f"The zero came {after['seconds']:.3f} s after the kill.")
    assert first_zero <= 2 and not any(after["moves"][first_zero:])  # those before it were already under way
    assert after["status"]["reason"] == "silent_input"


def test_the_controller_hears_best_effort_sensors_and_commands_zero_when_it_exits(heard):
    after = heard["controller_stopped"]
    assert (after["code"], after["last_moves"], after["status"]["state"]) == (0, False, "disabled")

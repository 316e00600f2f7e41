"""Which sensors and soil model a policy is tested with, and what its contract is then called."""

import logging
from functools import cache
from types import SimpleNamespace

import pytest

import hardpan
from hardpan.config.composing import shipped_composer
from hardpan.config.overrides import Override
from hardpan.evaluation.contracts import describe_contract
from hardpan.evaluation.leaderboard.naming import contract_changes
from hardpan.evaluation.promotion.requirements import Evidence
from hardpan.evaluation.setting import announce, set_aside, settled
from hardpan.runs.ledger.conditions import Condition
from tests.builders.configs import write_config

FIELD = "sensors=field soil_model=field"


@cache
def config(words=""):
    return shipped_composer().load([*map(Override.parse, words.split())])


def played(trained, command="", mode="benchmark"):
    return settled(config(f"mode={mode} {command}"), None if trained is None else config(trained))


def contract(trained, command=""):
    return describe_contract(played(trained, command))


def world(cfg):
    return cfg.sensors.name, cfg.soil_model.name


@pytest.mark.parametrize("trained", [FIELD, "sensors=field", "soil_model=field", f"{FIELD} sensors.fill.bias=0.1"])
def test_it_is_the_default_for_a_policy_trained_with_either(trained):
    described = contract(trained)
    assert (described["name"], described["num_envs"], described["episodes"]) == ("field", 1024, 2)
    assert described == contract("", "contract=field") == contract(None, "contract=field")
    assert (described["sensors"]["name"], described["soil_model"]["model"]) == ("field", "field")


def test_it_takes_the_place_of_fresh_and_keeps_single_values():
    cfg = played("task=m445_excavation_shared_turn_w_cabin sensors=field", "contract.num_envs=8")
    assert (cfg.contract.name, cfg.contract.num_envs, world(cfg)) == ("field", 8, ("field", "field"))


def test_another_contract_and_a_mode_without_one_leave_a_policy_its_own_world():
    assert world(played("sensors=field", "contract=fast")) == ("field", "basic")
    for mode in ("bank", "workspace", "readiness"):
        assert world(played("sensors=field", mode=mode)) == ("field", "basic")
    assert contract("sensors=field", "contract=fast")["hash"] != contract("")["hash"]
    assert contract("sensors=field", "contract=fast sensors=ideal") == contract("")
    assert "sensors" not in contract("")


@pytest.mark.parametrize(
    ("command", "name", "difference"),
    [
        ("sensors=ideal", "field with sensors=ideal", "sensors is ideal, not field"),
        ("soil_model=basic", "field with soil_model=basic", "soil_model is basic, not field"),
        ("sensors.fill.bias=0.1", "field with changed sensors", "sensors.fill.bias is 0.1, not 0.02"),
    ],
)
def test_a_command_wins_but_does_not_pass_for_the_plain_contract(command, name, difference):
    plain, other = contract(FIELD), contract("", f"contract=field {command}")
    assert other == contract(FIELD, command)
    assert other["name"] == name and other["hash"] != plain["hash"]
    assert contract_changes(plain, other) == [difference]


def test_one_error_on_ideal_sensors_is_all_that_the_leaderboard_lists():
    changed = contract("", "sensors.velocity.noise=0.01")
    assert contract_changes(contract(""), changed) == ["sensors.velocity.noise is 0.01, not 0"]


@pytest.mark.parametrize(
    ("trained", "command", "aside", "said"),
    [
        (f"{FIELD} sensors.fill.bias=0.1", "", {"sensors.fill.bias": 0.1}, "only for training: sensors.fill.bias=0.1"),
        ("sensors.fill.bias=0.1", "", {"sensors.fill.bias": 0.1}, "only for training: sensors.fill.bias=0.1"),
        (FIELD, "sensors.fill.bias=0.1", {"sensors.fill.bias": 0.02}, "other values of sensors=field"),
        ("soil_model=field", "", {"sensors": "ideal"}, "trained with sensors=ideal, and plays with sensors=field"),
        (FIELD, "", {}, "with sensors=field and soil_model=field"),
    ],
)
def test_what_differs_from_training_is_said_and_stored(trained, command, aside, said, caplog):
    cfg = played(trained, command)
    assert set_aside(cfg, config(trained)) == aside
    with caplog.at_level(logging.INFO, "hardpan"):
        announce(cfg, SimpleNamespace(name="P", config=config(trained)))
    assert said in caplog.text


def test_sensors_from_a_users_file_stay_unless_a_contract_is_chosen(tmp_path):
    write_config(tmp_path, "sensors/rig.yaml", "defaults: [field, _self_]\nfill: {bias: 0.1}\n")
    trained = hardpan.load_config(["sensors=rig", "soil_model=field"], [tmp_path])
    cfg = settled(config("mode=benchmark"), trained)
    assert (cfg.sensors.fill.bias, describe_contract(cfg)["name"]) == (0.1, "field with sensors=rig")
    assert describe_contract(settled(config("mode=benchmark contract=field"), trained)) == contract(FIELD)


def test_promotion_keeps_the_worlds_apart(tmp_path):
    evidence = Evidence(config(f"mode=promote ledger_dir={tmp_path}"))
    implied = [evidence.implied(config(f"machine=tracked_22t {words}")) for words in ("", FIELD)]
    assert [[*names] for names in implied] == [["tracked_22t"], ["tracked_22t_in_field"]]
    assert (
        evidence.requirement("tracked_22t_in_field", config(f"machine=tracked_22t {FIELD}")).contract["name"] == "field"
    )
    for name in ("fast", "field"):
        evidence.conditions[name] = Condition(task="fee_excavation", suite="default", contract=name)
        for trained in ("", FIELD):
            assert evidence.requirement(name, config(trained)).contract == contract("", f"contract={name}")


@pytest.mark.slow
def test_a_policy_of_the_ideal_world_plays_and_replays_in_the_field(cli, tmp_path):
    small = ("policy=bundled:fee_excavation", "contract=field", "contract.num_envs=4", "task.starts.count=64")
    small += ("contract.robustness=false",)
    result = hardpan.evaluate("bundled:fee_excavation", hardpan.load_config(["mode=benchmark", *small]), tmp_path / "b")
    stored = result["default"]["config"]
    assert (stored["sensors"]["name"], stored["soil_model"]["name"]) == ("field", "field")
    assert cli.json("mode=play", f"results={tmp_path / 'b'}", "episode=5", "viewer=none")["faithful"]

"""A policy for a user's own machine is tested on that machine, with its run's geometry."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

import hardpan
from hardpan.config import stored_config
from hardpan.evaluation.promotion.requirements import Evidence
from hardpan.evaluation.results import read_result
from hardpan.evaluation.setting import settled
from hardpan.sim.terrain.bank import read_bank
from tests.builders.cli import Cli
from tests.builders.configs import write_config

pytestmark = pytest.mark.slow

BIG = "defaults: [generic_14t, _self_]\nboom: {length: 3.4}\nstick: {length: 2.4}\n"
GEOMETRY = ("task.starts.reach=[6.0,7.4]", "task.rules.close=4.5", "task.rules.max_reach=8.6", "task.map.cells=144")
# With episodes of one step, one iteration holds enough episodes at level 100 to be promoted.
TWEAKS = ("task.episode_seconds=0.15", "task.rules.full_fill=0.5")
SHORT = ("init_from=bundled:fee_excavation", "curriculum=fixed", "max_iterations=1", "agent.learning_rate=1e-5")


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    folder = tmp_path_factory.mktemp("big")
    cli, conf = Cli(folder), write_config(folder / "conf", "machine/big.yaml", BIG + "name: big\n")
    trained = cli.json("--config-dir", conf, "machine=big", *GEOMETRY, *TWEAKS, *SHORT, "suite=default")
    return SimpleNamespace(cli=cli, policy=f"policy={trained['run_id']}", result=only_result(trained), **trained)


def only_result(document):
    [path] = document["results"]
    return read_result(Path(path))


def essence(result):
    return {key: result[key] for key in ("contract", "case", "summary", "episodes")}


def test_every_benchmark_of_it_has_its_machine_and_geometry_but_not_its_tweaks(big):
    contract = big.result["contract"]
    assert (contract["machine"]["name"], contract["machine"]["boom"]["length"]) == ("big", 3.4)
    assert (contract["starts"]["reach"], contract["gates"]["close"], contract["map"]["cells"]) == ([6, 7.4], 4.5, 144)
    assert big.result["set_aside"] == {"task.episode_seconds": 0.15, "task.rules.full_fill": 0.5}
    outcome = big.cli("mode=benchmark", big.policy, "json=true")
    assert "on the machine big" in outcome.err and "training: task.episode_seconds=0.15" in outcome.err
    in_python = hardpan.evaluate(big.checkpoint, hardpan.load_config([]))["default"]
    assert essence(big.result) == essence(only_result(outcome.json)) == json.loads(json.dumps(essence(in_python)))


def test_play_is_faithful_only_on_its_own_machine_and_without_tweaks(big):
    play = ("mode=play", big.policy, "viewer=none")
    assert not big.cli.json(*play)["faithful"]
    played, recorded = big.cli.json(*play, "task=fee_excavation"), big.result["episodes"][0]
    assert (played["faithful"], played["outcome"], played["steps"]) == (True, recorded["outcome"], recorded["steps"])
    elsewhere = big.cli(*play, "task=fee_excavation", "machine=generic_14t", "json=true")
    assert not elsewhere.json["faithful"] and "trained on another machine than this one: big" in elsewhere.err


def test_it_is_banked_and_exported_on_its_machine(big):
    study = big.cli.json("mode=bank", "action=study", big.policy, "smoke=true")
    bank = read_bank(Path(study["bank"]))
    assert study["verified"] and (bank.provenance["machine"], bank.grid["cells"]) == ("big", 144)
    export = big.cli.json("mode=export", big.policy, "threads=1")
    assert json.loads(Path(export["manifest"]).read_text())["machine"] == "big"
    assert only_result(big.cli.json("mode=benchmark", f"policy={export['onnx']}"))["contract"] == big.result["contract"]


def test_it_is_promoted_under_its_machine_and_under_a_shipped_condition_only_on_the_shipped_machine(big):
    assert big.cli.json("mode=promote", big.policy)["condition"] == "big"
    assert only_result(big.cli.json("mode=benchmark", "policy=promoted:big"))["contract"] == big.result["contract"]
    shipped = ("mode=promote", big.policy, "condition=default")
    suggested = shlex.split(big.cli.refusal(*shipped).partition("Run: ")[2])[3:]
    contract = only_result(big.cli.json(*suggested))["contract"]
    assert (contract["machine"]["name"], contract["gates"]["close"]) == ("generic_14t", 3.8)
    assert big.cli.json(*shipped)["promoted"]


def as_release_1_stored(cfg):
    return stored_config({key: value for key, value in cfg.to_dict().items() if key != "pinned"}, "a test")


@pytest.mark.parametrize(
    ("overrides", "task", "machine", "close", "condition"),
    [
        (["machine.hydraulics.delay=[0,0.3]"], "fee_excavation", "generic_14t", 3.8, None),
        (["machine.boom.length=3.4"], "fee_excavation", "generic_14t_resized", 4.5, "generic_14t_resized"),
        (["machine=big"], "fee_excavation", "big", 4.5, "big"),
        (["task=stress"], "stress", "generic_14t", 4.5, "own_stress"),
        (["task=stress", "machine=big"], "stress", "big", 4.5, "stress_on_big"),
    ],
)
def test_files_without_a_name_are_the_users_own_and_overrides_are_tweaks_unless_they_resize(
    tmp_path, overrides, task, machine, close, condition
):
    write_config(tmp_path, "machine/big.yaml", BIG)
    write_config(tmp_path, "task/stress.yaml", "defaults: [fee_excavation, _self_]\n")
    trained = as_release_1_stored(hardpan.load_config([*overrides, *GEOMETRY], [tmp_path]))
    usual = hardpan.load_config(["mode=benchmark", f"ledger_dir={tmp_path}"])
    cfg = settled(usual, trained)
    assert (cfg.task.name, cfg.machine.name, cfg.task.rules.close) == (task, machine, close)
    assert cfg.machine.hydraulics == usual.machine.hydraulics
    assert [*Evidence(usual).implied(trained)] == [condition] * bool(condition)


def test_a_machine_of_the_shipped_size_does_not_carry_easy_gates_into_a_shipped_condition(tmp_path):
    trained = hardpan.load_config(["machine.name=mine", "task.rules.high=0.1"])
    evidence = Evidence(hardpan.load_config([f"ledger_dir={tmp_path}"]))
    assert evidence.requirement("mine", trained).contract["gates"]["high"] == 0.1
    assert evidence.requirement("default", trained).hashes == evidence.requirement("default", evidence.cfg).hashes

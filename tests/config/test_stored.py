"""Keys that exist today stand in for added ones: the tests take them out of stored files, and list them."""

import json
from pathlib import Path

import pytest
import torch

from hardpan.config import load_config, root, stored_config
from hardpan.config.files import dump_yaml, read_yaml
from hardpan.config.keys import ABSENT, get_key, set_key
from hardpan.config.schema.machine import Hydraulics
from hardpan.config.schema.sim import Ground, SoilRanges
from hardpan.config.schema.task import RewardTerm, Rules
from hardpan.config.schema.training import AdaptiveCurriculum, AgentConfig
from hardpan.errors import HardpanError
from hardpan.evaluation import contracts
from hardpan.evaluation.comparison import Comparison
from hardpan.evaluation.replay.recorded import recorded_config
from hardpan.evaluation.results import read_result
from hardpan.runs.jobs.submissions import SubmittedPoint, read_submission
from hardpan.studies.workspace.folder import Workspace
from hardpan.studies.workspace.options import WorkspaceConfig
from tests.builders.checkpoints import untrained_run
from tests.builders.hashes import benchmark_hashes

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def add_key(monkeypatch):
    monkeypatch.setattr(root, "ADDED_KEYS", list(root.ADDED_KEYS))
    return lambda *line: root.ADDED_KEYS.append(line)


def without(data, *keys):
    for key in keys:
        set_key(data, key, ABSENT)
    return data


@pytest.mark.parametrize(
    ("overrides", "key", "section", "earlier"),
    [
        ([], "agent.clip", AgentConfig, 0.125),
        ([], "curriculum.step", AdaptiveCurriculum, 3.5),
        (["soil=default_hard_soil_mix"], "soil.mixture.asphalt_like.cavity_factor", SoilRanges, [7, 8]),
        ([], "suite.cases.default.terrain.ground.bumps", Ground, 2),
        (["+experiment=staged"], "task.staged_reward.stages.1.rewards.fill.weight", RewardTerm, 0.25),
        (["mode=workspace"], "workspace.tolerance", WorkspaceConfig, 0.07),
    ],
)
def test_a_listed_key_gets_its_earlier_value_wherever_its_section_occurs(add_key, overrides, key, section, earlier):
    today = load_config(overrides)
    old = without(today.to_dict(), key)
    with pytest.raises(HardpanError, match=r"old\.pt is not valid.\n.* is missing"):
        stored_config(old, "old.pt")
    add_key(section, key.rpartition(".")[2], earlier)
    assert stored_config(old, "old.pt") == today.with_defaults({key: earlier})
    assert stored_config(today.to_dict(), "new.pt") == today
    assert get_key(old, key) is ABSENT


def test_a_key_of_one_curriculum_is_not_given_to_another(add_key):
    add_key(AdaptiveCurriculum, "step", 3.5)
    fixed = load_config(["curriculum=fixed"])
    assert stored_config(fixed.to_dict(), "old.pt") == fixed


def test_a_key_of_a_later_release_asks_for_an_update():
    with pytest.raises(HardpanError, match=r"(?s)new\.pt.*newer Hardpan.*'rain'"):
        stored_config(load_config().to_dict() | {"rain": 1}, "new.pt")


def test_the_configs_in_the_samples_open():
    submitted = SubmittedPoint(SAMPLES / "submission", read_submission(SAMPLES / "submission"), 0)
    assert submitted.config().options.policy == "scripted:dig"
    assert stored_config(Workspace(SAMPLES / "workspace").segment.config, "the sample").mode == "workspace"


def test_an_older_run_resumes_with_the_earlier_value(add_key, cli, tmp_path):
    run = untrained_run(tmp_path, [1], "smoke=true")
    run.config_path.write_text(dump_yaml(without(read_yaml(run.config_path), "agent.clip")))
    checkpoint = torch.load(run.checkpoint_path(1), weights_only=True)
    torch.save(without(checkpoint, "config.agent.clip"), run.checkpoint_path(1))
    add_key(AgentConfig, "clip", 0.125)
    resumed = cli.json(f"resume={run.id}", "max_iterations=2", "suite=default")
    assert torch.load(resumed["checkpoint"], weights_only=True)["config"]["agent"]["clip"] == 0.125


@pytest.mark.parametrize(
    ("describe", "key", "section"),
    [
        (contracts.describe_contract, "machine.hydraulics.servo_droop", Hydraulics),
        (contracts.describe_contract, "task.rules.grace_time", Rules),
        (lambda cfg: contracts.describe_case(cfg, "default"), "suite.cases.default.soil.unit_weight", SoilRanges),
        (lambda cfg: contracts.describe_case(cfg, "default"), "suite.cases.default.terrain.ground.relief", Ground),
    ],
)
def test_an_added_key_enters_a_hash_only_when_it_departs(add_key, describe, key, section):
    cfg, name = load_config(["mode=benchmark"]), key.rpartition(".")[2]
    value, pinned = get_key(cfg.to_dict(), key), describe(cfg)
    add_key(section, name, 0)
    assert describe(cfg) == pinned and name in json.dumps(pinned)
    root.ADDED_KEYS[-1] = (section, name, value)
    assert name not in json.dumps(describe(cfg))


def test_the_benchmark_of_the_stored_sample_still_has_its_hashes(monkeypatch, tmp_path):
    result = read_result(SAMPLES / "result_v1.json")
    monkeypatch.setattr(contracts, "PHYSICS_VERSION", result["contract"]["physics_version"])
    cfg = recorded_config(result, tmp_path)
    cfg = cfg.updated({"suite.cases.default.soil": cfg.soil, "suite.cases.default.terrain": cfg.terrain})
    assert benchmark_hashes(cfg) == (result["contract"]["hash"], {"default": result["case"]["hash"]})


def test_seeds_from_before_and_after_a_key_are_one_recipe(add_key):
    agent = load_config().to_dict()["agent"]
    results = [
        read_result(SAMPLES / "result_v1.json") | {"training": {"seed": seed, "recipe": {"agent": recipe}}}
        for seed, recipe in enumerate([without(dict(agent), "clip"), agent])
    ]
    add_key(AgentConfig, "clip", agent["clip"])
    assert [recipe.seeds for recipe in Comparison([[result] for result in results]).recipes] == [[0, 1]]

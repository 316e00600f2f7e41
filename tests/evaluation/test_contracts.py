import math
from types import SimpleNamespace

import numpy as np
import pytest

from hardpan.config import load_config
from hardpan.config.names import TRENCH_PARTS, TURN_TASK
from hardpan.errors import HardpanError
from hardpan.evaluation import contracts
from hardpan.evaluation.contracts import chosen_cases, with_task_contract
from hardpan.evaluation.scenario import build_scenario
from hardpan.evaluation.setting import for_policy
from hardpan.sim.terrain.maps import Grid, generate_terrains
from tests.builders.episodes import config
from tests.builders.hashes import benchmark_hashes


def hashes(changes):
    contract, cases = benchmark_hashes(config().updated(changes))
    return contract, cases["default"]


def checkpoint(*overrides):
    return SimpleNamespace(name="trained", config=load_config(overrides))


@pytest.mark.parametrize(
    ("name", "envs", "episodes"), [("fast", 128, 1), ("fresh", 1024, 2), ("replay", 1024, 3), ("verify", 16, 1)]
)
def test_steps_buy_whole_episodes(name, envs, episodes):
    contract = config(f"contract={name}").contract
    assert (contract.num_envs, contract.episodes, contract.seed, contract.level) == (envs, episodes, 0, 100)


@pytest.mark.parametrize(
    "changes",
    [
        {"contract.seed": 3},
        {"contract.num_envs": 64},
        {"contract.steps": 300},
        {"contract.level": 50},
        {"task.rules.full_fill": 0.8},
        {"task.episode_seconds": 30},
        {"task.starts.reach": 6},
        {"machine.joints.J_STICK.effort": 3e5},
        {"sim.substep": 0.0125},
    ],
    ids=str,
)
def test_what_changes_the_benchmark_changes_the_contract_hash(changes):
    assert hashes(changes)[0] != hashes({})[0]
    assert hashes(changes)[1] == hashes({})[1]


def test_a_new_physics_version_changes_the_contract_hash(monkeypatch):
    before = hashes({})
    monkeypatch.setattr(contracts, "PHYSICS_VERSION", contracts.PHYSICS_VERSION + 1)
    assert hashes({})[0] != before[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"suite.cases.default.soil.cohesion": 5e4},
        {"suite.cases.default.terrain.target_depth": 0.3},
        {"task.starts.partial_share": 0.5},
    ],
    ids=str,
)
def test_soil_terrain_and_partial_starts_change_the_case_hash(changes):
    assert hashes(changes)[0] == hashes({})[0]
    assert hashes(changes)[1] != hashes({})[1]


def test_names_and_what_belongs_to_the_policy_change_no_hash():
    own = {"sim.decimation": 3, "machine.compensation": "before_clip", "task.observations.policy.rake.scale": 1}
    other = {"task.rewards.fill.weight": 1, "task.starts.cache": False, "contract.name": "mine", "machine.name": "x"}
    assert hashes(own | other) == hashes({})
    assert benchmark_hashes(config(f"task={TURN_TASK}")) == benchmark_hashes(config(f"task={TURN_TASK}_no_aoa_actor"))


def test_a_checkpoint_brings_its_rate_observations_and_compensation_but_not_its_gates_or_soil():
    own = ("sim.decimation=3", "machine.compensation=before_clip", "task.observations.policy.rake.scale=7")
    cfg = build_scenario(config(), "default", checkpoint(*own, "task.rules.high=0.1", "soil=soft", "seed=5")).config
    assert (cfg.sim.decimation, cfg.machine.compensation) == (3, "before_clip")
    assert cfg.task.observations.policy["rake"].scale == 7
    assert (cfg.task.rules.high, cfg.soil.name, cfg.seed) == (0.5, "random", 0)


def test_a_shared_turn_checkpoint_brings_its_task_which_sits_fresh():
    policy = checkpoint(f"task={TURN_TASK}_no_aoa_actor")
    scenario = build_scenario(for_policy(config("contract.seed=3"), policy), "default", policy)
    assert [scenario.contract[key] for key in ("task", "name", "num_envs", "seed")] == [TURN_TASK, "fresh", 1024, 3]
    assert "angle_of_attack" not in scenario.config.task.observations.policy
    assert with_task_contract(config(f"task={TURN_TASK}", "contract=fast")).contract.name == "fast"


@pytest.mark.parametrize(
    ("command", "trained", "message"),
    [
        ([f"task={TURN_TASK}"], [], "drives J_BOOM, .* has J_TURN, .* It was trained on task=fee_excavation"),
        (["task=fee_excavation"], [f"task={TURN_TASK}"], "drives J_TURN, J_BOOM"),
        ([], ["sim.substep=0.01"], "Add sim.substep=0.01"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(command, trained, message):
    with pytest.raises(HardpanError, match=message):
        build_scenario(config(*command), "default", checkpoint(*trained))


def test_a_key_that_a_checkpoint_decides_is_refused_when_typed_and_warned_of_otherwise(cli, caplog):
    refusal = cli.refusal("mode=benchmark", "policy=bundled:fee_excavation", "sim.decimation=3")
    assert "sim.decimation: a benchmark takes this from the checkpoint" in refusal
    for_policy(config().updated({"sim.decimation": 3}), checkpoint())
    assert "sim.decimation is not used" in caplog.text


def test_the_shipped_suites_mark_exactly_the_steep_ramps_and_the_soils_beyond_the_cap():
    cases = {
        name: case for suite in ("leaderboard", "hard_soil", "stress") for name, case in suite_cases(suite).items()
    }
    assert len(cases) == 6 + 6 + 7
    assert {name for name, case in cases.items() if case.is_out_of_distribution} == {
        *(f"fixed_soil_hard_interp_{share}" for share in (25, 50, 75)),
        *("asphalt_like", "precision_profile_60deg_05cm", "precision_profile_60deg_10cm"),
    }
    assert [name for name, case in cases.items() if case.headline_metric == "success_rate"] == ["default"]
    assert all(name == case.soil.name for name, case in suite_cases("hard_soil").items())


def test_every_entry_ramp_of_the_stress_suite_lies_inward_of_where_the_edge_touches_down():
    grid, start = Grid.of(config().task.map, config().machine), np.full(64, 6.0)
    for name, case in suite_cases("stress").items():
        if "deg" in name:
            terrains = generate_terrains(case.terrain, grid, 1.05, start, np.random.default_rng(0))
            depths = (terrains.ground - terrains.target)[terrains.part == TRENCH_PARTS.index("entry"), 0]
            assert len(depths) > 16
            assert depths[:, grid.x > 5.75].max() == 0
            assert depths[:, grid.x < 5.3] == pytest.approx(case.terrain.target_depth[0], abs=1e-6)


def suite_cases(suite, *overrides):
    return config(f"suite={suite}", *overrides).suite.cases


@pytest.mark.parametrize(
    ("override", "out_of_distribution", "headline"),
    [
        ("soil=soft", False, "success_rate"),
        ("soil.cohesion=2e5", True, "in_soil_abs_error_mean_m"),
        ("terrain.target_depth=0.05", False, "in_soil_dwell_5cm"),
        (f"terrain.exit_angle={math.radians(60)}", True, "success_rate"),
    ],
)
def test_a_single_case_is_marked_and_headlined_by_its_own_soil_and_terrain(override, out_of_distribution, headline):
    case = suite_cases("single", override)["single"]
    assert (case.is_out_of_distribution, case.headline_metric) == (out_of_distribution, headline)


def test_an_unknown_case_and_a_soil_that_the_suite_would_ignore_are_refused():
    with pytest.raises(HardpanError, match="Did you mean 'hard_scrape_50cm'"):
        chosen_cases(config("suite=leaderboard"), ["hard_scrape_5cm"])
    with pytest.raises(HardpanError, match="Add suite=single"):
        chosen_cases(config("soil=soft"), None)

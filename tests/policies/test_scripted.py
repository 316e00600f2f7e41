from collections import Counter

import numpy as np
import pytest
import torch

import hardpan
from hardpan.policies.edge_control import Valves
from tests.builders.envs import SHARED_TURN, first_episodes, outcomes_of, small_env

pytestmark = pytest.mark.slow


def play(name, *overrides):
    env = small_env("num_envs=96", *overrides)
    last, _ = first_episodes(env, f"scripted:{name}")
    return last, Counter(outcomes_of(env, last))


@pytest.mark.parametrize("setting", ["soil=random", "soil=fixed_soil_random_hard_cap", SHARED_TURN])
def test_dig_is_a_competent_operator(setting):
    _, counts = play("dig", setting)
    assert counts["desired_full"] + counts["desired_close"] >= 0.94 * 96


@pytest.mark.parametrize("setting", [f"tracked_22t {SHARED_TURN}", "tracked_12t", "mini_2t"])
def test_dig_is_competent_without_a_telescope(setting):
    _, counts = play("dig", *f"machine={setting}".split())
    assert counts["desired_full"] + counts["desired_close"] >= 0.88 * 96


def test_the_valves_model_foresees_how_far_joints_run_on():
    exact = ("delay=0.4", "lag=0.25", "dead_band=0.2", "gain=0.9")
    env = small_env("machine=tracked_22t", "task.starts.partial_share=0", *(f"machine.hydraulics.{x}" for x in exact))
    valves = Valves(env)
    openings = torch.tensor([0.0, -0.3, 0.0, 0.2]).expand(env.num_envs, 4)
    for _ in range(4):
        env.step(valves.commands(openings)[:, 1:])
    before, foreseen = env.signals["q"][:, valves.slots], valves.under_way()
    for _ in range(15):
        env.step(torch.zeros_like(env.sim.actions))
    moved = env.signals["q"][:, valves.slots] - before
    assert moved.median(dim=0).values == pytest.approx(foreseen.median(dim=0).values, rel=0.12, abs=1e-3)
    assert moved[:, 3].median() > 0.05


def test_scrape_takes_a_thin_layer():
    last, counts = play("scrape", "task.starts.partial_share=0")
    assert counts["desired_partial"] >= 0.9 * 96
    assert 0.05 < np.median(last["cut_volume"]) < 0.2


def test_spill_cuts_as_much_as_dig_and_keeps_none():
    (spill, _), (dig, _) = play("spill"), play("dig")
    assert spill["cut_volume"].mean() == pytest.approx(dig["cut_volume"].mean(), rel=0.15)
    assert np.median(spill["fill_ratio"]) < 0.02


def test_idle_waits_for_the_time_limit():
    last, counts = play("idle")
    assert counts == {"time_out": 96} and not last["cut_volume"].any()


def test_actors_of_one_policy_have_their_own_memory():
    env, policy = small_env(), hardpan.load_policy("scripted:dig")
    first, second = policy.for_env(env), policy.for_env(env)
    first.memory += 1
    first.reset(torch.arange(32) < 4)
    assert (first.memory.sum(), second.memory.sum()) == (28, 0)


def test_an_unknown_script_gets_the_nearest_name():
    with pytest.raises(hardpan.HardpanError, match="Did you mean 'scrape'"):
        hardpan.load_policy("scripted:scrap")


@pytest.mark.parametrize("meant", ["scripted:dig", "bundled:fee_excavation"])
def test_a_name_without_its_prefix_gets_the_whole_name(tmp_path, meant):
    with pytest.raises(hardpan.HardpanError, match=f"Did you mean '{meant}'"):
        hardpan.load_policy(meant.partition(":")[2], tmp_path, tmp_path)

"""task=grading: its ground, the stretch that it is judged on, and the script that does it."""

import numpy as np
import pytest
import torch

import hardpan
from hardpan.errors import HardpanError
from hardpan.sim.terrain.designs import stretch_ends
from hardpan.task.start_table import load_starts
from hardpan.task.starts import place_machine
from tests.builders.configs import write_config
from tests.builders.envs import first_episodes, outcomes_of, small_config, small_env

pytestmark = pytest.mark.slow

FIELD = "+experiment=grading"


@pytest.fixture(scope="module")
def env():
    return small_env(FIELD, "soil=random", "terrain=grading", "task.starts.partial_share=0")


def test_the_task_brings_its_terrain_and_suite_and_a_choice_wins_over_them():
    cfg = hardpan.load_config(["task=grading"])
    assert (cfg.terrain.name, cfg.suite.name) == ("grading", "grading")
    assert not cfg.pins("terrain") and not cfg.pins("suite")
    chosen = hardpan.load_config(["task=grading", "terrain=flat", "suite=single"])
    assert (chosen.terrain.design, chosen.suite.name) == (None, "single")


def test_a_users_variant_follows_the_machine_as_the_shipped_task_does(tmp_path):
    write_config(tmp_path, "task/fine.yaml", "defaults: [grading, _self_]\nname: fine\n")
    own, shipped = (
        hardpan.load_config([f"task={name}", "machine=mini_2t"], [tmp_path]) for name in ("fine", "grading")
    )
    assert (own.task.rules, own.task.starts, own.terrain) == (shipped.task.rules, shipped.task.starts, shipped.terrain)
    assert own.machine.footing < own.task.rules.stretch_setback < own.task.rules.stretch_end < 1.5


def test_the_ground_covers_what_bulk_digging_leaves():
    cfg = small_config(FIELD, "terrain=grading", "task.starts.count=2000", "task.starts.partial_share=0")
    starts = load_starts(cfg, held_out=True)
    target, margin = starts.target[:, 0], (starts.surface - starts.target)[:, 0]
    slopes = np.degrees(np.arctan(np.diff(target) / cfg.task.map.cell))
    assert slopes.min() < -30 and slopes.max() > 30 and np.abs(slopes).max() < 32
    assert target.min() < -3.4 and target.max() > 0
    assert margin.min() == 0 and (starts.ground >= starts.surface).all()
    assert 0.4 < (margin[:, -1] == 0).mean() < 0.7  # finished, further out
    assert (margin[:, 0] > 0.3).mean() > 0.5  # undug, further in


def test_the_finished_figures_are_those_of_the_map_over_the_stretch(env):
    env.reset()
    first, x, act = env.signals.numpy(), env.grid.x, hardpan.load_policy("scripted:grade").for_env(env)
    for _ in range(40):
        _, _, done, _ = env.step(act(env.get_observations()))
        assert not done.any()
    now, target = env.signals.numpy(), env.starts.target[first["start"], 0]
    begins, ends = (
        first["edge"][:, 0] - env.rules.stretch_lead_in,
        stretch_ends(env.rules, x, target, first["edge"][:, 0]),
    )
    np.testing.assert_allclose(now["stretch"], np.c_[begins, ends], atol=1e-4)
    assert ends.min() == pytest.approx(env.rules.stretch_end, abs=env.grid.cell) and ends.max() > ends.min() + 0.5
    error = np.ma.array(env.heights[:, 0].numpy() - target, mask=(x > begins[:, None]) | (x < ends[:, None]))
    np.testing.assert_allclose(now["finished_rmse"], np.sqrt((error**2).mean(axis=1)), atol=1e-5)
    np.testing.assert_allclose(now["left_over"], error.clip(0).mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(now["over_dug"], (-error).clip(0).mean(axis=1), atol=1e-5)
    assert now["over_dug"].max() > 0 and now["left_over"].mean() < 0.8 * first["left_over"].mean()


def test_success_is_judged_on_the_ground_and_not_on_the_edges_path():
    """On a map that is never cut, the same stroke leaves all of the margin."""
    ground = "task=grading", "terrain.design.margin=0.12", "terrain.design.finished_share=0", "soil=soft"
    outcomes = {}
    for cuts in ("true", "false"):
        env = small_env(*ground, "terrain.design.level_share=1", f"sim.update_heights={cuts}")
        outcomes[cuts] = outcomes_of(env, first_episodes(env, "scripted:grade")[0])
    assert outcomes["true"].count("graded") >= 30
    assert outcomes["false"].count("lifted_out") >= 28


@pytest.mark.parametrize("machine", ["tracked_22t", "mini_2t"])
def test_the_script_finishes_the_ground_on_a_tracked_machine_of_any_size(machine):
    env = small_env(FIELD, f"machine={machine}", "soil=random", "terrain=grading", "task.starts.partial_share=0")
    last, _ = first_episodes(env, "scripted:grade")
    assert outcomes_of(env, last).count("graded") >= 28
    assert np.median(last["finished_rmse"]) < 0.012


def test_a_start_with_nothing_to_finish_is_rejected(env):
    _, rejections = place_machine(
        env.cfg, env.starts.rows(np.arange(2)), np.array([7.5, 4.5]), np.random.default_rng(0)
    )
    assert next(mask for cause, mask in rejections.items() if "no stretch" in cause).tolist() == [False, True]


def test_a_scoop_refuses_what_needs_a_stretch():
    with pytest.raises(HardpanError, match="has no stretch to finish"):
        small_env("terrain=grading")
    with pytest.raises(HardpanError, match="needs a stretch to finish"):
        hardpan.load_policy("scripted:grade").for_env(small_env())


def test_a_snapshot_from_before_the_stretch_goes_on_as_it_would_have():
    env, action = small_env(), torch.full((32, 4), 0.1)
    env.step(action)
    saved = env.snapshot()
    expected = env.step(action)[0]["policy"]
    older = saved["tensors"] | {"signals": saved["tensors"]["signals"][:, :-5]}
    env.restore(saved | {"layout": "eb17ad87c5924c69", "tensors": older})
    assert torch.equal(env.step(action)[0]["policy"], expected)

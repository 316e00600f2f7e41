from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from rsl_rl.env import VecEnv

import hardpan
from tests.builders.envs import SHARED_TURN, small_config, small_env

pytestmark = pytest.mark.slow

SLICED = ("num_envs=1100", "threads=2")  # each thread then copies the observations of its own envs, in two slices


def noise(env, seed):
    return torch.randn(env.num_envs, env.num_actions, generator=torch.Generator().manual_seed(seed))


def test_the_documented_loop_runs():
    env = small_env("soil=asphalt_like")
    act = hardpan.load_policy("scripted:dig").for_env(env)
    obs, reward, done, extras = env.step(act(env.get_observations()))
    act.reset(done)
    assert isinstance(env, VecEnv)
    assert set(obs.keys()) == {"policy", "privileged"}
    assert reward.shape == done.shape == extras["time_outs"].shape == (32,)
    assert (env.signals["soil.cohesion"] == 500e3).all()


@pytest.mark.parametrize("sizes", [(), SLICED], ids=["few", "sliced"])
def test_what_a_step_returned_is_not_changed_by_the_next(sizes):
    env = small_env(*sizes)
    obs, reward, done, extras = env.step(noise(env, 0))
    returned = [obs["policy"], reward, done, extras["final_obs"]["policy"]]
    copies = [tensor.clone() for tensor in returned]
    for seed in range(1, 20):
        env.step(noise(env, seed))
    assert all(torch.equal(tensor, copy) for tensor, copy in zip(returned, copies, strict=True))


def test_threads_hand_over_every_envs_observations():
    sliced, few = small_env(*SLICED), small_env()
    rows = torch.linspace(0, sliced.num_envs - 1, few.num_envs).long()
    few.restore(sliced.snapshot(), rows)
    for seed in range(30):
        actions = noise(sliced, seed)
        (obs, _, _, extras), alone = sliced.step(actions), few.step(actions[rows])
        assert (obs == sliced.get_observations()).all() and (obs[rows] == alone[0]).all()
        assert (extras["final_obs"][rows] == alone[3]["final_obs"]).all()
    assert few.collect_finished().total > 0


def test_an_interrupted_step_leaves_no_old_observation_behind(monkeypatch):
    env = small_env(*SLICED)
    first = env.get_observations()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(env.sim, "reset", Mock(side_effect=KeyboardInterrupt))
        env.step(noise(env, 0))
    assert (env.reset() == first).all()


def test_a_step_returns_what_a_subclass_observes():
    class Doubled(hardpan.make_env):
        def get_observations(self):
            return 2 * super().get_observations()

    plain, doubled = small_env(*SLICED), Doubled(small_config(*SLICED))
    doubled.restore(plain.snapshot())
    assert (doubled.step(noise(plain, 0))[0] == 2 * plain.step(noise(plain, 0))[0]).all()


def test_actions_are_clipped():
    envs = small_env(), small_env()
    actions = 50 * noise(envs[0], 0)
    assert torch.equal(envs[0].step(actions)[0]["policy"], envs[1].step(actions.clamp(-1, 1))[0]["policy"])


def test_actions_of_another_shape_are_refused():
    with pytest.raises(hardpan.HardpanError, match="J_BOOM, J_STICK, J_TELE, J_EE_PITCH"):
        small_env().step(torch.zeros(32, 5))


def test_a_time_out_keeps_the_terminal_observation_apart_from_the_next_start():
    env, twin = (small_env(f"task.episode_seconds={seconds}", "task.starts.partial_share=0") for seconds in (0.45, 9))
    rising = torch.tensor([-0.2, 0, 0, 0]).expand(32, 4)
    for _ in range(3):
        obs, _, done, extras = env.step(rising)
        unreset = twin.step(rising)[0]
    assert done.all() and extras["time_outs"].all()
    assert torch.equal(extras["final_obs"]["policy"], unreset["policy"])
    assert not torch.equal(obs["policy"], unreset["policy"])
    assert (env.episode_length_buf == 0).all()


def test_staggered_episode_lengths_reach_the_kernel():
    env = small_env("task.starts.partial_share=0")
    env.episode_length_buf = torch.where(torch.arange(32) < 5, env.max_episode_length - 1, 0)
    assert env.step(torch.zeros(32, 4))[3]["time_outs"].nonzero()[:, 0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("poison", ["action", "state", "map"])
def test_a_nan_in_one_env_is_counted_and_contained(poison):
    env, clean = small_env(), small_env()
    actions = torch.zeros(32, 4)
    {"action": actions, "state": env.sim.states["qd"], "map": env.heights}[poison][3] = torch.nan
    obs, reward, done, extras = env.step(actions)
    others = torch.arange(32) != 3
    assert torch.equal(obs["policy"][others], clean.step(torch.zeros(32, 4))[0]["policy"][others])
    assert done[3] and reward[3] < 0 and not extras["time_outs"][3]
    assert obs["policy"].isfinite().all() and extras["final_obs"]["policy"].isfinite().all()
    assert not env.step(torch.zeros(32, 4))[2][3]
    assert env.collect_finished().counts["invalid_state"] == 1


def test_an_episode_starts_alike_whatever_came_before_it():
    played, direct = small_env("task.episode_seconds=1.5"), small_env("task.episode_seconds=1.5")
    second_starts = {}
    for seed in range(10):
        obs, _, done, _ = played.step(noise(played, seed))
        for index in done.nonzero()[:, 0].tolist():
            second_starts.setdefault(index, obs["privileged"][index])
    expected = direct.reset(streams=torch.arange(32).flip(0), episodes=1)["privileged"].flip(0)
    assert torch.equal(torch.stack([second_starts[index] for index in range(32)]), expected)


def test_held_out_episodes_are_not_those_of_training():
    training, benchmark = (hardpan.make_env(small_config(), held_out=held_out) for held_out in (False, True))
    assert not np.isin(benchmark.starts.q[:, 1], training.starts.q[:, 1]).any()
    assert not torch.isin(benchmark.signals["soil.cohesion"], training.signals["soil.cohesion"]).any()


def test_a_snapshot_branches_into_the_rows_of_another_env():
    env, branches = small_env(), small_env("num_envs=8")
    for seed in range(5):
        env.step(0.2 * noise(env, seed))
    branches.restore(env.snapshot(), rows=[7] * 8)
    actions = 0.2 * noise(env, 9)
    assert torch.equal(branches.step(actions[[7] * 8])[0]["policy"], env.step(actions)[0]["policy"][[7] * 8])


@pytest.mark.parametrize("other", ["num_envs=8", "terrain=rbf"])
def test_a_snapshot_of_another_env_is_refused(other):
    with pytest.raises(hardpan.HardpanError, match="snapshot"):
        small_env(other).restore(small_env().snapshot())


def test_finished_episodes_are_tallied_once():
    env = small_env("task.episode_seconds=0.3", "task.starts.partial_share=0")
    paid = sum(float(env.step(torch.zeros(32, 4))[1].sum()) for _ in range(4))
    finished = env.collect_finished()
    assert (finished.counts["time_out"], finished.steps) == (64, 128)
    assert sum(finished.returns.values()) == pytest.approx(paid, abs=1e-4)
    assert env.collect_finished().total == 0


def test_the_actor_is_blind_to_the_soil():
    soft, hard = (small_env(f"soil={soil}").get_observations() for soil in ("soft", "asphalt_like"))
    empty = small_env().signals["fill_ratio"] == 0  # a payload's weight is felt
    assert torch.equal(soft["policy"][empty], hard["policy"][empty])
    assert not torch.equal(soft["privileged"], hard["privileged"])


def test_the_no_aoa_variant_shows_the_angle_of_attack_to_the_critic_alone():
    observations = small_config(SHARED_TURN + "_no_aoa_actor").task.observations
    assert small_config(SHARED_TURN).task.observations.policy.keys() - observations.policy.keys() == {"angle_of_attack"}
    assert "angle_of_attack" in observations.privileged


def test_digging_without_turning_to_the_strip_is_a_negative():
    env = small_env(SHARED_TURN, "task.starts.partial_share=0", "soil=soft")
    lowering = torch.tensor([0, 0.08, 0.08, 0, 0]).expand(32, 5)
    for _ in range(30):
        env.step(lowering)
    assert env.collect_finished().counts["out_of_workspace"] >= 16
    assert env.final_signals["off_strip"].sum() >= 16


def test_render_saves_a_frame(tmp_path):
    pixels = small_env().render(output_path=tmp_path / "frame.png")
    assert np.array_equal(np.asarray(Image.open(tmp_path / "frame.png").convert("RGB")), pixels)
    assert pixels.std() > 10

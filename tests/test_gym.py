import copy
import importlib.util
import pickle
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

import hardpan
from hardpan.errors import HardpanError
from hardpan.gym import TASKS
from tests.builders.envs import SHARED_TURN, SMALL, small_config
from tests.builders.page_examples import run_examples

pytestmark = pytest.mark.slow

PLANAR, TURN = "hardpan.gym:FeeExcavation-v0", "hardpan.gym:SharedTurn-v0"
SHORT = (*SMALL, "task.episode_seconds=1.5")  # ten steps
SLAM, STILL = np.float32([1, 0, 0, 0]), np.zeros(4, np.float32)


def play(env, act, seed=None):
    observations = [env.reset(seed=seed)[0]]
    while True:
        observation, _, terminated, truncated, info = env.step(act())
        observations.append(observation)
        if terminated or truncated:
            return np.array(observations), terminated, truncated, info


@pytest.mark.parametrize("name", TASKS)
def test_every_task_passes_gymnasiums_own_checks_without_a_warning(name):
    env = gymnasium.make(f"hardpan.gym:{name}", overrides=SMALL)
    assert env.unwrapped.config.task.name == TASKS[name]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="gymnasium")
        check_env(env.unwrapped)


def test_only_the_time_limit_truncates():
    env = gymnasium.make(PLANAR, overrides=SHORT)
    observations, terminated, truncated, info = play(env, lambda: STILL, seed=0)
    assert (len(observations), terminated, truncated) == (11, False, True)
    assert (info["outcome"], info["is_success"]) == ("time_out", False)
    _, terminated, truncated, info = play(env, lambda: SLAM, seed=0)
    assert (terminated, truncated, info["is_success"]) == (True, False, False)
    assert info["outcome"].startswith("bucket_")


def test_a_success_terminates_and_its_last_observation_and_frame_show_the_loaded_bucket():
    env = gymnasium.make(PLANAR, overrides=[*SMALL, "soil=soft"], render_mode="rgb_array")
    native = env.unwrapped.native
    act = hardpan.load_policy("scripted:dig").for_env(native)
    observations, terminated, truncated, info = play(env, lambda: act(native.get_observations())[0].numpy(), seed=0)
    assert (terminated, truncated, info["is_success"]) == (True, False, True)
    fill = next(term for term in native.terms.policy if term.name == "fill_ratio")
    assert observations[-1, fill.offset] / fill.scale == pytest.approx(info["fill_ratio"])
    assert info["fill_ratio"] > 0.3
    assert np.array_equal(env.render(), native.render(final=True))
    assert not np.array_equal(env.render(), native.render())


def test_a_seed_decides_all_later_episodes_and_unseeded_envs_differ():
    first, second = (gymnasium.make(PLANAR, overrides=SMALL) for _ in range(2))
    assert not np.array_equal(first.reset()[0], second.reset()[0])
    starts = [np.array([env.reset(seed=3)[0], env.reset()[0], env.reset(seed=4)[0]]) for env in (first, second)]
    assert np.array_equal(*starts)
    assert len(np.unique(starts[0], axis=0)) == 3


def test_a_seed_among_the_overrides_seeds_the_first_reset():
    env = gymnasium.make(PLANAR, overrides=[*SMALL, "seed=5"])
    assert np.array_equal(env.reset()[0], env.reset(seed=5)[0])


def test_the_vector_env_keeps_the_final_observation_across_its_reset():
    alone, *_ = play(gymnasium.make(PLANAR, overrides=SHORT), lambda: SLAM, seed=1)
    envs = gymnasium.make_vec(PLANAR, 3, overrides=SHORT)
    assert envs.native.num_envs == 3
    observations, _ = envs.reset(seed=1)
    assert np.array_equal(observations[0], alone[0])
    for _ in alone[1:]:
        observations, _, terminated, truncated, info = envs.step([SLAM, STILL, STILL])
    assert terminated.tolist() == info["_final_obs"].tolist() == [True, False, False]
    assert not truncated.any()
    assert np.array_equal(info["final_obs"][0], alone[-1])
    assert info["final_obs"][1] is None
    assert info["final_info"]["outcome"][0].startswith("bucket_")
    assert observations in envs.observation_space
    assert not np.array_equal(observations[0], alone[-1])


def test_next_step_reset_plays_the_same_episodes_as_same_step_reset():
    def episodes_of_first_env(mode):
        envs = gymnasium.make_vec(PLANAR, 2, overrides=SHORT, autoreset_mode=mode)
        envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
        envs.reset(seed=0)
        episodes, time_outs = [], []
        for step in range(1, 26):
            observations, _, terminated, truncated, info = envs.step(np.array([SLAM, STILL]))
            time_outs += [step] * int(truncated[1])
            if terminated[0]:
                final = info["final_obs"][0] if mode == "SameStep" else observations[0]
                episodes.append((final.tolist(), info["episode"]["l"][0], info["episode"]["r"][0]))
        return episodes[:3], time_outs

    (same, same_time_outs), (later, later_time_outs) = map(episodes_of_first_env, ("SameStep", "NextStep"))
    assert len(same) == 3
    assert same == later
    assert (same_time_outs, later_time_outs) == ([10, 20], [10, 21])


def test_the_level_is_the_benchmarks_until_another_is_given():
    assert gymnasium.make(PLANAR, overrides=SMALL).unwrapped.native.level == 100
    env = gymnasium.make(PLANAR, overrides=[*SMALL, "curriculum.level=40"])
    assert env.unwrapped.native.level == 40
    env.reset(options={"level": 10})
    assert env.unwrapped.native.level == 10


def test_an_experiment_or_a_config_may_choose_the_task():
    assert gymnasium.make(TURN, overrides=[*SMALL, "+experiment=shared_turn"]).action_space.shape == (5,)
    assert gymnasium.make_vec(TURN, 2, config=small_config(SHARED_TURN)).action_space.shape == (2, 5)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        (PLANAR, {"overrides": [SHARED_TURN]}, "Make hardpan.gym:SharedTurn-v0"),
        (TURN, {"overrides": ["task=fee_excavation"]}, "Make hardpan.gym:FeeExcavation-v0"),
        (PLANAR, {"overrides": "soil=soft"}, "give a list"),
        (PLANAR, {"overrides": ["soil=sofft"]}, "soft"),
        (PLANAR, {"overrides": SMALL, "level": 101}, "level"),
        (PLANAR, {"autoreset_mode": "Disabled"}, "SameStep"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, message):
    with pytest.raises(HardpanError, match=message):
        gymnasium.make_vec(name, 2, **arguments)


def test_an_action_of_the_wrong_shape_is_refused_with_the_joints():
    env = gymnasium.make(PLANAR, overrides=SMALL).unwrapped
    env.reset()
    with pytest.raises(HardpanError, match="J_BOOM"):
        env.step(np.zeros(5))


def test_stable_baselines_ppo_trains_on_the_single_env():
    model = PPO("MlpPolicy", gymnasium.make(PLANAR, overrides=SHORT), n_steps=64, n_epochs=2, seed=0, device="cpu")
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    after = torch.nn.utils.parameters_to_vector(model.learn(128).policy.parameters())
    assert after.isfinite().all()
    assert not torch.equal(before, after)
    assert len(model.ep_info_buffer) >= 12
    assert len(model.ep_success_buffer) == len(model.ep_info_buffer)


def test_the_example_puts_its_policy_on_the_leaderboard(tmp_path):
    spec = importlib.util.spec_from_file_location("train_sb3", Path(__file__).parents[1] / "examples/train_sb3.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    example.main(["--samples=3000", "--envs=64", "smoke=true", "soil=soft", f"output_root={tmp_path}"])
    assert "sb3_ppo" in (tmp_path / "fee_benchmarks/fee_category_leaderboard_latest.html").read_text()


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("gymnasium.md")
    assert names["frame"].dtype == np.uint8
    assert names["observations"].shape[0] == 256
    assert "sb3_ppo" in Path("outputs/fee_benchmarks/fee_category_leaderboard_latest.html").read_text()


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("vector", [None, "SameStep", "NextStep"])
def test_a_copy_goes_on_as_the_env_does(copied, vector):
    made = {"num_envs": 3, "autoreset_mode": vector} if vector else {}
    env = (gymnasium.make_vec if vector else gymnasium.make)(PLANAR, overrides=SHORT, **made)
    action = np.full(env.action_space.shape, 0.01, np.float32)
    env.reset(seed=1)
    for _ in range(10):  # to the end of an episode
        env.step(action)
    futures = [
        [*(one.step(action)[0] for _ in range(3)), one.reset()[0], one.step(action)[0]] for one in (env, copied(env))
    ]
    np.testing.assert_array_equal(*futures)


@pytest.mark.parametrize(("mode", "ends"), [("SameStep", [5, 10]), ("NextStep", [5, 11])])
def test_max_episode_steps_truncates_a_vector_env(mode, ends):
    envs = gymnasium.make_vec(PLANAR, 2, max_episode_steps=5, overrides=SMALL, autoreset_mode=mode)
    envs.reset(seed=0, options={"level": 50})
    terminated, truncated = np.swapaxes([envs.step([STILL] * 2)[2:4] for _ in range(11)], 0, 1)
    assert not terminated.any()
    assert [(np.flatnonzero(column) + 1).tolist() for column in truncated.T] == [ends] * 2


@pytest.mark.parametrize("steps", [0, -2, 2.5, "5"])
def test_a_step_limit_that_is_no_count_is_refused(steps):
    with pytest.raises(HardpanError, match="max_episode_steps"):
        gymnasium.make_vec(PLANAR, max_episode_steps=steps)


def test_a_single_env_stays_on_the_cpu_beside_a_usable_gpu(monkeypatch):
    monkeypatch.setattr("hardpan.sim.runtime._why_unusable", lambda _: None)
    overrides = [word for word in SMALL if not word.startswith("device=")]
    assert gymnasium.make(PLANAR, overrides=overrides).unwrapped.native.device == "cpu"

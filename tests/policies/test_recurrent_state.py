"""A GRU's memory must be carried wherever a policy acts. The reference is rsl_rl's own stateful model."""

import numpy as np
import pytest
import torch

import hardpan
from hardpan.evaluation import Rubric, Stage
from hardpan.policies.trained import build_model
from hardpan.viewing.trajectory import read_trajectory
from tests.builders.envs import small_config
from tests.builders.recurrent import SHORT_EPISODES, recurrent_checkpoint

pytestmark = pytest.mark.slow

CONTRACT = (*SHORT_EPISODES, "contract.num_envs=8", "contract.steps=300")


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return hardpan.load_policy(recurrent_checkpoint(tmp_path_factory.mktemp("recurrent")))


def reference_model(policy):
    checkpoint = policy.checkpoint
    return build_model(policy.config.agent, "actor", checkpoint.observation_widths, 4, checkpoint.actor)


def reference_episodes(policy, index, forgetful=False):
    """For each of the benchmark's envs, the actions of its episode with this index."""
    cfg = small_config(*SHORT_EPISODES, "num_envs=8")
    env, model = hardpan.make_env(cfg, level=100, held_out=True), reference_model(policy)
    observations, actions, dones = env.reset(episodes=index), [], []
    for _ in range(env.max_episode_length):
        if forgetful:
            model.reset()
        actions.append(model(observations).clamp(-1, 1))
        observations, _, done, _ = env.step(actions[-1])
        dones.append(done)
    lengths = torch.stack(dones).int().argmax(dim=0) + 1
    return [torch.stack(actions)[:length, env].numpy() for env, length in enumerate(lengths)]


def test_the_benchmark_carries_the_memory_through_each_episode_and_no_further(policy):
    seen = []
    stage = Stage("spy", "live", lambda played: seen.append(played) or 0 * played["time"])
    cfg = hardpan.load_config(["mode=benchmark", "suite=single", *CONTRACT])
    hardpan.evaluate(policy, cfg, rubric=Rubric("spy", [stage]))
    expected = [*reference_episodes(policy, 0), *reference_episodes(policy, 1)]
    for played, actions in zip(seen, expected, strict=True):
        np.testing.assert_allclose(played["action"][1:, 1:], actions, atol=1e-4)
    forgetful = reference_episodes(policy, 0, forgetful=True)
    assert np.abs(forgetful[0][1] - expected[0][1]).max() > 0.02


def test_play_carries_the_memory(policy, cli):
    shown = cli.json("mode=play", f"policy={policy.path}", "viewer=none", "suite=single", "episode=11", *CONTRACT)
    played = read_trajectory(cli.output_root / shown["trajectory"])
    assert played.label.index == 1
    assert played.steps > 1
    expected = reference_episodes(policy, 1)[played.label.env]
    np.testing.assert_allclose(played["action"][1:, 1:], expected, atol=1e-4)


def test_a_snapshot_repeats_the_future_only_with_the_actors_memory(policy):
    env = hardpan.make_env(policy.config)
    act = policy.for_env(env)

    def advance(steps):
        actions = []
        for _ in range(steps):
            actions.append(act(env.get_observations()))
            act.reset(env.step(actions[-1])[2])
        return torch.stack(actions)

    advance(5)
    world, memory = env.snapshot(), act.snapshot()
    future = advance(25)
    env.restore(world)
    assert not torch.allclose(advance(25), future, atol=0.02)
    env.restore(world)
    act.restore(memory)
    assert torch.equal(advance(25), future)


def test_the_exported_file_carries_and_clears_the_memory(policy, cli):
    exported = hardpan.load_policy(cli.json("mode=export", f"policy={policy.path}")["onnx"])
    env = hardpan.make_env(exported.config)
    act, model, observations = exported.for_env(env), reference_model(policy), env.get_observations()
    for _ in range(2 * env.max_episode_length):
        actions = act(observations)
        torch.testing.assert_close(actions, model(observations).clamp(-1, 1), atol=1e-4, rtol=0)
        observations, _, done, _ = env.step(actions)
        act.reset(done)
        model.reset(done)
    assert env.collect_finished().total >= 2 * env.num_envs

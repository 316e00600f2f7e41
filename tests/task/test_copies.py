"""A copy of an env is independent of it, and goes on exactly as it would have."""

import copy
import pickle

import pytest
import torch

import hardpan
from tests.builders.envs import SHARED_TURN, small_config, small_env

pytestmark = pytest.mark.slow

COPIERS = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["deepcopy", "pickle"]
)


class Counting(hardpan.make_env):
    def __init__(self, cfg, resets):
        self.resets = resets
        super().__init__(cfg, level=30, held_out=True)

    def reset(self):
        self.resets.append("reset")
        return super().reset()


def future(env, steps=12):
    actions = torch.rand((steps, env.num_envs, env.num_actions), generator=torch.Generator().manual_seed(0)) - 0.4
    played = [env.step(action) for action in actions]
    return torch.stack([torch.column_stack([*obs.values(), reward, done]) for obs, reward, done, _ in played])


@COPIERS
@pytest.mark.parametrize("task", ["task=fee_excavation", SHARED_TURN])
def test_a_copy_shows_the_same_past_and_has_the_same_future(copied, task):
    env = small_env(task, "task.episode_seconds=1.2", level=40)
    env.reset(seed=3)
    future(env)
    twin = copied(env)
    assert torch.equal(twin.final_signals.words, env.final_signals.words) and env.final_signals.words.any()
    assert torch.equal(twin.final_heights, env.final_heights) and torch.equal(twin.term_rewards, env.term_rewards)
    assert torch.equal(future(env), future(twin))
    assert twin.collect_finished() == env.collect_finished()


@COPIERS
def test_a_subclass_of_make_env_keeps_its_class_and_attributes(copied):
    env = Counting(small_config(), resets=[])
    twin = copied(env)
    assert type(twin) is Counting and isinstance(twin, hardpan.make_env)
    assert (twin.level, twin.resets) == (30, ["reset"])
    assert torch.equal(twin.reset()["policy"], env.reset()["policy"])

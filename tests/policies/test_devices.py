"""Networks meet observations on one device. torch's `meta` device stands in for a GPU."""

import pytest
import torch

import hardpan
from hardpan.evaluation.rollout import seed_global_generators, side_effects_undone
from tests.builders.envs import small_env

pytestmark = pytest.mark.slow


def test_a_network_in_a_closure_gets_observations_on_its_own_device():
    env, outputs = small_env(), []
    observations = env.get_observations()
    network = torch.nn.Linear(observations["policy"].shape[1], env.num_actions, device="meta")
    network.register_forward_hook(lambda _, inputs, output: outputs.append(inputs[0].device.type))
    act = hardpan.as_policy(lambda seen: torch.zeros(network(seen).shape)).for_env(env)
    assert act(observations).shape == (env.num_envs, env.num_actions)
    assert outputs == ["meta"]


def test_the_critic_follows_its_observations():
    critic = hardpan.load_policy("bundled:fee_excavation").critic()
    observations = small_env().get_observations()
    assert critic(observations).isfinite().all()
    assert critic(observations.to("meta")).is_meta
    assert all(weight.is_meta for weight in critic.parameters())


def test_a_gpus_generator_is_put_back_even_if_the_rollout_started_cuda(monkeypatch):
    states = []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: bool(states))
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", lambda: states[-1])
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", states.append)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", states.append)
    with side_effects_undone():
        states.append("the caller's")
        seed_global_generators(0, 0)
        seed_global_generators(0, 1)
        assert len(set(states)) == 3
    assert states[-1] == "the caller's"

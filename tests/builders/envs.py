"""Small envs, and episodes played in them."""

import torch

import hardpan

SMALL = ("num_envs=32", "threads=1", "device=cpu", "task.starts.count=128", "task.starts.cache=false")
SHARED_TURN = "task=m445_excavation_shared_turn_w_cabin"


def small_config(*overrides, config_dirs=()):
    given = {override.partition("=")[0] for override in overrides}
    defaults = [override for override in SMALL if override.partition("=")[0] not in given]
    return hardpan.load_config([*defaults, *overrides], config_dirs)


def small_env(*overrides, level=100, config_dirs=()):
    return hardpan.make_env(small_config(*overrides, config_dirs=config_dirs), level=level)


def first_episodes(env, policy="scripted:dig"):
    """Each env's first episode: its last signals, and its return by reward term."""
    act, obs = hardpan.load_policy(policy).for_env(env), env.get_observations()
    running, returns = torch.ones(env.num_envs, dtype=torch.bool), torch.zeros_like(env.term_rewards)
    last = env.signals.numpy()
    while running.any():
        obs, _, done, _ = env.step(act(obs))
        act.reset(done)
        returns += env.term_rewards * running[:, None]
        ended = (done & running).numpy()
        last[ended] = env.final_signals.numpy()[ended]
        running &= ~done
    return last, dict(zip(env.terms.reward_names, returns.numpy().T, strict=True))


def outcomes_of(env, last):
    return [env.outcomes[index] for index in last["outcome"]]

"""What each reward term pays a policy, over whole episodes."""

import numpy as np
import torch

from hardpan.analysis.returns import Earnings
from hardpan.config import Config
from hardpan.evaluation.isolation import side_effects_undone
from hardpan.formats.trajectory import Array
from hardpan.learning.policy import Policy
from hardpan.learning.quitters import Abandon, Crash, Token
from hardpan.learning.scripted import ScriptedPolicy
from hardpan.studies.audit_env import audit_env, waves
from hardpan.task.env import ExcavationEnv


def scripted_policies() -> list[Policy]:
    """Digging first, then its rivals."""
    return [*map(ScriptedPolicy, ("dig", "idle", "scrape", "spill")), Crash(), Abandon(), Token()]


def earnings_of(policy: Policy, cfg: Config, episodes: int, level: int) -> Earnings:
    """Under the rewards of `cfg`, whatever the policy was trained on."""
    with side_effects_undone():
        env = audit_env(cfg, policy, episodes, level)
        played = [[column[:count] for column in _wave(env, policy, index)] for index, count in waves(env, episodes)]
    returns, discounted, seconds, outcomes = map(np.concatenate, zip(*played, strict=True))
    terms = dict(zip(env.terms.reward_names, returns.T, strict=True))
    return Earnings(policy.name, terms, discounted, seconds, np.array(env.outcomes)[outcomes.astype(int)])


def _wave(env: ExcavationEnv, policy: Policy, index: int) -> list[Array]:
    observations, act = env.reset(episodes=index), policy.for_env(env)
    returns = torch.zeros_like(env.term_rewards)
    discounted, seconds, outcomes = torch.zeros((3, env.num_envs), device=env.device)
    running, weight = torch.ones(env.num_envs, dtype=torch.bool, device=env.device), 1.0
    while running.any():
        observations, reward, done, _ = env.step(act(observations))
        act.reset(done)
        returns += env.term_rewards * running[:, None]
        discounted += weight * reward * running
        seconds += env.policy_dt * running
        outcomes = torch.where(running & done, env.final_signals["outcome"], outcomes)
        running &= ~done
        weight *= env.cfg.agent.gamma**env.time_scale
    return [column.cpu().numpy().astype(float) for column in (returns, discounted, seconds, outcomes)]

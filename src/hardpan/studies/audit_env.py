"""The env in which a policy is audited: the command's task, soil and terrain, and the policy's own interface."""

from collections.abc import Iterator

from hardpan.config import Config
from hardpan.evaluation.exam import policy_settings
from hardpan.learning.policy import Policy
from hardpan.task.env import ExcavationEnv

_WAVE = 128  # episodes played at once, as in the default contract


def audit_env(cfg: Config, policy: Policy, episodes: int, level: int) -> ExcavationEnv:
    """Its episodes are those of a benchmark with the same seed, soil and terrain: training never draws them."""
    own = cfg.updated({"num_envs": min(episodes, _WAVE)} | policy_settings(cfg, policy))
    return ExcavationEnv(own, level, held_out=True)


def waves(env: ExcavationEnv, episodes: int) -> Iterator[tuple[int, int]]:
    """For each wave, its index and how many envs take part. Episode n is env n % 128 of wave n // 128."""
    for index, first in enumerate(range(0, episodes, env.num_envs)):
        yield index, min(env.num_envs, episodes - first)

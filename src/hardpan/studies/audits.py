"""What the audits of rewards and signals share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

import hardpan
from hardpan.config import Config
from hardpan.config.modes import ModeOptions
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.evaluation.setting import policy_settings

if TYPE_CHECKING:  # --help reads the options here, and must not wait for torch
    from hardpan.policies.base import Policy
    from hardpan.task.env import ExcavationEnv

MAX_EPISODES = 10_000
_WAVE = 128  # episodes played at once, as in the default contract
AUDIT_KEYS = (
    *("task", "sensors", "soil_model", "soil", "terrain", "machine", "sim", "experiment"),
    *("seed", "device", "threads", "smoke"),
)


class AuditOptions(ModeOptions):
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES, description="how many episodes a policy plays")]
    level: Annotated[int, Field(ge=0, le=TOP_LEVEL, description="the curriculum level whose rules apply")]


def audit_env(cfg: Config, policy: "Policy", episodes: int, level: int) -> "ExcavationEnv":
    """Its episodes are those of a benchmark with the same seed, soil and terrain: training never draws them."""
    own = cfg.updated({"num_envs": min(episodes, _WAVE)} | policy_settings(cfg, policy))
    return hardpan.make_env(own, level, held_out=True)


def waves(env: "ExcavationEnv", episodes: int) -> Iterator[tuple[int, int]]:
    """For each wave, its index and how many envs take part. Episode n is env n % 128 of wave n // 128."""
    for index, first in enumerate(range(0, episodes, env.num_envs)):
        yield index, min(env.num_envs, episodes - first)

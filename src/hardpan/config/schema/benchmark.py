"""A benchmark's terms: the contract, and suites of named cases."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardpan.config.names import JOINTS
from hardpan.config.schema.base import NonNegative, Section, Share
from hardpan.config.schema.machine import Delay
from hardpan.config.schema.sim import HARD_CAP_COHESION, SoilConfig, TerrainConfig

# A contract counts steps of this length [s], whatever the policy's own rate, and this many buy one episode.
REFERENCE_STEP = 0.15
STEPS_PER_EPISODE = 150

MAX_ENVS = 16_384
MAX_EPISODES = 65_536

# [rad] Just above the steepest ramp of the `mixed` terrain. Benchmarks call steeper ramps out of distribution.
STEEPEST_USUAL_RAMP = math.radians(45.5)
# [m] A cut this shallow cannot fill the bucket.
THIN_CUT = 0.15

Headline = Literal[
    "success_rate",
    "full_rate",
    "rubric_pass_rate",
    "finished_rmse_m",
    "in_soil_dwell_5cm",
    "in_soil_abs_error_mean_m",
    "m3_per_hour",
    "energy_j_per_m3",
]

# A case's name becomes part of a file's name.
CaseName = Annotated[str, Field(pattern=r"^\w[\w-]{0,63}$")]


class ContractConfig(Section):
    """A benchmark's terms. Results are ranked together only if these agree."""

    name: str = Field(description="names it in results")
    num_envs: Annotated[int, Field(ge=1, le=MAX_ENVS)] = Field(description="excavators in each case")
    steps: Annotated[int, Field(ge=1, description="reference steps for each env, spent on whole episodes")]
    seed: Annotated[int, Field(ge=0, lt=2**31)] = Field(description="chooses the episodes")
    level: Annotated[int, Field(ge=0, le=100, description="curriculum level")]
    sensors: Annotated[str | None, Field(description="those that every policy plays with; null for its own")] = None
    soil_model: Annotated[str | None, Field(description="the one that every policy plays in; null for its own")] = None
    action_rate_weights: Annotated[dict[str, NonNegative], Field(description="of each joint in the action-rate cost")]
    robustness: Annotated[bool, Field(description="add curves of success against delay, noise and cohesion")] = False

    @property
    def episodes(self) -> int:
        """How many episodes each env plays to their end."""
        return max(1, self.steps // STEPS_PER_EPISODE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.action_rate_weights) != set(JOINTS):
            raise ValueError(f"action_rate_weights needs exactly the joints {', '.join(JOINTS)}")
        if (total := self.num_envs * self.episodes) > MAX_EPISODES:
            raise ValueError(f"num_envs and steps ask for {total:,} episodes a case; the limit is {MAX_EPISODES:,}")
        return self


class CaseConfig(Section):
    soil: SoilConfig = Field(description="the case's soil")
    terrain: TerrainConfig = Field(description="the case's ground and target")
    headline: Headline | None = Field(
        default=None, description="the metric that ranks policies; null chooses one that suits the case"
    )
    partial_share: Share | None = Field(
        default=None, description="of episodes that start mid-cut; null keeps the task's"
    )
    delay: Delay | None = Field(default=None, description="of every valve; null keeps the machine's")
    out_of_distribution: bool = Field(default=False, description="marks a case whose soil and ramps would not mark it")

    @property
    def is_out_of_distribution(self) -> bool:
        terrain = self.terrain
        ramps = (terrain.parts.entry, terrain.entry_angle), (terrain.parts.exit, terrain.exit_angle)
        steep = terrain.profile_share > 0 and any(odds > 0 and angle[1] > STEEPEST_USUAL_RAMP for odds, angle in ramps)
        return self.out_of_distribution or self.soil.out_of_distribution or steep

    @property
    def headline_metric(self) -> Headline:
        """Tracking on thin cuts and hard soil, where ranking by full buckets would reward digging too deep."""
        if self.headline is not None:
            return self.headline
        if self.terrain.target_depth[1] <= THIN_CUT:
            return "in_soil_dwell_5cm"
        if any(component.ranges.cohesion[0] >= HARD_CAP_COHESION for component in self.soil.components()):
            return "in_soil_abs_error_mean_m"
        return "success_rate"


class SuiteConfig(Section):
    """The cases that a benchmark runs."""

    name: str = Field(description="names it in results")
    robustness: bool = Field(default=False, description="as a contract's; either asks for the curves")
    cases: Annotated[dict[CaseName, CaseConfig], Field(min_length=1, max_length=256)] = Field(
        description="each is a soil and a terrain"
    )

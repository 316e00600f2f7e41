"""Suites: named cases, each a soil and a terrain."""

import math
from typing import Annotated, Literal

from pydantic import Field

from hardpan.config.schema.base import Section, Share
from hardpan.config.schema.soil import HARD_CAP_COHESION, SoilConfig
from hardpan.config.schema.terrain import TerrainConfig

# [rad] Just above the steepest ramp of the `mixed` terrain. Benchmarks call steeper ramps out of distribution.
STEEPEST_USUAL_RAMP = math.radians(45.5)
# [m] A cut this shallow cannot fill the bucket.
THIN_CUT = 0.15

Headline = Literal[
    "success_rate",
    "full_rate",
    "rubric_pass_rate",
    "in_soil_dwell_5cm",
    "in_soil_abs_error_mean_m",
    "m3_per_hour",
    "energy_j_per_m3",
]

# A case's name becomes part of a file's name.
CaseName = Annotated[str, Field(pattern=r"^\w[\w-]{0,63}$")]


class CaseConfig(Section):
    soil: SoilConfig
    terrain: TerrainConfig
    headline: Headline | None = None  # the metric that ranks policies; null chooses one that suits the case
    partial_share: Share | None = None  # of episodes that start mid-cut; null keeps the task's
    out_of_distribution: bool = False  # marks a case whose soil and ramps would not mark it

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
    name: str
    cases: Annotated[dict[CaseName, CaseConfig], Field(min_length=1, max_length=256)]

"""The digging task: its rules, map, start states and terms."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from hardpan.config.names import FINISHES, JOINTS, TIME_OUT, is_negative
from hardpan.config.schema.base import RADIANS, NonNegative, Positive, Range, Section, Share, number, number_or_range
from hardpan.config.schema.curriculum import TOP_LEVEL
from hardpan.config.schema.terms import Observations, RewardTerms, StagedReward
from hardpan.errors import nearest_choice

MAX_START_CELLS = 200_000_000  # cells in all the start states' maps together


class Rules(Section):
    """The gates and limits that decide how an episode ends."""

    high: NonNegative  # [m] of the edge above the undisturbed ground
    curl: Annotated[float, *number(-1.6, 1.6, RADIANS)]  # by which the bottom plate is tipped up
    close: Positive  # [m] of the edge from the turn axis
    full_fill: Share
    close_fill: Share
    partial_fill: Share
    max_soil_speed: Positive  # [m/s]
    max_plate_speed: Positive  # [m/s] of the bottom plate into the soil
    contact_margin: NonNegative  # [m] of depth that the plate and strip rules forgive
    max_torque_ratio: Positive
    max_overshoot: Positive  # [m] below the target
    max_pressure_centre: Positive  # [m] from the turn axis
    max_slip_ratio: Positive
    max_side_force: Positive  # [N]
    grace_time: NonNegative  # [s] for which torque, stability and side force may pass their limits
    min_reach: NonNegative  # [m]
    max_reach: Positive  # [m]
    max_height: Positive  # [m]
    strip_half_width: Positive  # [m] within which the bucket may cut


class Map(Section):
    near: NonNegative  # [m] from the turn axis to the first cell
    cell: Annotated[float, Field(ge=0.01, le=0.25)]  # [m]
    cells: Annotated[int, Field(ge=8, le=2048)]
    lanes: Annotated[int, Field(ge=1, le=128)]
    lanes_per_bucket: Annotated[int, Field(ge=1, le=4)]  # a lane is this fraction of the bucket's width

    @model_validator(mode="after")
    def _bucket_fits(self) -> Self:
        if self.lanes < self.lanes_per_bucket:
            raise ValueError("lanes must be at least lanes_per_bucket")
        return self


class Starts(Section):
    count: Annotated[int, Field(ge=1, le=1_000_000)]  # candidates generated
    min_valid_share: Annotated[float, Field(gt=0, le=1)]
    cache: bool
    reach: Annotated[Range, *number_or_range(1, 30, "m")]
    clearance: Annotated[Range, *number_or_range(0.01, 3, "m")]  # of the edge above the surface
    rake: Annotated[Range, *number_or_range(-1.6, 1.6, RADIANS)]
    bearing_offset: Annotated[Range, *number_or_range(0, 3.14, RADIANS)]  # to either side of the strip
    partial_share: Share  # of episodes that start mid-cut
    partial_fill: Annotated[Range, *number_or_range(0, 1, "")]
    partial_depth: Annotated[Range, *number_or_range(0.005, 2, "m")]  # never below the target
    partial_travel: Annotated[Range, *number_or_range(0.1, 5, "m")]  # already cut


class TaskConfig(Section):
    name: str
    turn: bool
    episode_seconds: Annotated[float, Field(ge=0.1, le=3600)]
    reference_policy_dt: Positive  # [s] the step at which dense rewards and the discount are stated
    lookout: tuple[float, float, float, float, float]  # [m] inward of the edge, where surfaces are observed
    map: Map
    starts: Starts
    rules: Rules
    easiest_rules: dict[str, float]  # those that differ at level 0
    terminations: Annotated[tuple[str, ...], Field(max_length=31)]  # the first that fires names the outcome
    observations: Observations
    rewards: RewardTerms
    staged_reward: StagedReward | None

    @field_validator("easiest_rules")
    @classmethod
    def _names_rules(cls, rules: dict[str, float]) -> dict[str, float]:
        for name in rules.keys() - Rules.model_fields.keys():
            raise ValueError(f"has no rule '{name}'. {nearest_choice(name, Rules.model_fields)}")
        return rules

    @field_validator("terminations")
    @classmethod
    def _every_episode_ends(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        names = [entry.rpartition(":")[2] for entry in entries]
        if names[:1] != ["invalid_state"] or names[-1] != TIME_OUT:
            raise ValueError(f"must begin with invalid_state and end with {TIME_OUT}")
        if len(set(names)) < len(names):
            raise ValueError("lists a name twice")
        first_finish = next((index for index, name in enumerate(names) if name in FINISHES), len(names))
        for name in filter(is_negative, names[first_finish:]):
            raise ValueError(f"must list the negative '{name}' before the desired outcomes")
        return entries

    @model_validator(mode="after")
    def _map_suits_the_task(self) -> Self:
        if self.turn and self.map.lanes == 1:
            raise ValueError("turn=true needs a 2-D map: use task=m445_excavation_shared_turn_w_cabin")
        far = self.map.near + self.map.cell * self.map.cells
        if self.map.near > self.rules.min_reach or far < self.rules.max_reach:
            raise ValueError(f"map spans {self.map.near:g} to {far:g} m, and must cover rules.min_reach to max_reach")
        if self.starts.count * self.map.lanes * self.map.cells > MAX_START_CELLS:
            raise ValueError(f"starts.count × map.lanes × map.cells may not exceed {MAX_START_CELLS:,}")
        return self

    @property
    def joints(self) -> tuple[str, ...]:
        """The joints that actions drive."""
        return JOINTS if self.turn else JOINTS[1:]

    @property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(entry.rpartition(":")[2] for entry in self.terminations)

    def rules_at(self, level: float) -> Rules:
        """The rules move linearly from `easiest_rules` at level 0 to `rules` at the top."""
        slack = 1 - level / TOP_LEVEL
        top: dict[str, Any] = self.rules.model_dump()
        eased = {name: top[name] + slack * (easiest - top[name]) for name, easiest in self.easiest_rules.items()}
        return self.rules.model_copy(update=eased)

"""The task: its rules, map, start states and terms."""

import math
from itertools import dropwhile
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from hardpan.config.files import shipped_options
from hardpan.config.names import (
    FINISHING_KINDS,
    GRADING_TASK,
    PLANAR_TASK,
    SCOOP_OUTCOMES,
    TIME_OUT,
    TURN_TASK,
    OutcomeKind,
    usual_kind,
)
from hardpan.config.schema.base import NonNegative, Positive, Range, Section, Share, number_or_range
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.config.schema.units import FRACTION, METRE, METRE_PER_SECOND, NEWTON, RADIAN, SECOND, ByName, Quantity
from hardpan.errors import nearest_choice

MAX_START_CELLS = 200_000_000  # cells in all the start states' maps together

_CURL = RADIAN(-1.6, 1.6, possible=(-math.pi, math.pi))
_FILL = FRACTION(0, 1, possible=(-1, 2))

# A gate of a staged reward may use these and nothing else. `hardpan.task.predicates` defines them.
PREDICATES = {
    "depth_above": METRE(-0.9, 0.9),
    "fill_above": _FILL,
    "height_above": METRE(-3, 3),
    "height_below": METRE(-3, 3),
    "curl_above": _CURL,
    "reach_below": METRE(0.5, 15),
    "target_error_below": METRE(0, 0.9),
    "time_above": SECOND(0, 90),
}
# Of the built-in rewards. The unit of any other threshold is known only to the function that takes it.
_THRESHOLDS = {
    **dict.fromkeys(["tracking", "off_target", "too_deep"], METRE(0, 0.9)),
    **dict.fromkeys(["overload", "overspeed", "hasty_exit"], FRACTION(0, 3)),
    "crowding": METRE(0, 3),
}

Number = Annotated[float, Field(strict=True)]
ImportPath = Annotated[str, Field(pattern=r"^[A-Za-z_][\w.]*:[A-Za-z_]\w*$")]


def _without_switched_off(terms: Any) -> Any:
    """Config files merge, so `null` is the way to take an inherited term out."""
    return {name: term for name, term in terms.items() if term is not None} if isinstance(terms, dict) else terms


class RewardTerm(Section):
    kind: Literal["dense", "potential", "terminal"] = Field(
        description="paid at every step, for its change, or at the end"
    )
    weight: Number = Field(description="the value is multiplied by it")
    threshold: Annotated[Number, ByName(_THRESHOLDS)] | None = Field(
        default=None, description="for a function that takes one"
    )
    func: str | None = Field(
        default=None, description="package.module:function, or a built-in's name; by default the term's own"
    )


class ObservationTerm(Section):
    scale: Number = Field(description="the value is multiplied by it")
    func: ImportPath | None = Field(
        default=None, description="package.module:function; by default the built-in of this name"
    )
    history: Annotated[int, Field(ge=0, le=32)] = Field(
        default=0, description="earlier steps whose values follow the present one, newest first"
    )


class Termination(Section):
    """A way for an episode to end."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$", max_length=64)] = Field(description="of the outcome")
    func: str | None = Field(
        default=None, description="package.module:function, or a built-in's name; by default its own"
    )
    kind: OutcomeKind = Field(description="how it counts; a truncation's value is bootstrapped")
    threshold: Number | None = Field(default=None, description="for a function that takes one")
    easiest_threshold: Number | None = Field(default=None, description="at level 0, if the curriculum is to ease it")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.easiest_threshold is not None and self.threshold is None:
            raise ValueError("easiest_threshold needs a threshold")
        if self.name in (*SCOOP_OUTCOMES, TIME_OUT, "invalid_state") and self.kind != usual_kind(self.name):
            raise ValueError(f"'{self.name}' is always of the kind {usual_kind(self.name)}. Choose another name")
        return self

    def threshold_at(self, level: float) -> float | None:
        if self.threshold is None or self.easiest_threshold is None:
            return self.threshold
        return _eased(self.threshold, self.easiest_threshold, level)


def _eased(top: float, easiest: float, level: float) -> float:
    return top + (1 - level / TOP_LEVEL) * (easiest - top)


def _written_out(entry: str | Termination) -> Termination:
    """A bare `name` or `module:name` has its usual kind and no threshold."""
    if isinstance(entry, Termination):
        return entry
    name = entry.rpartition(":")[2]
    return Termination.model_construct(name=name, func=entry, kind=usual_kind(name))


TerminationEntry = Annotated[
    Annotated[str, Tag("text")] | Annotated[Termination, Tag("mapping")],
    Discriminator(lambda entry: "text" if isinstance(entry, str) else "mapping"),
]
RewardTerms = Annotated[dict[str, RewardTerm], BeforeValidator(_without_switched_off)]
ObservationTerms = Annotated[dict[str, ObservationTerm], BeforeValidator(_without_switched_off)]


class Observations(Section):
    policy: Annotated[ObservationTerms, Field(min_length=1)] = Field(description="what the actor and the critic see")
    privileged: Annotated[ObservationTerms, Field(min_length=1)] = Field(description="what the critic alone sees")


Predicates = Annotated[dict[str, Annotated[Number, ByName(PREDICATES)]], Field(min_length=1)]


class RewardStage(Section):
    name: Annotated[str, Field(pattern=r"^\w+$")] = Field(description="of the stage")
    rewards: RewardTerms = Field(description="paid during the stage")
    gate: tuple[Predicates, ...] = Field(
        default=(), description="to the next stage: open when all predicates of any one entry hold"
    )
    bonus: Number = Field(default=0.0, description="paid once, when the gate opens")

    @field_validator("gate", mode="before")
    @classmethod
    def _one_alternative_needs_no_list(cls, gate: Any) -> Any:
        return [gate] if isinstance(gate, dict) else gate

    @field_validator("gate")
    @classmethod
    def _predicates_are_known(cls, gate: tuple[dict[str, float], ...]) -> tuple[dict[str, float], ...]:
        for name in (name for alternative in gate for name in alternative if name not in PREDICATES):
            raise ValueError(f"has no predicate '{name}'. {nearest_choice(name, PREDICATES)}")
        return gate

    @model_validator(mode="after")
    def _bonus_can_be_paid(self) -> Self:
        if self.bonus and not self.gate:
            raise ValueError(f"stage '{self.name}' has a bonus but no gate that would pay it")
        return self


class StagedReward(Section):
    """An env moves on by at most one stage a step, and never in a negative. After the last gate, no stage pays.

    `task.rewards` are paid throughout. The log has `Reward/<stage>/<term>` and `Reward/stage_bonus`.
    """

    stages: Annotated[tuple[RewardStage, ...], Field(min_length=1, max_length=16)] = Field(description="in order")

    @field_validator("stages")
    @classmethod
    def _stages_connect(cls, stages: tuple[RewardStage, ...]) -> tuple[RewardStage, ...]:
        for stage in stages[:-1]:
            if not stage.gate:
                raise ValueError(f"stage '{stage.name}' needs a gate: only the last stage may go without")
        if len({stage.name for stage in stages}) < len(stages):
            raise ValueError("stages need different names")
        return stages


class Rules(Section):
    """The gates and limits that decide how an episode ends."""

    high: Annotated[NonNegative, METRE(-1, 3)] = Field(
        description="the gate on the edge's height above the undisturbed ground"
    )
    curl: Annotated[float, Field(ge=-1.6, le=1.6), _CURL] = Field(
        description="the gate on how far the bottom plate is tipped up"
    )
    close: Annotated[Positive, METRE(0.5, 15)] = Field(description="the gate on the edge's distance from the turn axis")
    full_fill: Annotated[Share, _FILL] = Field(description="the least fill for desired_full")
    close_fill: Annotated[Share, _FILL] = Field(description="the least fill for desired_close")
    partial_fill: Annotated[Share, _FILL] = Field(description="the least fill for desired_partial")
    max_soil_speed: Annotated[Positive, METRE_PER_SECOND(0.05, 5)] = Field(description="of the edge in the soil")
    max_plate_speed: Annotated[Positive, METRE_PER_SECOND(0.005, 3)] = Field(
        description="of the bottom plate into the soil"
    )
    contact_margin: Annotated[NonNegative, METRE(0, 0.3)] = Field(
        description="of depth that the plate and strip rules forgive"
    )
    max_torque_ratio: Annotated[Positive, FRACTION(0.1, 10)] = Field(
        description="of an applied torque to the joint's effort"
    )
    max_overshoot: Annotated[Positive, METRE(0.005, 0.9)] = Field(description="of the edge below the target")
    max_pressure_centre: Annotated[Positive, METRE(0.2, 10)] = Field(description="from the turn axis")
    max_slip_ratio: Annotated[Positive, FRACTION(0.1, 10)] = Field(
        description="of the horizontal force to the normal load"
    )
    max_side_force: Annotated[Positive, NEWTON(200, 5e5)] = Field(description="on the bucket")
    grace_time: Annotated[NonNegative, SECOND(0, 10)] = Field(
        description="for which torque, stability and side force may pass limits"
    )
    min_reach: Annotated[NonNegative, METRE(0, 8)] = Field(description="of the edge from the turn axis")
    max_reach: Annotated[Positive, METRE(1.5, 20)] = Field(description="of the edge from the turn axis")
    max_height: Annotated[Positive, METRE(0.3, 15)] = Field(description="of the edge")
    strip_half_width: Annotated[Positive, METRE(0.05, 5)] = Field(description="within which the bucket may cut")

    stretch_lead_in: Annotated[NonNegative, METRE(0, 3)] = Field(
        default=0.0, description="the stretch to finish begins this far inward of the start"
    )
    stretch_end: Annotated[NonNegative, METRE(0, 15)] = Field(
        default=0.0, description="it ends at this reach; 0 is a task without a stretch"
    )
    stretch_setback: Annotated[NonNegative, METRE(0, 8)] = Field(
        default=0.0, description="or at this reach plus its depth, if that is further out"
    )


_RULES = {name: q for name, rule in Rules.model_fields.items() for q in rule.metadata if isinstance(q, Quantity)}


class Map(Section):
    near: Annotated[NonNegative, METRE(0, 8)] = Field(description="from the turn axis to the first cell")
    cell: Annotated[float, Field(ge=0.01, le=0.25), METRE(0.01, 0.25)] = Field(description="a cell's length")
    cells: Annotated[int, Field(ge=8, le=2048)] = Field(description="in each lane")
    lanes: Annotated[int, Field(ge=1, le=128)] = Field(description="side by side")
    lanes_per_bucket: Annotated[int, Field(ge=1, le=4)] = Field(description="how many make up the bucket's width")

    @model_validator(mode="after")
    def _bucket_fits(self) -> Self:
        if self.lanes < self.lanes_per_bucket:
            raise ValueError("lanes must be at least lanes_per_bucket")
        return self


class Starts(Section):
    count: Annotated[int, Field(ge=1, le=1_000_000)] = Field(description="candidates generated")
    min_valid_share: Annotated[Share, Field(gt=0)] = Field(description="of candidates; fewer is an error")
    cache: bool = Field(description="keep small tables under output_root")
    reach: Annotated[Range, *number_or_range(1, 30), METRE(1, 15)] = Field(description="of the edge from the turn axis")
    clearance: Annotated[Range, *number_or_range(0.01, 3), METRE(0.01, 2)] = Field(
        description="of the edge above the surface"
    )
    rake: Annotated[Range, *number_or_range(-1.6, 1.6), RADIAN(-1.6, 1.6)] = Field(
        description="how far the bottom plate points down"
    )
    bearing_offset: Annotated[Range, *number_or_range(0, 3.14), RADIAN(0, 3.14)] = Field(
        description="of the cabin, to either side of the strip"
    )
    partial_share: Share = Field(description="of episodes that start mid-cut")
    partial_fill: Annotated[Range, *number_or_range(0, 1), _FILL] = Field(description="of such a start")
    partial_depth: Annotated[Range, *number_or_range(0.005, 2), METRE(0.005, 0.9)] = Field(
        description="of such a start; never below the target"
    )
    partial_travel: Annotated[Range, *number_or_range(0.02, 5), METRE(0.05, 4)] = Field(
        description="that such a start has already cut"
    )


class TaskConfig(Section):
    """What a policy sees, what it is paid for, and how its episodes begin and end."""

    name: str = Field(description="names it in results")
    turn: bool = Field(description="whether actions drive the swing")
    episode_seconds: Annotated[float, Field(ge=0.1, le=3600), SECOND(0.1, 600)] = Field(description="the time limit")
    reference_policy_dt: Annotated[Positive, SECOND(0.005, 1)] = Field(
        description="the step for which rewards and discount are stated"
    )
    lookout: Annotated[tuple[float, float, float, float, float], METRE(-4, 4)] = Field(
        description="where the ground is observed, inward of the edge"
    )
    map: Map = Field(description="the height map")
    starts: Starts = Field(description="the states in which episodes begin")
    rules: Rules
    easiest_rules: dict[str, Annotated[float, ByName(_RULES)]] = Field(
        description="those of the rules that differ at level 0"
    )
    terminations: Annotated[tuple[TerminationEntry, ...], Field(max_length=31)] = Field(
        description="the outcomes, as names or in full; the first to fire ends the episode"
    )
    observations: Observations = Field(description="terms, by name")
    rewards: RewardTerms = Field(description="terms, by name; null takes an inherited one out")
    staged_reward: StagedReward | None = Field(description="further rewards, in stages that gates connect")

    @field_validator("easiest_rules")
    @classmethod
    def _names_rules(cls, rules: dict[str, float]) -> dict[str, float]:
        for name in rules.keys() - Rules.model_fields.keys():
            raise ValueError(f"has no rule '{name}'. {nearest_choice(name, Rules.model_fields)}")
        return rules

    @field_validator("terminations")
    @classmethod
    def _every_episode_ends(cls, entries: tuple[str | Termination, ...]) -> tuple[str | Termination, ...]:
        kinds = {end.name: end.kind for end in map(_written_out, entries)}
        if len(kinds) < len(entries):
            raise ValueError("lists a name twice")
        if [*kinds][:1] != ["invalid_state"] or [*kinds][-1] != TIME_OUT:
            raise ValueError(f"must begin with invalid_state and end with {TIME_OUT}")
        from_first_finish = dropwhile(lambda name: kinds[name] not in FINISHING_KINDS, kinds)
        for name in (name for name in from_first_finish if kinds[name] == "negative"):
            raise ValueError(f"must list the negative '{name}' before the desired outcomes")
        return entries

    @model_validator(mode="after")
    def _own_goal_has_its_own_name(self) -> Self:
        for name, kind in self.outcome_kinds.items():
            if kind in FINISHING_KINDS and name not in SCOOP_OUTCOMES and self.is_shipped_scoop:
                raise ValueError(f"'{name}' makes this another task than {self.name}, so set task.name too")
        return self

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

    def joints_of(self, machine: MachineConfig) -> tuple[str, ...]:
        """The joints that actions drive."""
        return tuple(machine.joints.by_name)[0 if self.turn else 1 :]

    @property
    def is_shipped(self) -> bool:
        return self.name in shipped_options("task")

    @property
    def is_shipped_scoop(self) -> bool:
        return self.is_shipped and self.name != GRADING_TASK

    @property
    def family(self) -> str:
        """The shipped task whose contract it has. Variants differ in the policy's own affairs, or in what is pinned."""
        return GRADING_TASK if self.name == GRADING_TASK else TURN_TASK if self.turn else PLANAR_TASK

    @property
    def has_stretch(self) -> bool:
        return self.rules.stretch_end > 0

    @property
    def ends(self) -> tuple[Termination, ...]:
        """`terminations`, each written out in full."""
        return tuple(map(_written_out, self.terminations))

    @property
    def outcome_kinds(self) -> dict[str, OutcomeKind]:
        return {end.name: end.kind for end in self.ends}

    @property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(self.outcome_kinds)

    @property
    def successes(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.outcome_kinds.items() if kind == "success")

    @property
    def is_scoop(self) -> bool:
        """Other tasks have no full or close rates, productivity or energy, and no readiness audit.

        Their failures are diagnosed by kind, and tracking is shown and guarded only where it is a case's headline.
        """
        return any(name in SCOOP_OUTCOMES for name in self.outcomes)

    def rules_at(self, level: float) -> Rules:
        """The rules move linearly from `easiest_rules` at level 0 to `rules` at the top."""
        eased = {name: _eased(getattr(self.rules, name), low, level) for name, low in self.easiest_rules.items()}
        return self.rules.model_copy(update=eased)

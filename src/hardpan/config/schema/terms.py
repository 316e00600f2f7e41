"""Rewards and observations, as named terms."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hardpan.config.schema.base import Section
from hardpan.errors import nearest_choice

# A gate of a staged reward may use these and nothing else. `hardpan.task.predicates` defines them.
PREDICATES = (
    "depth_above",
    "fill_above",
    "height_above",
    "height_below",
    "curl_above",
    "reach_below",
    "target_error_below",
    "time_above",
)

Number = Annotated[float, Field(strict=True)]
ImportPath = Annotated[str, Field(pattern=r"^[A-Za-z_][\w.]*:[A-Za-z_]\w*$")]


def _without_switched_off(terms: Any) -> Any:
    """Config files merge, so `null` is the way to take an inherited term out."""
    return {name: term for name, term in terms.items() if term is not None} if isinstance(terms, dict) else terms


class RewardTerm(Section):
    kind: Literal["dense", "potential", "terminal"]
    weight: Number
    threshold: Number | None = None  # for a term whose function takes one
    func: str | None = None  # `package.module:function`, or a built-in's name; by default the term's own name


class ObservationTerm(Section):
    scale: Number  # the value is multiplied by it
    func: ImportPath | None = None


RewardTerms = Annotated[dict[str, RewardTerm], BeforeValidator(_without_switched_off)]
ObservationTerms = Annotated[dict[str, ObservationTerm], BeforeValidator(_without_switched_off)]


class Observations(Section):
    policy: Annotated[ObservationTerms, Field(min_length=1)]  # for the actor and the critic
    privileged: Annotated[ObservationTerms, Field(min_length=1)]  # for the critic alone


Predicates = Annotated[dict[str, Number], Field(min_length=1)]


class Stage(Section):
    name: Annotated[str, Field(pattern=r"^\w+$")]
    rewards: RewardTerms
    gate: tuple[Predicates, ...] = ()  # open when all predicates of any one entry hold
    bonus: Number = 0.0  # paid once, when the gate opens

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
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=16)]

    @field_validator("stages")
    @classmethod
    def _stages_connect(cls, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        for stage in stages[:-1]:
            if not stage.gate:
                raise ValueError(f"stage '{stage.name}' needs a gate: only the last stage may go without")
        if len({stage.name for stage in stages}) < len(stages):
            raise ValueError("stages need different names")
        return stages

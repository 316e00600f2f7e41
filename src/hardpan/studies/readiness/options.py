"""The options of `mode=readiness`."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from hardpan.config.modes import ALWAYS_USED
from hardpan.config.schema.base import Section, Share, UserPath
from hardpan.config.schema.units import FRACTION, SECOND
from hardpan.studies.audits import AUDIT_KEYS, AuditOptions

Seconds = Annotated[float, Field(gt=0, le=60), SECOND(0.05, 20)]


class Oracles(Section):
    entry_seconds: Seconds = Field(description="for which an entry cuts")
    entry_fill: Annotated[Share, Field(gt=0)] = Field(description="the share of a bucket that it must cut in that time")
    jitter: Annotated[float, Field(ge=0, le=0.5), FRACTION(0, 0.5)] = Field(
        description="the most that an attempt scales an action by"
    )
    delay_seconds: Seconds = Field(description="for which dig_more and hold put off the lift")
    offsets: Annotated[tuple[int, ...], Field(max_length=64)] = Field(
        description="steps from readiness to each intervention"
    )


class Thresholds(Section):
    """Above which each signal counts as a yes. None takes, for each label, the one with the best F1."""

    approach: Annotated[float, FRACTION(0, 1.5)] | None = Field(description="of the nearness to the soil")
    fill: Annotated[float, FRACTION(0, 1.5)] | None = Field(description="of the fill ratio")
    phase: Annotated[float, FRACTION(0, 1.5)] | None = Field(description="of the scoop's progress")
    value: float | None = Field(description="of the critic's value")
    time: Annotated[float, SECOND(0, 90)] | None = Field(description="of the episode's clock")


class ReadinessOptions(AuditOptions):
    """Find the moment from which lifting out would succeed, and score the task's signals on knowing it."""

    uses = AUDIT_KEYS
    example = "policy=bundled:fee_excavation episodes=100"

    policy: str | None = Field(description="whose episodes are audited")
    audit: UserPath | None = Field(description="an earlier audit's folder, to rebuild its summaries without simulating")
    show: tuple[NonNegativeInt, ...] = Field(max_length=64, description="the episodes that get keyframes and a GIF")
    oracles: Oracles = Field(description="entry_seconds, entry_fill, jitter, delay_seconds and offsets")
    thresholds: Thresholds = Field(description="by signal; null takes the one with the best F1")

    @field_validator("show", mode="before")
    @classmethod
    def _one_needs_no_list(cls, show: Any) -> Any:
        return [] if show is None else [show] if isinstance(show, int) else show

    @model_validator(mode="after")
    def _shown_episodes_exist(self) -> Self:
        if self.show and max(self.show) >= self.episodes:
            raise ValueError(f"show names episode {max(self.show)}, and the audit has 0 to {self.episodes - 1}")
        return self

    def why_unused(self, key: str) -> str | None:
        unused = self.audit and key.partition(".")[0] not in (*ALWAYS_USED, "audit", "thresholds")
        return f"{key}: audit= rebuilds summaries from saved tables, and takes only thresholds." if unused else None

    def missing(self) -> str | None:
        return None if self.policy or self.audit else "policy=... or audit=DIR"

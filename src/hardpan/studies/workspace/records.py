"""What a workspace records: its segments of work, and each attempt at a scoop."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


def stored_name(field: str) -> str:
    """The files call a segment a leg."""
    return field.replace("segment", "leg")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
    model_config |= ConfigDict(alias_generator=stored_name, validate_by_name=True, serialize_by_alias=True)


class Segment(_Record):
    """A stretch of work by one policy under one config. Going back, or changing either, begins the next."""

    began: str
    from_attempt: int  # whose map it began on; 0 is the undug site
    policy: str
    reference: str  # loads the policy again
    config: dict[str, Any]
    recipe: str  # a hash of all that decides what a scoop does
    changed: list[str]  # since the segment before
    problem: str | None
    change: str | None
    reason: str | None
    finish_policy: str | None = None
    finish_outcomes: dict[str, str] = Field(default_factory=dict)  # the kinds of its own task's outcomes


class Journal(_Record):
    segments: list[Segment] = Field(min_length=1)
    stopped: str | None  # why; None while at work, and after a kill


class Attempt(_Record):
    """One row of the scoop ledger."""

    attempt: int  # counts all, also those that were gone back on
    scoop: int  # counts those that led to this map
    from_attempt: int
    segment: int
    policy: str
    aim_reach_m: float
    aim_bearing_rad: float
    outcome: str
    seconds: float
    expected_useful_m3: float  # what the planner hoped for
    bucket_m3: float  # at the end, also after a negative
    spilled_m3: float  # cut, and put back
    removed_m3: float  # gone from the map
    overdug_m3: float  # the part of that from below the design
    remaining_before_m3: float  # above the design. These five are the whole job's
    remaining_after_m3: float
    met_share: float
    rmse_m: float
    max_error_m: float
    map_file: str
    stand_x_m: float = 0.0  # the turn axis, in the job's frame
    stand_y_m: float = 0.0
    stand_height_m: float = 0.0
    finishing: bool = False  # by the finishing policy
    drive_seconds: float = 0.0  # to get to the stand
    swing_seconds: float = 0.0  # to the spoil heap and back
    energy_j: float | None = None  # the joints' work while digging; release 1 did not record it
    spoil_m3: float = 0.0  # as heaped, so swelled
    spoil_x_m: float = 0.0
    spoil_y_m: float = 0.0

    @property
    def useful_m3(self) -> float:
        return self.remaining_before_m3 - self.remaining_after_m3

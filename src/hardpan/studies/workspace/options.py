"""The options of `mode=workspace`."""

import contextlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.base import NonNegative, Positive, Range, Section, Share, UserPath, number_or_range
from hardpan.config.schema.units import CUBIC_METRE, METRE, METRE_PER_SECOND, RADIAN, SECOND
from hardpan.errors import HardpanError

if TYPE_CHECKING:
    from hardpan.config import Config

MAX_LENGTH = 5000  # [m]
MAX_SCOOPS = 100_000
MAX_SEEDS = 1000
_SEEDS = 5

Point = tuple[float, float]  # easting and northing
WallAngle = Annotated[float, Field(ge=0.05, le=1.571), RADIAN(0.05, 1.571)]
Reference = TypeVar("Reference")
Compared = Annotated[tuple[Reference, ...], Field(min_length=2, max_length=16)]
Note = Annotated[str, Field(max_length=10_000)]


class Design(Section):
    """A trench or pit with ramps at its ends: straight ahead of the machine, or along a line."""

    depth: Annotated[float, Field(gt=0, le=10), METRE(0.01, 8)] = Field(description="below ground level")
    near: Annotated[Positive, METRE(0.5, 15)] = Field(description="from the turn axis to the near rim")
    far: Annotated[Positive, METRE(1, 20)] = Field(description="from the turn axis to the far rim")
    entry_angle: WallAngle = Field(description="of the far wall")
    exit_angle: WallAngle = Field(description="of the near wall")
    width: Annotated[float, Field(gt=0, le=20), METRE(0.1, 15)] | None = Field(
        description="null is the bucket's, and a wider one makes a pit"
    )
    length: Annotated[float, Field(gt=0, le=MAX_LENGTH), METRE(0.5, MAX_LENGTH)] | None = Field(
        default=None, description="from rim to rim, in place of near and far"
    )

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if self.near >= self.far:
            raise ValueError("near must be less than far")
        return self


class Planner(Section):
    reach: Annotated[Range, *number_or_range(0.3, 30), METRE(0.5, 15)] = Field(description="within which scoops start")
    spacing: Annotated[float, Field(ge=0.02, le=5), METRE(0.02, 1.5)] = Field(
        description="between the starts that are weighed"
    )
    stroke: Annotated[float, Field(ge=0.25, le=30), METRE(0.25, 10)] = Field(
        description="over which a scoop is expected to cut"
    )
    lead_in: Annotated[Positive, METRE(0, 3)] = Field(
        description="by which a start may lie beyond the soil that it is for"
    )
    min_progress_m3: Annotated[Positive, CUBIC_METRE(0, 0.5)] = Field(
        description="a scoop that takes less of what is left is fruitless"
    )
    patience: Annotated[int, Field(ge=1)] = Field(description="fruitless scoops in a row that end the job")


class WorkspaceConfig(Section):
    target: UserPath | None = Field(description="a site file with the design surface")
    survey: UserPath | None = Field(description="a site file with the ground, in place of level ground")
    line: tuple[Point, Point] | None = Field(
        default=None, description="[[E,N],[E,N]]: where on the survey to dig, from the first point on"
    )
    design: Design
    finish_policy: str | None = Field(default=None, description="grades what policy leaves")
    tolerance: Annotated[float, Field(gt=0, le=0.5), METRE(0.002, 0.5)] = Field(description="either side of the design")
    accepted_share: Share = Field(description="of the design's area that must be within the tolerance")
    dump_seconds: Annotated[NonNegative, SECOND(1, 300)] = Field(description="that each scoop adds to the working time")
    travel_speed: Annotated[float, Field(gt=0, le=10), METRE_PER_SECOND(0.05, 3)] = Field(
        default=0.8, description="of the machine between its stands"
    )
    margin: Annotated[float, Field(gt=0, le=1), METRE(0.01, 0.5)] = Field(
        default=0.1, description="of soil that policy leaves for finish_policy"
    )
    max_scoops: Annotated[int, Field(ge=1, le=MAX_SCOOPS)] = Field(description="the default grows with a long job")
    planner: Planner = Field(description="chooses where each scoop starts")

    @field_validator("line", mode="before")
    @classmethod
    def _has_two_points(cls, line: Any) -> Any:
        if isinstance(line, str):  # in quotes that no shell took off
            with contextlib.suppress(ValueError):
                line = json.loads(line)
        shape = [isinstance(end, list | tuple) and len(end) for end in line] if isinstance(line, list | tuple) else []
        if line is not None and shape != [2, 2]:
            raise ValueError("a line is two points, [[E,N],[E,N]]. Dig a bend as two jobs")
        return line

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.design.length and (self.line or self.target):
            raise ValueError(f"design.length conflicts with {'line' if self.line else 'target'}, which sets the length")
        return self


def why_idle(key: str, *, moves: bool | None, finishes: bool | None) -> str | None:
    """The refusal of a key that this way of working ignores. None for what is not known."""
    if key == "workspace.margin" and finishes is False:
        return f"{key} has no effect without workspace.finish_policy, for which it is left."
    if key == "workspace.planner.reach" and moves:
        return f"{key} has no effect: a machine that moves places itself so that it digs within task.starts.reach."
    if key == "workspace.travel_speed" and moves is False:
        return f"{key} has no effect: the machine moves only with a length, a line or a finishing policy."
    return None


class WorkspaceOptions(ModeOptions):
    """Dig a whole trench or pit to a design surface, scoop by scoop, and keep a ledger of the scoops."""

    uses = (
        *("soil", "task", "machine", "sensors", "soil_model", "sim", "experiment"),
        *("seed", "device", "threads", "label", "smoke", "dry_run"),
    )
    example = "policy=scripted:dig soil=soft"

    policy: str | None = Field(description="the policy that digs")
    policies: Compared[str] | None = Field(None, description="several to compare on this job, as in policies=[P,Q]")
    finish_policies: Compared[str | None] | None = Field(
        None, description="finishing policies to compare; null is none"
    )
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] | None = Field(
        None, description=f"on how many seeds, from seed upward, the job is dug; a comparison takes {_SEEDS}"
    )
    workspace: WorkspaceConfig = Field(description="the design, its tolerance and the planner; workspace.target=FILE")
    resume: str | None = Field(description="a workspace to continue, by name or folder")
    from_scoop: Annotated[int, Field(ge=0)] | None = Field(description="go back to the ground after this scoop")
    problem: Note | None = Field(description="for the ledger: what went wrong")
    change: Note | None = Field(description="for the ledger: what you changed")
    reason: Note | None = Field(description="for the ledger: why")

    @model_validator(mode="after")
    def _goes_back_in_a_workspace(self) -> Self:
        if self.from_scoop is not None and not self.resume:
            raise ValueError("from_scoop needs resume=WORKSPACE")
        return self

    @model_validator(mode="after")
    def _compares_one_way(self) -> Self:
        if self.is_comparison and self.resume:
            raise ValueError("resume continues one workspace. To continue a comparison, type its command again")
        if self.policy and self.policies:
            raise ValueError("give either policy or policies")
        if self.workspace.finish_policy and self.finish_policies:
            raise ValueError("give either workspace.finish_policy or finish_policies")
        if self.policies and self.finish_policies and len(self.policies) != len(self.finish_policies):
            raise ValueError("policies and finish_policies are paired in order, so they must be equally long")
        return self

    @property
    def is_comparison(self) -> bool:
        return bool(self.policies or self.finish_policies or self.seeds)

    @property
    def seed_count(self) -> int:
        return self.seeds or _SEEDS

    @property
    def crews(self) -> list[tuple[str, str | None]]:
        """The bulk and the finishing policy of each job on one seed."""
        count = len(self.policies or self.finish_policies or [self.policy])
        finishing = self.finish_policies or (self.workspace.finish_policy,) * count
        pairs = zip(self.policies or (str(self.policy),) * count, finishing, strict=True)
        # The items of a typed list are taken as text.
        return [(bulk, None if finish == "null" else finish) for bulk, finish in pairs]

    def sweep_table(self, points: Sequence[tuple[str, dict[str, Any]]]) -> object:
        from hardpan.studies.workspace.comparison import jobs_table

        return jobs_table([(name, job) for name, job in points if "accepted" in job])

    def why_unused(self, key: str) -> str | None:
        settings = self.workspace
        if settings.target and key.startswith("workspace.design.") and not key.endswith((".width", ".length")):
            return f"{key} has no effect: the profile is workspace.target={settings.target}."
        if key in ("workspace.design.near", "workspace.design.far") and (settings.line or settings.design.length):
            return (
                f"{key} has no effect: with workspace.{'line' if settings.line else 'design.length'} the machine moves."
            )
        if self.resume:
            return None
        finishers = [finish for _, finish in self.crews]
        always_moves = bool(settings.line or settings.design.length or all(finishers))
        # A target may turn out to be a line of stations.
        moves = always_moves or (None if settings.target or any(finishers) else False)
        return why_idle(key, moves=moves, finishes=any(finishers))

    def check(self, cfg: "Config") -> None:
        if not (self.policy or self.policies or self.resume or cfg.dry_run):
            raise HardpanError(f"mode=workspace needs policy=..., as in: mode=workspace {self.example}")

"""The manifest of an exported policy: what a control node needs to feed it, and to prove that it does so rightly."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hardpan.config.names import JOINTS
from hardpan.config.schema.machine import UrdfJoint
from hardpan.sim.terrain.maps import Grid
from hardpan.storage.documents import Format

MANIFEST = Format(kind="export_manifest", version=1)
# An .onnx file holds its manifest and its config under this metadata key, so that it is a policy by itself.
ONNX_POLICY = Format(kind="onnx_policy", version=1, max_megabytes=2048)
METADATA_KEY = "hardpan"

ONNX_FILE, TORCHSCRIPT_FILE, MANIFEST_FILE = "policy.onnx", "policy.torchscript", "policy.json"

Rows = list[list[float]]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class ObservationColumns(_Part):
    """Columns `offset` to `offset + size` hold the value in `unit`, multiplied by `scale`.

    With a `history`, the present value is followed by those of that many earlier steps, newest first.
    An episode's first value fills them all.
    """

    name: str
    offset: int
    size: int
    unit: str
    scale: float
    history: int = 0
    subtract: tuple[float, ...] | None = None  # taken off before scaling; None for a term of the user's own


class JointAction(_Part):
    """The joint's velocity command, in `unit`, is its action multiplied by the top speed in that direction.

    Send the robot `urdf.sign` times that. `scale` is the nominal speed, which release 1 used for both directions.
    """

    joint: str
    scale: float
    unit: str
    speed_positive: float | None = None
    speed_negative: float | None = None
    urdf: UrdfJoint | None = None


class RobotJoint(_Part):
    """Hardpan's `joint` stands at `zero` + `sign` × the position of the robot's joint `name`."""

    joint: str
    name: str
    sign: int
    zero: float
    range: tuple[float, float] | None  # in Hardpan's convention; None for the turn
    effort: tuple[float, float, float]  # [N·m or N] the most it gives is a + b·q + c·q², at Hardpan's position q


class Geometry(_Part):
    """Lengths [m] run from pivot to pivot, and the bucket's to its edge."""

    boom_pivot: tuple[float, float]  # outward from the turn axis, and up from the footing
    boom_length: float
    stick_length: float
    bucket_length: float
    plate_angle: float  # [rad]
    bucket_width: float
    bucket_capacity: float  # [m³]


class RawEpisode(_Part):
    """The golden episode as the robot would report it. Rows are steps, and columns follow the manifest's `joints`."""

    tolerance: Annotated[float, Field(gt=0, le=0.01)]
    positions: Rows
    velocities: Rows
    efforts: Rows
    fill: list[float]
    commands: Rows  # the policy's, before any limit
    elevation: Rows  # [m] on the manifest's `map`, shape (cells, lanes), like the next two
    original_elevation: Rows
    desired_elevation: Rows
    elevation_changes: list[list[tuple[int, int, float]]]  # before each step: cell, lane and the new height

    @model_validator(mode="after")
    def _steps_pair_up(self) -> Self:
        series = self.positions, self.velocities, self.efforts, self.fill, self.commands, self.elevation_changes
        if len({len(rows) for rows in series}) != 1:
            raise ValueError("the rows do not pair up")
        return self


class Golden(_Part):
    """One real episode with a row for each step. A recurrent policy's memory starts at zero."""

    outcome: str
    tolerance: Annotated[float, Field(gt=0, le=0.01)]
    observations: Annotated[Rows, Field(min_length=1)]
    actions: Rows
    next_memory: Rows | None
    joint_positions: Rows
    velocity_commands: Rows
    raw: RawEpisode | None = None

    @model_validator(mode="after")
    def _rows_pair_up(self) -> Self:
        for rows in (self.observations, self.actions, self.next_memory or self.actions):
            if len(rows) != len(self.observations) or len({len(row) for row in rows}) != 1:
                raise ValueError("the rows do not pair up")
        return self


class Manifest(_Part):
    source: dict[str, Any]  # the checkpoint: name, run_id, iteration, samples, sha256, level, soil_mixture
    task: str  # and the machine: what the policy was made for
    machine: str | None = None  # release 1 did not record it
    machine_size: float = 1.0  # the arm's length over generic_14t's, which some observations' units name
    physics_version: int
    control_period: float  # [s]
    compensation: str  # where training added gravity's torque, as `machine.compensation`
    lookout: tuple[float, ...]  # [m] inward of the edge, where the `_ahead` terms read the ground
    joint_names: tuple[str, ...]  # those that the actions drive
    inputs: dict[str, int]  # each of shape (batch, this width), float32
    outputs: dict[str, int]  # TorchScript takes and returns both in this order
    normalizer_inside: bool  # a learned one is part of the network
    observations: tuple[ObservationColumns, ...]
    history_order: Literal["newest_first"] = "newest_first"
    arm_columns: tuple[str | None, ...] = JOINTS[1:]  # of the `arm_` terms; None for a joint that is absent and at zero
    actions: tuple[JointAction, ...]
    # Older exports lack the next five.
    joints: tuple[RobotJoint, ...] | None = None  # all of the machine's, driven or not
    geometry: Geometry | None = None
    map: Grid | None = None  # on which the policy read the ground
    live_surface: bool | None = None  # False for a policy that saw only the scan from before the scoop
    rules: dict[str, float] | None = None  # the fields of `hardpan.task.rules.Rules`
    golden: Golden
    sha256: dict[str, str] = Field(default_factory=dict)  # by file name; empty in the copy inside the .onnx file

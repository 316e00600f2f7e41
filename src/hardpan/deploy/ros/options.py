"""The options of `mode=ros` and `mode=parity`, and the names by which a robot's messages go."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hardpan.config.modes import ModeOptions
from hardpan.config.schema import units
from hardpan.config.schema.base import Section, UserPath

_WORLD = ("machine", "task", "sensors", "soil_model", "soil", "terrain", "sim", "seed", "experiment")
_CONTROLLER = ("depth_margin", "timeout", "bearing")


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("must be a ROS name: words of letters, digits and _, with / between them")
    return name


RosName = Annotated[str, AfterValidator(_ros_name)]
Name = Annotated[str, Field(min_length=1)]


class Topics(Section):
    joint_states: RosName
    ground: RosName
    commands: RosName
    status: RosName
    start: RosName
    stop: RosName
    sim_status: RosName
    clock: RosName


class JointNames(Section):
    """None keeps the machine's own: the name in its URDF, or else Hardpan's."""

    J_TURN: Name | None
    J_BOOM: Name | None
    J_STICK: Name | None
    J_TELE: Name | None
    J_EE_PITCH: Name | None


class Layers(Section):
    elevation: Name
    desired_elevation: Name
    original_elevation: Name


class RosNames(Section):
    namespace: Annotated[str, AfterValidator(lambda name: name if name == "/" else _ros_name(name))]
    topics: Topics
    joints: JointNames
    fill: Name  # the entry among the joint states whose position is the bucket's fill
    frame: Name
    ground: Literal["point_cloud", "grid_map"]
    layers: Layers
    cloud_cell: Annotated[float, Field(ge=0.02, le=1), units.METRE(0.02, 1)]  # for points that lie on no grid

    def topic(self, key: str) -> str:
        name: str = getattr(self.topics, key)
        return name if name.startswith("/") else "/" + f"{self.namespace}/{name}".lstrip("/")

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        names = [self.topic(key) for key in Topics.model_fields]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two of the topics are both {name}")
        return self


class ControlOptions(ModeOptions):
    uses = (*_WORLD, "threads")

    policy: str | None = Field(description="an export's .onnx file, a run, a checkpoint, or bundled: or promoted:NAME")
    depth_margin: Annotated[float, Field(ge=0), units.METRE(0, 1)] | None = Field(
        description="m that the edge may go below the target; by default the task's max_overshoot"
    )
    timeout: Annotated[float, Field(gt=0, le=10), units.SECOND(0, 2)] | None = Field(
        description="s that a joint state may be old when it arrives; by default one control period"
    )
    bearing: Annotated[float, Field(ge=-7, le=7), units.RADIAN(-7, 7)] = Field(
        description="rad from the base's x axis to the strip to dig, for a policy that turns"
    )
    ros: RosNames = Field(description="the names of topics, joints, frame and layers; --cfg job -p ros shows them")


class RosOptions(ControlOptions):
    """Run a ROS 2 node: the simulator as a robot, or a policy as a robot's controller."""

    required = ("role",)
    example = "role=controller policy=bundled:fee_excavation"

    role: Literal["sim", "controller"] | None = Field(description="sim or controller")
    lockstep: bool = Field(description="the sim waits for each command instead of keeping real time; set it on both")
    episodes: Annotated[int, Field(ge=1)] | None = Field(description="after which the sim exits; by default never")

    def missing(self) -> str | None:
        return "policy=..." if self.role == "controller" and not self.policy else super().missing()

    def why_unused(self, key: str) -> str | None:
        unused = {"sim": _CONTROLLER, "controller": (*_WORLD, "bucket", "episodes")}.get(self.role or "", ())
        return f"role={self.role} does not use '{key}'." if key.partition(".")[0] in unused else None


class ParityOptions(ControlOptions):
    """Check that a controller on ROS 2 sees and does what the policy does in the env, live or from a bag."""

    required = ("policy",)
    example = "policy=bundled:fee_excavation"

    bag: UserPath | None = Field(description="a recorded bag to replay through the controller, which needs no ROS")
    episodes: int = Field(ge=1, le=10_000, description="to dig in closed loop")
    tolerance: Annotated[float, Field(gt=0), units.FRACTION(0, 0.05)] = Field(
        description="the largest difference that passes, in observations and actions"
    )

    def why_unused(self, key: str) -> str | None:
        if self.bag and key.partition(".")[0] in (*_WORLD, "bucket", "episodes"):
            return f"bag= replays what was recorded, so it does not use '{key}'."
        return "Without bag=, the simulator's strip is on bearing 0." if key == "bearing" and not self.bag else None

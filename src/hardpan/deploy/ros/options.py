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
    joint_states: RosName = Field(description="the robot's JointState")
    ground: RosName = Field(description="the map of the ground and its target")
    commands: RosName = Field(description="the controller's joint velocities")
    status: RosName = Field(description="the controller's status")
    start: RosName = Field(description="the service that begins a scoop")
    stop: RosName = Field(description="the service that ends one")
    sim_status: RosName = Field(description="the simulator's status")
    clock: RosName = Field(description="the simulator's time")


class JointNames(Section):
    """None keeps the machine's own: the name in its URDF, or else Hardpan's."""

    J_TURN: Name | None = Field(description="the swing's name on the topics")
    J_BOOM: Name | None = Field(description="the boom's")
    J_STICK: Name | None = Field(description="the stick's")
    J_TELE: Name | None = Field(description="the telescope's")
    J_EE_PITCH: Name | None = Field(description="the bucket's")


class Layers(Section):
    elevation: Name = Field(description="the ground as it is")
    desired_elevation: Name = Field(description="the target")
    original_elevation: Name = Field(description="the ground before any digging, which is optional")


class RosNames(Section):
    namespace: Annotated[str, AfterValidator(lambda name: name if name == "/" else _ros_name(name))] = Field(
        description="goes before every topic that does not begin with /"
    )
    topics: Topics = Field(description="the names of topics and services")
    joints: JointNames = Field(description="null keeps the machine's own name. Sign and zero stay the machine's")
    fill: Name = Field(description="the joint state whose position is the bucket's fill")
    frame: Name = Field(description="the frame that the ground must be in")
    ground: Literal["point_cloud", "grid_map"] = Field(description="the type of the ground's message")
    layers: Layers = Field(description="the names of the map's layers or the cloud's fields")
    cloud_cell: Annotated[float, Field(ge=0.02, le=1), units.METRE(0.02, 1)] = Field(
        description="in which points that lie on no grid are averaged"
    )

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

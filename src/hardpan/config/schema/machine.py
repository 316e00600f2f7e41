"""The excavator, in SI units."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hardpan.config.names import JOINTS
from hardpan.config.schema import units
from hardpan.config.schema.base import NonNegative, Positive, Range, Section, Share, number_or_range

Length = Annotated[float, Field(gt=0, le=20)]
Mass = Annotated[float, Field(ge=1, le=1e6)]
Speed = Annotated[float, Field(gt=0, le=10)]  # at an action of 1
Effort = Annotated[float, Field(ge=100, le=1e8)]
Leverage = Annotated[float, Field(ge=0.2, le=1)]
Travel = Annotated[Range, *number_or_range(-6.3, 6.3)]

# Each episode draws these from their ranges.
Delay = Annotated[Range, *number_or_range(0, 1), units.SECOND(0, 1)]
Lag = Annotated[Range, *number_or_range(0.001, 5), units.SECOND(0, 2)]
DeadBand = Annotated[Range, *number_or_range(0, 0.9), units.FRACTION(0, 0.9)]  # of the full command
Gain = Annotated[Range, *number_or_range(0.1, 3), units.FRACTION(0.1, 3)]  # the speed given over the speed asked for
TopSpeed = Annotated[Range, *number_or_range(0.001, 10), units.RADIAN_PER_SECOND(0.02, 3)]

Direction = Literal["positive", "negative"]
DIRECTIONS: tuple[Direction, Direction] = ("positive", "negative")

_REFERENCE_ARM = 8.09  # [m] generic_14t's at full stretch. The shipped tasks are written for it
REFERENCE_FOOTING = 2.2  # [m] likewise


def _torques(machine: "MachineConfig") -> units.Interval:
    """A large machine's torque in kN·m is a small one's in N·m, so it is held against weight times arm length."""
    moment = 9.81 * machine.base.mass * (machine.boom.length + machine.stick.length)
    return 0.005 * moment, 5 * moment


def _inertias(machine: "MachineConfig") -> units.Interval:
    inertia = machine.base.mass * machine.boom.length**2
    return 0.003 * inertia, 3 * inertia


class Valve(Section):
    """One direction of one joint. What it leaves out is the joint's `speed`, or is as under `hydraulics`."""

    speed: TopSpeed | None = Field(default=None, description="at a full command")
    dead_band: DeadBand | None = Field(default=None, description="in place of hydraulics.dead_band")
    delay: Delay | None = Field(default=None, description="in place of hydraulics.delay")
    lag: Lag | None = Field(default=None, description="in place of hydraulics.lag")
    gain: Gain | None = Field(default=None, description="in place of hydraulics.gain")


class UrdfJoint(Section):
    """The robot's own joint: Hardpan's position is `zero` + `sign` × the robot's."""

    name: str = Field(description="in the URDF and on ROS")
    sign: Literal[-1, 1] = Field(description="-1 if it turns against Hardpan's")
    zero: Annotated[float, Field(ge=-7, le=7), units.RADIAN(-7, 7)] = Field(
        description="Hardpan's position where the robot's is 0"
    )


class Drive(Section):
    speed: Annotated[Speed, units.RADIAN_PER_SECOND(0.02, 3)] = Field(description="at an action of 1")
    effort: Annotated[Effort, units.NEWTON_METRE(300, 5e6, for_machine=_torques)] = Field(
        description="the greatest torque"
    )
    positive: Valve | None = Field(
        default=None, description="its own valve for a growing position: boom down, stick in, bucket curling"
    )
    negative: Valve | None = Field(default=None, description="its own valve for the other direction")
    urdf: UrdfJoint | None = None

    def effort_polynomial(self) -> tuple[float, float, float]:
        """The effort is a + b·q + c·q² at the position q."""
        return self.effort, 0.0, 0.0

    def effort_at(self, q: Any) -> Any:
        a, b, c = self.effort_polynomial()
        return a + q * (b + q * c)


class BoundedDrive(Drive):
    range: Annotated[Travel, units.RADIAN(-4, 4)] = Field(description="its stops; angles grow downward")
    effort_curve: Annotated[tuple[Leverage, Leverage, Leverage], units.FRACTION(0.2, 1)] | None = Field(
        default=None,
        description="the shares of effort that the cylinder gives at the lower stop, midway and at the upper stop",
    )

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.range[0] == self.range[1]:
            raise ValueError("range must be [low,high] with room to move")
        return self

    def effort_polynomial(self) -> tuple[float, float, float]:
        (low, high), (first, middle, last) = self.range, self.effort_curve or (1, 1, 1)
        centre, half = (low + high) / 2, (high - low) / 2
        slope, bend = (last - first) / (2 * half), ((first + last) / 2 - middle) / half**2
        shares = middle - slope * centre + bend * centre**2, slope - 2 * bend * centre, bend
        return self.effort * shares[0], self.effort * shares[1], self.effort * shares[2]


class SlidingDrive(BoundedDrive):
    speed: Annotated[Speed, units.METRE_PER_SECOND(0, 2)] = Field(description="at an action of 1")
    effort: Annotated[Effort, units.NEWTON(1000, 2e6)] = Field(description="the greatest force")
    range: Annotated[Travel, units.METRE(-5, 5)] = Field(description="its stops")


class Joints(Section):
    J_TURN: Drive = Field(description="the swing, which has no stops")
    J_BOOM: BoundedDrive = Field(description="the boom's joint")
    J_STICK: BoundedDrive = Field(description="the stick's joint")
    J_TELE: SlidingDrive | None = Field(default=None, description="the telescope's joint, if there is one")
    J_EE_PITCH: BoundedDrive = Field(description="the bucket's joint")

    @property
    def by_name(self) -> dict[str, Drive]:
        """The joints that this machine has."""
        return {name: drive for name in JOINTS if (drive := getattr(self, name))}

    @property
    def arm(self) -> tuple[BoundedDrive, ...]:
        return tuple(drive for drive in self.by_name.values() if isinstance(drive, BoundedDrive))

    @property
    def arm_ranges(self) -> list[Range]:
        """For all four of the arm's slots in `JOINTS`. An absent joint stays at zero."""
        return [drive.range if (drive := getattr(self, name)) else (0.0, 0.0) for name in JOINTS[1:]]


class Link(Section):
    """A slender rod."""

    length: Annotated[Length, units.METRE(0, 12)] = Field(description="from pivot to pivot, or to the bucket's edge")
    mass: Annotated[Mass, units.KILOGRAM(8, 10_000)] = Field(description="its own")
    centre: Share = Field(description="of mass, as a share of the length")


class Bucket(Link):
    """Its length runs from the pivot to the edge."""

    width: Annotated[Length, units.METRE(0.1, 3.5)] = Field(description="of the edge")
    capacity: Annotated[float, Field(gt=0, le=50), units.CUBIC_METRE(0.005, 6)] = Field(
        description="the volume that it holds"
    )
    load_centre: Share = Field(description="of the payload, as a share of the length")
    plate_angle: Annotated[float, Field(ge=0, le=1.6), units.RADIAN(0, 1.6)] = Field(
        description="of the bottom plate, past the line from pivot to edge"
    )
    plate_length: Annotated[Length, units.METRE(0.1, 2.5)] = Field(description="of the bottom plate")
    teeth_area: Annotated[float, Field(ge=0, le=1), units.SQUARE_METRE(0, 0.1)] = Field(
        description="the teeth's cross-section"
    )
    surcharge_share: Share = Field(description="of the payload's weight that rests on the soil wedge")
    spill_rake: Annotated[float, Field(gt=0, le=1.6), units.RADIAN(0, 1.6)] = Field(
        description="at which a lifted bucket holds nothing"
    )
    spill_time: Annotated[Positive, units.SECOND(0.05, 20)] = Field(
        description="in which 63% of what it cannot hold runs out"
    )


class Tracks(Section):
    """They lie along the target strip, centred on the turn axis. The machine tips over their outline."""

    length: Annotated[Length, units.METRE(0.5, 7)] = Field(description="on the ground, from idler to sprocket")
    width: Annotated[Length, units.METRE(0.5, 5)] = Field(description="over both")


class Base(Section):
    mass: Annotated[Mass, units.KILOGRAM(400, 80_000)] = Field(
        description="of all but the arm; it only decides stability"
    )
    centre_behind_axis: Annotated[float, Field(ge=-5, le=5), units.METRE(-1, 2.5)] = Field(description="of that mass")
    turn_inertia: Annotated[Positive, units.INERTIA(20, 1e6, for_machine=_inertias)] = Field(
        description="of all that turns but the arm"
    )
    tracks: Tracks | None = Field(
        default=None, description="the outline over which it tips; null for a walking machine, which stands on a circle"
    )


class Pump(Section):
    """All joints share it. When they ask for more than it gives, each slows by the same factor."""

    flow: Annotated[Range, *number_or_range(0.5, 10), units.FRACTION(0.5, 10)] = Field(
        description="how many fully open valves it feeds"
    )
    power: Annotated[Range, *number_or_range(100, 1e7), units.WATT(1000, 1e6)] = Field(
        description="the most that torques times speeds add up to"
    )


class Hydraulics(Section):
    delay: Delay = Field(description="after which a command arrives")
    lag: Lag = Field(description="the time constant with which the speed follows")
    servo_droop: Annotated[Share, Field(ge=0.01)] = Field(description="of top speed that is lost at full effort")
    dead_band: DeadBand = Field(default=(0, 0), description="the share of a command that moves nothing")
    gain: Gain = Field(default=(1, 1), description="the speed given over the speed asked for")
    independent: bool = Field(default=False, description="each joint draws its own values, and not all the same")
    pump: Pump | None = None


class MachineConfig(Section):
    """The excavator. Each episode draws from the values that are ranges."""

    name: str = Field(description="names it in results")
    compensation: Literal["after_clip", "before_clip"] = Field(
        description="whether gravity's torque is added before or after the effort limit"
    )
    boom_pivot: Annotated[tuple[NonNegative, Positive], units.METRE(0, 4)] = Field(
        description="out from the turn axis, and up from the ground"
    )
    base: Base = Field(description="all but the arm")
    boom: Link = Field(description="the boom, as a slender rod")
    stick: Link = Field(description="the stick")
    telescope: Link | None = Field(
        default=None, description="it ends at the bucket's pivot; its length only shapes its inertia"
    )
    bucket: Bucket = Field(description="bucket=NAME chooses a preset")
    joints: Joints = Field(description="the drives")
    hydraulics: Hydraulics = Field(description="what lies between a command and a joint's speed")
    sizes_task: bool = Field(default=False, description="tasks follow its size, as they always do without a telescope")

    @model_validator(mode="after")
    def _telescope_is_whole(self) -> Self:
        if (self.telescope is None) != (self.joints.J_TELE is None):
            raise ValueError("telescope and joints.J_TELE go together: give both, or set both to null")
        return self

    @property
    def is_sized(self) -> bool:
        return self.sizes_task or self.telescope is None

    @property
    def arm_length(self) -> float:
        """[m] from the boom's pivot to the edge, with the links in line."""
        return self.boom.length + self.stick.length + self.joints.arm_ranges[2][1] + self.bucket.length

    @property
    def size(self) -> float:
        """The factor on a task's lengths."""
        return self.arm_length / _REFERENCE_ARM if self.is_sized else 1.0

    @property
    def footing(self) -> float:
        """[m] from the turn axis to the end of the tracks, or to the feet."""
        return self.base.tracks.length / 2 if self.base.tracks else self.size * REFERENCE_FOOTING

    def valve(self, joint: str, direction: Direction) -> dict[str, Range]:
        """Every range of one direction of one joint."""
        drive: Drive = getattr(self.joints, joint)
        shared = {key: getattr(self.hydraulics, key) for key in ("dead_band", "delay", "lag", "gain")}
        own = getattr(drive, direction) or Valve()
        return {"speed": (drive.speed, drive.speed)} | shared | {key: value for key, value in own if value}

    def keys_that_win_over(self, key: str) -> list[str]:
        """The valves' own keys that stand in the place of one such as `hydraulics.delay` or `joints.J_BOOM.speed`."""
        section, _, name = key.rpartition(".")
        return [
            f"machine.joints.{joint}.{way}.{name}"
            for joint, drive in self.joints.by_name.items()
            for way in DIRECTIONS
            if section in ("hydraulics", f"joints.{joint}") and getattr(getattr(drive, way), name, None)
        ]

    def valves(self) -> list[dict[str, Range]]:
        return [self.valve(joint, way) for joint in self.joints.by_name for way in DIRECTIONS]

    def top_speed(self, joint: str, direction: Direction) -> float:
        """[rad/s or m/s] what a full command stands for: the middle of the range."""
        return sum(self.valve(joint, direction)["speed"]) / 2

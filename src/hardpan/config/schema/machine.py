"""The excavator, in SI units."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardpan.config.schema import units
from hardpan.config.schema.base import NonNegative, Positive, Range, Section, Share, number_or_range

Length = Annotated[float, Field(gt=0, le=20)]
Mass = Annotated[float, Field(ge=1, le=1e6)]
Speed = Annotated[float, Field(gt=0, le=10)]  # at an action of 1
Effort = Annotated[float, Field(ge=100, le=1e8)]
Travel = Annotated[Range, *number_or_range(-6.3, 6.3)]


def _torques(machine: "MachineConfig") -> units.Interval:
    """A large machine's torque in kN·m is a small one's in N·m, so it is held against weight times arm length."""
    moment = 9.81 * machine.base.mass * (machine.boom.length + machine.stick.length)
    return 0.005 * moment, 5 * moment


def _inertias(machine: "MachineConfig") -> units.Interval:
    inertia = machine.base.mass * machine.boom.length**2
    return 0.003 * inertia, 3 * inertia


class Drive(Section):
    speed: Annotated[Speed, units.RADIAN_PER_SECOND(0.02, 3)]
    effort: Annotated[Effort, units.NEWTON_METRE(300, 5e6, for_machine=_torques)]


class BoundedDrive(Drive):
    range: Annotated[Travel, units.RADIAN(-4, 4)]

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.range[0] == self.range[1]:
            raise ValueError("range must be [low,high] with room to move")
        return self


class SlidingDrive(BoundedDrive):
    speed: Annotated[Speed, units.METRE_PER_SECOND(0, 2)]
    effort: Annotated[Effort, units.NEWTON(1000, 2e6)]
    range: Annotated[Travel, units.METRE(-5, 5)]


class Joints(Section):
    J_TURN: Drive
    J_BOOM: BoundedDrive
    J_STICK: BoundedDrive
    J_TELE: SlidingDrive
    J_EE_PITCH: BoundedDrive

    @property
    def arm(self) -> tuple[BoundedDrive, ...]:
        return self.J_BOOM, self.J_STICK, self.J_TELE, self.J_EE_PITCH


class Link(Section):
    """A slender rod."""

    length: Annotated[Length, units.METRE(0, 12)]
    mass: Annotated[Mass, units.KILOGRAM(8, 10_000)]
    centre: Share  # of mass, along the length


class Bucket(Link):
    """Its length runs from the pivot to the edge."""

    width: Annotated[Length, units.METRE(0.1, 3.5)]
    capacity: Annotated[float, Field(gt=0, le=50), units.CUBIC_METRE(0.005, 6)]
    load_centre: Share  # of the payload, along the length
    plate_angle: Annotated[float, Field(ge=0, le=1.6), units.RADIAN(0, 1.6)]  # of the bottom plate, past the length
    plate_length: Annotated[Length, units.METRE(0.1, 2.5)]
    teeth_area: Annotated[float, Field(ge=0, le=1), units.SQUARE_METRE(0, 0.1)]
    surcharge_share: Share  # of the payload's weight that rests on the soil wedge
    spill_rake: Annotated[float, Field(gt=0, le=1.6), units.RADIAN(0, 1.6)]  # at which a lifted bucket holds nothing
    spill_time: Annotated[Positive, units.SECOND(0.05, 20)]  # in which 63% of what it cannot hold runs out


class Base(Section):
    mass: Annotated[Mass, units.KILOGRAM(400, 80_000)]
    centre_behind_axis: Annotated[float, Field(ge=-5, le=5), units.METRE(-1, 2.5)]
    turn_inertia: Annotated[Positive, units.INERTIA(20, 1e6, for_machine=_inertias)]  # of all that turns but the arm


class Hydraulics(Section):
    delay: Annotated[Range, *number_or_range(0, 1), units.SECOND(0, 1)]
    lag: Annotated[Range, *number_or_range(0.001, 5), units.SECOND(0, 2)]
    servo_droop: Annotated[Share, Field(ge=0.01)]  # of top speed that is lost at full effort


class MachineConfig(Section):
    name: str
    compensation: Literal["after_clip", "before_clip"]
    boom_pivot: Annotated[tuple[NonNegative, Positive], units.METRE(0, 4)]  # out from the turn axis, up from the ground
    base: Base
    boom: Link
    stick: Link
    telescope: Link  # its far end is the bucket's pivot
    bucket: Bucket
    joints: Joints
    hydraulics: Hydraulics

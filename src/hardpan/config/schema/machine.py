"""The excavator, in SI units."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardpan.config.schema.base import RADIANS, NonNegative, Positive, Range, Section, Share, number, number_or_range

Length = Annotated[float, Field(gt=0, le=20)]
Mass = Annotated[float, Field(ge=1, le=1e6)]


class Drive(Section):
    speed: Annotated[float, Field(gt=0, le=10)]  # [rad/s or m/s] at an action of 1
    effort: Annotated[float, Field(ge=100, le=1e8)]  # [N·m or N]


class BoundedDrive(Drive):
    range: Annotated[Range, *number_or_range(-6.3, 6.3, f"{RADIANS} or m")]

    @model_validator(mode="after")
    def _can_move(self) -> Self:
        if self.range[0] == self.range[1]:
            raise ValueError("range must be [low,high] with room to move")
        return self


class Joints(Section):
    J_TURN: Drive
    J_BOOM: BoundedDrive
    J_STICK: BoundedDrive
    J_TELE: BoundedDrive
    J_EE_PITCH: BoundedDrive

    @property
    def arm(self) -> tuple[BoundedDrive, ...]:
        return self.J_BOOM, self.J_STICK, self.J_TELE, self.J_EE_PITCH


class Link(Section):
    """A slender rod."""

    length: Length  # [m]
    mass: Mass  # [kg]
    centre: Share  # of mass, along the length


class Bucket(Link):
    """Its length runs from the pivot to the edge."""

    width: Length  # [m]
    capacity: Annotated[float, Field(gt=0, le=50)]  # [m³]
    load_centre: Share  # of the payload, along the length
    plate_angle: Annotated[float, *number(0, 1.6, RADIANS)]  # by which the bottom plate is curled past the length
    plate_length: Length  # [m]
    teeth_area: Annotated[float, Field(ge=0, le=1)]  # [m²]
    surcharge_share: Share  # of the payload's weight that rests on the soil wedge
    spill_rake: Annotated[float, Field(gt=0), *number(0, 1.6, RADIANS)]  # at which a lifted bucket holds nothing
    spill_time: Positive  # [s] in which 63% of what it cannot hold runs out


class Base(Section):
    mass: Mass  # [kg]
    centre_behind_axis: Annotated[float, Field(ge=-5, le=5)]  # [m]
    turn_inertia: Positive  # [kg·m²] of all that turns, but for the arm


class Hydraulics(Section):
    delay: Annotated[Range, *number_or_range(0, 1, "s")]
    lag: Annotated[Range, *number_or_range(0.001, 5, "s")]
    servo_droop: Annotated[float, Field(ge=0.01, le=1)]  # the share of top speed lost at full effort


class MachineConfig(Section):
    name: str
    compensation: Literal["after_clip", "before_clip"]
    boom_pivot: tuple[NonNegative, Positive]  # [m] out from the turn axis, up from the ground
    base: Base
    boom: Link
    stick: Link
    telescope: Link  # its far end is the bucket's pivot
    bucket: Bucket
    joints: Joints
    hydraulics: Hydraulics

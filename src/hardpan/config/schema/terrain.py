"""The ground and the target surface."""

from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from hardpan.config.schema.base import RADIANS, NonNegative, Range, Section, Share, UserPath, number_or_range

RampAngle = Annotated[Range, *number_or_range(0.05, 1.5, RADIANS)]


class Ground(Section):
    """A sum of Gaussian radial basis functions."""

    bumps: Annotated[int, Field(ge=1, le=64)]
    bump_width: Annotated[Range, *number_or_range(0.1, 10, "m")]  # a standard deviation
    relief: Annotated[Range, *number_or_range(0, 1, "m")]  # the greatest departure from the mean level
    level: Annotated[Range, *number_or_range(-2, 2, "m")]  # the mean level, above the machine's footing


class Parts(Section):
    """Relative odds of the part of a profile that an episode cuts."""

    continuing: NonNegative
    entry: NonNegative
    exit: NonNegative

    @model_validator(mode="after")
    def _one_is_possible(self) -> Self:
        if self.continuing + self.entry + self.exit == 0:
            raise ValueError("at least one part needs odds above 0")
        return self


class TerrainConfig(Section):
    name: str
    profile_share: Share  # of episodes whose target is a profile; the others get an RBF surface
    target_depth: Annotated[Range, *number_or_range(0.01, 3, "m")]
    depth_variation: Annotated[float, Field(ge=0, lt=1)]  # within one episode, as a share of its depth
    ground: Ground
    parts: Parts
    entry_angle: RampAngle
    exit_angle: RampAngle
    entry_rim: Annotated[Range, *number_or_range(-3, 3, "m")]  # where the far ramp begins, outward of the start
    exit_foot: Annotated[Range, *number_or_range(0, 5, "m")]  # where the near ramp begins, inward of the start

    # Only the bank presets have these two keys.
    bank: UserPath | None = None
    bank_share: Annotated[float, Field(gt=0, le=1)] | None = None  # of start states; the others are on fresh ground

    @model_validator(mode="after")
    def _bank_is_used(self) -> Self:
        if self.bank is not None and self.bank_share is None:
            raise ValueError(f"terrain={self.name} reads no bank: choose terrain=terrain_bank or terrain=bank_mix")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = ("bank", "bank_share") if self.bank_share is None else ()
        return {key: value for key, value in dump(self).items() if key not in unused}

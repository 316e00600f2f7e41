"""Soil presets: a range for each parameter, and other presets that take the base soil's place at times."""

from typing import Annotated, NamedTuple

from pydantic import field_validator

from hardpan.config.schema.base import RADIANS, Range, Section, Share, number_or_range

# [Pa] The top of the `random` preset. Benchmarks call harder soil out of distribution.
HARD_CAP_COHESION = 105e3
_SMALLEST_PLAUSIBLE_STRENGTH = 1000.0

Strength = Annotated[Range, *number_or_range(0, 5e6, "Pa")]
Friction = Annotated[Range, *number_or_range(0, 1.1, RADIANS)]


class SoilRanges(Section):
    name: str
    cohesion: Strength
    adhesion: Strength  # never drawn above the episode's cohesion
    friction_angle: Friction
    tool_friction_angle: Friction
    unit_weight: Annotated[Range, *number_or_range(5e3, 40e3, "N/m³")]
    cavity_factor: Annotated[Range, *number_or_range(0, 2000, "")]

    @field_validator("cohesion", "adhesion")
    @classmethod
    def _is_in_pascals(cls, pair: Range) -> Range:
        if 0 < pair[1] < _SMALLEST_PLAUSIBLE_STRENGTH:
            raise ValueError(f"is in Pa, and {pair[1]:g} looks like kPa. Write {pair[1] * 1000:g}, or 0 for none")
        return pair

    @property
    def beyond_hard_cap(self) -> bool:
        return self.cohesion[1] > HARD_CAP_COHESION


class MixedInSoil(SoilRanges):
    probability: Share


class SoilComponent(NamedTuple):
    name: str
    probability: float
    ranges: SoilRanges


class SoilConfig(SoilRanges):
    mixture: dict[str, MixedInSoil] = {}  # noqa: RUF012 - pydantic copies defaults

    @field_validator("mixture")
    @classmethod
    def _probabilities_fit(cls, mixture: dict[str, MixedInSoil]) -> dict[str, MixedInSoil]:
        total = sum(soil.probability for soil in mixture.values())
        if total > 1 + 1e-9:
            raise ValueError(f"probabilities add up to {total:g}, and may not exceed 1")
        return mixture

    def components(self) -> list[SoilComponent]:
        """Every soil that can be drawn, the base soil first."""
        mixed_in = [SoilComponent(name, soil.probability, soil) for name, soil in self.mixture.items()]
        rest = round(1 - sum(component.probability for component in mixed_in), 9)
        base = SoilComponent("base" if mixed_in else self.name, rest, self)
        return [component for component in (base, *mixed_in) if component.probability > 0]

    @property
    def out_of_distribution(self) -> bool:
        return any(component.ranges.beyond_hard_cap for component in self.components())

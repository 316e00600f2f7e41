"""The base model and the value types that all groups share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from hardpan.config.files import with_home


class Section(BaseModel):
    """A part of the config. It is immutable, and refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Range = tuple[float, float]
UserPath = Annotated[Path, AfterValidator(with_home)]

RADIANS = "rad (not degrees)"


def number(lowest: float, highest: float, unit: str) -> tuple[BeforeValidator, AfterValidator]:
    """Validators for `Annotated[float, *number(...)]`, whose refusals name the unit."""
    return BeforeValidator(lambda value: _bare(value, unit)), AfterValidator(
        lambda n: _within(n, lowest, highest, unit)
    )


def _within(value: float, lowest: float, highest: float, unit: str) -> float:
    if not lowest <= value <= highest:
        raise ValueError(f"must lie between {lowest:g} and {highest:g} {unit}".rstrip())
    return value


def _bare(value: Any, unit: str) -> Any:
    if isinstance(value, str) and unit:
        try:
            float(value)
        except ValueError:
            raise ValueError(f"must be a bare number, in {unit}") from None
    return value


def number_or_range(lowest: float, highest: float, unit: str) -> tuple[BeforeValidator, AfterValidator]:
    """Validators for `Annotated[Range, *number_or_range(...)]`. A single number n becomes (n, n)."""

    def as_pair(value: Any) -> Any:
        pair = value if isinstance(value, list | tuple) else (value, value)
        if len(pair) != 2 or any(isinstance(end, bool) for end in pair):
            raise ValueError("must be a number or [low,high]")
        return tuple(_bare(end, unit) for end in pair)

    def check(pair: Range) -> Range:
        low, high = pair
        if low > high:
            raise ValueError("must be [low,high], with the lower end first")
        return _within(low, lowest, highest, unit), _within(high, lowest, highest, unit)

    return BeforeValidator(as_pair), AfterValidator(check)

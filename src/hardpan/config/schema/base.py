"""The base model and the value types that all groups share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from hardpan.config.files import with_home
from hardpan.config.schema.units import FRACTION


class Section(BaseModel):
    """A part of the config. It is immutable, and refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1), FRACTION(0, 1)]
Range = tuple[float, float]
UserPath = Annotated[Path, AfterValidator(with_home)]


def number_or_range(lowest: float, highest: float) -> tuple[BeforeValidator, AfterValidator]:
    """Validators for `Annotated[Range, *number_or_range(...)]`. A single number n becomes (n, n)."""

    def as_pair(value: Any) -> Any:
        pair = value if isinstance(value, list | tuple) else (value, value)
        if len(pair) != 2 or any(isinstance(end, bool) for end in pair):
            raise ValueError("must be a number or [low,high]")
        return tuple(pair)

    def check(pair: Range) -> Range:
        if pair[0] > pair[1]:
            raise ValueError("must be [low,high], with the lower end first")
        if pair[0] < lowest or pair[1] > highest:
            raise PydanticCustomError("between", f"must lie between {lowest:g} and {highest:g}")
        return pair

    return BeforeValidator(as_pair), AfterValidator(check)

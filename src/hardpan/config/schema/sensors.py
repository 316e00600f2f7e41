"""What the sensors get wrong. `noise` is a standard deviation; `bias` and `gain_error` are bounds either way."""

from typing import Annotated, Any

from pydantic import Field

from hardpan.config.schema.base import Range, Section, number_or_range
from hardpan.config.schema.units import FRACTION, METRE, RADIAN, RADIAN_PER_SECOND, SECOND

_Error = Annotated[float, Field(ge=0, le=10)]
_Angle = Annotated[_Error, RADIAN(0, 0.02)]
_Velocity = Annotated[_Error, RADIAN_PER_SECOND(0, 0.1)]
_Share = Annotated[float, Field(ge=0, le=1), FRACTION(0, 1)]
_Height = Annotated[_Error, METRE(0, 0.3)]
_Latency = Annotated[Range, *number_or_range(0, 3), SECOND(0, 3)]


class AngleSensor(Section):
    """A telescope takes the same numbers in m, here and for its velocity."""

    noise: _Angle
    bias: _Angle
    gain_error: _Share
    latency: _Latency


class VelocitySensor(Section):
    noise: _Velocity
    bias: _Velocity
    gain_error: _Share
    latency: _Latency


class LoadSensor(Section):
    """In shares of a joint's effort, or of the bucket's capacity."""

    noise: _Share
    bias: _Share
    gain_error: _Share
    latency: _Latency


class MapSensor(Section):
    noise: _Height  # of each cell
    bias: _Height  # of the whole map
    gain_error: _Share  # of heights above the machine's footing


_EXACT = {"noise": 0.0, "bias": 0.0, "gain_error": 0.0}
IDEAL_SENSORS: dict[str, Any] = {
    "name": "ideal",
    **{name: _EXACT | {"latency": [0.0, 0.0]} for name in ("angle", "velocity", "torque", "fill")},
    **dict.fromkeys(("ground", "target"), _EXACT),
    "scan_interval": 0.0,
}


class SensorsConfig(Section):
    name: str
    angle: AngleSensor
    velocity: VelocitySensor
    torque: LoadSensor
    fill: LoadSensor
    ground: MapSensor
    target: MapSensor
    scan_interval: Annotated[float, Field(ge=0, le=3600), SECOND(0, 60)] | None = Field(
        description="s between scans of the surface: 0 is every step, and null only before the scoop"
    )

    @property
    def is_ideal(self) -> bool:
        """By its values, whatever it is called."""
        return self.model_dump(mode="json") == IDEAL_SENSORS | {"name": self.name}

"""What the sensors get wrong. `noise` is a standard deviation; `bias` and `gain_error` are bounds either way."""

from typing import Annotated, Any

from pydantic import Field

from hardpan.config.schema.base import Range, Section, Share, number_or_range
from hardpan.config.schema.units import METRE, RADIAN, RADIAN_PER_SECOND, SECOND

_Error = Annotated[float, Field(ge=0, le=10)]
_Angle = Annotated[_Error, RADIAN(0, 0.02)]
_Velocity = Annotated[_Error, RADIAN_PER_SECOND(0, 0.1)]
_Height = Annotated[_Error, METRE(0, 0.3)]
_Latency = Annotated[Range, *number_or_range(0, 3), SECOND(0, 3)]


class AngleSensor(Section):
    """A telescope takes the same numbers in m, here and for its velocity."""

    noise: _Angle = Field(description="a standard deviation, drawn at each step")
    bias: _Angle = Field(description="a bound either way, drawn for each episode")
    gain_error: Share = Field(description="a bound on the gain's departure from 1")
    latency: _Latency = Field(description="the age of a reading")


class VelocitySensor(Section):
    noise: _Velocity = Field(description="a standard deviation, drawn at each step")
    bias: _Velocity = Field(description="a bound either way, drawn for each episode")
    gain_error: Share = Field(description="a bound on the gain's departure from 1")
    latency: _Latency = Field(description="the age of a reading")


class LoadSensor(Section):
    """In shares of a joint's effort, or of the bucket's capacity."""

    noise: Share = Field(description="a standard deviation, drawn at each step")
    bias: Share = Field(description="a bound either way, drawn for each episode")
    gain_error: Share = Field(description="a bound on the gain's departure from 1")
    latency: _Latency = Field(description="the age of a reading")


class MapSensor(Section):
    noise: _Height = Field(description="a standard deviation, of each cell")
    bias: _Height = Field(description="a bound either way, for the whole map")
    gain_error: Share = Field(description="of heights above the machine's footing")


_EXACT = {"noise": 0.0, "bias": 0.0, "gain_error": 0.0}
IDEAL_SENSORS: dict[str, Any] = {
    "name": "ideal",
    **{name: _EXACT | {"latency": [0.0, 0.0]} for name in ("angle", "velocity", "torque", "fill")},
    **dict.fromkeys(("ground", "target"), _EXACT),
    "scan_interval": 0.0,
}


class SensorsConfig(Section):
    """What the actor's measurements get wrong. A sensor reads gain × truth(now − latency) + bias + noise."""

    name: str = Field(description="names them in results")
    angle: AngleSensor = Field(description="of joint angles, and of a telescope in m")
    velocity: VelocitySensor = Field(description="of joint velocities")
    torque: LoadSensor = Field(description="of joint torques, in shares of the effort")
    fill: LoadSensor = Field(description="of the bucket's fill, in shares of its capacity")
    ground: MapSensor = Field(description="of the scanned surface and the undisturbed ground")
    target: MapSensor = Field(description="of the target's map")
    scan_interval: Annotated[float, Field(ge=0, le=3600), SECOND(0, 60)] | None = Field(
        description="s between scans of the surface: 0 is every step, and null only before the scoop"
    )

    @property
    def is_ideal(self) -> bool:
        """By its values, whatever it is called."""
        return self.model_dump(mode="json") == IDEAL_SENSORS | {"name": self.name}

"""The options of `mode=speed`."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from hardpan.config import Config
from hardpan.config.modes import ModeOptions
from hardpan.config.schema.units import SECOND
from hardpan.errors import HardpanError

Part = Literal["steps", "training", "good_policy", "start_up", "memory"]
_WORLD = ("sensors", "soil_model", "soil", "terrain")


class SpeedOptions(ModeOptions):
    """Measure env steps, training, the time to a good policy, start-up and memory, beside MuJoCo and stock rsl_rl."""

    uses = ("device", "threads", "num_envs", *_WORLD, "agent", "curriculum", "smoke")
    example = "parts=[steps,training] repeats=9"

    parts: tuple[Part, ...] = Field(
        min_length=1, description="any of steps, training, good_policy, start_up and memory"
    )
    env_counts: tuple[Annotated[int, Field(ge=1, le=131_072)], ...] = Field(
        max_length=16, description="stepped besides num_envs; scaling is from the least to the greatest"
    )
    thread_counts: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field(
        max_length=16, description="stepped besides threads"
    )
    repeats: int = Field(ge=1, le=100, description="rounds, each of which measures everything once")
    seconds: Annotated[float, SECOND(0, 60)] = Field(
        gt=0, le=60, description="of stepping in one measurement; training gets five times as long"
    )
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] = Field(
        min_length=1, max_length=100, description="good_policy trains each experiment once with each"
    )
    cold_start: bool = Field(description="also start once with no compiled kernels")

    @field_validator("parts", "env_counts", "thread_counts", "seeds", mode="before")
    @classmethod
    def _takes_a_single_value(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | str) else value

    def check(self, cfg: Config) -> None:
        cfg.require_modelled_ground()
        if set(self.parts) == {"good_policy"} and (group := next(filter(cfg.pins, _WORLD), None)):
            raise HardpanError(f"{group}: parts=good_policy trains the shipped experiments, which bring their own.")

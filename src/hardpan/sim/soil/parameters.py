"""One episode's soil, and how it is drawn from a preset."""

from typing import Any

import numpy as np
import warp as wp

from hardpan.config.names import SOIL_PARAMETERS
from hardpan.config.schema.sim import SoilConfig


@wp.struct
class Soil:
    cohesion: float  # [Pa]
    adhesion: float  # [Pa]
    friction_angle: float  # [rad]
    tool_friction_angle: float  # [rad]
    unit_weight: float  # [N/m³]
    cavity_factor: float


@wp.struct
class SoilChoice:
    low: Soil
    high: Soil
    cumulative_probability: float


def soil_choices(cfg: SoilConfig, device: str) -> wp.array[SoilChoice]:
    components = cfg.components()
    table: Any = np.zeros(len(components), dtype=SoilChoice.numpy_dtype())  # type: ignore[attr-defined]
    table["cumulative_probability"] = np.cumsum([component.probability for component in components])
    for name in SOIL_PARAMETERS:
        table["low"][name], table["high"][name] = np.transpose([getattr(soil.ranges, name) for soil in components])
    return wp.array(table, dtype=SoilChoice, device=device)


@wp.func
def choice_at(choices: wp.array[SoilChoice], pick: float) -> int:
    index = int(0)
    while index < choices.shape[0] - 1 and pick >= choices[index].cumulative_probability:
        index += 1
    return index


@wp.func
def draw_soil(choices: wp.array[SoilChoice], rng: wp.uint32) -> Soil:
    index = choice_at(choices, wp.randf(rng))
    low, high = choices[index].low, choices[index].high
    soil = Soil()
    soil.cohesion = wp.randf(rng, low.cohesion, high.cohesion)
    soil.adhesion = wp.randf(rng, wp.min(low.adhesion, soil.cohesion), wp.min(high.adhesion, soil.cohesion))
    soil.friction_angle = wp.randf(rng, low.friction_angle, high.friction_angle)
    soil.tool_friction_angle = wp.randf(rng, low.tool_friction_angle, high.tool_friction_angle)
    soil.unit_weight = wp.randf(rng, low.unit_weight, high.unit_weight)
    soil.cavity_factor = wp.randf(rng, low.cavity_factor, high.cavity_factor)
    return soil

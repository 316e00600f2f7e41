"""What lies in one episode's ground beside its soil: layers, hard spots and a loose cover."""

from typing import Any

import numpy as np
import warp as wp

from hardpan.config.schema.sim import HardSpots, SoilConfig
from hardpan.sim.primitives import at_least, at_most
from hardpan.sim.terrain.height_map import MapLayout

_ENDLESS = 1e6  # [m]


@wp.struct
class Inclusion:
    """A box of harder ground on the map. A layer is one without sides."""

    low: wp.vec3  # [m] its corners
    high: wp.vec3
    cohesion: float  # [Pa] that it adds


@wp.struct
class InclusionRange:
    probability: float
    depth: wp.vec2
    thickness: wp.vec2
    added_cohesion: wp.vec2
    is_spot: int


@wp.struct
class StrataRanges:
    """The first dimension of each array is the soil of a mixture."""

    swell: wp.array[wp.vec2]
    loose_cover: wp.array[wp.vec2]
    inclusions: wp.array2d[InclusionRange]


def strata_ranges(cfg: SoilConfig, device: str) -> StrataRanges:
    soils = [component.ranges for component in cfg.components()]
    slots = max(1, *(len(soil.inclusions) for soil in soils))
    table: Any = np.zeros((len(soils), slots), dtype=InclusionRange.numpy_dtype())  # type: ignore[attr-defined]
    for row, soil in zip(table, soils, strict=True):
        for slot, one in enumerate(soil.inclusions):
            row[slot] = one.probability, one.depth, one.thickness, one.added_cohesion, isinstance(one, HardSpots)
    ranges = StrataRanges()
    ranges.swell = wp.array([soil.swell for soil in soils], dtype=wp.vec2, device=device)
    ranges.loose_cover = wp.array([soil.loose_cover for soil in soils], dtype=wp.vec2, device=device)
    ranges.inclusions = wp.array(table, dtype=InclusionRange, device=device)
    return ranges


@wp.func
def draw_inclusion(given: InclusionRange, layout: MapLayout, level: float, rng: wp.uint32) -> Inclusion:
    """`level` [m] is the mean height of the undisturbed ground."""
    inclusion = Inclusion()
    if wp.randf(rng) < given.probability:
        inclusion.cohesion = wp.randf(rng, given.added_cohesion.x, given.added_cohesion.y)
        top = level - wp.randf(rng, given.depth.x, given.depth.y)
        thickness = wp.randf(rng, given.thickness.x, given.thickness.y)
        x = layout.near + wp.randf(rng) * float(layout.cells) * layout.cell
        y = (wp.randf(rng) - 0.5) * float(layout.lanes - 1) * layout.lane_width
        half = wp.where(given.is_spot != 0, 0.5 * thickness, _ENDLESS)
        inclusion.low = wp.vec3(x - half, y - half, top - thickness)
        inclusion.high = wp.vec3(x + half, y + half, top)
    return inclusion


@wp.func
def added_cohesion(inclusions: wp.array[Inclusion], point: wp.vec2, bottom: float, top: float) -> wp.vec2:
    """Over this point of the map: [Pa·m] summed from `bottom` up to `top`, and [Pa] at `bottom` itself."""
    summed, at_bottom = float(0.0), float(0.0)
    for slot in range(inclusions.shape[0]):
        box = inclusions[slot]
        if box.low.x < point.x < box.high.x and box.low.y < point.y < box.high.y:
            summed += box.cohesion * at_least(at_most(top, box.high.z) - at_least(bottom, box.low.z), 0.0)
            at_bottom += wp.where(box.low.z < bottom < box.high.z, box.cohesion, 0.0)
    return wp.vec2(summed, at_bottom)

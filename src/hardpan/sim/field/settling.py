"""Loose soil on the map: where it lands, and how it and the walls of a cut come to rest."""

import warp as wp

from hardpan.sim.field.laws import critical_height, repose_slope
from hardpan.sim.hints import assume_dense, never_negative
from hardpan.sim.primitives import at_least, at_most
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.state import LooseSoil
from hardpan.sim.terrain.height_map import MapLayout, cell_at, lane_at, tine_position

_SWEEPS_PER_SECOND = 120.0  # a face of half a metre then runs out in a few tenths of a second
_MOVED = 0.6  # of a step's excess. Half would level it; a little more comes to rest in fewer sweeps
_AT_REST = 0.01  # how much steeper than repose a slope may stay, as a rise over a run


@wp.func
def disturb(loose: wp.ref[LooseSoil], layout: MapLayout, first: int, last: int) -> None:
    """These cells, and so their neighbours, may have to settle."""
    near, end = wp.max(first - 1, 0), wp.min(last + 2, layout.cells)
    loose.first = wp.where(loose.end > loose.first, wp.min(loose.first, near), near)
    loose.end = wp.max(loose.end, end)


@wp.func
def drop(
    layout: MapLayout,
    heights: wp.array2d[float],
    loose: wp.ref[LooseSoil],
    heading: wp.vec2,
    reach: float,
    length: float,
    volume: float,
) -> None:
    """Lay `volume` [m³, as it lay in the ground] across the bucket's width, for `length` [m] inward of `reach`."""
    cells = 1 + int(length * layout.cells_per_metre)
    rise = volume * (1.0 + loose.swell) * layout.cells_per_metre * layout.lanes_per_metre / float(cells * layout.tines)
    for tine in range(layout.tines):
        point = tine_position(layout, tine, reach, heading)
        lane, last = lane_at(layout, point.y), cell_at(layout, point.x)
        for step in range(cells):
            cell = wp.max(last - step, 0)
            heights[lane, cell] = heights[lane, cell] + rise
        disturb(loose, layout, last - cells + 1, last)


@wp.func
def _slump(line: wp.array[float], firm: wp.array[float], first: int, count: int, way: int, soil: wp.vec3) -> int:
    """Loosen what stands too high above any toe behind it, and return the last place where that happened, or −1.

    `soil` is the critical height, the rise at repose from one place to the next, and the swell.
    """
    limit, last = float(wp.inf), int(-1)
    for step in range(count):
        place = never_negative(first + way * step)
        if firm[place] > limit:
            line[place] = line[place] + (firm[place] - limit) * soil.z
            firm[place] = limit
            last = place
        limit = at_most(limit, line[place] + soil.x) + soil.y
    return last


@wp.func
def _slide(line: wp.array[float], firm: wp.array[float], first: int, count: int, way: int, rise: wp.vec2) -> wp.vec2i:
    """Loose soil runs one way down each slope that is too steep. Returns the lowest and highest place that moved.

    `rise` is that at repose from one place to the next, and by how much a slope may exceed it.
    """
    moved = wp.vec2i(line.shape[0], -1)
    here = line[first]
    for step in range(count):
        high, low = never_negative(first + way * step), never_negative(first + way * (step + 1))
        there = line[low]
        excess = here - there - rise.x
        if excess > rise.y and here > firm[high]:
            left = at_least(here - _MOVED * excess, firm[high])
            there += here - left
            line[high] = left
            line[low] = there
            moved = wp.vec2i(wp.min(moved.x, wp.min(high, low)), wp.max(moved.y, wp.max(high, low)))
        here = there
    return moved


@wp.func
def _flow(line: wp.array[float], firm: wp.array[float], first: int, end: int, run: float, slope: float) -> wp.vec2i:
    """`_slide`, once each way."""
    rise, count = run * wp.vec2(slope, _AT_REST), end - first - 1
    outward, inward = _slide(line, firm, first, count, 1, rise), _slide(line, firm, end - 1, count, -1, rise)
    return wp.vec2i(wp.min(outward.x, inward.x), wp.max(outward.y, inward.y))


@wp.func(inline=False)
def settle(
    layout: MapLayout, heights: wp.array2d[float], firm: wp.array2d[float], given: LooseSoil, soil: Soil, seconds: float
) -> LooseSoil:
    """Let the disturbed cells slump and flow for a while. Those that have not come to rest stay disturbed."""
    assume_dense(heights[0])
    assume_dense(firm[0])
    slope, wall = repose_slope(soil), critical_height(soil)
    loose = LooseSoil(given.swell, given.heap, given.falling, given.first, given.end)
    along = wp.vec3(wall, layout.cell * (slope + _AT_REST), given.swell)
    across = wp.vec3(wall, layout.lane_width * (slope + _AT_REST), given.swell)
    for lane in range(layout.lanes):
        # A failure runs back into the ground, however far that is from the disturbed cells.
        outward = _slump(heights[lane], firm[lane], given.first, layout.cells - given.first, 1, along)
        inward = _slump(heights[lane], firm[lane], given.end - 1, given.end, -1, along)
        disturb(loose, layout, wp.where(inward < 0, given.end, inward), wp.max(outward, given.first))
    if layout.lanes > 1:
        for cell in range(loose.first, loose.end):
            _slump(heights[:, cell], firm[:, cell], 0, layout.lanes, 1, across)
            _slump(heights[:, cell], firm[:, cell], layout.lanes - 1, layout.lanes, -1, across)

    for _ in range(int(wp.ceil(seconds * _SWEEPS_PER_SECOND))):
        first = loose.first  # unpacked from a tuple, these would be references
        end = loose.end
        loose.first = 0
        loose.end = 0
        for lane in range(layout.lanes):
            moved = _flow(heights[lane], firm[lane], first, end, layout.cell, slope)
            if moved.y >= 0:
                disturb(loose, layout, moved.x, moved.y)
        if layout.lanes > 1:
            for cell in range(first, end):
                if _flow(heights[:, cell], firm[:, cell], 0, layout.lanes, layout.lane_width, slope).y >= 0:
                    disturb(loose, layout, cell, cell)
        if loose.end == 0:
            break
    return loose

"""Reading and cutting a height map inside kernels.

The edge is split into as many tines as it covers lanes. Each tine reads and cuts the lane that it is in.
"""

import warp as wp

from hardpan.sim.hints import never_negative, prefetch
from hardpan.sim.primitives import at_least, at_most, within
from hardpan.sim.terrain.maps import Grid

_CELLS_IN_CACHE_LINE = 16


@wp.struct
class MapLayout:
    near: float
    cell: float
    cells_per_metre: float
    cells: int
    lane_width: float
    lanes_per_metre: float
    lanes: int
    tines: int


def map_layout(grid: Grid) -> MapLayout:
    layout = MapLayout()
    layout.near, layout.cell, layout.cells = grid.near, grid.cell, grid.cells
    layout.lane_width, layout.lanes, layout.tines = grid.lane_width, grid.lanes, grid.lanes_per_bucket
    layout.cells_per_metre, layout.lanes_per_metre = 1 / grid.cell, 1 / grid.lane_width
    return layout


@wp.struct
class OpenCut:
    """What a tine has swept of the cell that it is in. The cell keeps its height until the tine leaves."""

    lane: int
    cell: int
    area: float  # [m²]
    floor: float  # [m] the lowest that the tine has been


@wp.func
def tine_position(layout: MapLayout, tine: int, reach: float, heading: wp.vec2) -> wp.vec2:
    if layout.tines == 1:
        return reach * heading
    leftward = layout.lane_width * (float(tine) - 0.5 * float(layout.tines - 1))
    return reach * heading + leftward * wp.vec2(-heading.y, heading.x)


@wp.func
def _index(position: float, count: int) -> int:
    """Beyond the map, its border continues. A NaN gives 0."""
    return never_negative(int(within(position, 0.0, float(count - 1))))


@wp.func
def cell_at(layout: MapLayout, x: float) -> int:
    return _index((x - layout.near) * layout.cells_per_metre, layout.cells)


@wp.func
def lane_at(layout: MapLayout, y: float) -> int:
    if layout.lanes == 1:
        return 0
    return _index(y * layout.lanes_per_metre + 0.5 * float(layout.lanes), layout.lanes)


@wp.func
def smooth_height(layout: MapLayout, heights: wp.array2d[float], point: wp.vec2) -> float:
    """Interpolated between cell centres, for surfaces that are followed and never cut."""
    position = (point.x - layout.near) * layout.cells_per_metre - 0.5
    cell, lane = _index(position, layout.cells - 1), lane_at(layout, point.y)
    share = within(position - float(cell), 0.0, 1.0)
    return wp.lerp(heights[lane, cell], heights[lane, never_negative(cell + 1)], share)


@wp.func
def prefetch_ahead(
    layout: MapLayout, maps: wp.array3d[float], index: int, reach: float, heading: wp.vec2, distance: float
) -> None:
    """The cells from just behind the edge to `distance` [m] ahead of it."""
    tine = int(0)
    while tine < layout.tines:
        point = tine_position(layout, tine, reach, heading)
        lane, last = lane_at(layout, point.y), wp.min(cell_at(layout, point.x) + 1, layout.cells - 1)
        cells = _index(distance * layout.cells_per_metre + 2.0, layout.cells)
        prefetch(maps, index, lane, last)
        while cells > 0:
            prefetch(maps, index, lane, wp.max(last - cells, 0))
            cells -= _CELLS_IN_CACHE_LINE
        tine += 1


@wp.func
def _mean_depth(first: float, last: float) -> float:
    """The mean of max(depth, 0) along a straight path."""
    deep, shallow = at_least(first, last), at_most(first, last)
    if deep <= 0.0:
        return 0.0
    if shallow >= 0.0:
        return 0.5 * (deep + shallow)
    return 0.5 * deep * deep / (deep - shallow)


@wp.func
def _leave_cell(layout: MapLayout, heights: wp.array2d[float], cut: wp.ref[OpenCut], update: bool) -> float:
    """Lower the cell by what was swept, and return that volume. Sweeping a stretch twice digs no deeper."""
    if cut.area <= 0.0:
        return 0.0
    before = heights[cut.lane, cut.cell]
    after = within(before - cut.area * layout.cells_per_metre, cut.floor, before)
    if update:
        heights[cut.lane, cut.cell] = after
    cut.area = 0.0
    return (before - after) * layout.cell * layout.lane_width


@wp.func
def sweep(
    layout: MapLayout,
    heights: wp.array2d[float],
    cut: wp.ref[OpenCut],
    start: wp.vec3,
    end: wp.vec3,
    advance: float,
    depth: float,
    update: bool,
) -> float:
    """Move a tine along a straight path, and return the volume [m³] that leaves the map.

    The wedge's force was paid over `advance` [m] and for `depth` [m], and no more is cut. Turning the cabin pays none.
    """
    volume = float(0.0)
    lane, first, last = lane_at(layout, end.y), cell_at(layout, start.x), cell_at(layout, end.x)
    travel = start.x - end.x
    if advance > 0.0 and travel > 0.0:
        drawn_share = at_most(advance / travel, 1.0)
        rise = (end.z - start.z) / travel
        # Split at the cells' borders, or the fill would depend on the substep.
        cell = int(first)
        while cell >= last:
            if cell != cut.cell or lane != cut.lane:
                volume += _leave_cell(layout, heights, cut, update)
                cut.lane = lane
                cut.cell = cell
            border = layout.near + float(cell) * layout.cell
            entered = within(start.x - border - layout.cell, 0.0, travel)
            left = within(start.x - border, 0.0, travel)
            z_in, z_out = start.z + rise * entered, start.z + rise * left
            surface = heights[lane, cell]
            area = drawn_share * (left - entered) * at_most(_mean_depth(surface - z_in, surface - z_out), depth)
            if area > 0.0:
                cut.floor = at_most(wp.where(cut.area > 0.0, cut.floor, surface), at_most(z_in, z_out))
                cut.area += area
            cell -= 1
    if last != cut.cell or lane != cut.lane or end.z >= heights[lane, last]:
        volume += _leave_cell(layout, heights, cut, update)
    return volume

"""The stretch of ground that an episode is to finish, and how near to its target that ground lies."""

import warp as wp

from hardpan.sim.primitives import at_least, at_most, on_circle
from hardpan.sim.terrain.height_map import MapLayout, cell_at, lane_at, tine_position
from hardpan.task.perception import Maps
from hardpan.task.rules import Rules
from hardpan.task.signals import Signals


@wp.func
def _to_the_end(rules: Rules, reach: float, target: float) -> float:
    """A deep stretch ends sooner, since the machine's weight spreads into the ground at 1:1."""
    return reach - at_least(rules.stretch_end, rules.stretch_setback - at_most(target, 0.0))


@wp.func
def stretch_left(s: Signals, rules: Rules) -> float:
    """[m] from the edge to the stretch's end, and negative past it. A machine can measure it."""
    return _to_the_end(rules, s.edge.x, s.edge.y - s.target_error)


@wp.func
def survey_stretch(s: wp.ref[Signals], layout: MapLayout, maps: Maps, rules: Rules) -> None:
    """It takes the cells whose centres lie on the stretch, one bucket wide along the strip."""
    if s.steps == 0:
        s.stretch[0] = s.edge.x - rules.stretch_lead_in
    heading, first = on_circle(maps.bearing), cell_at(layout, s.stretch[0] - 0.5 * layout.cell)
    squares, above, below, count = float(0.0), float(0.0), float(0.0), float(0.0)
    s.stretch[1] = s.stretch[0]
    for index in range(first, -1, -1):
        reach = layout.near + (float(index) + 0.5) * layout.cell
        middle = reach * heading
        if _to_the_end(rules, reach, maps.target[lane_at(layout, middle.y), cell_at(layout, middle.x)]) < 0.0:
            break
        s.stretch[1] = reach - 0.5 * layout.cell
        for tine in range(layout.tines):
            point = tine_position(layout, tine, reach, heading)
            lane, cell = lane_at(layout, point.y), cell_at(layout, point.x)
            error = maps.surface[lane, cell] - maps.target[lane, cell]
            squares += error * error
            above += at_least(error, 0.0)
            below += at_least(-error, 0.0)
            count += 1.0
    share = 1.0 / at_least(count, 1.0)
    s.finished_rmse = wp.sqrt(share * squares)
    s.left_over = share * above
    s.over_dug = share * below

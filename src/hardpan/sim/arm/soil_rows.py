"""The soil's impulse on the edge, solved exactly.

Each row resists motion along one direction like dry friction, within its bounds. The edge moves in a plane, so together
the rows can exert any impulse in a convex polygon. The right one leaves the least kinetic energy.
"""

from typing import Any

import warp as wp

from hardpan.sim.machine.kinematics import Pose, underside_normal
from hardpan.sim.primitives import at_most, within

Rows: Any = wp.types.matrix((4, 2), float)
CUTTING, UNDERSIDE, TEETH, VERTICAL = range(4)

_SLACK = 1.001  # of the pull's work, for rounding


@wp.struct
class BackRow:
    """The ground under the bucket's heel and back. It only ever pushes, and only against motion into it."""

    normal: wp.vec2  # the direction of its push
    lever: float  # [m] the bucket's speed along the normal there, for a unit spin about the edge
    most: float  # [N·s] 0 while they are clear


@wp.struct
class SoilBounds:
    """Impulses [N·s] for one substep."""

    least: wp.vec4  # by row
    most: wp.vec4
    upward: float  # 1 where the wedge's vertical force lifts the bucket, and −1 where it pulls it in
    pull: float  # the part of the vertical row's bound that acts whichever way the edge moves
    pull_work: float  # [J] the most that this part may do on the bucket
    sideways: float  # [N] against the cabin's turn
    back: BackRow


@wp.struct
class SoilImpulse:
    total: wp.vec2  # (outward, up)
    cutting: float  # the horizontal row's part; of no meaning when the edge is held still
    pull: float  # as eased


@wp.func
def _cross(first: wp.vec2, second: wp.vec2) -> float:
    return first.x * second.y - first.y * second.x


@wp.func
def _polygon_side(rows: Rows, least: wp.vec4, most: wp.vec4, row: int, left: bool) -> wp.vec4:
    """The other rows' impulses on one of the two sides that run along `row`."""
    impulses = wp.vec4(0.0)
    for other in range(4):
        if other != row:
            sine = _cross(rows[row], rows[other])
            leftward = sine > 0.0 or (sine == 0.0 and other > row)  # parallel rows line up end to end
            impulses[other] = wp.where(leftward == left, most[other], least[other])
    return impulses


@wp.func(inline=False)
def _search_polygon(rows: Rows, least: wp.vec4, most: wp.vec4, mobility: wp.mat22, free: wp.vec2) -> SoilImpulse:
    """Not inlined, like `_eased`, so that a plain cut pays nothing for it."""
    # The impulse that would stop the edge. Unless it lies beyond a side of the polygon, it is the answer.
    stopping = wp.vec2(_cross(mobility[1], free), _cross(free, mobility[0])) / wp.determinant(mobility)
    best, least_energy = SoilImpulse(stopping, 0.0, 0.0), float(wp.inf)
    for row in range(4):
        for side in range(2):
            impulses = _polygon_side(rows, least, most, row, side == 0)
            held = impulses * rows
            if float(1 - 2 * side) * _cross(rows[row], stopping - held) > 0.0:
                along = -wp.dot(rows[row], free + mobility * held) / wp.dot(rows[row], mobility * rows[row])
                impulses[row] = within(along, least[row], most[row])
                total = held + impulses[row] * rows[row]
                if impulses[row] == along:
                    return SoilImpulse(total, impulses[CUTTING], 0.0)
                energy = wp.dot(total - stopping, free + mobility * total)
                if energy < least_energy:
                    best, least_energy = SoilImpulse(total, impulses[CUTTING], 0.0), energy
    return best


@wp.func
def resist(rows: Rows, least: wp.vec4, most: wp.vec4, mobility: wp.mat22, free: wp.vec2) -> SoilImpulse:
    """`free` is the edge's velocity without the rows, and `mobility` its change for a unit impulse."""
    plain_cut = most[CUTTING] * rows[CUTTING] + most[TEETH] * rows[TEETH]
    speeds = rows * (free + mobility * plain_cut)
    pulled_along = most[VERTICAL] == 0.0 or speeds[VERTICAL] >= 0.0
    if speeds[CUTTING] <= 0.0 and speeds[TEETH] <= 0.0 and speeds[UNDERSIDE] >= 0.0 and pulled_along:
        return SoilImpulse(plain_cut, most[CUTTING], 0.0)
    return _search_polygon(rows, least, most, mobility, free)


@wp.func
def _pulled(rows: Rows, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2, pull: float) -> SoilImpulse:
    most = wp.vec4(bounds.most)
    most[VERTICAL] -= pull
    impulse = resist(rows, bounds.least, most, mobility, free + bounds.upward * pull * mobility[1])
    return SoilImpulse(wp.vec2(impulse.total.x, impulse.total.y + bounds.upward * pull), impulse.cutting, pull)


@wp.func
def _speed_along_pull(bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2, impulse: SoilImpulse) -> float:
    return bounds.upward * (free.y + wp.dot(mobility[1], impulse.total))


@wp.func(inline=False)
def _eased(rows: Rows, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2, speed: float) -> SoilImpulse:
    # Exact while the edge slides on every row, which is usual.
    unpulled = speed - mobility[1, 1] * bounds.pull
    root = wp.sqrt(unpulled * unpulled + 4.0 * mobility[1, 1] * bounds.pull_work)
    impulse = _pulled(rows, bounds, mobility, free, at_most((root - unpulled) / (2.0 * mobility[1, 1]), bounds.pull))
    eased_speed = _speed_along_pull(bounds, mobility, free, impulse)
    if impulse.pull * eased_speed <= _SLACK * bounds.pull_work:
        return impulse
    # Always enough, since less pull never means more speed.
    return _pulled(rows, bounds, mobility, free, bounds.pull_work / eased_speed)


@wp.func
def soil_impulse(pose: Pose, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2) -> SoilImpulse:
    """The pull is eased until it does no more work than it may. What it gives up can still resist."""
    normal, along = underside_normal(pose), pose.plate_axis
    rows = Rows(1.0, 0.0, -normal.x, -normal.y, -along.x, -along.y, 0.0, bounds.upward)
    impulse = _pulled(rows, bounds, mobility, free, bounds.pull)
    speed = _speed_along_pull(bounds, mobility, free, impulse)
    if bounds.pull * speed <= _SLACK * bounds.pull_work:
        return impulse
    return _eased(rows, bounds, mobility, free, speed)


@wp.func(inline=False)
def soil_impulse_with_back(
    pose: Pose, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2, response: wp.vec3, speed: float
) -> tuple[SoilImpulse, float]:
    """The edge's impulse and the back's. `speed` is the back's, out of the ground, without either.

    `response` is the change in the edge's velocity, and then in that speed, for a unit impulse on the back.
    The energy is convex in that impulse: so hold the back still, and if that takes too much or a pull, use the bound.
    """
    coupling, own = wp.vec2(response.x, response.y), response.z
    held = mobility - wp.outer(coupling, coupling) / own
    impulse = soil_impulse(pose, bounds, held, free - coupling * (speed / own))
    holding = -(speed + wp.dot(coupling, impulse.total)) / own
    on_back = within(holding, 0.0, bounds.back.most)
    if on_back != holding:
        impulse = soil_impulse(pose, bounds, mobility, free + on_back * coupling)
    return impulse, on_back

"""The soil's impulse on the edge, solved exactly.

Three rows resist like dry friction, each within its bounds: cutting (horizontal), the underside and the teeth. The edge
moves in a plane, so together they can exert any impulse in a hexagon. The right one leaves the least kinetic energy.
"""

from typing import Any

import warp as wp

from hardpan.machine.kinematics import Pose, underside_normal

Rows: Any = wp.types.matrix((3, 2), float)
CUTTING, UNDERSIDE, TEETH = range(3)

_ROUNDING = 1e-6  # [m/s]


@wp.struct
class SoilBounds:
    """Impulses [N·s] for one substep."""

    least: wp.vec3  # by row
    most: wp.vec3
    pull: float  # the wedge's vertical part, downward
    pull_work: float  # [J] the most that the pull may do on the bucket


@wp.struct
class SoilImpulse:
    total: wp.vec2  # (outward, up)
    cutting: float  # the horizontal row's part
    pull: float  # as eased


@wp.func
def _cross(first: wp.vec2, second: wp.vec2) -> float:
    return first.x * second.y - first.y * second.x


@wp.func
def _side_of_hexagon(rows: Rows, bounds: SoilBounds, row: int, side: float) -> wp.vec3:
    """The other rows' impulses on the side that runs along `row`, to its left (+1) or right (−1)."""
    impulses = wp.vec3(0.0)
    for other in range(3):
        if other != row:
            sine = _cross(rows[row], rows[other])
            leftward = sine > 0.0 or (sine == 0.0 and other > row)  # parallel rows line up end to end
            impulses[other] = wp.where(leftward == (side > 0.0), bounds.most[other], bounds.least[other])
    return impulses


@wp.func
def resist(rows: Rows, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2) -> SoilImpulse:
    """`free` is the edge's velocity without the rows, and `mobility` its change for a unit impulse."""
    plain_cut = bounds.most[CUTTING] * rows[CUTTING] + bounds.most[TEETH] * rows[TEETH]
    speeds = rows * (free + mobility * plain_cut)
    if speeds[CUTTING] <= 0.0 and speeds[TEETH] <= 0.0 and speeds[UNDERSIDE] >= 0.0:
        return SoilImpulse(plain_cut, bounds.most[CUTTING], 0.0)

    stopping = -(wp.inverse(mobility * (1.0 / wp.trace(mobility))) * free) / wp.trace(mobility)
    best, least_energy = SoilImpulse(stopping, wp.min(stopping.x, bounds.most[CUTTING]), 0.0), float(wp.inf)
    for row in range(3):
        for index in range(2):
            side = float(2 * index - 1)
            impulses = _side_of_hexagon(rows, bounds, row, side)
            held = impulses * rows
            if side * _cross(rows[row], stopping - held) > 0.0:  # the soil cannot stop the edge
                along = -wp.dot(rows[row], free + mobility * held) / wp.dot(rows[row], mobility * rows[row])
                impulses[row] = wp.clamp(along, bounds.least[row], bounds.most[row])
                total = held + impulses[row] * rows[row]
                energy = wp.dot(total - stopping, free + mobility * total)
                if energy < least_energy:
                    best, least_energy = SoilImpulse(total, impulses[CUTTING], 0.0), energy
    return best


@wp.func
def soil_impulse(pose: Pose, bounds: SoilBounds, mobility: wp.mat22, free: wp.vec2) -> SoilImpulse:
    """The rows' impulse and the pull, which is eased until it does no more work than it may."""
    support, back = -underside_normal(pose), -pose.plate_axis
    rows = Rows(1.0, 0.0, support.x, support.y, back.x, back.y)
    direction, pull = wp.vec2(0.0, -wp.sign(bounds.pull)), wp.abs(bounds.pull)
    impulse = SoilImpulse()
    attempt = int(0)
    while attempt < 3:
        impulse = resist(rows, bounds, mobility, free + pull * (mobility * direction))
        impulse.total += pull * direction
        impulse.pull = -pull * direction.y
        speed = wp.dot(direction, free + mobility * impulse.total)
        if pull * (speed - _ROUNDING) <= bounds.pull_work:
            break
        if attempt == 0:
            # Exact while the rows stay as they are, which is usual.
            unpulled = speed - mobility[1, 1] * pull
            root = wp.sqrt(unpulled * unpulled + 4.0 * mobility[1, 1] * bounds.pull_work)
            pull = (root - unpulled) / (2.0 * mobility[1, 1])
        else:
            # Always enough, since less pull never means more speed.
            pull = bounds.pull_work / speed
        attempt += 1
    return impulse

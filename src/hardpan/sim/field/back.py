"""How much force field soil can exert on the bucket's heel and back."""

import warp as wp

from hardpan.sim.arm.soil_rows import BackRow
from hardpan.sim.field.laws import bearing_capacity, bearing_factors, soil_at
from hardpan.sim.machine.kinematics import Pose, swing
from hardpan.sim.machine.shell import SHELL_POINTS, Shell
from hardpan.sim.primitives import at_least, at_most
from hardpan.sim.soil.parameters import Soil
from hardpan.sim.soil.strata import Inclusion, added_cohesion
from hardpan.sim.state import EnvState, Model, World
from hardpan.sim.terrain.height_map import MapLayout, smooth_height, tine_position

_RESTING = 0.3  # the cosine between shell and ground above which one rests on the other
_OVERHEAD = 0.2  # where the shell's outside faces up by more than this, it is its inside that lies on the soil


@wp.struct
class BackContact:
    row: BackRow
    sideways: float  # [N] against the cabin's turn


@wp.struct
class _Ground:
    heights: wp.array2d[float]
    firm: wp.array2d[float]
    inclusions: wp.array[Inclusion]
    soil: Soil
    swell: float


@wp.func
def _on_bucket(pose: Pose, local: wp.vec2) -> wp.vec2:
    return local.x * pose.bucket_axis - local.y * swing(pose.bucket_axis)


@wp.func
def _push(layout: MapLayout, heights: wp.array2d[float], point: wp.vec2, heading: wp.vec2, outward: wp.vec2) -> wp.vec2:
    """Ground that the shell rests on pushes along its own normal, or the heel would plough in like a wedge.

    A shell that has followed the edge down a slot meets the slot's wall, which the map does not show.
    """
    step = layout.cell * heading
    rise = smooth_height(layout, heights, point + step) - smooth_height(layout, heights, point - step)
    normal = wp.normalize(wp.vec2(-rise, 2.0 * layout.cell))
    if wp.dot(normal, outward) < -_RESTING:
        return normal
    return wp.where(outward.y < _OVERHEAD, -outward, outward)


@wp.func(inline=False)
def _press(layout: MapLayout, shell: Shell, ground: _Ground, pose: Pose, dt: float) -> BackContact:
    """One row: the resultant of the ground's bearing capacity at every buried point.

    Deeper points count for more in its direction, which so turns against any that is still sinking.
    """
    factors = bearing_factors(ground.soil.friction_angle)
    contact, direction, weights, most = BackContact(), wp.vec3(), float(0.0), float(0.0)
    for index in range(shell.points.shape[0]):
        place = pose.bucket_pivot + _on_bucket(pose, shell.points[index])
        for tine in range(layout.tines):
            point = tine_position(layout, tine, place.x, pose.heading)
            depth = smooth_height(layout, ground.heights, point) - place.y - shell.clearance
            if depth > 0.0:
                is_firm = place.y < smooth_height(layout, ground.firm, point)
                harder = added_cohesion(ground.inclusions, point, place.y, place.y)
                soil = soil_at(ground.soil, ground.swell, is_firm, harder.y)
                # The chord that the back's curve sinks in, up to the share of the outline that this point stands for.
                length = at_most(2.0 * wp.sqrt(2.0 * shell.spacing * depth), shell.spacing)
                pressure = bearing_capacity(factors, soil.cohesion, soil.unit_weight, depth, length, shell.width)
                most += pressure * length * layout.lane_width
                contact.sideways += pressure * length * depth / float(layout.tines)
                push = _push(layout, ground.heights, point, pose.heading, _on_bucket(pose, shell.normals[index]))
                direction += depth * wp.vec3(push.x, push.y, wp.dot(push, swing(place - pose.edge)))
                weights += depth
    if weights > 0.0:
        direction /= weights
        contact.row = BackRow(wp.vec2(direction.x, direction.y), direction.z, most * dt)
    return contact


@wp.func
def find_back_contact(model: Model, world: World, env: int, state: EnvState, pose: Pose) -> BackContact:
    deepest = float(0.0)
    for index in range(SHELL_POINTS):
        place = pose.bucket_pivot + _on_bucket(pose, model.shell.points[index])
        tine = int(0)
        while tine < model.layout.tines:
            point = tine_position(model.layout, tine, place.x, pose.heading)
            deepest = at_least(smooth_height(model.layout, world.heights[env], point) - place.y, deepest)
            tine += 1
    if deepest <= model.shell.clearance:
        return BackContact()
    # A call that took the whole model would keep it in memory, where the planar task's constants are lost.
    ground = _Ground(world.heights[env], world.firm[env], world.inclusions[env], state.soil, world.loose[env].swell)
    return _press(model.layout, model.shell, ground, pose, model.dt)

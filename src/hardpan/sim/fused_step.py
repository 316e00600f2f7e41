"""The whole step as one kernel, with the force law inside it."""

import functools
from typing import Any

import warp as wp

from hardpan.machine.kinematics import pose_of
from hardpan.runtime import STEP_OPTIONS
from hardpan.sim.contact import find_contact
from hardpan.sim.state import Model, World, as_planar
from hardpan.sim.substep import begin_step, substep
from hardpan.soil.wedge_warp import WedgeForce, wedge_force
from hardpan.terrain.height_map import prefetch_ahead

_WEDGE_AND_STEP = 0.5  # [m] about how far ahead of the edge a step reads the map


@wp.func
def _prefetch_soil(model: Model, world: World, env: int) -> None:
    pose = pose_of(model.machine, world.states[env].q)
    prefetch_ahead(model.layout, world.heights, env, pose.edge.x, pose.heading, _WEDGE_AND_STEP)


@functools.cache
def physics_kernel(planar: bool) -> Any:
    @wp.kernel(module="unique", module_options=STEP_OPTIONS)
    def step_physics(first_env: int, given: Model, world: World, actions: wp.array2d[float]) -> None:
        env = first_env + wp.tid()
        model = given
        if wp.static(planar):
            model = as_planar(given)
        _prefetch_soil(model, world, wp.min(env + 1, world.states.shape[0] - 1))
        state = world.states[env]
        begin_step(world, env, state, actions)
        pose = pose_of(model.machine, state.q)
        for index in range(model.substeps):
            contact = find_contact(model, world.heights[env], state, pose)
            wedge = WedgeForce()
            if contact.touching:
                wedge = wedge_force(contact.wedge, index == model.substeps - 1)
            pose = substep(model, world, env, index, state, pose, contact, wedge)
        world.states[env] = state

    return step_physics

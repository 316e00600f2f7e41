"""The whole step as one kernel, with the force law inside it."""

import warp as wp

from hardpan.machine.kinematics import pose_of
from hardpan.runtime import STEP_OPTIONS
from hardpan.sim.contact import find_contact
from hardpan.sim.state import Model, World
from hardpan.sim.substep import begin_step, substep
from hardpan.soil.wedge_warp import WedgeForce, wedge_force

wp.set_module_options(STEP_OPTIONS)


@wp.kernel
def step_physics(first_env: int, model: Model, world: World, actions: wp.array2d[float]) -> None:
    env = first_env + wp.tid()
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

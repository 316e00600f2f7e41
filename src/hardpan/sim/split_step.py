"""The step as two kernels for each substep, so that torch can supply the force law between them."""

import warp as wp

from hardpan.machine.kinematics import pose_of
from hardpan.runtime import STEP_OPTIONS
from hardpan.sim.contact import find_contact
from hardpan.sim.state import Model, World
from hardpan.sim.substep import begin_step, substep
from hardpan.soil.resistance import wedge_in
from hardpan.soil.wedge_warp import Wedge, WedgeForce

wp.set_module_options(STEP_OPTIONS)


@wp.kernel
def find_wedges(first_env: int, model: Model, world: World, wedges: wp.array[Wedge]) -> None:
    """An env out of the soil gets a valid wedge of no depth."""
    env = first_env + wp.tid()
    state = world.states[env]
    pose = pose_of(model.machine, state.q)
    contact = find_contact(model, world.heights[env], state, pose)
    no_wedge = wedge_in(state.soil, 0.0, model.machine.width, pose.rake, 0.0, 0.0)
    wedges[env] = wp.where(contact.touching, contact.wedge, no_wedge)


@wp.kernel
def advance(
    first_env: int, model: Model, world: World, actions: wp.array2d[float], forces: wp.array[WedgeForce], index: int
) -> None:
    env = first_env + wp.tid()
    state = world.states[env]
    if index == 0:
        begin_step(world, env, state, actions)
    pose = pose_of(model.machine, state.q)
    contact = find_contact(model, world.heights[env], state, pose)
    substep(model, world, env, index, state, pose, contact, wp.where(contact.touching, forces[env], WedgeForce()))
    world.states[env] = state

"""The analytic model's step: one kernel, or two for each substep with the force law in torch between them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import warp as wp

from hardpan.config import Config
from hardpan.sim.analytic import contact, substep
from hardpan.sim.arm.motion import drive_valves, step_arrivals
from hardpan.sim.backend import SoilModel
from hardpan.sim.hints import assume_dense, never_negative, prefetch_row
from hardpan.sim.launch import Call, StructArray, Work, shared
from hardpan.sim.machine.kinematics import pose_of
from hardpan.sim.runtime import STEP_OPTIONS
from hardpan.sim.soil import wedge_torch
from hardpan.sim.soil.resistance import wedge_in
from hardpan.sim.soil.wedge_warp import Wedge, WedgeForce, wedge_force
from hardpan.sim.state import EnvState, Model, World, as_planar, begin_step
from hardpan.sim.terrain.height_map import prefetch_ahead

_WEDGE_AND_STEP = 0.5  # [m] about how far ahead of the edge a step reads the map


@wp.func
def _prefetch(model: Model, world: World, env: int) -> None:
    prefetch_row(world.states, env + 1)  # the one after, since this one's is read at once
    prefetch_row(world.commands, env)
    prefetch_row(world.circuits, env)
    prefetch_row(world.inclusions, env)
    pose = pose_of(model.machine, world.states[env].q)
    prefetch_ahead(model.layout, world.heights, env, pose.edge.x, pose.heading, _WEDGE_AND_STEP)
    if world.firm.shape[0] != 0:  # and the ground under the bucket's back
        length = model.machine.bucket.length
        prefetch_ahead(model.layout, world.heights, env, pose.edge.x + length, pose.heading, length)
        prefetch_ahead(model.layout, world.firm, env, pose.edge.x, pose.heading, _WEDGE_AND_STEP)


class Laws(NamedTuple):
    """The Warp functions in which the models on a height map differ."""

    find_contact: Any
    substep: Any


@functools.cache
def physics_kernel(laws: Laws, planar: bool, in_place: bool = False) -> Any:
    """`in_place` suits a CPU, whose few registers cannot hold a copy of an env's state."""
    find_contact, substep = laws

    # Forced inlining, here and down to the solver, spares the compiler optimising the same code again at each level.
    @wp.func(module="unique", inline=True)
    def step(model: Model, world: World, env: int, state: wp.ref[EnvState], actions: wp.array2d[float]) -> None:
        begin_step(model, world, env, state, actions)
        pose, arrivals = pose_of(model.machine, state.q), step_arrivals(model, world, env)
        index = int(0)
        while index < model.substeps:
            drive_valves(model, world, env, index, arrivals, state)
            contact = find_contact(model, world, env, state, pose)
            wedge = WedgeForce()
            if contact.touching:
                wedge = wedge_force(contact.wedge, index == model.substeps - 1)
            pose = substep(model, world, env, index, state, pose, contact, wedge)
            index += 1

    @wp.kernel(module="unique", module_options=STEP_OPTIONS)
    def step_physics(first_env: int, given: Model, world: World, actions: wp.array2d[float]) -> None:
        env = never_negative(first_env + wp.tid())
        assume_dense(world.heights[env, 0])
        model = given
        if wp.static(planar):
            model = as_planar(given)
        _prefetch(model, world, never_negative(wp.min(env + 1, world.states.shape[0] - 1)))
        if wp.static(in_place):
            step(model, world, env, world.states[env], actions)
        else:
            state = world.states[env]
            step(model, world, env, state, actions)
            world.states[env] = state

    return step_physics


@functools.cache
def split_kernels(laws: Laws) -> tuple[Any, Any]:
    """What comes before the force law in a substep, and what comes after it."""
    find_contact, substep = laws

    @wp.kernel(module="unique", module_options=STEP_OPTIONS)
    def find_wedges(first_env: int, model: Model, world: World, wedges: wp.array[Wedge]) -> None:
        """An env out of the soil gets a valid wedge of no depth."""
        env = first_env + wp.tid()
        state = world.states[env]
        pose = pose_of(model.machine, state.q)
        contact = find_contact(model, world, env, state, pose)
        no_wedge = wedge_in(state.soil, 0.0, model.machine.width, pose.rake, 0.0, 0.0)
        wedges[env] = wp.where(contact.touching, contact.wedge, no_wedge)

    @wp.kernel(module="unique", module_options=STEP_OPTIONS)
    def advance(
        first_env: int, model: Model, world: World, actions: wp.array2d[float], forces: wp.array[WedgeForce], index: int
    ) -> None:
        env = first_env + wp.tid()
        state = world.states[env]
        if index == 0:
            begin_step(model, world, env, state, actions)
        drive_valves(model, world, env, index, step_arrivals(model, world, env), state)
        pose = pose_of(model.machine, state.q)
        contact = find_contact(model, world, env, state, pose)
        substep(model, world, env, index, state, pose, contact, wp.where(contact.touching, forces[env], WedgeForce()))
        world.states[env] = state

    return find_wedges, advance


class Simulator(SoilModel):
    """`soil_model=basic`. The height map is all of the soil's state."""

    laws = Laws(contact.find_contact, substep.substep)
    keeps_spill = False

    def __init__(self, cfg: Config) -> None:
        super().__init__(cfg)
        self._soil_backend = cfg.sim.soil_backend

    def stepper(self, *then: Work) -> Callable[[], None]:
        if self._soil_backend == "warp":
            physics = physics_kernel(self.laws, self.planar, in_place=self.device == "cpu")
            return self.launcher(Call(physics, (self.model, self.world, shared(self.actions))), *then)
        return self._stepper_with_torch_soil(then)

    def _stepper_with_torch_soil(self, then: tuple[Work, ...]) -> Callable[[], None]:
        wedges, forces = (StructArray(struct, (self.envs,), self.device) for struct in (Wedge, WedgeForce))
        inputs = {name: wedges[name] for name in wedges.dtype.names or ()}
        find_wedges, advance = split_kernels(self.laws)
        find = Call(find_wedges, (self.model, self.world, wedges.warp))
        arguments = (self.model, self.world, shared(self.actions), forces.warp)
        last = self.model.substeps - 1
        begin = self.launcher(find)
        substeps = [
            self.launcher(Call(advance, (*arguments, index)), *(then if index == last else (find,)))
            for index in range(last + 1)
        ]

        def step() -> None:
            begin()
            for advance_all in substeps:
                with torch.no_grad():
                    for name, value in wedge_torch.wedge_force(**inputs)._asdict().items():
                        forces[name].copy_(value)
                advance_all()

        return step

"""The simulator's memory and its step: one kernel, or two for each substep with the force law in torch between them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import warp as wp
from torch import Tensor

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.sim.analytic.contact import find_contact
from hardpan.sim.analytic.substep import begin_step, substep
from hardpan.sim.launch import Call, Launcher, StructArray, shared
from hardpan.sim.machine.kinematics import pose_of
from hardpan.sim.machine.model import JointVector, build_machine
from hardpan.sim.runtime import STEP_OPTIONS, resolve_device, resolve_threads, start_warp
from hardpan.sim.soil import wedge_torch
from hardpan.sim.soil.resistance import wedge_in
from hardpan.sim.soil.wedge_warp import Wedge, WedgeForce, wedge_force
from hardpan.sim.state import EnvState, Model, World, as_planar
from hardpan.sim.terrain.height_map import OpenCut, map_layout, prefetch_ahead
from hardpan.sim.terrain.maps import Grid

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


class Simulator:
    """Steps `cfg.num_envs` excavators, each on its own height map, by the contents of `actions`."""

    def __init__(self, cfg: Config) -> None:
        start_warp()
        self.envs = envs = cfg.num_envs
        self.device = device = resolve_device(cfg)
        self.threads = resolve_threads(cfg.threads)
        self.grid = grid = Grid.of(cfg.task.map, cfg.machine)
        self.planar = grid.lanes == 1 and not cfg.task.turn
        self._soil_backend = cfg.sim.soil_backend

        self.model = Model()
        self.model.machine, self.model.layout = build_machine(cfg.machine), map_layout(grid)
        self.model.dt, self.model.rate, self.model.substeps = cfg.sim.substep, 1 / cfg.sim.substep, cfg.sim.decimation
        self.model.turns, self.model.update_heights = int(cfg.task.turn), int(cfg.sim.update_heights)
        self.model.plate_margin = cfg.task.rules.contact_margin

        # Enough for the longest delay, and always the previous action.
        slots = 1 + max(1, math.ceil(cfg.machine.hydraulics.delay[1] / cfg.sim.policy_dt - 1e-6))
        self.actions = torch.zeros((envs, len(cfg.task.joints)), device=device)
        self.states = StructArray(EnvState, (envs,), device)
        self.heights = torch.zeros((envs, grid.lanes, grid.cells), device=device)
        self._open_cuts = StructArray(OpenCut, (envs, grid.lanes_per_bucket), device)
        self._commands = torch.zeros((envs, slots, len(JOINTS)), device=device)

        self.world = World()
        self.world.states, self.world.heights = self.states.warp, shared(self.heights)
        self.world.open_cuts, self.world.commands = self._open_cuts.warp, shared(self._commands, JointVector)

    def tensors(self) -> dict[str, Tensor]:
        """All that the future depends on. The first dimension of each is the env."""
        return {
            "states": self.states.words,
            "heights": self.heights,
            "open_cuts": self._open_cuts.words,
            "commands": self._commands,
        }

    def launcher(self, *calls: Call) -> Launcher:
        return Launcher(calls, self.envs, self.device, self.threads)

    def stepper(self, *then: Call) -> Callable[[], None]:
        """A function that advances every env by one policy step, and then makes the given calls."""
        if self._soil_backend == "warp":
            physics = physics_kernel(self.planar)
            return self.launcher(Call(physics, (self.model, self.world, shared(self.actions))), *then)
        return self._stepper_with_torch_soil(then)

    def _stepper_with_torch_soil(self, then: tuple[Call, ...]) -> Callable[[], None]:
        wedges, forces = (StructArray(struct, (self.envs,), self.device) for struct in (Wedge, WedgeForce))
        inputs = {name: wedges[name] for name in wedges.dtype.names or ()}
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

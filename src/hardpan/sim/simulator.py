"""The simulator's memory, and the launches that step it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.machine.model import JointVector, build_machine
from hardpan.runtime import resolve_device, resolve_threads, start_warp
from hardpan.sim import fused_step, split_step
from hardpan.sim.buffers import StructArray, shared
from hardpan.sim.launch import Call, Launcher
from hardpan.sim.state import EnvState, Model, World
from hardpan.soil import wedge_torch
from hardpan.soil.wedge_warp import Wedge, WedgeForce
from hardpan.terrain.grid import Grid
from hardpan.terrain.height_map import OpenCut, map_layout


class Simulator:
    """Steps `cfg.num_envs` excavators, each on its own height map, by the contents of `actions`."""

    def __init__(self, cfg: Config) -> None:
        start_warp()
        self.envs = envs = cfg.num_envs
        self.device = device = resolve_device(cfg.device)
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
            physics = fused_step.physics_kernel(self.planar)
            return self.launcher(Call(physics, (self.model, self.world, shared(self.actions))), *then)
        return self._stepper_with_torch_soil(then)

    def _stepper_with_torch_soil(self, then: tuple[Call, ...]) -> Callable[[], None]:
        wedges, forces = (StructArray(struct, (self.envs,), self.device) for struct in (Wedge, WedgeForce))
        inputs = {name: wedges[name] for name in wedges.dtype.names or ()}
        find = Call(split_step.find_wedges, (self.model, self.world, wedges.warp))
        advance = (self.model, self.world, shared(self.actions), forces.warp)
        last = self.model.substeps - 1
        begin = self.launcher(find)
        substeps = [
            self.launcher(Call(split_step.advance, (*advance, index)), *(then if index == last else (find,)))
            for index in range(last + 1)
        ]

        def step() -> None:
            begin()
            for substep in substeps:
                with torch.no_grad():
                    for name, value in wedge_torch.wedge_force(**inputs)._asdict().items():
                        forces[name].copy_(value)
                substep()

        return step

"""The boundary between the task and a soil model. The task knows this file and `state.py`, and no model's insides.

To add a model, subclass `SoilModel`, list it in `hardpan.config.schema.sim.SOIL_MODELS`, and give it a file in
`conf/soil_model/`.
"""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hardpan.config import Config
from hardpan.config.names import JOINTS
from hardpan.config.schema.sim import SOIL_MODELS
from hardpan.sim.launch import Launcher, StructArray, Work, shared
from hardpan.sim.machine.model import JointVector, build_machine
from hardpan.sim.machine.valves import Circuit, circuit_bounds, has_circuit
from hardpan.sim.runtime import resolve_device, resolve_threads, start_warp
from hardpan.sim.soil.strata import Inclusion, strata_ranges
from hardpan.sim.state import EnvState, LooseSoil, Model, World
from hardpan.sim.terrain.height_map import OpenCut, map_layout
from hardpan.sim.terrain.maps import Grid


class SoilModel(ABC):
    """`cfg.num_envs` excavators, each in its own soil. This class holds what all models share with the task.

    `heights` is the ground [m], shape (envs, lanes, cells), and `states` the machines. Kernels see both in `world`,
    and rely on their being contiguous.
    """

    keeps_spill = True  # what the bucket loses returns to `heights`

    def __init__(self, cfg: Config) -> None:
        cfg.soil.require_modelled_by(cfg.soil_model)
        start_warp()
        self.envs = envs = cfg.num_envs
        self.device = device = resolve_device(cfg)
        self.threads = resolve_threads(cfg.threads)
        self.grid = grid = Grid.of(cfg.task.map, cfg.machine)
        self.planar = grid.lanes == 1 and not cfg.task.turn

        self.model = Model()
        self.model.machine, self.model.layout = build_machine(cfg.machine), map_layout(grid)
        self.model.dt, self.model.rate, self.model.substeps = cfg.sim.substep, 1 / cfg.sim.substep, cfg.sim.decimation
        self.model.turns, self.model.update_heights = int(cfg.task.turn), int(cfg.sim.update_heights)
        self.model.circuit_bounds = circuit_bounds(cfg.machine, device)
        self.model.independent_valves = int(cfg.machine.hydraulics.independent)
        self.model.plate_margin = cfg.task.rules.contact_margin

        # Enough for the longest delay, and always the previous action.
        longest_delay = max(valve["delay"][1] for valve in cfg.machine.valves())
        slots = 1 + max(1, math.ceil(longest_delay / cfg.sim.policy_dt - 1e-6))
        self.actions = torch.zeros((envs, len(cfg.joints)), device=device)
        # A rollout reads only these envs. A model whose envs are costly skips the others.
        self.wanted = torch.ones(envs, dtype=torch.bool, device=device)
        self.states = StructArray(EnvState, (envs,), device)
        self.heights = torch.zeros((envs, grid.lanes, grid.cells), device=device)
        self._open_cuts = StructArray(OpenCut, (envs, grid.lanes_per_bucket), device)
        self._commands = torch.zeros((envs, slots, len(JOINTS)), device=device)
        self.circuits = StructArray(Circuit, (envs,), device) if has_circuit(cfg.machine) else None

        self.world = World()
        if self.circuits:
            self.world.circuits = self.circuits.warp
        self.world.states, self.world.heights = self.states.warp, shared(self.heights)
        self.world.open_cuts, self.world.commands = self._open_cuts.warp, shared(self._commands, JointVector)

    def _allocate_strata(self, cfg: Config) -> None:
        """For a model whose ground need not be uniform. The task draws these for each episode."""
        self.model.strata = strata_ranges(cfg.soil, self.device)
        self.firm = torch.zeros_like(self.heights)
        self.loose = StructArray(LooseSoil, (self.envs,), self.device)
        self.inclusions = StructArray(Inclusion, (self.envs, self.model.strata.inclusions.shape[1]), self.device)
        self.world.firm, self.world.loose = shared(self.firm), self.loose.warp
        self.world.inclusions = self.inclusions.warp

    @abstractmethod
    def stepper(self, *then: Work) -> Callable[[], None]:
        """A function that applies `actions` for one policy step, updates `world`, and then makes the given calls.

        The model makes the task's calls, so that one whose step is a kernel can launch them all as one.
        """

    def reset(self, begun: Tensor) -> None:  # noqa: B027 - only a model with state outside `world` needs it
        """The task has written a start state into `world` for the envs of this mask. It follows every step."""

    def particles(self, env: int) -> NDArray[np.float32] | None:
        """[m] where an env's particles are, for drawing: shape (n, 2) of (outward, up). None for a model without any.

        n is the same throughout for one config. Rows that an episode does not use are NaN. An episode that has
        ended keeps its particles until `reset`.
        """
        return None

    def collect_solves(self) -> Tensor | None:
        """By env, since the last call: a model's iterative solves, and how many of them did not converge."""
        return None

    @property
    def has_particles(self) -> bool:
        return type(self).particles is not SoilModel.particles

    def tensors(self) -> dict[str, Tensor]:
        """Live views of all that the future depends on. The first dimension of each is the env."""
        return {
            "states": self.states.words,
            "heights": self.heights,
            "open_cuts": self._open_cuts.words,
            "commands": self._commands,
            **({"circuits": self.circuits.words} if self.circuits else {}),
        }

    def snapshot(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.tensors().items()}

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self.tensors().items():
            tensor.copy_(saved[name])

    def launcher(self, *work: Work) -> Launcher:
        return Launcher(work, self.envs, self.device, self.threads)


def make_soil_model(cfg: Config) -> SoilModel:
    model: SoilModel = pkgutil.resolve_name(SOIL_MODELS[cfg.soil_model.name])(cfg)
    return model

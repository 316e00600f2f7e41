"""The task's memory: as its kernel sees it, and as torch does."""

from collections.abc import Iterable
from typing import Any

import torch
import warp as wp
from torch import Tensor

from hardpan.config import Config
from hardpan.sim.backend import SoilModel
from hardpan.sim.launch import StructArray, shared
from hardpan.sim.machine.model import JointVector
from hardpan.sim.soil.parameters import SoilChoice, soil_choices
from hardpan.task.rules import Rules
from hardpan.task.sensor_state import SensorMemory, Sensors
from hardpan.task.signals import Lookout, Signals
from hardpan.task.starts import StartStates
from hardpan.task.terms import Terms


@wp.struct
class StartTable:
    """`StartStates` on the device."""

    ground: wp.array3d[float]
    surface: wp.array3d[float]
    target: wp.array3d[float]
    q: wp.array[JointVector]
    fill: wp.array[float]
    bearing: wp.array[float]
    partial: wp.array[wp.bool]


@wp.struct
class Draw:
    """An episode's random numbers follow from these alone, whichever env or thread plays it."""

    seed: int
    stream: int
    episode: int
    start: int  # a row of the start table, or -1 to draw one


@wp.struct
class TermNumbers:
    policy_scales: wp.array[float]
    privileged_scales: wp.array[float]
    weights: wp.array[float]
    thresholds: wp.array[float]
    termination_thresholds: wp.array[float]
    gate_thresholds: wp.array[float]
    bonuses: wp.array[float]


@wp.struct
class Observations:
    policy: wp.array2d[float]
    privileged: wp.array2d[float]
    truth: wp.array2d[float]  # the policy's terms without the sensors' errors; empty if there are none


@wp.struct
class Task:
    rules: wp.array[Rules]  # of one element
    lookout: Lookout
    soils: wp.array[SoilChoice]
    starts: StartTable
    numbers: TermNumbers
    sensors: Sensors  # empty for ideal ones

    # From here on, the first dimension is the env.
    draws: wp.array[Draw]
    signals: wp.array[Signals]
    observations: Observations
    potentials: wp.array2d[float]
    term_rewards: wp.array2d[float]  # of the latest step
    term_returns: wp.array2d[float]  # of the episode so far
    reward: wp.array[float]
    done: wp.array[wp.bool]
    timed_out: wp.array[wp.bool]

    # Of each env's last finished episode, from before its reset.
    final_signals: wp.array[Signals]
    final_observations: Observations
    final_heights: wp.array3d[float]

    # Sums over finished episodes, until they are collected.
    outcome_counts: wp.array2d[int]
    finished_returns: wp.array2d[float]
    finished_steps: wp.array[int]


class TaskMemory:
    """`arrays` and the struct arrays share their memory with the fields of `task` that have the same names."""

    def __init__(self, cfg: Config, sim: SoilModel, terms: Terms) -> None:
        envs, self._device = sim.envs, sim.device
        self.task = task = Task()
        task.lookout, task.soils = Lookout(*cfg.task.lookout), soil_choices(cfg.soil, sim.device)
        self.termination_thresholds = torch.zeros(len(terms.terminations), device=sim.device)
        task.numbers = self._numbers(terms)

        self.rules, self.draws = StructArray(Rules, (1,), sim.device), StructArray(Draw, (envs,), sim.device)
        self.signals, self.final_signals = (StructArray(Signals, (envs,), sim.device) for _ in range(2))
        task.rules, task.draws = self.rules.warp, self.draws.warp
        task.signals, task.final_signals = self.signals.warp, self.final_signals.warp

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros((envs, *shape), dtype=dtype, device=sim.device)

        by_term = ("potentials", "term_rewards", "term_returns", "finished_returns")
        self.arrays = {
            **{name: zeros(len(terms.reward_names)) for name in by_term},
            "reward": zeros(),
            "done": zeros(dtype=torch.bool),
            "timed_out": zeros(dtype=torch.bool),
            "final_heights": zeros(sim.grid.lanes, sim.grid.cells),
            "outcome_counts": zeros(len(terms.terminations), dtype=torch.int32),
            "finished_steps": zeros(dtype=torch.int32),
        }
        for name, tensor in self.arrays.items():
            setattr(task, name, shared(tensor))

        widths = {group: sum(term.size for term in getattr(terms, group)) for group in ("policy", "privileged")}
        self.sensors = None if cfg.sensors.is_ideal else SensorMemory(cfg, sim.heights)
        if self.sensors:
            task.sensors, widths["truth"] = self.sensors.sensors, widths["policy"]
        self.observations = {group: zeros(width) for group, width in widths.items()}
        self.final_observations = {group: zeros(width) for group, width in widths.items()}
        task.observations, task.final_observations = _groups(self.observations), _groups(self.final_observations)

    def tensors(self) -> dict[str, Tensor]:
        """All that the future depends on. The first dimension of each is the env."""
        carried = ("potentials", "term_returns", "finished_returns", "outcome_counts", "finished_steps")
        return {
            "draws": self.draws.words,
            "signals": self.signals.words,
            **{f"{group}_observations": tensor for group, tensor in self.observations.items()},
            **{name: self.arrays[name] for name in carried},
            **(self.sensors.tensors() if self.sensors else {}),
        }

    def outputs(self) -> dict[str, Tensor]:
        """What past steps left to be read. The future does not depend on it."""
        finals = {f"final_{group}": tensor for group, tensor in self.final_observations.items()}
        return self.arrays | finals | {"final_signals": self.final_signals.words}

    def load_starts(self, starts: StartStates) -> None:
        table = StartTable()
        for name in ("ground", "surface", "target", "q", "fill", "bearing", "partial"):
            tensor = torch.as_tensor(getattr(starts, name), device=self._device).contiguous()
            setattr(table, name, shared(tensor, JointVector if name == "q" else None))
        self.task.starts = table

    def _numbers(self, terms: Terms) -> TermNumbers:
        def array(values: Iterable[float]) -> Any:
            return wp.array(list(values), dtype=float, device=self._device)

        numbers = TermNumbers()
        numbers.policy_scales = array(term.scale for term in terms.policy)
        numbers.privileged_scales = array(term.scale for term in terms.privileged)
        numbers.weights = array(term.weight for term in terms.rewards)
        numbers.thresholds = array(term.threshold or 0.0 for term in terms.rewards)
        numbers.termination_thresholds = shared(self.termination_thresholds)
        numbers.gate_thresholds = array(condition.threshold for condition in terms.conditions)
        numbers.bonuses = array(terms.bonuses)
        return numbers


def _groups(tensors: dict[str, Tensor]) -> Observations:
    groups = Observations()
    for group, tensor in tensors.items():
        setattr(groups, group, shared(tensor))
    return groups

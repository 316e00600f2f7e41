"""The digging task as an rsl_rl vector env."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from hardpan.config import Config, fingerprint
from hardpan.config.names import JOINTS, TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.errors import HardpanError
from hardpan.sim.backend import make_soil_model
from hardpan.sim.launch import Call, Copies
from hardpan.sim.state import EnvState
from hardpan.sim.terrain.height_map import OpenCut
from hardpan.task.kernel import task_kernel
from hardpan.task.observer import require_measurable
from hardpan.task.signals import Signals
from hardpan.task.start_table import load_starts
from hardpan.task.starts import StartStates
from hardpan.task.state import Draw, TaskMemory
from hardpan.task.terms import resolve_terms
from hardpan.viewing.trajectory import Array, EpisodeLabel, Setting, Terrain, Trajectory, split_channels

Snapshot = dict[str, Any]
Indices = ArrayLike | Tensor

# A snapshot holds these structs as bare words.
_STRUCTS: tuple[Any, ...] = (EnvState, OpenCut, Draw, Signals)
_LAYOUT = fingerprint([np.dtype(struct.numpy_dtype()).descr for struct in _STRUCTS])
_LAYOUT_WITHOUT_STRETCH = "eb17ad87c5924c69"  # release 1's, in which `Signals` ends before `stretch`
# Attributes that hold or point into an env's own memory. A copy makes them anew.
_UNCOPIED = {
    *("terms", "sim", "device", "signals", "heights", "final_signals", "final_heights", "term_rewards"),
    *("_memory", "_copies", "_step", "_reset"),
}


@dataclass(frozen=True)
class FinishedEpisodes:
    counts: dict[str, int]  # by outcome
    returns: dict[str, float]  # by reward term, summed over the episodes
    steps: int

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True)
class Measured:
    """What the actor's latest observation was made from, besides its own actions. The first dimension is the env."""

    q: Tensor  # these four are the fields of `perception.Measurement`, with a column for each of `JOINTS`
    qd: Tensor
    torque: Tensor
    fill_ratio: Tensor
    surface: Tensor  # and these those of `perception.Maps`, on the env's `grid`
    ground: Tensor
    target: Tensor
    bearing: Tensor


class ExcavationEnv(VecEnv):  # type: ignore[misc]
    """Envs that reset themselves. What `step` returns is the caller's to keep; the attributes are live views.

    `level` defaults to the curriculum's first. `held_out` gives start states and soils that training never draws.
    """

    def __init__(
        self, cfg: Config, level: float | None = None, starts: StartStates | None = None, held_out: bool = False
    ) -> None:
        self.cfg, self.num_envs, self._held_out = cfg, cfg.num_envs, held_out
        self.joints, self.outcomes = cfg.joints, cfg.task.outcomes
        self.num_actions = len(self.joints)
        self.policy_dt = cfg.sim.policy_dt
        self.time_scale = self.policy_dt / cfg.task.reference_policy_dt
        self.max_episode_length = max(1, math.floor(cfg.task.episode_seconds / self.policy_dt + 1e-6))
        self.final_particles: dict[int, Array | None] = {}  # by env, like `final_heights`
        self._allocate()
        self.set_level(cfg.curriculum.level if level is None else level)
        self.set_starts(load_starts(cfg, held_out) if starts is None else starts)

    def _allocate(self) -> None:
        self.terms = resolve_terms(self.cfg.task)
        if not self.cfg.sensors.is_ideal:
            require_measurable(self.terms.policy)
        self.sim = make_soil_model(self.cfg)
        self.device, self.grid = self.sim.device, self.sim.grid
        self._axes = self.grid.x, self.grid.y
        self._memory = memory = TaskMemory(self.cfg, self.sim, self.terms)
        self.signals, self.heights = memory.signals, self.sim.heights
        self.final_signals, self.final_heights = memory.final_signals, memory.arrays["final_heights"]
        self._copies = Copies([*memory.observations.values(), *memory.final_observations.values()])
        self.term_rewards = memory.arrays["term_rewards"]  # of the latest step; columns follow `terms.reward_names`

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Kernels and recorded launches can be neither copied nor pickled. Tensors travel on the CPU."""
        attributes = {name: value for name, value in vars(self).items() if name not in _UNCOPIED}
        tensors = self.sim.snapshot() | self._memory.tensors() | self._memory.outputs()
        return attributes, {name: tensor.cpu() for name, tensor in tensors.items()}

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Tensor]]) -> None:
        attributes, tensors = state
        self.__dict__.update(attributes)
        self._allocate()
        self._record_launches()
        self.sim.restore(tensors)
        for name, tensor in (self._memory.tensors() | self._memory.outputs()).items():
            tensor.copy_(tensors[name])
        self.set_level(self.level)

    @property
    def episode_length_buf(self) -> Tensor:
        return self.signals["steps"]

    @episode_length_buf.setter
    def episode_length_buf(self, steps: Tensor) -> None:
        """rsl_rl assigns a new tensor to stagger episodes, which the kernel would never see."""
        self.signals["steps"].copy_(steps)

    def set_level(self, level: float) -> None:
        """Takes effect at once, in running episodes too."""
        if not 0 <= level <= TOP_LEVEL:
            raise HardpanError(f"level: must lie between 0 and {TOP_LEVEL}, not {level}.")
        self.level, self.rules = level, self.cfg.task.rules_at(level)
        self._setting = Setting.of(self.cfg.task, self.cfg.machine, self.policy_dt, level)
        timing = {"max_steps": self.max_episode_length, "policy_dt": self.policy_dt, "time_scale": self.time_scale}
        for name, value in (self.rules.model_dump() | timing | {"size": self.cfg.machine.size}).items():
            self._memory.rules[name].fill_(value)
        thresholds = [end.threshold_at(level) or 0.0 for end in self.cfg.task.ends]
        self._memory.termination_thresholds.copy_(torch.tensor(thresholds))

    def set_starts(self, starts: StartStates) -> None:
        """Draw episodes from another table, beginning now."""
        if not len(starts) or starts.surface.shape[1:] != self.heights.shape[1:]:
            raise HardpanError(f"Start maps of shape {starts.surface.shape} do not fit {self.grid}.")
        self.starts = starts
        self._record_launches()
        self.reset()

    def _record_launches(self) -> None:
        self._memory.load_starts(self.starts)
        kernel = task_kernel(self.terms, self.sim.planar, self.cfg.sensors.is_ideal)
        arguments = self.sim.model, self.sim.world, self._memory.task
        self._step = self.sim.stepper(Call(kernel, (*arguments, False)), self._copies)
        self._reset = self.sim.launcher(Call(kernel, (*arguments, True)))

    def reset(
        self,
        seed: int | None = None,
        streams: Indices | None = None,
        episodes: Indices = 0,
        start_rows: Indices | None = None,
    ) -> TensorDict:
        """Begin an episode in every env. It depends on (seed, stream, episode) alone; a stream defaults to its env.

        `start_rows` pins each env to one row of the start table, until the next `reset`.
        """
        rows = torch.as_tensor(-1 if start_rows is None else start_rows)
        if int(rows.max()) >= len(self.starts):
            raise HardpanError(f"start_rows: the table has only {len(self.starts)} rows.")
        entropy = [int(self._held_out), self.cfg.seed if seed is None else seed]
        draws = self._memory.draws
        draws["seed"].fill_(int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1))
        draws["stream"].copy_(torch.arange(self.num_envs) if streams is None else torch.as_tensor(streams))
        draws["episode"].copy_(torch.as_tensor(episodes))
        draws["start"].copy_(rows)
        self._reset()
        self.sim.reset(torch.ones(self.num_envs, dtype=torch.bool, device=self.device))
        return self.get_observations()

    def get_observations(self) -> TensorDict:
        return self._copy_of(self._memory.observations)

    def measured(self) -> Measured:
        """A copy of what the sensors report now."""
        rows, starts = self.signals["start"].cpu().numpy(), self.starts
        values = {name: torch.as_tensor(getattr(starts, name)[rows]) for name in ("ground", "target", "bearing")}
        if sensors := self._memory.sensors:
            values |= {name: sensors.states[f"measured.{name}"] for name in ("q", "qd", "torque", "fill_ratio")}
            values |= sensors.maps
        else:
            torque = self.sim.states["totals.torque.applied"] / self.cfg.sim.decimation
            values |= {name: self.signals[name] for name in ("q", "qd", "fill_ratio")}
            values |= {"torque": torque, "surface": self.heights}
        # The servo that holds an absent joint bears a load too.
        present = [name in self.cfg.machine.joints.by_name for name in JOINTS]
        values["torque"] = values["torque"] * torch.tensor(present, device=self.device)
        return Measured(**{name: value.to(self.device, copy=True) for name, value in values.items()})

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        """`actions` are shares of each joint's top speed, shape (envs, joints). They are clipped to ±1."""
        if actions.shape != self.sim.actions.shape:
            raise HardpanError(
                f"actions must have shape {tuple(self.sim.actions.shape)}, one column for each of "
                f"{', '.join(self.joints)}; got {tuple(actions.shape)}."
            )
        self.sim.actions.copy_(actions.detach())
        arrays = self._memory.arrays
        try:
            self._step()
            if self.sim.has_particles:
                self.final_particles |= {env: self.particles(env) for env in arrays["done"].nonzero()[:, 0].tolist()}
            self.sim.reset(arrays["done"])
            final = self._copy_of(self._memory.final_observations)
            extras = {"time_outs": arrays["timed_out"].clone(), "final_obs": final}
            return self.get_observations(), arrays["reward"].clone(), arrays["done"].clone(), extras
        finally:
            self._copies.discard()

    def _copy_of(self, groups: dict[str, Tensor]) -> TensorDict:
        return TensorDict({name: self._copies.take(tensor) for name, tensor in groups.items()}, [self.num_envs])

    def collect_finished(self) -> FinishedEpisodes:
        """The episodes that have ended since the previous call."""
        tallies = [self._memory.arrays[name] for name in ("outcome_counts", "finished_returns", "finished_steps")]
        counts, returns, steps = (tally.sum(dim=0) for tally in tallies)
        for tally in tallies:
            tally.zero_()
        by_term = dict(zip(self.terms.reward_names, returns.tolist(), strict=True))
        return FinishedEpisodes(dict(zip(self.outcomes, counts.tolist(), strict=True)), by_term, int(steps))

    def snapshot(self) -> Snapshot:
        """Everything that the future depends on, as tensors and plain values."""
        tensors = self.sim.snapshot() | {name: tensor.clone() for name, tensor in self._memory.tensors().items()}
        return {"level": self.level, "starts": self.starts.identity, "layout": _LAYOUT, "tensors": tensors}

    def fits(self, saved: Snapshot) -> bool:
        """Whether the snapshot is on this table of start states, and its fields lie as they do in this release."""
        return saved["starts"] == self.starts.identity and saved.get("layout") in (_LAYOUT, _LAYOUT_WITHOUT_STRETCH)

    def restore(self, saved: Snapshot, rows: Indices | None = None) -> None:
        """Return to a snapshot. With `rows`, env i takes the place of the snapshot's env `rows[i]`."""
        tensors = saved["tensors"]
        if saved.get("layout") == _LAYOUT_WITHOUT_STRETCH:
            missing = self.signals.words.shape[1] - tensors["signals"].shape[1]
            tensors = tensors | {"signals": torch.nn.functional.pad(tensors["signals"], (0, missing))}
        if rows is not None:
            tensors = {name: tensor[torch.as_tensor(rows, device=tensor.device)] for name, tensor in tensors.items()}
        own = self.sim.tensors() | self._memory.tensors()
        alike = tensors.keys() == own.keys() and all(tensors[name].shape == own[name].shape for name in own)
        if not alike or not self.fits(saved):
            raise HardpanError(
                "This snapshot is of an env with another size, task, sensors, soil model, start table or release."
            )
        self.sim.restore(tensors)
        for name, tensor in self._memory.tensors().items():
            tensor.copy_(tensors[name])
        self.set_level(saved["level"])

    def particles(self, env: int) -> Array | None:
        """A copy of `SoilModel.particles`."""
        live = self.sim.particles(env)
        return None if live is None else live.copy()

    def trajectory(
        self, signals: NDArray[np.void], heights: Array | None, particles: Array | None = None, **label: Any
    ) -> Trajectory:
        """Of one episode's `signals`, a row for each step. `label` adds to what its start state tells."""
        row, starts = int(signals["start"][0]), self.starts
        described = EpisodeLabel(
            target_kind=TARGET_KINDS[starts.kind[row]],
            trench_part=TRENCH_PARTS[starts.part[row]],
            partial_state=bool(starts.partial[row]),
            bearing=float(starts.bearing[row]),
            **label,
        )
        terrain = Terrain(*self._axes, starts.ground[row], starts.surface[row], starts.target[row], heights)
        return Trajectory(self._setting, described, split_channels(signals), terrain, particles)

    def render(self, output_path: str | Path | None = None, env: int = 0, final: bool = False) -> NDArray[np.uint8]:
        """A picture of one env, shape (height, width, 3). It is also saved when a path is given.

        `final` shows the end of its last finished episode instead of the present.
        """
        from hardpan.viewing.frames import draw_frame  # matplotlib is slow to import, and stepping does without

        signals, heights = (self.final_signals, self.final_heights) if final else (self.signals, self.heights)
        particles = self.final_particles.get(env) if final else self.particles(env)
        ground = heights[[env]].cpu().numpy(), None if particles is None else particles[None]
        frame = self.trajectory(signals.numpy()[[env]], *ground, env=env)
        return draw_frame(frame, None if output_path is None else Path(output_path))


# The one way to build an env, whatever its soil model. It is the class itself, so that users can subclass it.
make_env = ExcavationEnv


def rows_of(saved: Snapshot, rows: Tensor) -> Snapshot:
    return saved | {"tensors": {name: tensor[rows] for name, tensor in saved["tensors"].items()}}


def joined(snapshots: Sequence[Snapshot]) -> Snapshot:
    """The rows of several snapshots of one env, one after another."""
    first = snapshots[0]
    tensors = {name: torch.cat([saved["tensors"][name] for saved in snapshots]) for name in first["tensors"]}
    return first | {"tensors": tensors}


def restore_some(env: ExcavationEnv, envs: Tensor, saved: Snapshot) -> None:
    """Env `envs[i]` takes the place of the snapshot's row i. The others go on as they were."""
    present = env.snapshot()["tensors"]
    for name, tensor in present.items():
        tensor[envs] = saved["tensors"][name]
    env.restore(saved | {"tensors": present})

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
from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.schema.training import TOP_LEVEL
from hardpan.errors import HardpanError
from hardpan.sim.analytic.simulator import Simulator
from hardpan.sim.launch import Call
from hardpan.sim.state import EnvState
from hardpan.sim.terrain.height_map import OpenCut
from hardpan.task.kernel import task_kernel
from hardpan.task.signals import Signals
from hardpan.task.start_table import load_starts
from hardpan.task.starts import StartStates
from hardpan.task.state import Draw, TaskMemory
from hardpan.task.terms import resolve_terms
from hardpan.viewing.frames import draw_frame
from hardpan.viewing.trajectory import EpisodeLabel, Setting, Terrain, Trajectory, split_channels

Snapshot = dict[str, Any]
Indices = ArrayLike | Tensor

# A snapshot holds these structs as bare words.
_STRUCTS: tuple[Any, ...] = (EnvState, OpenCut, Draw, Signals)
_LAYOUT = fingerprint([np.dtype(struct.numpy_dtype()).descr for struct in _STRUCTS])


@dataclass(frozen=True)
class FinishedEpisodes:
    counts: dict[str, int]  # by outcome
    returns: dict[str, float]  # by reward term, summed over the episodes
    steps: int

    @property
    def total(self) -> int:
        return sum(self.counts.values())


class ExcavationEnv(VecEnv):  # type: ignore[misc]
    """Envs that reset themselves. What `step` returns is the caller's to keep; the attributes are live views.

    `level` defaults to the curriculum's first. `held_out` gives start states and soils that training never draws.
    """

    def __init__(
        self, cfg: Config, level: float | None = None, starts: StartStates | None = None, held_out: bool = False
    ) -> None:
        self.cfg = cfg
        self.terms = resolve_terms(cfg.task)
        self.sim = Simulator(cfg)
        self.num_envs, self.device, self.grid = self.sim.envs, self.sim.device, self.sim.grid
        self.joints, self.outcomes = cfg.task.joints, cfg.task.outcomes
        self.num_actions = len(self.joints)
        self.policy_dt = cfg.sim.policy_dt
        self.time_scale = self.policy_dt / cfg.task.reference_policy_dt
        self.max_episode_length = max(1, math.floor(cfg.task.episode_seconds / self.policy_dt + 1e-6))

        self._memory = memory = TaskMemory(cfg, self.sim, self.terms)
        self.signals, self.heights = memory.signals, self.sim.heights
        self.final_signals, self.final_heights = memory.final_signals, memory.arrays["final_heights"]
        self.term_rewards = memory.arrays["term_rewards"]  # of the latest step; columns follow `terms.reward_names`

        self._held_out = held_out
        self.set_level(cfg.curriculum.level if level is None else level)
        self.set_starts(load_starts(cfg, held_out) if starts is None else starts)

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
        timing = {"max_steps": self.max_episode_length, "policy_dt": self.policy_dt, "time_scale": self.time_scale}
        for name, value in (self.rules.model_dump() | timing).items():
            self._memory.rules[name].fill_(value)
        thresholds = [end.threshold_at(level) or 0.0 for end in self.cfg.task.ends]
        self._memory.termination_thresholds.copy_(torch.tensor(thresholds))

    def set_starts(self, starts: StartStates) -> None:
        """Draw episodes from another table, beginning now."""
        if not len(starts) or starts.surface.shape[1:] != self.heights.shape[1:]:
            raise HardpanError(f"Start maps of shape {starts.surface.shape} do not fit {self.grid}.")
        self.starts = starts
        self._memory.load_starts(starts)
        kernel = task_kernel(self.terms, self.sim.planar)
        arguments = self.sim.model, self.sim.world, self._memory.task
        self._step = self.sim.stepper(Call(kernel, (*arguments, False)))
        self._reset = self.sim.launcher(Call(kernel, (*arguments, True)))
        self.reset()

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
        return self.get_observations()

    def get_observations(self) -> TensorDict:
        return self._copy_of(self._memory.observations)

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        """`actions` are shares of each joint's top speed, shape (envs, joints). They are clipped to ±1."""
        if actions.shape != self.sim.actions.shape:
            raise HardpanError(
                f"actions must have shape {tuple(self.sim.actions.shape)}, one column for each of "
                f"{', '.join(self.joints)}; got {tuple(actions.shape)}."
            )
        self.sim.actions.copy_(actions.detach())
        self._step()
        arrays = self._memory.arrays
        extras = {"time_outs": arrays["timed_out"].clone(), "final_obs": self._copy_of(self._memory.final_observations)}
        return self.get_observations(), arrays["reward"].clone(), arrays["done"].clone(), extras

    def _copy_of(self, groups: dict[str, Tensor]) -> TensorDict:
        return TensorDict({name: tensor.clone() for name, tensor in groups.items()}, batch_size=[self.num_envs])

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
        tensors = {name: tensor.clone() for name, tensor in self._tensors().items()}
        return {"level": self.level, "starts": self.starts.identity, "layout": _LAYOUT, "tensors": tensors}

    def fits(self, saved: Snapshot) -> bool:
        """Whether the snapshot is on this table of start states, and its fields lie as they do in this release."""
        return (saved["starts"], saved.get("layout")) == (self.starts.identity, _LAYOUT)

    def restore(self, saved: Snapshot, rows: Indices | None = None) -> None:
        """Return to a snapshot. With `rows`, env i takes the place of the snapshot's env `rows[i]`."""
        tensors = saved["tensors"]
        if rows is not None:
            tensors = {name: tensor[torch.as_tensor(rows, device=tensor.device)] for name, tensor in tensors.items()}
        own = self._tensors()
        alike = tensors.keys() == own.keys() and all(tensors[name].shape == own[name].shape for name in own)
        if not alike or not self.fits(saved):
            raise HardpanError("This snapshot is of an env with another size, task, table of start states or release.")
        for name, tensor in own.items():
            tensor.copy_(tensors[name])
        self.set_level(saved["level"])

    def _tensors(self) -> dict[str, Tensor]:
        return self.sim.tensors() | self._memory.tensors()

    def render(self, output_path: str | Path | None = None, env: int = 0, final: bool = False) -> NDArray[np.uint8]:
        """A picture of one env, shape (height, width, 3). It is also saved when a path is given.

        `final` shows the end of its last finished episode instead of the present.
        """

        return picture_of(self, env, final, output_path)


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


def picture_of(env: "ExcavationEnv", index: int, final: bool, output_path: str | Path | None) -> NDArray[np.uint8]:
    all_signals, heights = (env.final_signals, env.final_heights) if final else (env.signals, env.heights)
    signals, starts = all_signals.numpy()[[index]], env.starts
    row = int(signals["start"][0])
    label = EpisodeLabel(
        env=index,
        target_kind=TARGET_KINDS[starts.kind[row]],
        trench_part=TRENCH_PARTS[starts.part[row]],
        partial_state=bool(starts.partial[row]),
        bearing=float(starts.bearing[row]),
    )
    surfaces = (starts.ground[row], starts.surface[row], starts.target[row], heights[[index]].cpu().numpy())
    setting = Setting.of(env.cfg.task, env.cfg.machine, env.policy_dt, env.level)
    frame = Trajectory(setting, label, split_channels(signals), Terrain(env.grid.x, env.grid.y, *surfaces))
    return draw_frame(frame, None if output_path is None else Path(output_path))

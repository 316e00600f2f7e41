"""One recorded episode: everything that its metrics and its pictures are made from.

The file is an .npz archive, which `numpy.load` opens too:

header              JSON of `Setting` and `EpisodeLabel`
channel.<signal>    each field of `hardpan.task.signals.Signals`, by frame; frame 0 is the start state
terrain.<field>     each field of `Terrain`
particle_moves_mm   only where the soil has particles and the map was recorded. `np.cumsum(moves, axis=0,
                    dtype=np.int16)` gives (outward, up) in mm, shape (frames, n, 2); −32768 marks an unused row
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from hardpan.config.names import SCOOP_OUTCOMES, OutcomeKind, usual_kind
from hardpan.config.schema.machine import MachineConfig
from hardpan.config.schema.task import Rules, TaskConfig
from hardpan.errors import HardpanError, nearest_choice
from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format

TRAJECTORY = Format(kind="trajectory", version=1, max_megabytes=1024)

Array = NDArray[Any]

_CHANNEL, _TERRAIN = "channel.", "terrain."
_PARTICLES = "particle_moves_mm"
_NO_PARTICLE = np.iinfo(np.int16).min


class _Header(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Setting(_Header):
    """What all episodes of one env share."""

    task: str
    joints: tuple[str, ...]  # those that the policy drives; channels always hold all of `JOINTS`
    outcomes: tuple[str, ...]  # the `outcome` channel indexes these, and `masks` has a bit for each
    outcome_kinds: dict[str, OutcomeKind] = {}
    policy_dt: float  # [s] between frames
    machine: MachineConfig
    rules: Rules  # the gates and limits in force, at the episode's level

    @classmethod
    def of(cls, task: TaskConfig, machine: MachineConfig, policy_dt: float, level: float) -> Self:
        return cls(
            task=task.name,
            joints=task.joints_of(machine),
            outcomes=task.outcomes,
            outcome_kinds=task.outcome_kinds,
            policy_dt=policy_dt,
            machine=machine,
            rules=task.rules_at(level),
        )

    @property
    def is_scoop(self) -> bool:
        return any(name in SCOOP_OUTCOMES for name in self.outcomes)


class EpisodeLabel(_Header):
    """Which episode this is. A frame taken outside a benchmark has no policy, case or seed."""

    policy: str = ""
    case: str = ""
    out_of_distribution: bool = False
    seed: int | None = None
    level: int | None = None
    env: int = 0
    index: int = 0
    soil_model: str = ""  # where episodes of several are shown together
    solves: int = 0  # of a soil model that iterates
    unconverged_solves: int = 0
    target_kind: str
    trench_part: str
    partial_state: bool
    bearing: float  # [rad] of the target strip


@dataclass(frozen=True)
class Terrain:
    """Surfaces [m], each of shape (lanes, cells). The turn axis is the origin, and turn angle 0 points along +x."""

    x: Array  # cell centres, shape (cells,)
    y: Array  # lane centres, shape (lanes,)
    ground: Array  # before anyone dug
    start: Array  # when the episode began
    target: Array
    heights: Array | None = None  # shape (frames, lanes, cells); recorded only when asked for

    def section(self, surface: Array, bearing: float | Array, distances: Array) -> Array:
        """The heights of `surface` in the cells that lie `distances` [m] from the turn axis along `bearing`."""
        cells = np.abs(self.x - (distances * np.cos(bearing))[:, None]).argmin(axis=1)
        lanes = np.abs(self.y - (distances * np.sin(bearing))[:, None]).argmin(axis=1)
        heights: Array = surface[lanes, cells]
        return heights


@dataclass(frozen=True)
class Trajectory:
    """Frame 0 is the start state, and frame n the end of step n.

    The channels are the fields of `hardpan.task.signals.Signals`, with the frame as their first axis:
    `trajectory["edge"]` has shape (frames, 2), and `trajectory["soil.cohesion"]` shape (frames,).
    """

    setting: Setting
    label: EpisodeLabel
    channels: Mapping[str, Array]
    terrain: Terrain
    particles: Array | None = None  # (outward, up) [m], shape (frames, n, 2), of a soil that has any; NaN if unused

    def __getitem__(self, channel: str) -> Array:
        if channel not in self.channels:
            raise HardpanError(f"This trajectory has no channel '{channel}'. {nearest_choice(channel, self.channels)}")
        return self.channels[channel]

    @property
    def title(self) -> str:
        name = self.label.policy or self.setting.task
        return f"{self.label.soil_model}  ·  {name}" if self.label.soil_model else name

    @property
    def steps(self) -> int:
        return len(self["time"]) - 1

    @property
    def outcome(self) -> str | None:
        """The termination that won, or None if the episode had not ended."""
        index = int(self["outcome"][-1])
        return self.setting.outcomes[index] if index >= 0 else None

    @property
    def outcome_kind(self) -> OutcomeKind | None:
        name = self.outcome
        return None if name is None else self.setting.outcome_kinds.get(name, usual_kind(name))

    @property
    def masks(self) -> list[str]:
        """Every termination that fired in the last step."""
        fired = int(self["masks"][-1])
        return [name for bit, name in enumerate(self.setting.outcomes) if fired >> bit & 1]

    @property
    def link_points(self) -> Array:
        """Boom pivot, boom tip, bucket pivot and edge as (outward, up) [m], shape (frames, 4, 2)."""
        pivot = np.broadcast_to(np.asarray(self.setting.machine.boom_pivot), self["edge"].shape)
        return np.stack([pivot, self["boom_tip"], self["bucket_pivot"], self["edge"]], axis=1)


def split_channels(signals: Array, prefix: str = "") -> dict[str, Array]:
    """The fields of a structured array of signals as views, with nested ones under dotted names."""
    channels: dict[str, Array] = {}
    for name in signals.dtype.names or ():
        field = signals[name]
        channels |= split_channels(field, f"{prefix}{name}.") if field.dtype.names else {prefix + name: field}
    return channels


def write_trajectory(path: Path, trajectory: Trajectory) -> None:
    header = {"setting": trajectory.setting.model_dump(), "label": trajectory.label.model_dump()}
    channels = {_CHANNEL + name: values for name, values in trajectory.channels.items()}
    surfaces = {_TERRAIN + name: values for name, values in vars(trajectory.terrain).items() if values is not None}
    particles = {} if trajectory.particles is None else {_PARTICLES: _moves_of(trajectory.particles)}
    write_archive(path, TRAJECTORY, header, channels | surfaces | particles)


def _moves_of(particles: Array) -> Array:
    """Whole millimetres from each frame to the next. Most soil rests, so they compress well. Overflows cancel."""
    millimetres = np.rint(1000 * particles)
    places = np.where(np.abs(millimetres) < -_NO_PARTICLE, millimetres, _NO_PARTICLE).astype(np.int16)
    return np.diff(places, axis=0, prepend=np.int16(0))


def _particles_of(moves: Array) -> Array:
    places = np.cumsum(moves, axis=0, dtype=np.int16)
    return np.where(places == _NO_PARTICLE, np.nan, places / np.float32(1000))


def read_trajectory(path: Path) -> Trajectory:
    header, arrays = read_archive(path, TRAJECTORY)

    def under(prefix: str) -> dict[str, Array]:
        return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}

    try:
        setting, label = Setting.model_validate(header["setting"]), EpisodeLabel.model_validate(header["label"])
        particles = _particles_of(arrays[_PARTICLES]) if _PARTICLES in arrays else None
        trajectory = Trajectory(setting, label, under(_CHANNEL), Terrain(**under(_TERRAIN)), particles)
        misfit = next(_misfits(trajectory), None)
    except (KeyError, TypeError, ValueError) as error:
        raise TRAJECTORY.damaged(path, "its header or one of its arrays is missing") from error
    if misfit:
        raise TRAJECTORY.damaged(path, misfit)
    return trajectory


def _misfits(trajectory: Trajectory) -> Iterator[str]:
    channels, terrain = trajectory.channels, trajectory.terrain
    frames, grid = len(channels["time"]), (len(terrain.y), len(terrain.x))
    for name, values in channels.items():
        if len(values) != frames:
            yield f"the channel '{name}' is not as long as the others"
    if any(surface.shape != grid for surface in (terrain.ground, terrain.start, terrain.target)):
        yield "a surface does not fit its grid"
    if terrain.heights is not None and terrain.heights.shape != (frames, *grid):
        yield "it does not hold one map for each frame"
    if (particles := trajectory.particles) is not None and (particles.ndim, *particles.shape[::2]) != (3, frames, 2):
        yield "it does not hold its particles for each frame"
    if not frames or channels["outcome"][-1] >= len(trajectory.setting.outcomes):
        yield "it ends in no known outcome"

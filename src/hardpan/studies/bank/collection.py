"""Collecting a bank: a policy digs once on each of many grounds, and what its successes leave is kept."""

import contextlib
import functools
import math
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hardpan.config import Config, fingerprint
from hardpan.config.names import PHYSICS_VERSION
from hardpan.errors import HardpanError
from hardpan.evaluation.contracts import pinned_sensors, pinned_soil_model
from hardpan.evaluation.rollout import sealed, seed_global_generators, side_effects_undone
from hardpan.policies.base import Policy
from hardpan.sim.backend import make_soil_model
from hardpan.sim.runtime import resolve_device
from hardpan.sim.terrain.bank import Bank, Entries, describe_terrain, open_bank, write_bank
from hardpan.sim.terrain.maps import Grid
from hardpan.storage.archives import Arrays, read_archive, write_archive
from hardpan.storage.atomic import locked, remove_unfinished
from hardpan.storage.documents import Format, FormatError
from hardpan.task.env import ExcavationEnv, make_env
from hardpan.task.start_table import starts_with_bank
from hardpan.task.starts import StartStates

BANK_WAVE = Format(kind="bank_wave", version=1, max_megabytes=4096)
MAX_BANK_CELLS = 100_000_000  # in one map of every source episode together; a bank holds five such maps
_FEWEST_CANDIDATES = 64  # so that chance alone does not take a small table below `starts.min_valid_share`
_SOURCE_STREAM = 2  # training's start states come from stream 0, and a benchmark's from 1


class Progress:
    """A file for each wave, which is one episode in every env. `request` is a hash of all that shapes the waves."""

    def __init__(self, output_root: Path, request: str, tell: Callable[[str], None]) -> None:
        self._folder, self._tell = output_root / "cache" / "bank_waves" / request, tell

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with locked(self._folder / ".lock", wait=0, refusal="Another process is collecting this very bank."):
            remove_unfinished(self._folder, "")
            for other in sorted({path.parent for path in self._folder.parent.glob("*/wave_*.npz")} - {self._folder}):
                self._tell(f"Not used, since it is of another policy or config: the unfinished collection in {other}")
            yield

    def wave(self, number: int, total: int, play: Callable[[int], Arrays]) -> Arrays:
        """The saved wave. One that is missing or damaged is played and saved."""
        path, title = self._folder / f"wave_{number}.npz", f"[{number + 1}/{total}]"
        try:
            columns = read_archive(path, BANK_WAVE)[1]
            self._tell(f"{title} resumed from {path}")
        except FormatError:
            columns = play(number)
            write_archive(path, BANK_WAVE, {}, columns)
            self._tell(f"{title} played")
        return columns

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


class _Witness:
    """A bare simulator that repeats the env's actions. It has no task, so nothing ever resets its maps."""

    def __init__(self, env: ExcavationEnv) -> None:
        self._env, self._sim = env, make_soil_model(env.cfg)
        self._step = self._sim.stepper()

    def begin(self) -> None:
        self._sim.restore(self._env.sim.snapshot())
        self.first, self.last = self._sim.heights.clone(), self._sim.heights.clone()

    def follow(self, actions: Tensor, ended: Tensor) -> None:
        self._sim.actions.copy_(actions)
        self._step()
        self.last[ended] = self._sim.heights[ended]


def collect_bank(
    cfg: Config, policy: Policy, path: Path, scoring_share: float, min_moved_m3: float, tell: Callable[[str], None]
) -> Bank:
    """Write a bank to `path`. The same call goes on from the waves that an interrupted one had finished."""
    _check_collectable(cfg)
    scoring_envs = min(max(1, round(scoring_share * cfg.num_envs)), cfg.num_envs - 1)
    progress = Progress(cfg.output_root, _request(cfg, policy, scoring_envs), tell)
    with progress.held():
        played = _play(cfg, policy, scoring_envs, progress)
        try:
            bank = _bank_of(played, cfg, policy, min_moved_m3)
        except HardpanError:
            progress.discard()
            raise
        write_bank(path, bank)
        progress.discard()
    return bank


def _request(cfg: Config, policy: Policy, scoring_envs: int) -> str:
    described = policy.describe()
    return fingerprint(
        [PHYSICS_VERSION, resolve_device(cfg), described["sha256"] or described["reference"]],
        [cfg.seed, cfg.num_envs, scoring_envs, cfg.contract.episodes, cfg.contract.level],
        *(cfg.machine, cfg.task, cfg.soil, cfg.sim, describe_terrain(cfg.terrain)),
        *pinned_sensors(cfg).values(),
        *pinned_soil_model(cfg).values(),
    )


def _play(cfg: Config, policy: Policy, scoring_envs: int, progress: Progress) -> Arrays:
    """The contract's number of episodes in each env, every one on ground of its own, as columns of `Entries`."""
    episodes, other_envs = cfg.contract.episodes, cfg.num_envs - scoring_envs
    # Scoring ground has random numbers of its own, so it is no other bank's training ground either.
    tables = [_sources(cfg, scoring_envs * episodes, True), _sources(cfg, other_envs * episodes, False)]
    with side_effects_undone():
        env = make_env(cfg, level=cfg.contract.level, starts=StartStates.joined(tables))
        play = functools.partial(_play_wave, env, _Witness(env), policy)
        waves = [progress.wave(episode, episodes, play) for episode in range(episodes)]
    played = {name: np.concatenate([wave[name] for wave in waves]) for name in waves[0]}
    return played | {"scoring": played["source_env"] < scoring_envs}


def _bank_of(played: Arrays, cfg: Config, policy: Policy, min_moved_m3: float) -> Bank:
    grid = Grid.of(cfg.task.map, cfg.machine)
    moved = (played["source_first"] - played["source_last"]).sum(axis=(1, 2)) * grid.cell_area
    kept = np.isin(played["source_outcome"], cfg.task.successes) & (moved >= min_moved_m3)
    outcomes = dict(Counter(played["source_outcome"].tolist()).most_common())
    if not kept.any():
        raise HardpanError(
            f"Nothing to collect: no episode of {policy.name} ended {' or '.join(cfg.task.successes)} and moved "
            f"{min_moved_m3:g} m³. They ended: {', '.join(f'{count} {name}' for name, count in outcomes.items())}."
        )
    provenance = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "policy": {key: value for key, value in policy.describe().items() if key != "path"},
        "task": cfg.task.name,
        "machine": cfg.machine.name,
        "sensors": cfg.sensors.name,
        "soil_model": cfg.soil_model.name,
        "soil": cfg.soil.model_dump(mode="json"),
        "terrain": describe_terrain(cfg.terrain),
        "seed": cfg.seed,
        "level": cfg.contract.level,
        "physics_version": PHYSICS_VERSION,
        "outcomes": outcomes,
    }
    return Bank(Entries(**{name: array[kept] for name, array in played.items()}), asdict(grid), provenance)


def _check_collectable(cfg: Config) -> None:
    if not cfg.sim.update_heights:
        raise HardpanError("sim.update_heights=false leaves the ground as it was, so there is nothing to collect.")
    cfg.require_modelled_ground()
    if not cfg.task.successes:
        raise HardpanError(f"A bank holds the ground that successes leave, and the task {cfg.task.name} has none.")
    if cfg.num_envs < 2:
        raise HardpanError("num_envs: collecting takes at least 2, one for scoring entries and one for the others.")
    cells = cfg.num_envs * cfg.contract.episodes * cfg.task.map.lanes * cfg.task.map.cells
    if cells > MAX_BANK_CELLS:
        raise HardpanError(
            f"num_envs × episodes × cells of a map is {cells:,}; the limit for a bank is {MAX_BANK_CELLS:,}."
        )


def _sources(cfg: Config, count: int, scoring: bool) -> StartStates:
    candidates = max(math.ceil(count / cfg.task.starts.min_valid_share), _FEWEST_CANDIDATES)
    rng = np.random.default_rng([_SOURCE_STREAM, cfg.seed, scoring])
    table = starts_with_bank(cfg.updated({"task.starts.count": candidates}), open_bank(cfg), rng, scoring)
    return table.rows(np.resize(rng.permutation(len(table)), count))


def _play_wave(env: ExcavationEnv, witness: _Witness, policy: Policy, episode: int) -> Arrays:
    """One episode in every env. It does not depend on the waves before it."""
    numbers = np.arange(env.num_envs, dtype=np.int32)
    rows = numbers * env.cfg.contract.episodes + episode
    seed_global_generators(env.cfg.seed, episode)
    observations, act = env.reset(episodes=episode, start_rows=rows), policy.for_env(sealed(env))
    witness.begin()
    reach, surface = env.signals["edge"][:, 0].clone(), env.heights.clone()
    outcome = torch.full_like(env.signals["outcome"], -1)
    while (running := outcome < 0).any():
        actions = act(observations)
        observations, _, done, _ = env.step(actions)
        act.reset(done)
        ended = done & running
        witness.follow(actions, ended)
        # `env.heights` already shows the next episode's ground here.
        surface[ended], outcome[ended] = env.final_heights[ended], env.final_signals["outcome"][ended]
    recorded = {"surface": surface, "source_reach": reach, "source_first": witness.first, "source_last": witness.last}
    return {
        **{name: getattr(env.starts, name)[rows] for name in ("ground", "target", "kind", "part")},
        **{name: tensor.cpu().numpy() for name, tensor in recorded.items()},
        "source_env": numbers,
        "source_episode": np.full_like(numbers, episode),
        "source_outcome": np.array(env.outcomes)[outcome.cpu().numpy()],
    }

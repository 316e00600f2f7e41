"""A terrain bank: a file of partly dug ground. Only a verified and unaltered one is fit for use."""

import functools
import hashlib
import json
import shlex
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config, differences
from hardpan.config.names import TARGET_KINDS, TRENCH_PARTS
from hardpan.config.root import without_added_keys
from hardpan.config.schema.sim import TerrainConfig
from hardpan.errors import HardpanError
from hardpan.sim.terrain.maps import Grid, Terrains
from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format

_COLLECT = "mode=bank action=collect policy=P"

TERRAIN_BANK = Format(kind="terrain_bank", version=1, max_megabytes=4096)

_MAPS = ("ground", "surface", "target", "source_first", "source_last")
_GRID_KEYS = {"near", "cell", "cells", "lane_width", "lanes", "lanes_per_bucket"}


@dataclass(frozen=True)
class Entries:
    """One row for each source episode. Maps are in metres, shape (entries, lanes, cells)."""

    ground: NDArray[np.float32]  # before any digging
    surface: NDArray[np.float32]  # as the episode left it
    target: NDArray[np.float32]
    kind: NDArray[np.int8]  # indexes TARGET_KINDS
    part: NDArray[np.int8]  # indexes TRENCH_PARTS
    scoring: NDArray[np.bool_]  # benchmarks get these entries, and training the others

    source_env: NDArray[np.int32]
    source_episode: NDArray[np.int32]
    source_outcome: NDArray[np.str_]
    source_reach: NDArray[np.float32]  # [m] at which the edge began
    # Recorded apart from `surface`, to verify it against.
    source_first: NDArray[np.float32]
    source_last: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.surface)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Bank:
    entries: Entries
    grid: dict[str, Any]
    provenance: dict[str, Any]
    collected_as: str | None = None  # `content` when it was first written
    verified_as: str | None = None  # `content` when it passed verification

    @functools.cached_property
    def content(self) -> str:
        """A hash of the grid and all entries. The file's name, date and provenance do not count."""
        digest = hashlib.sha256(json.dumps(self.grid, sort_keys=True).encode())
        for name, array in self.entries.arrays().items():
            digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    @property
    def is_altered(self) -> bool:
        return any(stamp not in (None, self.content) for stamp in (self.collected_as, self.verified_as))


def write_bank(path: Path, bank: Bank) -> None:
    stamps = {"collected_as": bank.collected_as or bank.content, "verified_as": bank.verified_as}
    header = {"grid": bank.grid, "provenance": bank.provenance, **stamps}
    write_archive(path, TERRAIN_BANK, header, bank.entries.arrays())


def read_bank(path: Path) -> Bank:
    """A well-formed bank, verified or not. `open_bank` also asks for the stamp."""
    header, arrays = read_archive(path, TERRAIN_BANK)
    try:
        grid, provenance = dict(header["grid"]), dict(header["provenance"])
        bank = Bank(Entries(**arrays), grid, provenance, header["collected_as"], header["verified_as"])
        _check_layout(bank)
    except (KeyError, TypeError, ValueError) as error:
        raise TERRAIN_BANK.damaged(path, error) from error
    return bank


def _check_layout(bank: Bank) -> None:
    entries, grid = bank.entries, bank.grid
    if grid.keys() != _GRID_KEYS or not all(isinstance(value, int | float) for value in grid.values()):
        raise ValueError("its grid is incomplete")
    for name, array in entries.arrays().items():
        shape = (len(entries), grid["lanes"], grid["cells"]) if name in _MAPS else (len(entries),)
        if array.shape != shape or not array.size:
            raise ValueError(f"{name} has the shape {array.shape}")
        if name in (*_MAPS, "source_reach") and not (array.dtype == np.float32 and np.isfinite(array).all()):
            raise ValueError(f"{name} does not hold finite 32-bit numbers")
    labels = (entries.kind, len(TARGET_KINDS)), (entries.part, len(TRENCH_PARTS))
    if entries.scoring.dtype != bool or not all(np.isin(values, range(count)).all() for values, count in labels):
        raise ValueError("an entry has an unknown label")


def open_bank(cfg: Config) -> Bank | None:
    """The bank that `cfg.terrain` names, or None on fresh ground. It needs neither torch nor Warp."""
    terrain = cfg.terrain
    if terrain.bank_share is None:
        return None
    bank = _verified_bank(terrain)
    if changed := differences(bank.grid, asdict(Grid.of(cfg.task.map, cfg.machine))):
        causes = ", ".join(f"{key} is {theirs:g} there and {ours:g} here" for key, (theirs, ours) in changed.items())
        raise HardpanError(
            f"terrain.bank: {terrain.bank} is from another grid ({causes}). It was collected on "
            f"task={bank.provenance.get('task')}; collect one for this task and map with {_COLLECT}"
        )
    return bank


def describe_terrain(terrain: TerrainConfig) -> dict[str, Any]:
    """All that shapes the ground, for hashes. A bank enters by its content, so it may be moved or copied."""
    described = without_added_keys(terrain)
    return described if terrain.bank_share is None else described | {"bank": _verified_bank(terrain).content}


def bank_terrains(bank: Bank, rows: NDArray[np.intp]) -> Terrains:
    entries = bank.entries
    return Terrains(
        entries.ground[rows], entries.surface[rows], entries.target[rows], entries.kind[rows], entries.part[rows]
    )


def _verified_bank(terrain: TerrainConfig) -> Bank:
    if terrain.bank is None:
        raise HardpanError(f"terrain={terrain.name} needs terrain.bank=PATH. Make a bank with {_COLLECT}")
    bank = read_bank(terrain.bank)
    if bank.is_altered:
        raise HardpanError(f"terrain.bank: {terrain.bank} was altered after collection. Make a new one with {_COLLECT}")
    if bank.verified_as is None:
        verify = shlex.join(["mode=bank", "action=verify", f"bank={terrain.bank}"])
        raise HardpanError(f"terrain.bank: {terrain.bank} is not verified. Run: python -m app {verify}")
    return bank

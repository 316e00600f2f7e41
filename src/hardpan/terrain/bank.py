"""Opening a terrain bank for replay or training, which only a verified and unaltered one is fit for."""

import shlex
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config, differences
from hardpan.config.schema.terrain import TerrainConfig
from hardpan.config.stored import without_added_keys
from hardpan.errors import HardpanError
from hardpan.formats.bank import Bank, read_bank
from hardpan.terrain.generator import Terrains
from hardpan.terrain.grid import Grid

_COLLECT = "mode=bank action=collect policy=P"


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
    for key in cfg.typed_keys if terrain.bank_share == 1 else ():
        if key.startswith("terrain.") and key not in ("terrain.bank", "terrain.bank_share", "terrain.name"):
            raise HardpanError(f"{key} shapes fresh ground, and terrain={terrain.name} has none. Use terrain=bank_mix.")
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

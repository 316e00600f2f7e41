"""Verifying a bank: an env that is reset onto an entry must hold the ground that its source episode ended on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.formats.bank import Bank, read_bank, write_bank
from hardpan.report.bank_report import write_bank_report
from hardpan.task.env import ExcavationEnv
from hardpan.task.starts import place_machine
from hardpan.terrain.bank import bank_terrains
from hardpan.terrain.generator import Maps
from hardpan.terrain.grid import Grid

_ENVS_AT_ONCE = 1024


@dataclass(frozen=True)
class Verification:
    bank: Bank
    checks: dict[str, float]  # [m]
    problems: list[str]
    report: Path


def verify_bank(path: Path, cfg: Config) -> Verification:
    """Check the bank, write a report beside it, and stamp it if it passed. `cfg` gives only device and threads."""
    bank = read_bank(path)
    entries, exported = bank.entries, _exported(bank, cfg)
    loading, capture, digging = (
        _greatest_change(entries.surface, exported),
        _greatest_change(exported, entries.source_last),
        _greatest_change(entries.source_first, entries.source_last),
    )
    checks = {
        "saved_bank_to_exported_max_abs_change": float(loading.max()),
        "exported_to_terminal_selected_surface_max_abs_change": float(capture.max()),
        "initial_to_terminal_max_abs_change": float(digging.max()),
    }
    faults = {
        "the env did not take the saved surface": loading != 0,
        "the surface is not the one that the source episode ended on": capture != 0,
        "the source episode left the ground as it was": digging == 0,
    }
    problems = [
        f"In {where.sum():,} of {len(entries):,} entries, first in entry {where.argmax()}, {fault}."
        for fault, where in faults.items()
        if where.any()
    ]
    if bank.is_altered:
        problems.append("The bank was altered after collection.")

    stamp = None if problems else bank.content
    if stamp != bank.verified_as:
        write_bank(path, replace(bank, verified_as=stamp))
    grid, faulty = Grid(**bank.grid), np.flatnonzero(np.any(list(faults.values()), axis=0))
    report = write_bank_report(path, bank, exported, grid.x, grid.y, checks, problems, faulty)
    return Verification(bank, checks, problems, report)


def _exported(bank: Bank, cfg: Config) -> Maps:
    """The map that an env holds after a reset onto each entry."""
    grid, count = Grid(**bank.grid), len(bank.entries)
    layout = {key: value for key, value in bank.grid.items() if key != "lane_width"}
    on_its_grid = {
        "task.map": layout,
        "task.rules.min_reach": grid.near,
        "task.rules.max_reach": grid.near + grid.cell * grid.cells,
        "task.starts.count": 1,
        "task.starts.partial_share": 0,  # a start in mid-cut changes the surface on purpose
        "machine.bucket.width": grid.lane_width * grid.lanes_per_bucket,
        "num_envs": min(count, _ENVS_AT_ONCE),
    }
    cfg = cfg.updated(on_its_grid)
    reach = bank.entries.source_reach.astype(float)
    starts, _ = place_machine(cfg, bank_terrains(bank, np.arange(count)), reach, np.random.default_rng(0))
    env, maps = ExcavationEnv(cfg, starts=starts), []
    for first in range(0, count, env.num_envs):
        env.reset(start_rows=(first + np.arange(env.num_envs)) % count)
        maps.append(env.heights.cpu().numpy().copy())
    return np.concatenate(maps)[:count]


def _greatest_change(before: Maps, after: Maps) -> NDArray[np.float32]:
    change: NDArray[np.float32] = np.abs(after - before).max(axis=(1, 2))
    return change

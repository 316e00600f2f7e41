"""Start states on a bank's partly dug ground. They join fresh ones in one table, so both are reset alike."""

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.config.names import TARGET_KINDS
from hardpan.errors import HardpanError
from hardpan.formats.bank import Bank
from hardpan.task.starts import StartStates, Values, generate_starts, place_machine, valid_starts
from hardpan.terrain.bank import bank_terrains
from hardpan.terrain.grid import Grid


def starts_with_bank(cfg: Config, bank: Bank | None, rng: np.random.Generator, scoring: bool) -> StartStates:
    """`terrain.bank_share` of the table stands on the bank: on its scoring entries alone, or on the others alone."""
    if bank is None:
        return generate_starts(cfg, rng)
    count = cfg.task.starts.count
    on_bank = max(1, round((cfg.terrain.bank_share or 0) * count))
    tables = [_on_bank(cfg, bank, on_bank, rng, scoring)]
    if on_bank < count:
        tables.append(generate_starts(cfg.updated({"task.starts.count": count - on_bank}), rng))
    return StartStates.joined(tables)


def _on_bank(cfg: Config, bank: Bank, count: int, rng: np.random.Generator, scoring: bool) -> StartStates:
    entries = bank.entries
    own = np.flatnonzero(entries.scoring == scoring)
    rows = own[np.arange(max(count, len(own))) % len(own)] if len(own) else own
    reach = rng.uniform(*cfg.task.starts.reach, len(rows))
    # A profile was laid out around its first start. Further out there is no trench.
    is_profile = entries.kind[rows] == TARGET_KINDS.index("profile")
    reach = np.where(is_profile, np.minimum(reach, entries.source_reach[rows]), reach)

    # Where the first scoop left too little to succeed with, a failure would say nothing about the policy.
    needed = cfg.task.rules.close_fill * cfg.machine.bucket.capacity
    workable = np.flatnonzero(_soil_within_stroke(cfg, bank, rows, reach) >= needed)
    if not len(workable):
        raise HardpanError(
            f"terrain.bank: none of the {len(own)} {'scoring' if scoring else 'training'} entries of "
            f"{cfg.terrain.bank} has the {needed:.2f} m³ left above its target that a success takes. "
            "Collect more episodes, or with a greater terrain.target_depth."
        )
    chosen = np.resize(rng.permutation(workable), count)
    return valid_starts(*place_machine(cfg, bank_terrains(bank, rows[chosen]), reach[chosen], rng), cfg.task.starts)


def _soil_within_stroke(cfg: Config, bank: Bank, rows: NDArray[np.intp], reach: Values) -> Values:
    """[m³] above the target, under a bucket that is drawn from `reach` to the nearest place allowed."""
    grid, entries = Grid.of(cfg.task.map, cfg.machine), bank.entries
    under_bucket = np.abs(grid.y) <= grid.lane_width * grid.lanes_per_bucket / 2
    depth = np.maximum(entries.surface - entries.target, 0)[:, under_bucket].sum(axis=1)
    volumes: Values = grid.cell_area * np.cumsum(depth * (grid.x > cfg.task.rules.min_reach), axis=1)
    return volumes[rows, grid.cell_of(reach)]

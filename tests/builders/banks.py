"""Banks that are written down instead of collected."""

from dataclasses import asdict, replace

import numpy as np

from hardpan.sim.terrain.bank import Bank, Entries, read_bank, write_bank
from hardpan.sim.terrain.maps import Grid


def made_up_bank(path, cfg, entries=8, target=-0.6, verified=True):
    """Entry i has a hole that is (i + 1) cm deep, by which it can be recognised. Every other one is for scoring."""
    grid, numbers = Grid.of(cfg.task.map, cfg.machine), np.arange(entries, dtype=np.int32)
    ground = np.zeros((entries, grid.lanes, grid.cells), dtype=np.float32)
    surface = ground - (0.01 * (numbers[:, None, None] + 1) * (abs(grid.x - 4) < 1)).astype(np.float32)
    labels = np.zeros(entries, dtype=np.int8)
    source = numbers, 0 * numbers, np.full(entries, "desired_full"), np.full(entries, 6, dtype=np.float32)
    rows = Entries(ground, surface, ground + target, labels, labels, numbers % 2 == 0, *source, ground, surface)
    bank = Bank(rows, asdict(grid), {"task": cfg.task.name})
    write_bank(path, replace(bank, verified_as=bank.content if verified else None))
    return path


def entries_in(starts):
    """Which entry of a made-up bank each start stands on; -1 on other ground."""
    on_bank = ~starts.ground.any(axis=(1, 2))
    return np.where(on_bank, np.round(-100 * starts.surface[:, 0, 40]).astype(int) - 1, -1)


def change_one_cell(path, name):
    """As an editor would: the stamps stay."""
    bank = read_bank(path)
    getattr(bank.entries, name)[1, 0, 50] += 0.001
    write_bank(path, bank)

"""The table of start states for a config: fresh ground, a bank's or both. A small one is cached.

Start states are made here and soil is drawn in the kernel, so that one table serves every soil and seed.
"""

import filelock
import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config, fingerprint
from hardpan.config.names import PHYSICS_VERSION, TARGET_KINDS
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.sim.terrain.bank import Bank, bank_terrains, open_bank
from hardpan.sim.terrain.maps import Grid
from hardpan.storage.archives import read_archive, write_archive
from hardpan.storage.documents import Format
from hardpan.task.starts import StartStates, Values, generate_starts, place_machine, valid_starts

START_STATES = Format(kind="start_states", version=1, max_megabytes=4096)
# In one map of every start together: 24 MB of file. Reading a larger table saves too little to be worth its room.
_MOST_CACHED_CELLS = 2_000_000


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
    depth = np.maximum(entries.surface - entries.target, 0)[:, grid.under_bucket].sum(axis=1)
    volumes: Values = grid.cell_area * np.cumsum(depth * (grid.x > cfg.task.rules.min_reach), axis=1)
    return volumes[rows, grid.cell_of(reach)]


def starts_key(cfg: Config, held_out: bool, bank: Bank | None = None) -> str:
    """A hash of what shapes the table. Soil is drawn at each reset, and all training seeds share one table."""
    task, machine = cfg.task, cfg.machine
    return fingerprint(
        PHYSICS_VERSION,
        cfg.seed if held_out else None,
        cfg.terrain.model_dump(mode="json", exclude={"name", "bank"}),
        bank and [bank.content, task.rules.close_fill * machine.bucket.capacity],
        task.turn,
        task.map,
        task.starts.model_dump(mode="json", exclude={"cache"}),
        task.rules.model_dump(include={"min_reach", "max_reach", "max_height", "max_overshoot", "strip_half_width"}),
        task.rules.model_dump(include={"stretch_lead_in", "stretch_end", "stretch_setback"}),
        [machine.boom_pivot, machine.boom.length, machine.stick.length, machine.joints.arm_ranges],
        machine.bucket.model_dump(include={"length", "width", "plate_angle"}),
    )


def load_starts(cfg: Config, held_out: bool) -> StartStates:
    """The table for training or, `held_out`, another that follows `cfg.seed` and that training never sees."""
    bank = open_bank(cfg)

    def generate() -> StartStates:
        return starts_with_bank(cfg, bank, np.random.default_rng([1, cfg.seed] if held_out else [0]), held_out)

    cells = cfg.task.starts.count * cfg.task.map.lanes * cfg.task.map.cells
    if not cfg.task.starts.cache or cells > _MOST_CACHED_CELLS:
        return generate()
    path = cfg.output_root / "cache" / "start_states" / f"{starts_key(cfg, held_out, bank)}.npz"
    try:
        return StartStates(**read_archive(path, START_STATES)[1])
    except (HardpanError, TypeError):
        starts = generate()
    # Jobs that race here made the same bytes, and each write is atomic. The lock only saves the disk the repeats.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock"), timeout=0):
            write_archive(path, START_STATES, {}, starts.arrays(), compress=False)
    except filelock.Timeout:
        pass
    except (OSError, HardpanError) as error:
        warn(f"Start states were not cached: {error}")
    return starts

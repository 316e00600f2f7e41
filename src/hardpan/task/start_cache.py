"""Start states are made once, and shared by all runs that they suit."""

import logging

import filelock
import numpy as np

from hardpan.config import Config, fingerprint
from hardpan.config.names import PHYSICS_VERSION
from hardpan.errors import HardpanError
from hardpan.formats.archives import read_archive, write_archive
from hardpan.formats.bank import Bank
from hardpan.formats.documents import Format
from hardpan.task.bank_starts import starts_with_bank
from hardpan.task.starts import StartStates
from hardpan.terrain.bank import open_bank

START_STATES = Format(kind="start_states", version=1, max_megabytes=4096)

_log = logging.getLogger(__name__)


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
        [machine.boom_pivot, machine.boom.length, machine.stick.length, [joint.range for joint in machine.joints.arm]],
        machine.bucket.model_dump(include={"length", "width", "plate_angle"}),
    )


def load_starts(cfg: Config, held_out: bool) -> StartStates:
    """The table for training or, `held_out`, another that follows `cfg.seed` and that training never sees."""
    bank = open_bank(cfg)

    def generate() -> StartStates:
        return starts_with_bank(cfg, bank, np.random.default_rng([1, cfg.seed] if held_out else [0]), held_out)

    if not cfg.task.starts.cache:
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
        _log.warning("Start states were not cached: %s", error)
    return starts

"""When a run discovered each outcome. These are training figures: they move with the level and with exploration."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.runs.folder import Run
from hardpan.runs.info import WandbRun
from hardpan.runs.ledger.records import swept_values
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.references import select_with_ledger
from hardpan.runs.scalars import (
    EPISODES_AT_TOP_LEVEL,
    EPISODES_ENDED,
    ITERATION,
    LEVEL,
    SCOOP_FINISHES,
    SHARE_PREFIX,
    SUCCESS,
    Row,
    read_rows,
    shown_outcomes,
)
from hardpan.runs.wandb_access import read_wandb_rows

Values = NDArray[np.float64]

WANDB = "wandb:"
# The name shown, and the name among the scalars.
NEGATIVES = {
    "negatives": "total_negative",
    "torque_negatives": "negative_torque_limits",
    "velocity_negatives": "negative_bucket_velocity",
}


@dataclass(frozen=True)
class Curve:
    iterations: Values
    values: Values

    @property
    def latest(self) -> float | None:
        return float(self.values[-1]) if self.values.size else None

    @property
    def maximum(self) -> float | None:
        return float(self.values.max()) if self.values.size else None

    def first_crossing(self, threshold: float) -> int | None:
        # Shares are logged from float32, where 10 of 200 is a hair away from 0.05.
        reached = self.iterations[self.values >= threshold - 1e-7]
        return int(reached[0]) if reached.size else None


@dataclass(frozen=True)
class RunCurves:
    shares: dict[str, Curve]
    level: Curve
    first_crossings: dict[str, int | None]
    iteration: int
    episodes: int
    episodes_at_top_level: int
    too_early: bool

    @property
    def discovery_order(self) -> list[str]:
        reached = {name: iteration for name, iteration in self.first_crossings.items() if iteration is not None}
        # Success is a sum of outcomes, and nothing more to discover.
        return sorted([name for name in reached if name != SUCCESS] or reached, key=reached.__getitem__)


def curves_of(rows: Sequence[Row], *, threshold: float, min_episodes: int, episodes_to_judge: int) -> RunCurves:
    outcomes = shown_outcomes(next((row for row in reversed(rows) if row.get(EPISODES_ENDED)), {}))
    scalars = {name: name for name in outcomes} | NEGATIVES
    if outcomes != SCOOP_FINISHES:  # such a task may have negatives of its own too
        met = {name.removeprefix(SHARE_PREFIX) for row in rows for name, share in row.items() if share}
        scalars |= {name: name for name in sorted(met - set(NEGATIVES.values())) if name.startswith("negative_")}
    shares = {name: pooled_share(rows, SHARE_PREFIX + scalar, min_episodes) for name, scalar in scalars.items()}
    at_top_level = episodes_at_top_level(rows)
    return RunCurves(
        shares=shares,
        level=Curve(*_columns(rows, ITERATION, LEVEL)),
        first_crossings={name: shares[name].first_crossing(threshold) for name in outcomes},
        iteration=int(rows[-1][ITERATION]) if rows else 0,
        episodes=int(sum(row.get(EPISODES_ENDED, 0) for row in rows)),
        episodes_at_top_level=at_top_level,
        too_early=at_top_level < episodes_to_judge,
    )


def episodes_at_top_level(rows: Sequence[Row]) -> int:
    return int(max((row.get(EPISODES_AT_TOP_LEVEL, 0) for row in rows), default=0))


def pooled_share(rows: Sequence[Row], scalar: str, min_episodes: int) -> Curve:
    """At each iteration, the share over as few of the latest iterations as hold `min_episodes` episodes."""
    iterations, shares, episodes = _columns(rows, ITERATION, scalar, EPISODES_ENDED)
    ended, hits = (np.concatenate([[0], np.cumsum(counts)]) for counts in (episodes, shares * episodes))
    stops = np.flatnonzero(ended >= min_episodes)
    starts = np.searchsorted(ended, ended[stops] - min_episodes, side="right") - 1
    return Curve(iterations[stops - 1], (hits[stops] - hits[starts]) / (ended[stops] - ended[starts]))


def _columns(rows: Sequence[Row], *names: str) -> list[Values]:
    """The named scalars, from the rows that have all of them."""
    complete = [row for row in rows if all(name in row for name in names)]
    return [np.array([row[name] for row in complete], dtype=float) for name in names]


@dataclass(frozen=True)
class Source:
    run_id: str
    label: str | None
    folder: Run | None
    wandb_path: str | None
    swept: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        about = [self.label, *(f"{key}={text}" for key, text in self.swept.items() if key not in ("seed", "label"))]
        return f"{self.run_id} ({', '.join(filter(None, about))})" if any(about) else self.run_id

    def read(self, preference: str, timeout: float) -> tuple[str, list[Row]]:
        """("local" or "wandb", the rows). There are no rows if the preferred place does not have the run."""
        rows = read_rows(self.folder.metrics_path) if self.folder and preference != "wandb" else []
        if rows or preference == "local":
            return "local", rows
        if self.wandb_path:
            return "wandb", read_wandb_rows(self.wandb_path, timeout)
        if preference == "wandb":
            raise HardpanError(f"{self.run_id} never reached W&B. source=local reads its metrics.jsonl.")
        return "local", []


def choose_sources(cfg: Config, runs: Sequence[str] | None, sweep: str | None, recent: int) -> list[Source]:
    """Runs by id, folder, sweep or `wandb:entity/project/id`. Without a choice, the latest real runs made here."""
    paths = [name.removeprefix(WANDB) for name in runs or () if name.startswith(WANDB)]
    named = [name for name in runs or () if not name.startswith(WANDB)]
    sources = [Source(path, None, None, path) for path in paths]
    if paths and not named and not sweep:
        return sources
    ledger = Ledger(cfg.ledger_dir)
    folders, only_in_ledger = select_with_ledger(cfg.output_root, ledger, named, sweep)
    infos = [(run, run.info()) for run in folders]
    if not named and not sweep:
        real = [(run, info) for run, info in infos if not info.smoke]
        infos, only_in_ledger = sorted(real, key=lambda pair: pair[1].created)[-recent:], []
    known = ledger.histories()
    swept = swept_values([*(history.launch for history in known.values()), *(info for _, info in infos)])
    found: list[tuple[str, str | None, Run | None, WandbRun | None]]
    found = [(run.id, info.label, run, info.wandb) for run, info in infos]
    found += [(name, known[name].launch.label, None, known[name].latest.wandb) for name in only_in_ledger]
    return [
        Source(name, label, run, link.path if link else None, swept.get(name, {})) for name, label, run, link in found
    ] + sources

"""One entry for each run, as `mode=status` shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from hardpan.errors import HardpanError
from hardpan.formats.run import RunInfo
from hardpan.formats.scalars import ITERATION, LEVEL, SAMPLES, SHARE_PREFIX, read_latest
from hardpan.runs.folder import Run
from hardpan.runs.history import History
from hardpan.runs.status import Reconciled

SHARES = ("full", "close", "partial", "total_negative")


@dataclass(frozen=True)
class Entry:
    run_id: str
    job_id: str | None
    state: str
    iteration: int | None
    cause: str | None
    confirmed: bool  # False when its Slurm could not be asked
    created: datetime
    sweep: str | None
    label: str | None
    wandb: str | None
    run_dir: Path | None = None  # None for a run that only the ledger knows
    max_iterations: int | None = None
    samples: float | None = None
    level: float | None = None
    training_shares: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(SHARES))


def overview(runs: Sequence[Run], only_in_ledger: Sequence[History], found: Reconciled) -> list[Entry]:
    """The oldest run first."""
    entries = [_from_folder(run, found.infos[run.id], found) for run in runs if run.id in found.infos]
    entries += [_from_ledger(history, found) for history in only_in_ledger]
    return sorted(entries, key=lambda entry: (entry.created, entry.run_id))


def _from_folder(run: Run, info: RunInfo, found: Reconciled) -> Entry:
    try:
        latest = read_latest(run.metrics_path)
    except HardpanError as error:
        latest = {}
        found.problems.append(str(error))
    return Entry(
        run_id=run.id,
        job_id=info.job.job_id if info.job else None,
        state=info.state,
        iteration=int(latest.get(ITERATION, info.iteration or 0)),
        cause=info.cause,
        confirmed=run.id not in found.unconfirmed,
        created=info.created,
        sweep=info.sweep,
        label=info.label,
        wandb=info.wandb.url if info.wandb else None,
        run_dir=run.path,
        max_iterations=info.max_iterations,
        samples=latest.get(SAMPLES),
        level=latest.get(LEVEL),
        training_shares={name: latest.get(SHARE_PREFIX + name) for name in SHARES},
    )


def _from_ledger(history: History, found: Reconciled) -> Entry:
    launch, latest = history.launch, history.latest
    return Entry(
        run_id=launch.run_id,
        job_id=latest.job.job_id if latest.job else None,
        state=latest.state,
        iteration=latest.iteration,
        cause=latest.cause,
        confirmed=launch.run_id not in found.unconfirmed,
        created=launch.at,
        sweep=launch.sweep,
        label=launch.label,
        wandb=latest.wandb.url if latest.wandb else None,
    )

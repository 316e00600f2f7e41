"""`mode=status`: an entry for each run, and their table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.text import Text

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import say
from hardpan.runs.folder import Run
from hardpan.runs.info import LIVE_STATES, RunInfo
from hardpan.runs.ledger.records import History
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.options import StatusOptions
from hardpan.runs.references import select_with_ledger
from hardpan.runs.scalars import ITERATION, LEVEL, SAMPLES, SCOOP_FINISHES, SHARE_PREFIX, read_latest, shown_outcomes
from hardpan.runs.status import Reconciled, reconcile

_NEGATIVE = "total_negative"
_STYLES = {"COMPLETED": "green", "RUNNING": "cyan", "CANCELLED": "dim"}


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
    training_shares: dict[str, float | None] = field(
        default_factory=lambda: dict.fromkeys([*SCOOP_FINISHES, _NEGATIVE])
    )
    outcomes: tuple[str, ...] = ()  # the shares that its task has, negatives aside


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
    outcomes = shown_outcomes(latest) if latest else ()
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
        training_shares={name: latest.get(SHARE_PREFIX + name) for name in (*SCOOP_FINISHES, *outcomes, _NEGATIVE)},
        outcomes=outcomes,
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


def status_table(entries: Sequence[Entry]) -> Text:
    outcomes = list(dict.fromkeys(name for entry in entries for name in entry.outcomes)) or SCOOP_FINISHES
    header = ["Run", "Job", "State", "Iteration", "Level", *map(str.capitalize, outcomes), "Negative"]
    rows = [_cells(entry, [*outcomes, _NEGATIVE]) for entry in entries]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def padded(cells: Sequence[str]) -> list[str]:
        return [*map(str.ljust, cells[:3], widths), *map(str.rjust, cells[3:], widths[3:])]

    table = Text()
    table.append("  ".join(padded(header)) + "\n", "bold")
    for entry, cells in zip(entries, rows, strict=True):
        run, job, state, *figures = padded(cells)
        table.append(f"{run}  {job}  ").append(state, _style(entry.state)).append("  " + "  ".join(figures) + "\n")
        if entry.cause:
            table.append(f"    {entry.cause}\n", _style(entry.state))
    counts = ", ".join(f"{count} {state}" for state, count in Counter(entry.state for entry in entries).items())
    table.append(f"\n{counts}. Shares are training figures from the latest iteration, not benchmarks.", "dim")
    if not all(entry.confirmed for entry in entries):
        table.append("\nA state with ? is the last one known: Slurm could not confirm it.", "dim")
    return table


def _style(state: str) -> str:
    return _STYLES.get(state, "yellow" if state in LIVE_STATES else "red")


def _cells(entry: Entry, outcomes: Sequence[str]) -> list[str]:
    budget = f"/{entry.max_iterations}" if entry.max_iterations else ""
    return [
        entry.run_id,
        entry.job_id or "-",
        entry.state + ("" if entry.confirmed else "?"),
        "-" if entry.iteration is None else f"{entry.iteration}{budget}",
        "-" if entry.level is None else f"{entry.level:.0f}",
        *("-" if share is None else f"{share:.1%}" for share in map(entry.training_shares.get, outcomes)),
    ]


def run_status(cfg: Config, options: StatusOptions) -> dict[str, Any]:
    ledger = Ledger(cfg.ledger_dir)
    runs, only_in_ledger = select_with_ledger(cfg.output_root, ledger, options.runs, options.sweep)
    found = reconcile(runs, cfg, ledger, only_in_ledger)
    known = ledger.histories() if only_in_ledger else {}
    entries = overview(runs, [known[run_id] for run_id in only_in_ledger], found)
    nothing = f"There are no runs in {cfg.output_root} or in {cfg.ledger_dir}."
    say(status_table(entries) if entries else nothing)
    for message in (*found.problems, *found.unreachable):
        say(message, "yellow")
    return {"runs": [vars(entry) for entry in entries], "unreachable": found.unreachable, "problems": found.problems}

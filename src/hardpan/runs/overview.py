"""`mode=status`: an entry for each run and for each other submitted job, and their table."""

import itertools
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
from hardpan.runs.info import LIVE_STATES, BenchmarkFailure, RunInfo
from hardpan.runs.jobs.submissions import SWEEPS, SubmittedPoint, points_without_runs
from hardpan.runs.jobs.verdict import Verdict
from hardpan.runs.ledger.records import History, swept_values
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.options import StatusOptions
from hardpan.runs.provenance import cause_in_log
from hardpan.runs.references import select_with_ledger
from hardpan.runs.scalars import ITERATION, LEVEL, SAMPLES, SCOOP_FINISHES, SHARE_PREFIX, read_latest, shown_outcomes
from hardpan.runs.status import Reconciled, ask_schedulers, reconcile

_NEGATIVE = "total_negative"
_STYLES = {"COMPLETED": "green", "RUNNING": "cyan", "CANCELLED": "dim"}


@dataclass(frozen=True)
class Entry:
    run_id: str
    job_id: str | None
    state: str
    iteration: int | None
    cause: str | None
    confirmed: bool  # False when its scheduler could not be asked
    created: datetime
    sweep: str | None
    swept: dict[str, str]
    benchmark_failure: BenchmarkFailure | None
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


def run_status(cfg: Config, options: StatusOptions) -> dict[str, Any]:
    ledger, chosen = Ledger(cfg.ledger_dir), bool(options.runs or options.sweep)
    points = points_without_runs(cfg.output_root, options.sweep) if options.sweep else []
    sweep = None if points else options.sweep
    only_jobs = points and not options.runs
    runs, only_in_ledger = ([], []) if only_jobs else select_with_ledger(cfg.output_root, ledger, options.runs, sweep)
    found = reconcile(runs, cfg, ledger, only_in_ledger)
    known, infos = ledger.histories(), found.infos
    swept = swept_values([*(history.launch for history in known.values()), *infos.values()])
    listed = [run for run in runs if run.id in infos and (chosen or not infos[run.id].smoke)]
    entries = [_from_folder(run, infos[run.id], found, swept[infos[run.id].run_id]) for run in listed]
    entries += [_from_ledger(known[run_id], found, swept[run_id]) for run_id in only_in_ledger]
    entries.sort(key=lambda entry: (entry.created, entry.run_id))
    if not chosen:
        others = {folder.name for folder in (cfg.output_root / SWEEPS).glob("*/")} - {one.sweep for one in entries}
        for name in sorted(others):
            try:
                points += [
                    one for one in points_without_runs(cfg.output_root, name) if not one.point.config.get("smoke")
                ]
            except HardpanError as error:
                found.problems.append(str(error))
    jobs = _jobs(points, cfg, found)

    if entries or not jobs:
        say(status_table(entries) if entries else f"There are no runs in {cfg.output_root} or in {cfg.ledger_dir}.")
    if smoke := len(infos) - len(listed):
        say(f"Smoke runs are left out ({smoke}). Name one in runs=[...] to see it.", "dim")
    for name, own in itertools.groupby(jobs, key=lambda job: job["sweep"]):
        say(f"\nSweep {name}", "bold")
        for job in own:
            state = job["state"] + ("" if job["confirmed"] else "?") + (f" ({job['cause']})" if job["cause"] else "")
            say(f"{job['job_id']}  {state}  {job['command']}", _style(job["state"]))
    for message in (*found.problems, *found.unreachable):
        say(message, "yellow")
    problems = [*found.problems, *ledger.damaged.values()]  # the ledger has warned of its own
    return {"runs": list(map(vars, entries)), "jobs": jobs, "unreachable": found.unreachable, "problems": problems}


def _jobs(points: Sequence[SubmittedPoint], cfg: Config, found: Reconciled) -> list[dict[str, Any]]:
    """The submitted points that make no run, such as benchmarks. Only their scheduler knows their states."""
    named = {f"point {one.index} of {one.submission.name}": one for one in points}
    verdicts = ask_schedulers({name: one.job for name, one in named.items()}, {}, cfg, found)
    jobs = []
    for name, one in named.items():
        verdict = verdicts.get(name, Verdict("UNKNOWN"))
        failed = verdict.state == "FAILED" and cause_in_log(cfg.output_root / str(one.job.log), None)
        about = {"sweep": one.submission.sweep, "job_id": one.job.job_id, "command": one.point.command}
        jobs.append(about | {"state": verdict.state, "cause": failed or verdict.detail, "confirmed": name in verdicts})
    return jobs


def _from_folder(run: Run, info: RunInfo, found: Reconciled, swept: dict[str, str]) -> Entry:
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
        swept=swept,
        benchmark_failure=info.benchmark_failure,
        label=info.label,
        wandb=info.wandb.url if info.wandb else None,
        run_dir=run.path,
        max_iterations=info.max_iterations,
        samples=latest.get(SAMPLES),
        level=latest.get(LEVEL),
        training_shares={name: latest.get(SHARE_PREFIX + name) for name in (*SCOOP_FINISHES, *outcomes, _NEGATIVE)},
        outcomes=outcomes,
    )


def _from_ledger(history: History, found: Reconciled, swept: dict[str, str]) -> Entry:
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
        swept=swept,
        benchmark_failure=history.benchmark_failure,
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
        table.append(f"{run}  {job}  ").append(state, _style(entry.state))
        figures += [f"{key}={text}" for key, text in entry.swept.items() if key != "seed"]  # the id shows the seed
        table.append("  " + "  ".join(figures) + "\n")
        if entry.cause:
            table.append(f"    {entry.cause}\n", _style(entry.state))
        if failure := entry.benchmark_failure:
            table.append(f"    Its benchmark failed ({failure.cause}). Repeat it with: {failure.command}\n", "red")
    counts = ", ".join(f"{count} {state}" for state, count in Counter(entry.state for entry in entries).items())
    table.append(f"\n{counts}. Shares are training figures from the latest iteration, not benchmarks.", "dim")
    if not all(entry.confirmed for entry in entries):
        table.append("\nA state with ? is the last one known: it could not be confirmed.", "dim")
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

"""Finds out what has become of runs, and brings `run.json` and the ledger up to date."""

import socket
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.runs.folder import Run, state_change
from hardpan.runs.info import Job, RunInfo, now
from hardpan.runs.jobs import remote, schedulers
from hardpan.runs.jobs.site import site_for_cluster
from hardpan.runs.jobs.verdict import Verdict
from hardpan.runs.ledger.records import History, Sighting
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.provenance import cause_in_log, out_of_memory
from hardpan.runs.scalars import ITERATION, read_latest
from hardpan.storage.atomic import LockedError

_TIME_TO_START = timedelta(minutes=30)  # between making a run's folder and training in it or submitting it


@dataclass
class Reconciled:
    infos: dict[str, RunInfo] = field(default_factory=dict)  # by run id
    unreachable: list[str] = field(default_factory=list)  # one message for each scheduler that did not answer
    unconfirmed: set[str] = field(default_factory=set)  # ids of the runs that it would have spoken for
    problems: list[str] = field(default_factory=list)


def reconcile(
    runs: Sequence[Run], cfg: Config, ledger: Ledger | None = None, only_in_ledger: Sequence[str] = ()
) -> Reconciled:
    """A scheduler's word overrules what a run says of itself. Without an answer, the run stays as it is."""
    ledger = ledger or Ledger(cfg.ledger_dir)
    found = Reconciled()
    folders = {run.id: run for run in runs}
    for run in runs:
        try:
            found.infos[run.id] = run.info()
        except HardpanError as error:
            found.problems.append(str(error))
    known = ledger.histories()
    others = {run_id: known[run_id].latest for run_id in only_in_ledger if known[run_id].live}
    jobs = {
        run_id: info.job for run_id, info in found.infos.items() if info.job and (info.live or not info.job.settled)
    }
    jobs |= {run_id: seen.job for run_id, seen in others.items() if seen.job}
    verdicts = ask_schedulers(jobs, folders, cfg, found)
    for run_id, info in found.infos.items():
        try:
            if run_id in verdicts:
                found.infos[run_id] = _apply(folders[run_id], info, verdicts[run_id], cfg.output_root)
            elif _is_ours_to_watch(info):
                found.infos[run_id] = _notice_death(folders[run_id], info)
            found.infos[run_id] = clear_benchmark_failure(folders[run_id], found.infos[run_id], known.get(run_id))
        except HardpanError as error:
            found.problems.append(str(error))
    changed = [
        _overruled(seen, verdict)
        for run_id, seen in others.items()
        if (verdict := verdicts.get(run_id)) and verdict.state != seen.state
    ]
    confirmed = [info for run_id, info in found.infos.items() if run_id not in found.unconfirmed]
    try:
        if ledger.folder.exists() or not all(info.smoke for info in confirmed):  # Looking makes no ledger.
            ledger.publish(confirmed, changed)
    except HardpanError as error:
        found.problems.append(f"The ledger was not rewritten. {error}")
    return found


def clear_benchmark_failure(run: Run, info: RunInfo, history: History | None) -> RunInfo:
    """Take a failed closing benchmark out of `run.json`, once the ledger has results for its cases."""
    if info.benchmark_failure and history and history.makes_good(info.benchmark_failure):
        return run.edit(lambda _: {"benchmark_failure": None})
    return info


def ask_schedulers(jobs: dict[str, Job], folders: dict[str, Run], cfg: Config, found: Reconciled) -> dict[str, Verdict]:
    """A verdict for each job that its scheduler knows. Why the others have none is added to `found`."""
    by_place: dict[tuple[str, str | None], dict[str, Job]] = defaultdict(dict)
    for run_id, job in jobs.items():
        if run_id not in folders and job.scheduler == "slurm":
            # The ledger names no hosts, so a teammate's job is looked for where this user reaches that cluster.
            job = job.model_copy(update={"host": site_for_cluster(job.cluster).host})
        elif run_id not in folders and not job.host:
            found.unconfirmed.add(run_id)
            continue
        by_place[job.scheduler, job.host][run_id] = job
    verdicts = {}
    for (scheduler, host), ids in by_place.items():
        try:
            answers = schedulers.ask(list(ids.values()))
            if host and (fetched := [folders[run_id] for run_id in ids if run_id in folders]):
                remote.refresh(fetched, cfg.output_root, cfg.ledger_dir)
                found.infos |= {run.id: run.info() for run in fetched}
        except HardpanError as error:
            where = f" on {host}" if host else ""
            who = f"Slurm cannot be reached{where}" if scheduler == "slurm" else f"The host {host} cannot be reached"
            found.unreachable.append(f"{who}, so its runs are left as they were: {error}")
            found.unconfirmed.update(ids)
            continue
        for run_id, verdict in zip(ids, answers, strict=True):
            if verdict:
                verdicts[run_id] = verdict
            elif now() - jobs[run_id].submitted > timedelta(minutes=1):
                found.problems.append(
                    f"Slurm has no record of job {jobs[run_id].job_id}, so {run_id} is left as it was."
                )
    return verdicts


def _apply(run: Run, seen: RunInfo, verdict: Verdict, output_root: Path) -> RunInfo:
    def changes(info: RunInfo) -> dict[str, Any]:
        # It may have been resubmitted, or resumed by hand, while its scheduler was being asked.
        if info.job is None or seen.job is None or info.job.job_id != seen.job.job_id:
            return {}
        cause = _cause(info, verdict, output_root)
        update: dict[str, Any] = {"job": info.job.model_copy(update={"settled": verdict.final})}
        if (verdict.state, cause) != (info.state, info.cause):
            update |= _new_state(run, verdict.state, cause)
        return update

    # Most runs have nothing new, and need no lock.
    return seen if changes(seen) == {"job": seen.job} else run.edit(changes)


def _overruled(seen: Sighting, verdict: Verdict) -> Sighting:
    """For a run that only the ledger knows."""
    since = max(now(), seen.since + timedelta(microseconds=1))
    kept = {"run_id": seen.run_id, "job": seen.job, "wandb": seen.wandb, "benchmark_failure": seen.benchmark_failure}
    return Sighting(**kept, state=verdict.state, since=since, cause=verdict.detail, iteration=None)


def _cause(info: RunInfo, verdict: Verdict, output_root: Path) -> str | None:
    attempt = info.attempts[-1] if info.attempts else None
    if verdict.state == "OUT_OF_MEMORY":
        return out_of_memory(attempt)
    if verdict.state == info.state and info.cause:
        return info.cause
    if verdict.state == "FAILED" and info.job and info.job.log:
        return cause_in_log(output_root / info.job.log, attempt) or verdict.detail
    return verdict.detail


def _is_ours_to_watch(info: RunInfo) -> bool:
    """Whether this is a live run without a job, whose process would be on this host."""
    if info.job or not info.live:
        return False
    if info.state == "RUNNING" and info.attempts:
        return info.attempts[-1].host == socket.gethostname()
    return info.created_on == socket.gethostname() and now() - info.state_since > _TIME_TO_START


def _notice_death(run: Run, seen: RunInfo) -> RunInfo:
    cause = "its process is gone; resume= continues it" if seen.state == "RUNNING" else "it never started"
    try:
        with run.training_lock(wait=0):
            return run.edit(lambda info: _new_state(run, "FAILED", cause) if info == seen else {})
    except LockedError:
        return seen


def _new_state(run: Run, state: str, cause: str | None) -> dict[str, Any]:
    iteration = read_latest(run.metrics_path).get(ITERATION)
    return state_change(state, cause) | ({} if iteration is None else {"iteration": int(iteration)})

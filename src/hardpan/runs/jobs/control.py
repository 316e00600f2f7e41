"""Jobs after their submission: cancelling them, and choosing those to start again."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardpan.config import Config
from hardpan.errors import HardpanError, ModeFailed
from hardpan.output import say
from hardpan.runs.folder import Run, state_change
from hardpan.runs.host import queue
from hardpan.runs.info import LIVE_STATES, Job, RunInfo
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.array import Request
from hardpan.runs.jobs.site import site_for_host
from hardpan.runs.jobs.submissions import Selection, point_of, select_jobs, write_submission
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.options import CancelOptions, ResubmitOptions
from hardpan.runs.slurm.sacct import step_name
from hardpan.runs.status import Reconciled, reconcile
from hardpan.storage.atomic import write_text


def run_cancel(cfg: Config, options: CancelOptions) -> dict[str, Any]:
    chosen = select_jobs(cfg.output_root, options.runs, options.sweep)
    found = reconcile(chosen.runs, cfg)
    if options.host_is_gone:
        return _abandon(chosen, found, cfg)
    if found.unreachable:
        raise _unreachable(chosen, found)
    jobs: list[tuple[str | None, Job | None, str]] = [(name, one.job, one.state) for name, one in found.infos.items()]
    jobs += [(None, point.job, state) for point, state in chosen.other_states()]
    live = [job for _, job, state in jobs if job and state in LIVE_STATES]
    if not cfg.dry_run:
        for host in {job.host for job in live if job.scheduler == "host"}:
            queued = [job for job in live if (job.scheduler, job.host) == ("host", host)]
            queue.cancel(queued, remote.site_of(queued[0]))
        _scancel([job for job in live if job.scheduler == "slurm" and job.point is None])
        _withdraw([job for job in live if job.point is not None], cfg.output_root)
        stopped = [run for run in chosen.runs if run.id in found.infos and found.infos[run.id].job in live]
        # A host answers once its runs have saved, and a resume must know of those checkpoints.
        remote.refresh([run for run in stopped if _is_on_a_host(run)], cfg.output_root, cfg.ledger_dir)
        Ledger(cfg.ledger_dir).publish([run.edit(_cancelled) for run in stopped])

    rows, problems = [], found.problems
    for run_id, job, state in jobs:
        name, cancelled = run_id or f"job {job and job.job_id}", job in live and not cfg.dry_run
        rows.append({"run_id": run_id, "job_id": job and job.job_id, "state": "CANCELLED" if cancelled else state})
        if job in live:
            say(f"{name}: {'cancelled' if cancelled else 'would be cancelled'}")
        elif state in LIVE_STATES:
            attempts = found.infos[name].attempts
            process = f" (process {attempts[-1].pid} on {attempts[-1].host})" if attempts else ""
            problems.append(f"{name} is no submitted job. Ctrl-C or SIGTERM makes it save and stop{process}.")
        else:
            say(f"{name}: already {state}")
    if problems and not live:
        raise ModeFailed("\n".join(problems), {"runs": rows})
    for problem in problems:
        say(problem)
    return {"runs": rows}


def _abandon(chosen: Selection, found: Reconciled, cfg: Config) -> dict[str, Any]:
    """A deleted machine never answers again. Its runs become local ones, with what has been fetched of them."""
    runs = [run for run in chosen.runs if run.id in found.infos and _is_on_a_host(run)]
    points = [point for point in chosen.other_points if point.submission.scheduler == "host"]
    jobs = [job for run in runs if (job := run.info().job)] + [point.job for point in points]
    if not jobs:
        raise HardpanError("host_is_gone=true is for jobs of cluster=host, and none of these is one.")
    for site in map(remote.site_of, {job.host: job for job in jobs}.values()):
        with suppress(remote.Unreachable):
            remote.run_on(site, ["true"])
            raise HardpanError(f"{site.host} answers, so leave out host_is_gone=true.")

    def let_go(info: RunInfo) -> dict[str, Any]:
        return {"job": None} | (state_change("CANCELLED", "its host is gone") if info.live else {})

    if not cfg.dry_run:
        Ledger(cfg.ledger_dir).publish([run.edit(let_go) for run in runs])
        for folder, submission in {point.folder: point.submission for point in points}.items():
            write_submission(folder, submission.model_copy(update={"array_id": None}))
    for run in runs:
        start = f"checkpoint {max(saved)}" if (saved := run.checkpoints()) else "the start, as no checkpoint is here"
        say(f"{run.id}: {'would be ' * cfg.dry_run}parted from its host. resume= goes on from {start}.")
    if points:
        say(f"Jobs without a run that {'would be' if cfg.dry_run else 'are'} forgotten: {len(points)}.")
    return {"runs": [{"run_id": run.id, "job_id": None, "state": run.info().state} for run in runs]}


def _is_on_a_host(run: Run) -> bool:
    return (job := run.info().job) is not None and job.scheduler == "host"


def _unreachable(chosen: Selection, found: Reconciled) -> HardpanError:
    rented = any(_is_on_a_host(run) for run in chosen.runs if run.id in found.unconfirmed)
    advice = "\nIf that machine has been deleted, mode=cancel with host_is_gone=true gives its jobs up."
    return HardpanError(found.unreachable[0] + advice * rented)


def _cancelled(info: RunInfo) -> dict[str, Any]:
    job = info.job and info.job.model_copy(update={"withdrawn": info.job.point is not None})
    return state_change("CANCELLED", "mode=cancel") | {"job": job}


def _scancel(jobs: list[Job]) -> None:
    """Slurm reuses ids, so only a job that also has the expected name is cancelled."""
    for host, name in {(job.host, job.name) for job in jobs}:
        _ask(host, "scancel", f"--name={name}", *{job.job_id for job in jobs if (job.host, job.name) == (host, name)})


def _withdraw(jobs: list[Job], output_root: Path) -> None:
    """Take points out of the jobs that they share. A job is cancelled only with its last point."""
    points = [point for job in jobs if (point := point_of(job, output_root))]
    if len(points) < len(jobs):
        raise HardpanError(f"The submission's folder is gone from {output_root}. Cancel the whole job with scancel.")
    for host in {job.host for job in jobs}:
        hosted = [point for point in points if point.submission.host == host]
        for point in hosted:
            write_text(point.cancel_mark, "")
        if host:
            marks = [str(point.cancel_mark.relative_to(output_root.absolute())) for point in hosted]
            remote.push(site_for_host(host), output_root, marks)
        emptied = [point.job for point in hosted if all(other.job.withdrawn for other in point.pack())]
        _scancel(emptied)
        names = {step_name(point.job) for point in hosted if point.job not in emptied}
        listed = _ask(host, "squeue", "--steps", "--me", "--noheader", "--format=%i %j") if names else ""
        if steps := [step for step, name in re.findall(r"(\S+) (.+)", listed) if name in names]:
            _ask(host, "scancel", "--signal=TERM", *steps)


def _ask(host: str | None, *command: str) -> str:
    done = remote.shell_on(host)(command)
    if done.returncode:
        raise HardpanError(f"{command[0]} failed: {remote.last_line(done.stderr)}")
    return done.stdout


def to_resubmit(cfg: Config, options: ResubmitOptions) -> list[Request]:
    chosen = select_jobs(cfg.output_root, options.runs, options.sweep)
    found = reconcile(chosen.runs, cfg)
    if found.unreachable:
        raise _unreachable(chosen, found)
    if len(found.infos) < len(chosen.runs):
        raise HardpanError(found.problems[0])
    # Whoever cancelled a point meant it, so it starts again only when it is named.
    left_alone = {*LIVE_STATES, "COMPLETED", *(() if options.runs else ("CANCELLED",))}
    return [_run_again(cfg, run) for run in chosen.runs if found.infos[run.id].state not in left_alone] + [
        Request(_placed(one.config(), cfg), one.point.command, one.point.overrides, point_id=one.point.point_id)
        for one, state in chosen.other_states()
        if state not in left_alone
    ]


def _run_again(given: Config, run: Run) -> Request:
    info = run.info()
    # The point that was submitted last holds the budget of a resumed run, and the resources that it asked for.
    point = info.job and point_of(info.job, given.output_root)
    cfg = _placed(point.config() if point else run.config(), given)
    if cfg.cluster.scheduler == "none" and not cfg.dry_run:
        remote.fetch_checkpoint(run, cfg.output_root, None)
    return Request(cfg.updated({"resume": None}), info.command, [], run)


def _placed(stored: Config, given: Config) -> Config:
    """The stored config, with this command's folders and whatever it says about the cluster."""
    places = {key: given.to_dict()[key] for key in ("output_root", "ledger_dir", "dry_run")}
    return stored.with_pins_of(given, ["cluster"]).updated(places)

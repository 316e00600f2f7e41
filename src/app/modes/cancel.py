"""Cancel jobs."""

from typing import Any

from app.command import Command, ModeFailed
from hardpan.config.modes.cancel import Options
from hardpan.errors import HardpanError
from hardpan.formats.run import LIVE_STATES, Job
from hardpan.runs import remote
from hardpan.runs.launching.selection import select_jobs
from hardpan.runs.ledger import Ledger
from hardpan.runs.status import reconcile


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg = command.cfg
    chosen = select_jobs(cfg.output_root, options.runs, options.sweep)
    found = reconcile(chosen.runs, cfg)
    if found.unreachable:
        raise HardpanError(found.unreachable[0])
    targets = [(run_id, info.job, info.state) for run_id, info in found.infos.items()]
    jobs: list[tuple[str | None, Job | None, str]] = [*targets]
    jobs += [(None, point.job, state) for point, state in chosen.other_states()]
    live = [job for _, job, state in jobs if job and state in LIVE_STATES]
    if not cfg.dry_run:
        _scancel(live)
        stopped = [run for run in chosen.runs if run.id in found.infos and found.infos[run.id].job in live]
        Ledger(cfg.ledger_dir).publish([run.set_state("CANCELLED", "mode=cancel") for run in stopped])

    rows, problems = [], found.problems
    for run_id, job, state in jobs:
        name, cancelled = run_id or f"job {job and job.job_id}", job in live and not cfg.dry_run
        rows.append({"run_id": run_id, "job_id": job and job.job_id, "state": "CANCELLED" if cancelled else state})
        if job in live:
            print(f"{name}: {'cancelled' if cancelled else 'would be cancelled'}")
        elif state in LIVE_STATES:
            attempts = found.infos[name].attempts
            process = f" (process {attempts[-1].pid} on {attempts[-1].host})" if attempts else ""
            problems.append(f"{name} is no Slurm job. Ctrl-C or SIGTERM makes it save and stop{process}.")
        else:
            print(f"{name}: already {state}")
    if problems and not live:
        raise ModeFailed("\n".join(problems), {"runs": rows})
    print(*problems, sep="\n", end="\n" * bool(problems))
    return {"runs": rows}


def _scancel(jobs: list[Job]) -> None:
    """Slurm reuses ids, so only a job that also has the expected name is cancelled."""
    for host, name in {(job.host, job.name) for job in jobs}:
        ids = [job.job_id for job in jobs if (job.host, job.name) == (host, name)]
        done = remote.shell_on(host)(["scancel", f"--name={name}", *ids])
        if done.returncode:
            raise HardpanError(f"scancel failed: {remote.last_line(done.stderr)}")

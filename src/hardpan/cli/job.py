"""One point of a submission, inside its job."""

import os
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from hardpan.cli.command import Command
from hardpan.config import stored_config
from hardpan.errors import HardpanError, ModeFailed, Stopped
from hardpan.learning.distributed.launchers import launched_place
from hardpan.runs.folder import Run
from hardpan.runs.host.agent import JOB_VARIABLE
from hardpan.runs.host.queue import TOLD_TO_STOP
from hardpan.runs.jobs.submissions import SubmittedPoint, read_submission
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.provenance import cause_of_exception, this_attempt
from hardpan.runs.slurm.fate import Fate, fate_of, restarts
from hardpan.runs.slurm.sacct import INTERRUPTED
from hardpan.runs.tracking import StopRequest
from hardpan.runs.wandb_access import wandb_mode


@dataclass(kw_only=True)
class JobStop(StopRequest):
    submitted: SubmittedPoint
    max_requeues: int

    def fate(self) -> Fate:
        if (job := self.submitted.job).withdrawn:
            return Fate("CANCELLED", "mode=cancel")
        if job.scheduler == "host":
            is_cancelled = self.submitted.cancel_mark.exists()
            return Fate("CANCELLED", "mode=cancel") if is_cancelled else Fate("PREEMPTED", TOLD_TO_STOP)
        return fate_of(job.job_id, self.signal_name or "", self.max_requeues)


def run_job(folder: Path, index: int) -> int:
    array_id = os.environ.get(JOB_VARIABLE, "").partition("_")[0] or os.environ["SLURM_ARRAY_JOB_ID"]
    submission = read_submission(folder).model_copy(update={"array_id": array_id})
    submitted = SubmittedPoint(folder, submission, index)
    command = _command(submitted)
    if (place := launched_place(command.cfg)) and place.rank:
        from hardpan.learning.distributed.follower import follow_to_exit

        return follow_to_exit(place)
    gpus = " ".join(f"{name}={os.environ.get(name, '')}" for name in ("SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"))
    print(f"Job {submitted.job.job_id}, start {restarts() + 1}, on {socket.gethostname()}, {gpus}\n{command.line}")
    try:
        if command.run_dir:
            return _train(command, submitted, Run(command.run_dir))
        if submission.scheduler == "host":
            from hardpan.sim.runtime import resolve_device

            resolve_device(command.cfg)
            submitted.start_mark.touch()
        submitted.save_document(command.run())
        return 0
    except HardpanError as error:
        if isinstance(error, ModeFailed):
            submitted.save_document(error.document)
        print(f"error: {error}", file=sys.stderr)
        return 1


def probe(folder: Path) -> int:
    """Say whether the submission's runs could use W&B on this host."""
    modes = {wandb_mode(stored_config(point.config, folder).logger) for point in read_submission(folder).points}
    print("wandb" if modes == {"online"} else "no wandb")
    return 0


def _command(submitted: SubmittedPoint) -> Command:
    cfg, point = submitted.config().updated(submitted.point.paths), submitted.point
    run = submitted.run_in(cfg.output_root)
    return Command(cfg, point.overrides, point.command, submitted.submission.sweep, run.path if run else None)


def _train(command: Command, submitted: SubmittedPoint, run: Run) -> int:
    cluster, ledger = command.cfg.cluster, Ledger(command.cfg.ledger_dir)
    # The submitter may not have noted the job yet, and for a remote run it notes it on its own side only.
    run.submitted(submitted.job.model_copy(update={"host": None}))
    if restarts() > cluster.max_requeues:
        raise HardpanError(f"Slurm has requeued this job more than cluster.max_requeues={cluster.max_requeues} times.")
    stop = command.stop = JobStop(submitted=submitted, max_requeues=cluster.max_requeues)
    with stop.listening():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR2})
        try:
            submitted.save_document(command.run())
            return 0
        except Stopped as stopped:
            fate = stop.fate()
            print(f"{fate.state}: {fate.cause}.", "" if fate.state == "REQUEUED" else stopped)
            return INTERRUPTED
        except Exception as error:
            if run.info().live:  # it failed before training took charge of the run's state
                cause = cause_of_exception(error, this_attempt(command.line, command.cfg.device))
                ledger.publish_or_warn(run.set_state("FAILED", cause))
            raise

"""What becomes of a job that was told to stop: another turn in the queue, or an end in the right state."""

import os
import re
from typing import NamedTuple

from hardpan.runs.remote import Unreachable, last_line, shell_on


class Fate(NamedTuple):
    state: str
    cause: str
    asks_for_requeue: bool = False


def restarts() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def fate_of(job_id: str, signal_name: str, max_requeues: int) -> Fate:
    """Cancelling and pre-empting send the same signal, and a requeue would revive a cancelled job. So ask Slurm."""
    job = _describe(job_id)
    preempted = job.get("PreemptTime", "None") not in ("None", "Unknown")
    cause = "pre-empted" if preempted else "time limit"
    if int(job.get("Restarts", 0)) > restarts():
        return Fate("REQUEUED", "requeued by Slurm")
    if job.get("JobState") == "RUNNING" or (not job and signal_name == "SIGUSR2"):
        if restarts() < max_requeues:
            return Fate("REQUEUED", cause, asks_for_requeue=True)
        cause += f", and all {max_requeues} requeues are used"
    elif not preempted and job.get("Reason") != "TimeLimit":
        return Fate("CANCELLED", "scancel")
    return Fate("PREEMPTED" if preempted else "TIMEOUT", cause)


def requeue(job_id: str) -> None:
    done = shell_on(None)(["scontrol", "requeue", job_id])
    if done.returncode:
        raise Unreachable(f"Slurm did not requeue job {job_id}: {last_line(done.stderr)}")


def _describe(job_id: str) -> dict[str, str]:
    try:
        text = shell_on(None)(["scontrol", "show", "job", job_id]).stdout
    except Unreachable:
        return {}
    return dict(reversed(re.findall(r"\b(JobState|Reason|Restarts|PreemptTime)=(\S+)", text)))

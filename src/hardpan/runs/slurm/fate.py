"""Inside a Slurm job: what becomes of it, once it has been told to stop."""

import os
import re
from typing import NamedTuple

from hardpan.runs.jobs.remote import Unreachable, shell_on


class Fate(NamedTuple):
    state: str
    cause: str


def restarts() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def fate_of(job_id: str, signal_name: str, max_requeues: int) -> Fate:
    """What the batch script and Slurm will make of it. Cancelling and pre-empting send the same signal."""
    job = _describe(job_id)
    preempted = job.get("PreemptTime", "None") not in ("None", "Unknown")
    cause = "pre-empted" if preempted else "time limit"
    if int(job.get("Restarts", 0)) > restarts():
        return Fate("REQUEUED", "requeued by Slurm")
    if job.get("JobState") == "RUNNING" or (not job and signal_name == "SIGUSR2"):
        if restarts() < max_requeues:
            return Fate("REQUEUED", cause)
        cause += f", and all {max_requeues} requeues are used"
    elif not preempted and job.get("Reason") != "TimeLimit":
        return Fate("CANCELLED", "scancel")
    return Fate("PREEMPTED" if preempted else "TIMEOUT", cause)


def _describe(job_id: str) -> dict[str, str]:
    try:
        text = shell_on(None)(["scontrol", "show", "job", job_id]).stdout
    except Unreachable:
        return {}
    return dict(reversed(re.findall(r"\b(JobState|Reason|Restarts|PreemptTime)=(\S+)", text)))

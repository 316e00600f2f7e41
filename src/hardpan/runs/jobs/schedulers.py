"""Asking about jobs, whether Slurm or a host's queue has them."""

from collections.abc import Sequence

from hardpan.runs.host.queue import ask_queue
from hardpan.runs.info import Job
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.verdict import Verdict
from hardpan.runs.slurm.sacct import ask_sacct


def ask(jobs: Sequence[Job]) -> Sequence[Verdict | None]:
    """A verdict for each of one scheduler's jobs, or None where it knows nothing. Raises if it does not answer."""
    if jobs[0].scheduler == "host":
        return ask_queue(jobs, remote.site_of(jobs[0]))
    return ask_sacct(jobs, remote.shell_on(jobs[0].host))

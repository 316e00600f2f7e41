"""Finds the jobs of a submitter that was killed between the scheduler's yes and its own note of it."""

import re
from datetime import timedelta
from pathlib import Path

from hardpan.runs.host import queue
from hardpan.runs.jobs import remote
from hardpan.runs.jobs.submissions import SWEEPS, Submission, read_submission, submitted_points, write_submission


def find_unnoted_jobs(output_root: Path, sweep: str) -> None:
    """Raises `Unreachable` while it cannot tell, since a second submission would train a run twice at once."""
    for file in (output_root.absolute() / SWEEPS / sweep).glob("*/submission.json"):
        if (submission := read_submission(file.parent)).array_id is None and (array_id := _array_id(submission)):
            write_submission(file.parent, submission.model_copy(update={"array_id": array_id}))
    for one in submitted_points(output_root, sweep):
        run = one.run_in(output_root)
        if run and (run.path / "run.json").is_file() and (info := run.info()).state == "PENDING" and info.job is None:
            run.submitted(one.job)


def _array_id(submission: Submission) -> str | None:
    """squeue knows a job at once, and sacct still knows it later. Its name is unique."""
    if submission.scheduler == "host":
        return queue.array_id_of(submission.name, remote.site_of_rented(str(submission.host)))
    name, since = f"--name={submission.name}", f"--starttime={submission.created - timedelta(days=1):%F}"
    for question in (
        ["squeue", "-h", name, "--format=%F_"],
        ["sacct", "-X", "-n", "-P", name, since, "--format=JobID"],
    ):
        answer = remote.shell_on(submission.host)(question)
        if answer.returncode or f"{question[0]}: error" in answer.stderr:
            raise remote.Unreachable(f"{question[0]} failed: {remote.last_line(answer.stderr)}")
        if job := re.search(r"^([0-9]+)_", answer.stdout, re.MULTILINE):
            return job[1]
    return None

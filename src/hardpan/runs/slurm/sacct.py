"""What Slurm's accounting says about jobs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from hardpan.errors import HardpanError
from hardpan.runs.info import LIVE_STATES, Job, now
from hardpan.runs.jobs.remote import Shell, last_line
from hardpan.runs.jobs.verdict import Verdict

COMMAND = (
    # Times in UTC and in one form, whatever the user's profile sets; and long ranges of tasks in full.
    *("env", "TZ=UTC", "SLURM_TIME_FORMAT=standard", "SLURM_BITSTR_LEN=0"),
    # One row per attempt of each job, task or step.
    *("sacct", "-D", "-n", "-P"),
    "--format=JobID,JobName,State,ExitCode,Submit,Start,End,Elapsed,Timelimit,NodeList",
)

INTERRUPTED = os.EX_TEMPFAIL  # the exit code of a point that has saved, and is not done

_JOB_ID = re.compile(
    r"(?P<number>[0-9]{1,12})(?:_(?P<task>[0-9]{1,12})|_\[(?P<tasks>[^\]]*)\]?)?(?:\.(?P<step>[0-9]{1,12}))?"
)
_OWN_ENDINGS = ("COMPLETED", "FAILED", "OUT_OF_MEMORY")  # where Slurm did not cut the work short
_TASKS = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12})(?::([1-9][0-9]{0,11}))?)?")
_JOBS_PER_CALL = 1000
_CLOCK_SLACK = timedelta(days=1)  # between our clock and the cluster's; ids take far longer to come round again
_ROW_DELAY = timedelta(seconds=10)  # before every task of a new array has its row
_REQUEUE_WINDOW = timedelta(minutes=5)  # an ended job can still be requeued until Slurm forgets it


@dataclass(frozen=True)
class Row:
    number: str
    task: int | None
    tasks: tuple[range, ...]  # of a row for many tasks that have not started
    cut_short: bool  # there are more of those than sacct printed
    step: str | None
    name: str
    state: str
    exit_code: str
    submit: datetime
    end: datetime | None


def ask_sacct(jobs: Sequence[Job], shell: Shell) -> list[Verdict | None]:
    """A verdict for each job, or None where Slurm knows nothing of it. Raises if Slurm does not answer."""
    by_job: dict[str, list[Row]] = defaultdict(list)
    by_task: dict[str, list[Row]] = defaultdict(list)
    for row in _rows(jobs, shell):
        by_job[row.number].append(row)
        by_task[row.number if row.task is None else f"{row.number}_{row.task}"].append(row)

    def verdict(job: Job) -> Verdict | None:
        # Its own rows and the waiting ranges nearly always settle it, and an array may have thousands of others.
        number = job.job_id.partition("_")[0]
        return verdict_on(job, by_task[job.job_id] + by_task[number], now()) or verdict_on(job, by_job[number], now())

    return [verdict(job) for job in jobs]


def _rows(jobs: Sequence[Job], shell: Shell) -> Iterator[Row]:
    numbers = sorted({match["number"] for job in jobs if (match := _JOB_ID.fullmatch(job.job_id))})
    without_steps = ["-X"] if all(job.point is None for job in jobs) else []
    for start in range(0, len(numbers), _JOBS_PER_CALL):
        answer = shell([*COMMAND, *without_steps, "-j", ",".join(numbers[start : start + _JOBS_PER_CALL])])
        # Some versions exit with 0 when they have lost the database.
        if answer.returncode or ("sacct: error" in answer.stderr and not answer.stdout.strip()):
            raise HardpanError(last_line(answer.stderr) or f"sacct exited with {answer.returncode}")
        yield from parse_rows(answer.stdout)


def parse_rows(text: str) -> list[Row]:
    """The rows in sacct's output. Other lines, such as a login banner, are skipped."""
    rows = []
    for line in text.split("\n"):
        fields = line.strip().split("|")
        if len(fields) < 10 or not (job_id := _JOB_ID.fullmatch(fields[0])):
            continue
        # Only the name can hold a bar, so the other fields are counted from the end.
        state, exit_code, submit, _, end = fields[-8:-3]
        if (word := re.match(r"[A-Z_]+", state)) and (submitted := _time(submit)):
            listed = (job_id["tasks"] or "").partition("%")[0].split(",")
            spans = [_TASKS.fullmatch(part) for part in listed if part]
            rows.append(
                Row(
                    number=job_id["number"],
                    task=int(job_id["task"]) if job_id["task"] else None,
                    tasks=tuple(range(int(s[1]), int(s[2] or s[1]) + 1, int(s[3] or 1)) for s in spans if s),
                    cut_short=not all(spans),
                    step=job_id["step"],
                    name="|".join(fields[1:-8]),
                    state=word[0],
                    exit_code=exit_code,
                    submit=submitted,
                    end=_time(end),
                )
            )
    return rows


def verdict_on(job: Job, rows: Sequence[Row], moment: datetime) -> Verdict | None:
    """A point that shares its job also shares its state, until its own step has ended by itself."""
    whole = _verdict_on_job(job, [row for row in rows if row.step is None], moment)
    if whole is None or job.point is None:
        return whole
    if job.withdrawn:
        return Verdict("CANCELLED", "mode=cancel", whole.final)
    steps = [row for row in rows if row.step and row.name == step_name(job)]
    if not steps and whole.state in _OWN_ENDINGS:
        return Verdict("FAILED", f"its job ended before it started: see {job.job_id}.log beside its log", whole.final)
    step = max(steps, key=lambda row: row.submit, default=None)
    if step is None or step.end is None or step.exit_code in (f"{INTERRUPTED}:0", "0:15"):
        return whole
    if step.state in _OWN_ENDINGS:
        return Verdict(step.state, _exit_detail(step.exit_code), whole.final)
    # sacct says CANCELLED of every step that a signal killed: one that crashed, and one whose job Slurm ended.
    attempts = [row for row in rows if (row.name, row.task) == (job.name, step.task) and row.state not in _OWN_ENDINGS]
    if any(row.end and step.submit <= row.end <= step.end for row in attempts):
        return whole
    return Verdict("FAILED", _exit_detail(step.exit_code), whole.final)


def step_name(job: Job) -> str:
    return f"{job.name}.{job.point}"


def _verdict_on_job(job: Job, rows: Sequence[Row], moment: datetime) -> Verdict | None:
    number, _, index = job.job_id.partition("_")
    task = int(index) if index.isdecimal() else None
    family = [row for row in rows if (row.number, row.name) == (number, job.name)]
    first_attempts = [row for row in family if abs(row.submit - job.submitted) <= _CLOCK_SLACK]
    row = _last_attempt(job, [row for row in family if row.task == task and not row.tasks])
    if row is None and task is not None:
        row = next((row for row in first_attempts if any(task in tasks for tasks in row.tasks)), None)
    if row is not None:
        return Verdict(row.state, _exit_detail(row.exit_code), _is_final(row, moment))
    # A task that was cancelled out of a waiting range just disappears from it.
    listed_in_full = first_attempts and not any(row.cut_short for row in first_attempts)
    if task is not None and listed_in_full and moment - job.submitted > _ROW_DELAY:
        ended = all(_is_final(row, moment) or row.state == "REQUEUED" for row in first_attempts)
        return Verdict("CANCELLED", "cancelled before it started", ended)
    return None


def _last_attempt(job: Job, rows: list[Row]) -> Row | None:
    """Follow the job through its requeues, past other jobs that had the same id before or since."""
    last, expected = None, job.submitted
    for row in sorted(rows, key=lambda row: (row.submit, row.state != "REQUEUED", row.end is None)):
        if abs(row.submit - expected) <= _CLOCK_SLACK:
            last, expected = row, row.end or row.submit
    return last


def _is_final(row: Row, moment: datetime) -> bool:
    return row.state not in LIVE_STATES and moment - (row.end or row.submit) > _REQUEUE_WINDOW


def _exit_detail(exit_code: str) -> str | None:
    status, _, signal = exit_code.partition(":")
    if signal not in ("", "0"):
        return f"killed by signal {signal}"
    return f"exit code {status}" if status not in ("", "0") else None


def _time(text: str) -> datetime | None:
    """None for sacct's `Unknown` and `None`."""
    try:
        return datetime.fromisoformat(text).replace(tzinfo=UTC)
    except ValueError:
        return None

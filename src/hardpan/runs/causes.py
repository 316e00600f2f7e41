"""Why a run failed, in one line."""

import os
import re
from pathlib import Path

from hardpan.formats.run import Attempt

_LOG_TAIL_BYTES = 200_000
_LONGEST_CAUSE = 300

# As torch, Warp, Python and Slurm word it.
_OUT_OF_MEMORY = re.compile(
    r"out[ _-]?of[ _-]?memory|oom[-_]kill|Failed to allocate|can't allocate memory|\bMemoryError\b", re.IGNORECASE
)
_EXCEPTION = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)*(\S.*)")
_ERROR_LINE = re.compile(r"^(?:(?:slurmstepd\S*: )?error: |Fatal Python error: )(.*)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def is_out_of_memory(error: BaseException) -> bool:
    return bool(_OUT_OF_MEMORY.search(_first_line(error)))


def cause_of_exception(error: BaseException, attempt: Attempt) -> str:
    return out_of_memory(attempt) if is_out_of_memory(error) else _first_line(error)[:_LONGEST_CAUSE]


def cause_in_log(log: Path, attempt: Attempt | None) -> str | None:
    """Running out of memory, else the last traceback's last line, else the last error message."""
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            text = _COLOUR.sub("", file.read().decode(errors="replace")).replace("\r\n", "\n")
    except OSError:
        return None
    exceptions: list[str] = _EXCEPTION.findall(text)
    messages: list[str] = _ERROR_LINE.findall(text)
    # Only lines that report an end count: a warning that memory is short may come hours before another fault.
    if any(_OUT_OF_MEMORY.search(line) for line in (*exceptions, *messages)):
        return out_of_memory(attempt)
    return (exceptions or messages)[-1].strip()[:_LONGEST_CAUSE] if exceptions or messages else None


def out_of_memory(attempt: Attempt | None) -> str:
    if attempt is None:
        return "out of memory, before training began"
    assigned = {"CUDA_VISIBLE_DEVICES": attempt.cuda_visible_devices, "SLURM_JOB_GPUS": attempt.slurm_job_gpus}
    gpus = "".join(f", {name}={value}" for name, value in assigned.items() if value is not None)
    return f"out of memory (on {attempt.host}, device {attempt.device}{gpus})"


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]

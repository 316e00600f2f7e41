"""Which code, packages and process a run comes from, and why it failed."""

import difflib
import os
import platform
import re
import socket
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from hardpan.config.files import checkout_root
from hardpan.config.names import PHYSICS_VERSION
from hardpan.runs.info import Attempt, Code, now
from hardpan.storage.redaction import without_secrets

_PACKAGES = ("hardpan", "torch", "warp-lang", "rsl-rl-lib", "numpy", "hydra-core")
_SOURCE_SUFFIXES = (".py", ".yaml", ".yml")
_LONGEST_DIFF = 500_000  # [characters]
_GIT_TIMEOUT = 20  # [s]


def read_code(checkout: Path, leave_out: tuple[Path, ...] = ()) -> Code:
    """The commit of the repository around `checkout`, and its uncommitted changes outside the folders `leave_out`."""
    head = _git(checkout, "rev-parse", "--show-toplevel", "HEAD", "--abbrev-ref", "HEAD").splitlines()
    if len(head) != 3:
        return Code()
    top, commit, branch = Path(head[0]).resolve(), head[1], head[2]
    inside = [folder.resolve().relative_to(top) for folder in leave_out if top in folder.resolve().parents]
    paths = ["--", ".", *(f":(exclude,literal){folder}" for folder in inside)]
    diff = _git(top, "diff", "--no-color", "--no-ext-diff", "HEAD", *paths)
    for name in _git(top, "ls-files", "-z", "--others", "--exclude-standard", *paths).split("\0"):
        if name.endswith(_SOURCE_SUFFIXES) and len(diff) <= _LONGEST_DIFF:
            diff += _as_new_file(top, name)
    diff = without_secrets(diff[: 2 * _LONGEST_DIFF])
    if len(diff) > _LONGEST_DIFF:
        diff = diff[:_LONGEST_DIFF] + "\n[the rest of the diff is too long to keep]\n"
    return Code(commit=commit, branch=None if branch == "HEAD" else branch, diff=diff)


@cache
def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "physics": str(PHYSICS_VERSION)}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def this_attempt(command: str, device: str) -> Attempt:
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    checkout = checkout_root()
    commit = _git(checkout, "rev-parse", "HEAD").strip() if checkout and (checkout / ".git").exists() else ""
    return Attempt(
        started=now(),
        command=without_secrets(command),
        host=socket.gethostname(),
        commit=commit or None,
        pid=os.getpid(),
        device=device,
        slurm_job_id=f"{array}_{task}" if array and task else os.environ.get("SLURM_JOB_ID"),
        slurm_job_gpus=os.environ.get("SLURM_JOB_GPUS"),
        cuda_visible_devices=os.environ.get("CUDA_VISIBLE_DEVICES"),
    )


def _git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing where there is no git or no repository."""
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT,
            check=True,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.SubprocessError):
        return ""


def _as_new_file(top: Path, name: str) -> str:
    try:
        with (top / name).open(encoding="utf-8", errors="replace") as file:
            lines = [line + "\n" for line in file.read(_LONGEST_DIFF).splitlines()]
    except OSError:
        return ""
    hunks = "".join(difflib.unified_diff([], lines, "/dev/null", f"b/{name}"))
    return f"diff --git a/{name} b/{name}\nnew file mode 100644\n{hunks}"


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

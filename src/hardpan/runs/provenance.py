"""Which code, packages and process a run comes from."""

import difflib
import os
import platform
import socket
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from hardpan.config.locations import checkout_root
from hardpan.config.names import PHYSICS_VERSION
from hardpan.formats.run import Attempt, Code, now
from hardpan.runs.redaction import without_secrets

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

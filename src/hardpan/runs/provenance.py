"""Which code, packages and process a run comes from, and why it failed."""

import base64
import hashlib
import os
import platform
import re
import socket
import string
import subprocess
import zlib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from hardpan.config.files import checkout_root
from hardpan.config.names import PHYSICS_VERSION
from hardpan.runs.host.agent import JOB_VARIABLE
from hardpan.runs.info import Attempt, Code, now
from hardpan.storage.redaction import without_secrets

_PACKAGES = ("hardpan", "torch", "warp-lang", "rsl-rl-lib", "numpy", "hydra-core")
_SOURCE_SUFFIXES = (".py", ".yaml", ".yml")
_LONGEST_DIFF = 500_000  # [characters]
_GIT_TIMEOUT = 20  # [s]
# Whatever the user's git settings, the patch has the form that `git apply` reads.
_DIFF = (
    *("-c", "core.quotePath=true", "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames"),
    *("--full-index", "--unified=3", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/"),
)

_LOG_TAIL_BYTES = 200_000
_LONGEST_CAUSE = 300
# As torch, Warp, Python and Slurm word it.
_OUT_OF_MEMORY = re.compile(
    r"out[ _-]?of[ _-]?memory|oom[-_]kill|Failed to allocate|can't allocate memory|\bMemoryError\b", re.IGNORECASE
)
_EXCEPTION = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)*(\S.*)")
_ERROR_LINE = re.compile(r"^(?:(?:slurmstepd\S*: )?error: |Fatal Python error: )(.*)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what `surrogateescape` makes of such bytes


def read_code(checkout: Path, leave_out: tuple[Path, ...] = ()) -> Code:
    """The commit of the repository around `checkout`, and its uncommitted changes outside the folders `leave_out`."""
    head = _git(checkout, "rev-parse", "--show-toplevel", "HEAD", "--abbrev-ref", "HEAD").splitlines()
    if len(head) != 3:
        return Code()
    top, commit, branch = Path(head[0]).resolve(), head[1], head[2]
    inside = [folder.resolve().relative_to(top) for folder in leave_out if top in folder.resolve().parents]
    paths = ["--", ".", *(f":(exclude,literal){folder}" for folder in inside)]
    changed = _git(top, *_DIFF, "--name-only", "-z", "HEAD", *paths).split("\0")
    new = _git(top, "ls-files", "-z", "--others", "--exclude-standard", *paths).split("\0")
    files = [(name, ["HEAD", "--", f":(literal){name}"]) for name in changed if name]
    files += [(name, ["--no-index", "--", os.devnull, name]) for name in new if name.endswith(_SOURCE_SUFFIXES)]
    diff, left_out = "", []
    # Source comes first, so that data cannot crowd it out. A file is in or out as a whole, so that the rest applies.
    for name, sides in sorted(files, key=lambda file: not file[0].endswith(_SOURCE_SUFFIXES)):
        room = _LONGEST_DIFF - len(diff)
        patch = _patch(top, name, sides) if room > 1000 else None
        if patch is None or len(patch) > room:
            left_out.append(os.fsencode(name).decode(errors="backslashreplace"))
        else:
            diff += patch
    return Code(commit=commit, branch=None if branch == "HEAD" else branch, diff=diff, left_out=tuple(left_out))


def _patch(top: Path, name: str, sides: list[str]) -> str | None:
    """One file's change, as UTF-8 and without secrets, or None if it is far too long."""
    text, patch = _git(top, *_DIFF, *sides), ""
    if len(text) > 2 * _LONGEST_DIFF:
        return None
    for part in re.split(r"(?m)^(?=diff --git )", text):  # two, where a link has become a file
        clean = without_secrets(part)
        # A text patch no longer applies once redaction has changed more than what its added lines say.
        applies = re.sub(r"(?m)^\+.*", "+", clean) == re.sub(r"(?m)^\+.*", "+", part)
        if applies and not _NOT_UTF8.search(part) and "\nBinary files " not in part:
            patch += clean
            continue
        try:
            with open(os.devnull if "\ndeleted file mode " in part else top / name, "rb") as file:  # noqa: PTH123
                content = file.read(10 * _LONGEST_DIFF + 1)
        except OSError:
            return None
        if len(content) > 10 * _LONGEST_DIFF or not (header := re.match(r"(?s)(.*?\nindex \w+\.\.)(\w+)(.*?\n)", part)):
            return None
        patch += _binary_patch(header, content)
    return patch


def _binary_patch(header: re.Match[str], content: bytes) -> str:
    """The whole new file. `git diff --binary` would pack its secrets, and the old file's, unredacted."""
    content = without_secrets(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    before, blob, after = header.groups()
    if blob.strip("0"):
        blob = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(content) + content).hexdigest()
    packed, lengths = zlib.compress(content), string.ascii_uppercase + string.ascii_lowercase
    chunks = (packed[start : start + 52] for start in range(0, len(packed), 52))
    lines = "".join(f"{lengths[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n" for chunk in chunks)
    return f"{before}{blob}{after}GIT binary patch\nliteral {len(content)}\n{lines}\n"


@cache
def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "physics": str(PHYSICS_VERSION)}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def this_attempt(command: str, device: str) -> Attempt:
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    job_id = f"{array}_{task}" if array and task else os.environ.get("SLURM_JOB_ID")
    checkout = checkout_root()
    commit = _git(checkout, "rev-parse", "HEAD").strip() if checkout and (checkout / ".git").exists() else ""
    return Attempt(
        started=now(),
        command=without_secrets(command),
        host=socket.gethostname(),
        commit=commit or None,
        pid=os.getpid(),
        device=device,
        slurm_job_id=os.environ.get(JOB_VARIABLE, job_id),
        slurm_job_gpus=os.environ.get("SLURM_JOB_GPUS"),
        cuda_visible_devices=os.environ.get("CUDA_VISIBLE_DEVICES"),
    )


def _git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing where there is no git or no repository."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    # `diff --no-index` exits with 1 when there is a difference.
    return done.stdout.decode(errors="surrogateescape") if done.returncode in (0, 1) else ""


def is_out_of_memory(error: BaseException) -> bool:
    return bool(_OUT_OF_MEMORY.search(first_line(error, longest=None)))


def cause_of_exception(error: BaseException, attempt: Attempt) -> str:
    return out_of_memory(attempt) if is_out_of_memory(error) else first_line(error)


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


def first_line(error: BaseException, longest: int | None = _LONGEST_CAUSE) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:longest]

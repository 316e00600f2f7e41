"""Writes that happen whole or not at all, and locks that die with their process."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hardpan.errors import HardpanError

_UNFINISHED = ".unfinished"


class WriteError(HardpanError):
    """A file could not be written. Whatever stood under its name is unchanged."""


class LockedError(HardpanError):
    """Another process holds the lock."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. When the block ends without an error, that file durably takes the place of `path`.

    The temporary name is hidden and ends in `.unfinished`, so no glob for real files finds what a killed writer
    leaves. Tell writers that guess a format from the suffix which one you want.
    """
    temporary = path.with_name(f".{path.name[:48]}.{secrets.token_hex(4)}{_UNFINISHED}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        _flush_to_disk(temporary)
        temporary.replace(path)
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {_reason(error)}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    # The rename is durable once the folder is flushed, which some network file systems do not offer.
    with suppress(OSError):
        _flush_to_disk(path.parent)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, with line ends exactly as they are in `text`."""
    write_bytes(path, text.encode("utf-8", errors="backslashreplace"))


def copy_file(source: Path, path: Path) -> None:
    with source.open("rb") as reader, replacing(path) as temporary, temporary.open("wb") as writer:
        shutil.copyfileobj(reader, writer)


def remove_unfinished(folder: Path, prefix: str) -> None:
    """Delete what killed writers left of files whose names start with `prefix`. The caller is their only writer."""
    for leftover in folder.glob(f".{prefix}*{_UNFINISHED}"):
        leftover.unlink(missing_ok=True)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _reason(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk or your quota is full"
    return (error.strerror or str(error)).lower()


@contextmanager
def locked(path: Path, *, wait: float, refusal: str) -> Iterator[None]:
    """Hold the lock at `path`. After `wait` seconds without it, raise `LockedError(refusal)`."""
    try:
        lock = FileLock(path)
        lock.acquire(timeout=wait, poll_interval=0.02)
    except Timeout:
        raise LockedError(refusal) from None
    except OSError as error:
        raise WriteError(f"Cannot write in {path.parent}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()

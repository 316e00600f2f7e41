"""File locks that the kernel releases when their holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hardpan.errors import HardpanError
from hardpan.formats.atomic import WriteError


class LockedError(HardpanError):
    """Another process holds the lock."""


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

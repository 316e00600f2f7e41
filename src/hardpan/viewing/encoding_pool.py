"""Turning saved trajectories into videos, several at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

from hardpan.errors import HardpanError
from hardpan.formats.trajectory import read_trajectory
from hardpan.viewing.frames import Film
from hardpan.viewing.video import Encoding, write_videos


@dataclass(frozen=True)
class Job:
    trajectory: Path
    stem: Path
    encodings: tuple[Encoding, ...]
    debug: bool
    width: int
    fps: int
    threads: int


def encode_all(jobs: Sequence[Job], workers: int) -> Iterator[list[Path] | HardpanError]:
    """Each job's files in turn, or its error: one that fails does not stop the others."""
    if min(workers, len(jobs)) <= 1:
        yield from map(_encode, jobs)
        return
    # A forked worker would inherit the simulator's threads and CUDA context. A spawned one never imports them.
    pool = ProcessPoolExecutor(min(workers, len(jobs)), mp_context=get_context("spawn"))
    try:
        yield from pool.map(_encode, jobs)
    except BrokenExecutor as error:
        raise HardpanError("An encoder was killed, perhaps for memory. Run again with fewer workers=.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _encode(job: Job) -> list[Path] | HardpanError:
    try:
        film = Film(read_trajectory(job.trajectory), debug=job.debug, width=job.width)
        return write_videos(film, job.stem, job.encodings, fps=job.fps, threads=job.threads)
    except HardpanError as error:
        return error

"""The queue of a host. It runs there under the system's `python3`, so it keeps to the standard library of Python 3.8.

No daemon runs. Each job has a supervisor, and whoever changes the queue starts the jobs that then fit. No pid is
stored: a job lives while its lock is held, and only its supervisor, whose child it is, ever signals it.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

JOB_VARIABLE, GPUS_VARIABLE = "HARDPAN_JOB_ID", "HARDPAN_GPUS"
GRACE = 60  # [s] for a job to save, between SIGTERM and SIGKILL
_LONGEST_WATCH = 20  # [s]
_TICK = 0.1  # [s]
_CPU = "cpu"  # the one place for jobs that take no GPU
_PR_SET_PDEATHSIG = 1


class Entry:
    """A submission in the queue.

    A point has `gpus`, how many it takes, and `sign`, a file that it writes once it works.
    It gains `devices` when it starts, and `ending` when it is over.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = json.loads((folder / "entry.json").read_text())
        self.points: list[dict[str, Any]] = self.data["points"]
        self.logs = Path(self.data["folder"], "logs")

    def running(self) -> list[dict[str, Any]]:
        return [point for point in self.points if "devices" in point and "ending" not in point]

    def save(self) -> None:
        _write_json(self.folder / "entry.json", self.data)
        if all("ending" in point for point in self.points):
            (self.folder / "job.sh").unlink(missing_ok=True)  # Its set-up lines may hold credentials.

    def notice_losses(self) -> None:
        rebooted = self.data["boot"] != _this_boot()
        for index, point in enumerate(self.points):
            if "ending" not in point and (rebooted or ("devices" in point and not self._is_alive(index))):
                point["ending"] = "reboot" if rebooted else "lost"

    def start(self, index: int, devices: list[str]) -> None:
        point = self.points[index]
        point.update(devices=devices, sign_before=_modified(point["sign"]))
        self.save()
        with (self.folder / f"{index}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            command = [sys.executable, "-I", str(self.folder / "agent.py"), str(index), str(lock.fileno())]
            nowhere: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.Popen(command, cwd="/", pass_fds=[lock.fileno()], start_new_session=True, **nowhere)

    def describe(self, index: int) -> dict[str, Any]:
        point = self.points[index]
        if "devices" not in point:
            phase = "queued"
        elif not (self.logs / f"{index}.ready").exists():
            phase = "setting up"
        elif _modified(point["sign"]) == point["sign_before"]:
            phase = "starting"
        else:
            phase = "working"
        gpus = [device for device in point.get("devices", ()) if device != _CPU]
        return {"phase": phase, "gpus": gpus, "ending": point.get("ending"), "cancelled": "cancelled" in point}

    def _is_alive(self, index: int) -> bool:
        with (self.folder / f"{index}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


def enqueue(name: str, script: str, **entry: Any) -> None:
    with _changing(_queue_folder()) as queue:
        (queue / name).mkdir()
        shutil.copyfile(Path(entry["folder"], "code/src/hardpan/runs/host/agent.py"), queue / name / "agent.py")
        (queue / name / "job.sh").write_text(script, encoding="utf-8")
        _write_json(queue / name / "entry.json", {**entry, "boot": _this_boot(), "queued": time.time()})


def array_id_of(name: str) -> str | None:
    with _changing(_queue_folder()) as queue:
        return next((file.parent.suffix[1:] for file in queue.glob(f"{name}.*/entry.json")), None)


def status(jobs: list[tuple[str, int]], other_than: Any = None) -> list[dict[str, Any] | None]:
    """For each job, what it is doing, or None if it is unknown. Waits a while for an answer `other_than` the last."""
    with _changing(_queue_folder()) as queue:
        pass
    deadline = time.monotonic() + _LONGEST_WATCH
    while True:
        entries = _entries(queue, jobs)
        answer = [entries[name].describe(index) if name in entries else None for name, index in jobs]
        if answer != other_than or time.monotonic() > deadline:
            return answer
        time.sleep(2 * _TICK)


def cancel(jobs: list[tuple[str, int]]) -> None:
    """Returns once they have saved, so that they can be started again at once."""
    with _changing(_queue_folder()) as queue:
        entries = _entries(queue, jobs)
        for name, index in jobs:
            if name in entries and "ending" not in (point := entries[name].points[index]):
                point.update(cancelled=True, **({} if "devices" in point else {"ending": "cancelled"}))
                with suppress(FileNotFoundError):
                    (entries[name].logs / f"{index}.cancelled").touch()
                (queue / name / f"{index}.stop").touch()
        for entry in entries.values():
            entry.save()
    deadline = time.monotonic() + GRACE + 10
    while time.monotonic() < deadline and any(job and job["ending"] is None for job in status(jobs)):
        time.sleep(2 * _TICK)


def supervise(folder: Path, index: int, lock: int) -> None:
    ending: int | str = "lost"
    try:
        ending = _run(Entry(folder), index, lock)
    finally:
        with _changing(folder.parent):
            entry = Entry(folder)
            entry.points[index]["ending"] = ending
            entry.save()


def _run(entry: Entry, index: int, lock: int) -> int:
    """The job's exit code, or the negative of the signal that killed it."""
    job_id, stop = f"{entry.data['array_id']}_{index}", entry.folder / f"{index}.stop"
    signal.signal(signal.SIGTERM, lambda *_: stop.touch())
    prctl = ctypes.CDLL(None).prctl
    with (entry.logs / f"{job_id}.log").open("a") as log:
        # Without its supervisor a job could not be cancelled, so it then saves and ends. Until then it holds the lock.
        job = subprocess.Popen(
            ["bash", "-l", str(entry.folder / "job.sh")],
            env={**os.environ, JOB_VARIABLE: job_id, GPUS_VARIABLE: ",".join(entry.describe(index)["gpus"])},
            cwd=Path.home(),
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    told = None
    # Until the job is reaped, no other process can get its pid or that of its group.
    while not os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if told is None and stop.exists():
            told = time.monotonic()
            os.killpg(job.pid, signal.SIGTERM)
        elif told is not None and time.monotonic() > told + GRACE:
            break
        time.sleep(_TICK)
    os.killpg(job.pid, signal.SIGKILL)  # What it leaves behind would hold on to the GPU.
    return job.wait()


@contextmanager
def _changing(queue: Path) -> Iterator[Path]:
    """Be the only writer, and afterwards start what fits."""
    queue.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (queue / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield queue
        unfinished = [Entry(file.parent) for file in queue.glob("*/job.sh") if file.with_name("entry.json").exists()]
        for entry in unfinished:
            before = json.dumps(entry.data)
            entry.notice_losses()
            if json.dumps(entry.data) != before:
                entry.save()
        _start_what_fits(sorted(unfinished, key=lambda entry: entry.data["queued"]))


def _start_what_fits(entries: list[Entry]) -> None:
    taken = {device for entry in entries for point in entry.running() for device in point["devices"]}
    for entry in entries:
        room = entry.data["max_parallel"] - len(entry.running())
        for index, point in enumerate(entry.points):
            if "devices" in point or "ending" in point or room <= 0:
                continue
            pool, count = (entry.data["gpus"], point["gpus"]) if point["gpus"] else ([_CPU], 1)
            free = [device for device in pool if device not in taken][:count]
            # One that waits keeps what is free, or small jobs could pass a large one for ever.
            taken.update(free)
            if len(free) == count:
                entry.start(index, free)
                room -= 1


def _entries(queue: Path, jobs: list[tuple[str, int]]) -> dict[str, Entry]:
    return {name: Entry(queue / name) for name in {name for name, _ in jobs} if (queue / name / "entry.json").exists()}


def _queue_folder() -> Path:
    """One for each machine, since several may share a home folder."""
    machine = _text("/etc/machine-id").strip() or socket.gethostname()
    return Path.home() / ".local/state/hardpan" / f"queue-{machine}"


def _this_boot() -> list[str]:
    """A container that restarts keeps the kernel's boot id, but its first process has a new start time."""
    return [_text("/proc/sys/kernel/random/boot_id"), *_text("/proc/1/stat").rpartition(")")[2].split()[19:20]]


def _text(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def _modified(path: str) -> int | None:
    return Path(path).stat().st_mtime_ns if Path(path).exists() else None


def _write_json(path: Path, data: Any) -> None:
    with path.with_suffix(".new").open("w") as file:
        json.dump(data, file)
        file.flush()
        os.fsync(file.fileno())
    path.with_suffix(".new").replace(path)


# Requests arrive as this source with a call appended, and without arguments.
if __name__ == "__main__" and sys.argv[1:]:
    supervise(Path(__file__).parent, int(sys.argv[1]), int(sys.argv[2]))

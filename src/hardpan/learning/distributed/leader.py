"""Rank 0: it starts the others unless a launcher has, and names the cause when one of them fails."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch.distributed as dist

from hardpan.config import Config
from hardpan.config.own_modules import ALLOW_VARIABLE, modules_named_by, require_allowed
from hardpan.errors import HardpanError
from hardpan.learning.distributed import meeting
from hardpan.learning.distributed.follower import LOST_CONTACT
from hardpan.learning.distributed.launchers import Place
from hardpan.learning.distributed.meeting import CONFIG, ENDING, FAILURE, READY, SYMPTOM
from hardpan.learning.distributed.ranks import ALONE
from hardpan.output import as_plain_data
from hardpan.runs.provenance import first_line
from hardpan.sim.runtime import resolve_device

_POLL = 0.1  # [s]
_GRACE = 5  # [s] for a process to end, once it has left the others


class Team:
    """The ranks of one training, as the first sees them. With `processes=1` it does nothing."""

    def __init__(self, cfg: Config, launched: Place | None) -> None:
        self.ranks = ALONE
        self.document: dict[str, Any] | None = None  # what a finished training returns, on every rank
        self._cfg, self._place = cfg, launched or Place(0, cfg.processes, 0, cfg.processes)
        self._store: dist.Store | None = None
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._group = contextlib.ExitStack()

    @contextlib.contextmanager
    def assembled(self) -> Iterator["Team"]:
        with contextlib.ExitStack() as held, self.disbanding():
            if self._place.count > 1:
                self._assemble(held)
            yield self

    @contextlib.contextmanager
    def disbanding(self) -> Iterator[None]:
        """The ranks part at the end of this block. If it has lost contact with one, its error says why."""
        try:
            with self._group:
                yield
        except Exception as error:
            if self._store is None:
                raise
            if self._place.launcher and threading.current_thread() is threading.main_thread():
                # The launcher now ends all ranks, and the run has yet to record the cause.
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
            if not meeting.is_lost_contact(error):
                raise
            cause, seen = self._await_cause(), self._posted(SYMPTOM) or f"Rank 0 saw: {first_line(error)}"
            raise HardpanError(cause or f"A rank was killed or cut off; the log may say which. {seen}") from error

    def _assemble(self, held: contextlib.ExitStack) -> None:
        if dist.is_initialized():
            raise HardpanError("Training makes its own process group. Leave out the call of init_process_group.")
        cfg = self._cfg.updated({"device": resolve_device(self._cfg).partition(":")[0]})
        self.ranks = meeting.ranks_at(self._place, cfg)
        if self._place.launcher:
            self._store = store = meeting.launchers_store(self._place)
            held.callback(lambda: store.set(ENDING, json.dumps(as_plain_data(self.document))))
        else:
            # A file in a private folder, so that nothing listens.
            path = str(Path(held.enter_context(tempfile.TemporaryDirectory(prefix="hardpan-ranks-")), "store"))
            self._store = store = dist.FileStore(path)
            held.callback(self._end_children)
            self._start_children(path)
        store.set(CONFIG, json.dumps(cfg.to_dict()))
        deadline = time.monotonic() + meeting.PATIENCE.total_seconds()
        while (ready := store.add(READY, 0)) < self._place.count - 1:
            if cause := self._cause():
                raise HardpanError(cause)
            if time.monotonic() > deadline:
                raise HardpanError(f"Only {ready + 1} of the {self._place.count} ranks have started.")
            time.sleep(_POLL)
        self._group.enter_context(meeting.process_group(store, self._place, self.ranks.device))
        self._group.enter_context(self._watching())

    def _start_children(self, store_path: str) -> None:
        modules = sorted(modules_named_by(self._cfg))
        if "__main__" in modules:
            raise HardpanError("The other processes cannot import terms from __main__. Move them into a module.")
        for module in modules:
            require_allowed(module)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), ALLOW_VARIABLE: ",".join(modules)}
        # They inherit this, so a signal to the whole job waits for their imports. Ctrl-C is for rank 0 alone.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2})
        try:
            for rank in range(1, self._place.count):
                command = [sys.executable, "-P", "-m", "hardpan.learning.distributed", store_path, str(rank)]
                self._children[rank] = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _end_children(self) -> None:
        """They hold nothing that is not saved."""
        for child in self._children.values():
            child.kill()
            child.communicate()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(10 * _POLL):
                if self._cause() or any(child.poll() for child in self._children.values()):
                    meeting.abort_group()
                    return

        watcher = threading.Thread(target=watch, name="hardpan-ranks", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _posted(self, key: str) -> str | None:
        with contextlib.suppress(dist.DistError):
            if self._store is not None and self._store.check([key]):
                return self._store.get(key).decode()
        return None

    def _cause(self) -> str | None:
        # In this order, since a rank says why before it exits.
        codes = {rank: child.poll() for rank, child in self._children.items()}
        if failure := self._posted(FAILURE):
            return failure
        for rank, code in codes.items():
            if code and code < 0:
                advice = " The system does that when memory runs short." if code == -signal.SIGKILL else ""
                return f"Rank {rank} was killed by {signal.Signals(-code).name}.{advice}"
            if code and code != LOST_CONTACT:
                return f"Rank {rank} exited with code {code}."
        return None

    def _await_cause(self) -> str | None:
        deadline = time.monotonic() + (_GRACE if self._children else 0)
        while not (cause := self._cause()) and time.monotonic() < deadline:
            time.sleep(_POLL)
        return cause

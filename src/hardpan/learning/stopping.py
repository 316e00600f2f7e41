"""Signals become a flag, so that training can finish its iteration and save."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

# Slurm sends SIGUSR2 ahead of the time limit, and SIGTERM when it cancels or pre-empts a job.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)


@dataclass
class StopRequest:
    signal_name: str | None = None
    """The first signal that arrived."""

    @property
    def requested(self) -> bool:
        return self.signal_name is not None

    @property
    def state(self) -> str:
        """The state of a run that stops on this request."""
        return "CANCELLED"

    @property
    def cause(self) -> str | None:
        return "Ctrl-C" if self.signal_name == "SIGINT" else self.signal_name

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Catch the signals inside this block. A second Ctrl-C interrupts at once."""
        is_main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, self._receive) for number in _SIGNALS if is_main}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self.requested:
            raise KeyboardInterrupt
        self.signal_name = self.signal_name or signal.Signals(number).name

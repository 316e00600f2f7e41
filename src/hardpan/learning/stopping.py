"""Stopping a run and going on with it: signals become a flag, and a resumed run keeps its recipe."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from hardpan.config import Config, differences
from hardpan.config.names import RECIPE
from hardpan.errors import HardpanError
from hardpan.runs.folder import Run
from hardpan.runs.scalars import ITERATION, SECONDS, read_rows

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


def check_resumable(run: Run, stored: Config, new: Config) -> None:
    """Budgets, devices and logging may change. The recipe may not, or the run's records would no longer describe it."""
    for key, (old, _) in differences(stored, new).items():
        if key.split(".")[0] in (*RECIPE, "smoke") and key not in ("task.name", "task.starts.cache"):
            raise HardpanError(
                f"{key}: a resumed run keeps its recipe, and {run.id} has {key}={old}. "
                f"To go on from its weights under another config, use init_from={run.id}"
            )
    # Whoever gives a budget that the run has passed means "so much more", and would see it end as if complete.
    for key, spent in _spent(run).items():
        budget = getattr(new, key)
        if budget not in (None, getattr(stored, key)) and budget < spent:
            raise HardpanError(
                f"{key}={budget:g} is the whole run's budget, and {run.id} has already spent {spent:.6g}. "
                f"For that much more, give {key}={spent + budget:.8g}"
            )


def _spent(run: Run) -> dict[str, float]:
    """Of each budget, by the last checkpoint."""
    iteration = max(run.checkpoints(), default=0)
    rows = [row for row in read_rows(run.metrics_path) if row[ITERATION] == iteration]
    seconds = rows[-1].get(SECONDS) if rows else None
    return {"max_iterations": iteration, "max_minutes": round((seconds or 0) / 60, 2)}

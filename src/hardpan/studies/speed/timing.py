"""Clocks, and figures with their spread."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

Figure = dict[str, Any]


def figure(values: Iterable[float]) -> Figure:
    listed = list(values)
    return {"median": statistics.median(listed), "low": min(listed), "high": max(listed), "values": listed}


def ratio(top: Figure, bottom: Figure) -> Figure:
    """Round by round, so that a slow spell of the machine weighs on both sides."""
    return figure(above / below for above, below in zip(top["values"], bottom["values"], strict=True))


class Stopwatch:
    """Adds up the wall time of calls. On a GPU it waits for their work."""

    def __init__(self, device: str) -> None:
        self.seconds, self._device = 0.0, device

    def _now(self) -> float:
        if self._device != "cpu":
            torch.cuda.synchronize(self._device)
        return time.perf_counter()

    def timing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            began = self._now()
            result = function(*arguments)
            self.seconds += self._now() - began
            return result

        return timed


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)

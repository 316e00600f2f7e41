"""Running kernels over all envs with no work but the launch: threads on a CPU, a graph on CUDA."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import warp as wp

from hardpan.runtime import compiling, torch_stream

_SMALLEST_SLICE = 128  # handing over fewer envs takes longer than stepping them


class Call(NamedTuple):
    """A kernel whose first parameter is the first env of its slice, and the rest of its arguments."""

    kernel: Any
    arguments: Sequence[Any]


@functools.cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Shared by all envs. A forked process inherits no threads, and so gets its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix="hardpan-sim")


def _borders(envs: int, threads: int) -> Iterator[int]:
    """Slices shrink towards the end, so that the threads finish together even where one core is slower or busy."""
    border = 0
    while threads > 1 and envs - border >= 2 * _SMALLEST_SLICE:
        yield border
        border += max((envs - border) * 2 // (3 * threads), _SMALLEST_SLICE)
    yield from (border, envs)


def _run(waiting: Iterator[list[Any]]) -> None:
    for launches in waiting:
        for launch in launches:
            launch.launch()


class Launcher:
    """Runs `calls` in order. Envs never affect each other, so a slice goes through all of them without waiting."""

    def __init__(self, calls: Sequence[Call], envs: int, device: str, threads: int) -> None:
        self._calls = calls  # recorded launches hold bare pointers into these arguments
        self._device = device
        for call in calls:
            with compiling(call.kernel.module.name):
                call.kernel.module.load(wp.get_device(device), block_dim=1 if device == "cpu" else 256)

        borders = _borders(envs, threads if device == "cpu" else 1)
        self._slices = [
            [wp.launch(kernel, end - first, [first, *rest], device=device, record_cmd=True) for kernel, rest in calls]
            for first, end in itertools.pairwise(borders)
        ]
        self._helpers = min(threads, len(self._slices)) - 1
        self._graph = None if device == "cpu" else self._capture()

    def _capture(self) -> Any:
        # torch's default stream cannot be captured, so record on Warp's and replay on torch's.
        # Arrays that Warp filled on its own stream must be ready by then.
        wp.synchronize_device(self._device)
        with wp.ScopedCapture(device=self._device, force_module_load=False) as capture:
            _run(iter(self._slices))
        return capture.graph

    def __call__(self) -> None:
        if self._graph is not None:
            wp.capture_launch(self._graph, stream=torch_stream(self._device))
            return
        # A CPU launch uses one thread, but releases the GIL.
        waiting = iter(self._slices)
        running = [_pool(self._helpers, os.getpid()).submit(_run, waiting) for _ in range(self._helpers)]
        try:
            _run(waiting)
        finally:
            for future in running:
                future.result()

"""Running kernels over all envs with no work but the launch: threads on a CPU, a graph on CUDA."""

import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import warp as wp

from hardpan.runtime import compiling, torch_stream

_MIN_ENVS_PER_THREAD = 128  # handing over fewer takes longer than stepping them


class Call(NamedTuple):
    """A kernel whose first parameter is the first env of its slice, and the rest of its arguments."""

    kernel: Any
    arguments: Sequence[Any]


@functools.cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Shared by all envs. A forked process inherits no threads, and so gets its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix="hardpan-sim")


class Launcher:
    """Runs `calls` in order. Envs never read each other, so a slice goes through all of them without waiting."""

    def __init__(self, calls: Sequence[Call], envs: int, device: str, threads: int) -> None:
        self._calls = calls  # recorded launches hold bare pointers into these arguments
        self._device = device
        for call in calls:
            with compiling(call.kernel.module.name):
                call.kernel.module.load(wp.get_device(device), block_dim=1 if device == "cpu" else 256)

        slices = max(1, min(threads, envs // _MIN_ENVS_PER_THREAD)) if device == "cpu" else 1
        borders = [envs * index // slices for index in range(slices + 1)]
        self._slices = [
            [wp.launch(kernel, end - first, [first, *rest], device=device, record_cmd=True) for kernel, rest in calls]
            for first, end in itertools.pairwise(borders)
        ]
        self._graph = None if device == "cpu" else self._capture()

    def _capture(self) -> Any:
        # torch's default stream cannot be captured, so record on Warp's and replay on torch's.
        # Arrays that Warp filled on its own stream must be ready by then.
        wp.synchronize_device(self._device)
        with wp.ScopedCapture(device=self._device, force_module_load=False) as capture:
            self._run_slice(0)
        return capture.graph

    def _run_slice(self, index: int) -> None:
        for launch in self._slices[index]:
            launch.launch()

    def __call__(self) -> None:
        if self._graph is not None:
            wp.capture_launch(self._graph, stream=torch_stream(self._device))
            return
        # A CPU launch uses one thread, but releases the GIL.
        others = range(1, len(self._slices))
        running = [_pool(len(others), os.getpid()).submit(self._run_slice, index) for index in others]
        try:
            self._run_slice(0)
        finally:
            for future in running:
                future.result()

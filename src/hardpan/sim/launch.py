"""Memory that torch and Warp share, and running kernels over it: threads on a CPU, a graph on CUDA."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
import warp as wp
from numpy.typing import NDArray
from torch import Tensor

from hardpan.sim.runtime import compiling, torch_stream

_SMALLEST_SLICE = 128  # handing over fewer envs takes longer than stepping them


class StructArray:
    """An array of Warp structs whose fields torch can read and write by name, as in `states["soil.cohesion"]`."""

    def __init__(self, struct: Any, shape: tuple[int, ...], device: str) -> None:
        self.dtype = np.dtype(struct.numpy_dtype())
        # Every field is four bytes wide. Integers hold them, so that copies and comparisons are exact.
        self.words = torch.zeros((*shape, self.dtype.itemsize // 4), dtype=torch.int32, device=device)
        self.warp = wp.array(ptr=self.words.data_ptr(), dtype=struct, shape=shape, device=device)
        self._views = self._views_of(self.dtype, self.words, prefix="")

    def __getitem__(self, field: str) -> Tensor:
        """A live view: it changes with the next step."""
        return self._views[field]

    def numpy(self) -> NDArray[np.void]:
        """A copy, as a structured array."""
        structs: NDArray[np.void] = self.words.cpu().numpy().copy().view(self.dtype)[..., 0]
        return structs

    @classmethod
    def _views_of(cls, dtype: np.dtype[Any], words: Tensor, prefix: str) -> dict[str, Tensor]:
        views: dict[str, Tensor] = {}
        for name, (field, offset, *_) in (dtype.fields or {}).items():
            part = words[..., offset // 4 : (offset + field.itemsize) // 4]
            if field.names:
                views |= cls._views_of(field, part, f"{prefix}{name}.")
            else:
                typed = part.view(torch.float32) if field.base.kind == "f" else part
                views[prefix + name] = typed if field.shape else typed[..., 0]
        return views


def shared(tensor: Tensor, dtype: Any = None) -> Any:
    """A Warp array on the tensor's memory."""
    return wp.from_torch(tensor, dtype=dtype, requires_grad=False)


class Call(NamedTuple):
    """A kernel whose first parameter is the first env of its slice, and the rest of its arguments."""

    kernel: Any
    arguments: Sequence[Any]


class Copies:
    """Copies of tensors that kernels write, for a caller to keep. The first dimension of each is the env.

    Given to a launcher on a CPU, it has each thread copy its own envs. Otherwise all would wait for one to copy.
    """

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self._tensors = list(tensors)
        self._made: dict[Tensor, Tensor] = {}
        self._arrays: list[tuple[NDArray[Any], NDArray[Any]]] = []

    def allocate(self) -> None:
        self._made = {tensor: torch.empty_like(tensor) for tensor in self._tensors}
        self._arrays = [(tensor.numpy(), copy.numpy()) for tensor, copy in self._made.items()]  # quicker to slice

    def fill(self, envs: slice) -> None:
        for array, copy in self._arrays:
            copy[envs] = array[envs]

    def take(self, tensor: Tensor) -> Tensor:
        return self._made.pop(tensor) if tensor in self._made else tensor.clone()

    def discard(self) -> None:
        """What was not taken would be out of date later."""
        self._made, self._arrays = {}, []


Work = Call | Copies


@functools.cache
def _load(module: Any, device: str) -> None:
    """Only once, since taking the lock costs more than recording a launch."""
    with compiling(module.name):
        module.load(wp.get_device(device), block_dim=1 if device == "cpu" else 256)


@functools.cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Shared by all envs. A forked process inherits no threads, and so gets its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix="hardpan-sim")


def _slices(first: int, end: int, shared: bool) -> Iterator[range]:
    """One thread's envs. Where others may take some over, the slices shrink, so that all finish together.

    Each costs a turn at the GIL, so they shrink to a quarter at a time.
    """
    while shared and (quarter := (end - first) // 4) >= _SMALLEST_SLICE:
        yield range(first, end - quarter)
        first = end - quarter
    yield range(first, end)


def _work(queues: Sequence[deque[list[Callable[[], None]]]], own: int) -> None:
    """A thread keeps to the envs that its core has cached, and then helps any that is slower or began late."""
    for take in (queues[own].popleft, *(queue.pop for queue in queues)):
        while True:
            try:
                launches = take()
            except IndexError:
                break
            for launch in launches:
                launch()


class Launcher:
    """Runs the calls in order, then the copies. Envs never affect each other, so no slice waits for another."""

    def __init__(self, work: Sequence[Work], envs: int, device: str, threads: int) -> None:
        threads = max(1, min(threads, envs // _SMALLEST_SLICE)) if device == "cpu" else 1
        # Recorded launches hold bare pointers into these arguments.
        self._calls = calls = [call for call in work if isinstance(call, Call)]
        in_slices = device == "cpu" and envs >= _SMALLEST_SLICE
        self._copies = [copies for copies in work if isinstance(copies, Copies) and in_slices]
        self._device = device
        for call in calls:
            _load(call.kernel.module, device)

        def record(part: range) -> list[Callable[[], None]]:
            launches = [
                wp.launch(kernel, len(part), [part.start, *rest], device=device, record_cmd=True).launch
                for kernel, rest in calls
            ]
            return launches + [functools.partial(copies.fill, slice(part.start, part.stop)) for copies in self._copies]

        borders = itertools.pairwise(envs * index // threads for index in range(threads + 1))
        self._by_thread = [[record(part) for part in _slices(first, end, threads > 1)] for first, end in borders]
        self._graph = None if device == "cpu" else self._capture()

    def _capture(self) -> Any:
        # torch's default stream cannot be captured, so record on Warp's and replay on torch's.
        # Arrays that Warp filled on its own stream must be ready by then.
        wp.synchronize_device(self._device)
        with wp.ScopedCapture(device=self._device, force_module_load=False) as capture:
            _work([deque(self._by_thread[0])], 0)
        return capture.graph

    def __call__(self) -> None:
        if self._graph is not None:
            # Unlike a kernel's launch, a graph's does not make its own device the current one.
            with wp.ScopedDevice(self._device):
                wp.capture_launch(self._graph, stream=torch_stream(self._device))
            return
        for copies in self._copies:
            copies.allocate()
        # A CPU launch uses one thread, but releases the GIL.
        queues = [deque(slices) for slices in self._by_thread]
        others = range(1, len(queues))
        running = [_pool(len(others), os.getpid()).submit(_work, queues, index) for index in others]
        try:
            _work(queues, 0)
        finally:
            for future in running:
                future.result()

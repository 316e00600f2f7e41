"""Starting Warp quietly, and choosing the device and thread count."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import torch
import warp as wp

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.output import warn
from hardpan.runs.host.agent import GPUS_VARIABLE

_MAX_AUTO_THREADS = 16  # more threads than this cost more in hand-overs than they save
_WARP_NEEDS = (
    "Warp's wheel on PyPI needs NVIDIA driver R580 or newer, and a GPU of sm_75 (Turing) or newer. "
    "For older ones, install its CUDA 12 wheel (warp_lang +cu12) from https://github.com/NVIDIA/warp/releases."
)

# For the modules of kernels that run in every step. Warp writes one operation a statement, which Clang would not fuse.
# No flag here may assume finite numbers or reorder sums: NaNs must be found, and `cosine_and_sine` rounds by adding.
_STEP_FLAGS = (
    "-ffp-contract=fast -fno-signed-zeros"
    " -mllvm=-inline-threshold=100000"  # a kernel that is not inlined unpacks all of its arguments for each env
    " -mllvm=-unroll-runtime=false"  # most loops run once or twice
)
STEP_OPTIONS = {"enable_backward": False, "cpu_compiler_flags": f"{wp.config.cpu_compiler_flags or ''} {_STEP_FLAGS}"}


@functools.cache
def start_warp() -> None:
    """Warp's banner and compile notes would land on stdout, and its cache folder may be read-only."""
    wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
    if not _is_writable(_kernel_cache()):
        wp.config.kernel_cache_dir = str(_private_kernel_cache())
    if torch.cuda.is_available():
        wp.init()
        return
    with _native_stderr_hidden():  # Warp warns of the missing CUDA driver, which is no news on a laptop
        wp.init()


@contextlib.contextmanager
def _native_stderr_hidden() -> Iterator[None]:
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def _kernel_cache() -> Path:
    chosen = wp.config.kernel_cache_dir or os.environ.get("WARP_CACHE_PATH")
    return Path(chosen or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warp")


def _private_kernel_cache() -> Path:
    """Compiled kernels are code, so a folder that another user could have prepared is not used."""
    folder = Path(tempfile.gettempdir()) / f"hardpan-kernels-{os.getuid()}"
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid == os.getuid():
            return folder
    return Path(tempfile.mkdtemp(prefix="hardpan-kernels-"))


def _is_writable(folder: Path) -> bool:
    versioned = folder if folder.name == wp.config.version else folder / wp.config.version
    try:
        versioned.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=versioned).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def compiling(module: str) -> Iterator[None]:
    """Jobs that start together on a cold cache take turns, so that one compiles and the others load."""
    start_warp()
    with contextlib.ExitStack() as held:
        # Some shared file systems have no locks, and another user's lock may not be ours to open.
        with contextlib.suppress(OSError, NotImplementedError):
            held.enter_context(filelock.FileLock(Path(wp.config.kernel_cache_dir) / f"{module}.lock"))
        yield


def torch_stream(device: torch.device | str) -> Any:
    """The stream on which a launch keeps its order with torch's work; None on a CPU."""
    return _as_warp_stream(torch.cuda.current_stream(device)) if torch.device(device).type == "cuda" else None


@functools.cache
def _as_warp_stream(stream: torch.cuda.Stream) -> Any:
    """Kept, since Warp registers a stream with each wrapper and forgets it when any of them is collected."""
    return wp.stream_from_torch(stream)


def resolve_device(cfg: Config) -> str:
    """`cpu` or `cuda:N`. Only `auto` may fall back to the CPU, and not inside a job that asked for a GPU."""
    if cfg.device == "cpu":
        return "cpu"
    if not cfg.soil_model.runs_on_cuda:
        if cfg.device != "auto":
            raise HardpanError(
                f"device={cfg.device}: soil_model={cfg.soil_model.name} runs only on a CPU. Give device=cpu."
            )
        return "cpu"
    index = int(cfg.device.partition(":")[2] or 0)
    if (problem := _why_unusable(index)) is None:
        return f"cuda:{index}"
    if cfg.device != "auto":
        raise HardpanError(f"device={cfg.device}: {problem} To run on the CPU, give device=cpu.")
    in_slurm = cfg.cluster.scheduler == "slurm" and cfg.cluster.gpus and "SLURM_JOB_ID" in os.environ
    if in_slurm or os.environ.get(GPUS_VARIABLE):
        raise HardpanError(
            f"This job asked for a GPU (cluster.gpus={cfg.cluster.gpus}), but {problem} "
            "To run on the CPU, give cluster.gpus=0."
        )
    if torch.cuda.is_available():
        _warn_once(f"Running on the CPU: {problem} Give device=cpu to silence this.")
    return "cpu"


_warn_once = functools.cache(warn)


def _why_unusable(index: int) -> str | None:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= count:
        build = "" if torch.version.cuda else f" Its build, {torch.__version__}, has no CUDA."
        return f"torch sees {count} CUDA devices, so no cuda:{index}.{build}"
    start_warp()
    if index >= wp.get_cuda_device_count():
        return f"torch sees cuda:{index}, and Warp does not. {_WARP_NEEDS}"
    # A GPU that is newer than all that Warp knows runs its PTX.
    if (arch := wp.get_cuda_device(index).arch) < min(wp.get_cuda_supported_archs(), default=0):
        return f"cuda:{index} is sm_{arch}, for which Warp cannot compile. {_WARP_NEEDS}"
    return None


def resolve_threads(threads: int | str) -> int:
    """`auto` counts the CPUs that this process was given, which under Slurm are fewer than the node's."""
    if isinstance(threads, int):
        return threads
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(usable, int(granted) if granted.isdigit() else usable, _MAX_AUTO_THREADS)

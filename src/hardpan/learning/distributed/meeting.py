"""How the ranks find each other, and which device and CPUs each takes."""

import contextlib
import functools
import itertools
import os
import socket
import sys
import traceback
from collections.abc import Iterator
from datetime import timedelta

import torch
import torch.distributed as dist

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.learning.distributed.launchers import Place
from hardpan.learning.distributed.ranks import Ranks
from hardpan.sim.runtime import resolve_threads

# The store's keys. Rank 0 sets the first and the last. The others count themselves in, and say why they failed.
CONFIG, READY, FAILURE, SYMPTOM, ENDING = "config", "ready", "failure", "symptom", "ending"
PATIENCE = timedelta(minutes=30)  # with a rank that lives and does not answer

_meetings = itertools.count()


def launchers_store(place: Place) -> dist.Store:
    """It outlasts a training, and under torchrun a restart, so each of those gets keys of its own."""
    restart = os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)
    return dist.PrefixStore(f"hardpan/{restart}/{next(_meetings)}", _connect(place))


@functools.cache
def _connect(place: Place) -> dist.Store:
    if place.launcher == "torchrun":
        store: dist.Store = next(dist.rendezvous("env://", timeout=PATIENCE))[0]
        return store
    host = "127.0.0.1" if place.local_count == place.count else os.environ["MASTER_ADDR"]
    # Steps that share a node must differ in it. The kernel hands out none of these ports by itself.
    step = 16 * int(os.environ["SLURM_JOB_ID"]) + int(os.environ["SLURM_STEP_ID"])
    port = int(os.environ.get("MASTER_PORT", 10_000 + step % 10_000))
    try:
        # By itself, the store would listen on every interface.
        listener = None if place.rank else socket.create_server((host, port)).detach()
    except OSError as error:
        advice = "Set MASTER_ADDR to an address of the first node, or MASTER_PORT to a free port."
        raise HardpanError(f"Rank 0 cannot listen at {host}:{port} ({error.strerror}). {advice}") from error
    return dist.TCPStore(
        host, port, is_master=not place.rank, timeout=PATIENCE, wait_for_workers=False, master_listen_fd=listener
    )


def ranks_at(place: Place, cfg: Config) -> Ranks:
    """`cfg.device` is `cpu` or `cuda`, as rank 0 has settled it for all."""
    if cfg.device == "cuda" and (gpus := torch.cuda.device_count()) < place.local_count:
        raise HardpanError(
            f"processes={place.count} needs {place.local_count} GPUs on {socket.gethostname()}, and torch sees {gpus}. "
            "Give fewer processes, or device=cpu."
        )
    threads = resolve_threads(cfg.threads)
    if cfg.threads == "auto" and place.launcher != "srun":  # which gives each task CPUs of its own
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        usable = min(usable, int(os.environ.get("SLURM_CPUS_PER_TASK", usable)))
        threads = min(threads, max(usable // place.local_count, 1))
    return Ranks(place.rank, place.count, "cpu" if cfg.device == "cpu" else f"cuda:{place.local_rank}", threads)


@contextlib.contextmanager
def process_group(store: dist.Store, place: Place, device: str) -> Iterator[None]:
    """Tensors on a GPU travel through NCCL, and all else through gloo."""
    with _on_loopback() if place.local_count == place.count else contextlib.nullcontext():
        if device != "cpu":
            torch.cuda.set_device(device)
        backend = "gloo" if device == "cpu" else "cpu:gloo,cuda:nccl"
        dist.init_process_group(backend, store=store, rank=place.rank, world_size=place.count, timeout=PATIENCE)
        try:
            yield
        except BaseException:
            abort_group()
            raise
        finally:
            dist.destroy_process_group()


def abort_group() -> None:
    """NCCL waits for a rank that is gone, even to shut down. gloo notices by itself."""
    if group := dist.group.WORLD:
        group.abort()


@contextlib.contextmanager
def _on_loopback() -> Iterator[None]:
    before = {name: os.environ.get(name) for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")}
    os.environ.update(dict.fromkeys(before, "lo0" if sys.platform == "darwin" else "lo"))
    try:
        yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})


def is_lost_contact(error: BaseException) -> bool:
    """Whether it only shows that another rank is gone. gloo raises a plain RuntimeError for that."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_collective = frame.f_globals["__name__"].startswith("torch.distributed")
    return isinstance(error, dist.DistError) or (isinstance(error, RuntimeError) and is_collective)

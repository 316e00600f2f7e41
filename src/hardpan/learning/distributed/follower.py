"""Every rank but the first: it takes its config from rank 0, trains in step with it, and writes nothing."""

import contextlib
import json
import logging
import signal
import socket
import traceback
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from hardpan.config import Config, config_from_dict
from hardpan.errors import HardpanError
from hardpan.learning.distributed import meeting
from hardpan.learning.distributed.launchers import Place
from hardpan.learning.distributed.meeting import CONFIG, ENDING, FAILURE, READY, SYMPTOM
from hardpan.learning.loop import follow_to_budget, trainer_for
from hardpan.learning.trainer import Diverged
from hardpan.output import LOG
from hardpan.runs.provenance import first_line
from hardpan.runs.tracking import StopRequest

LOST_CONTACT = 3  # the exit code of a rank that ends because another has
_LONGEST_BENCHMARK = timedelta(days=7)


def follow(place: Place) -> dict[str, Any] | None:
    """As a rank that a launcher started. Returns what rank 0 does, or None if that has stopped early or failed."""
    with _deferring_to_rank_0() as stop:
        store = meeting.launchers_store(place)
        _train(store, place, _config_in(store), stop)
    # A launcher gives the rest little time once one has ended, and rank 0 has yet to save and to benchmark.
    with stop.listening(), contextlib.suppress(dist.DistError):
        store.wait([ENDING], _LONGEST_BENCHMARK)
        document: dict[str, Any] | None = json.loads(store.get(ENDING))
        return document
    return None


def follow_to_exit(place: Place) -> int:
    """`follow` for a command line, of which rank 0 alone tells the outcome. Returns the exit code."""
    try:
        follow(place)
    except Exception as error:
        return _exit_code(error)
    return 0


def follow_as_child(store_path: str, rank: int) -> int:
    """As a rank that rank 0 started. Returns the exit code."""
    with _deferring_to_rank_0() as stop:
        store = dist.FileStore(store_path)
        cfg = _config_in(store)
        try:
            _train(store, Place(rank, cfg.processes, rank, cfg.processes), cfg, stop)
        except Exception as error:
            return _exit_code(error)
    return 0


def _config_in(store: dist.Store) -> Config:
    return config_from_dict(json.loads(store.get(CONFIG)))


@contextlib.contextmanager
def _deferring_to_rank_0() -> Iterator[StopRequest]:
    """What this rank would say, rank 0 says too. A signal to stop is passed on to it."""
    stop, level = StopRequest(), LOG.level
    LOG.setLevel(logging.CRITICAL)
    try:
        with stop.listening():
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGUSR2})
            yield stop
    finally:
        LOG.setLevel(level)


def _train(store: dist.Store, place: Place, cfg: Config, stop: StopRequest) -> None:
    # The cause is posted inside the group, since leaving that is what wakes rank 0.
    with contextlib.ExitStack() as group:
        try:
            ranks = meeting.ranks_at(place, cfg)
            store.add(READY, 1)
            group.enter_context(meeting.process_group(store, place, ranks.device))
            with contextlib.suppress(Diverged):  # every rank finds it, and rank 0 reports it
                follow_to_budget(trainer_for(cfg, None, ranks)[0], stop)
        except Exception as error:
            key = SYMPTOM if meeting.is_lost_contact(error) else FAILURE
            cause = str(error) if isinstance(error, HardpanError) else first_line(error)
            if key == FAILURE and not isinstance(error, HardpanError):
                traceback.print_exc()
            with contextlib.suppress(dist.DistError):  # the store may have gone with rank 0
                store.compare_set(key, "", f"Rank {place.rank} on {socket.gethostname()} failed: {cause}")
            raise


def _exit_code(error: Exception) -> int:
    return LOST_CONTACT if meeting.is_lost_contact(error) else 1

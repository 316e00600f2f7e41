"""What a training loop needs around it: the folder's lock, its state, scalars, ledger entry and signals."""

import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from types import FrameType
from typing import TYPE_CHECKING, Any

from hardpan.config import Config
from hardpan.errors import HardpanError, import_extra
from hardpan.output import warn
from hardpan.runs.folder import Run, state_change
from hardpan.runs.info import Attempt, RunInfo
from hardpan.runs.ledger.store import Ledger
from hardpan.runs.provenance import cause_of_exception, installed_versions, this_attempt
from hardpan.runs.scalars import ITERATION, Row, append_row, drop_rows_from, measured
from hardpan.runs.wandb_access import may_use_wandb
from hardpan.runs.wandb_mirror import WandbMirror
from hardpan.storage.atomic import remove_unfinished

if TYPE_CHECKING:
    from hardpan.runs.tensorboard_log import TensorboardLog


# [s] Some shared file systems lock on one node only. A run that logged this recently elsewhere counts as alive.
_HEARTBEAT = 60
# Slurm sends SIGUSR2 ahead of the time limit, and SIGTERM when it cancels or pre-empts a job.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)


@dataclass
class StopRequest:
    """Signals become a flag, so that training can finish its iteration and save."""

    signal_name: str | None = None  # the first that arrived

    @property
    def requested(self) -> bool:
        return self.signal_name is not None

    def fate(self) -> tuple[str, str | None]:
        """The state and the cause with which a run stops on this request."""
        return "CANCELLED", "Ctrl-C" if self.signal_name == "SIGINT" else self.signal_name

    @contextmanager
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


class Tracker:
    """Sends a row of scalars per iteration to `metrics.jsonl`, TensorBoard and W&B. None of them can stop training."""

    def __init__(self, run: Run, cfg: Config) -> None:
        self._run = run
        self._cfg = cfg
        self._tensorboard: TensorboardLog | None = None
        self._wandb: WandbMirror | None = None
        self._iteration: int | None = None
        self._warned = False
        self._ending: tuple[str, str | None] = ("COMPLETED", None)

    def log(self, iteration: int, scalars: Mapping[str, float | None]) -> None:
        """Record a completed iteration. None, NaN and infinity count as not measured."""
        numbers = {name: _as_number(value) for name, value in scalars.items()}
        row: Row = {ITERATION: iteration, **measured(numbers)}
        first, self._iteration = self._iteration is None, iteration
        try:
            if first:
                self._open(iteration)
            append_row(self._run.metrics_path, row)
            if self._tensorboard:
                self._tensorboard.write(row)
        except (OSError, HardpanError) as error:
            if not self._warned:
                warn(f"Training goes on, but scalars are being lost: {error}")
            self._warned = True

    def end_as(self, state: str, cause: str | None = None) -> None:
        """Choose the run's final state. It holds even if the block is then left through `sys.exit`."""
        self._ending = (state, cause)

    def _open(self, first_iteration: int) -> None:
        drop_rows_from(self._run.metrics_path, first_iteration)
        self._run.metrics_path.touch()
        if self._cfg.logger.tensorboard:
            from hardpan.runs.tensorboard_log import TensorboardLog

            self._tensorboard = TensorboardLog(self._run.path / "tensorboard", first_iteration)
        if self._cfg.smoke or not may_use_wandb(self._cfg.logger):
            return
        if find_spec("wandb"):
            self._wandb = WandbMirror(self._run, self._cfg)
        elif self._cfg.logger.name == "wandb":
            try:
                import_extra("wandb", "wandb")
            except HardpanError as error:
                warn(f"Training goes on without W&B. {error}")

    def _close(self, error: BaseException | None, attempt: Attempt) -> None:
        state, cause = self._ending
        if isinstance(error, KeyboardInterrupt):
            state, cause = "CANCELLED", "Ctrl-C"
        elif isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code and state == "COMPLETED"):
            state, cause = "FAILED", cause_of_exception(error, attempt)
        try:
            progress = {} if self._iteration is None else {"iteration": self._iteration}
            Ledger(self._cfg.ledger_dir).publish_or_warn(self._run.set_state(state, cause, **progress))
        except HardpanError as failure:
            warn(f"The run ended as {state}, which could not be recorded: {failure}")
        finally:
            if self._tensorboard:
                self._tensorboard.close()
            if self._wandb:
                self._wandb.close()


@contextmanager
def track(run: Run, cfg: Config, *, command: str, device: str) -> Iterator[Tracker]:
    """Train in `run`, new or resumed. It is RUNNING inside the block, and afterwards in the state that it ended in."""
    # `mode=status` takes the lock for an instant, to see whether anyone holds it.
    with run.training_lock(wait=1):
        attempt = this_attempt(command, device)
        _refuse_if_owned_elsewhere(run, attempt)
        remove_unfinished(run.path, "model_")
        run.save_config(cfg)
        Ledger(cfg.ledger_dir).publish_or_warn(run.edit(lambda info: _start(info, cfg, attempt)))
        tracker = Tracker(run, cfg)
        try:
            yield tracker
        except BaseException as error:
            tracker._close(error, attempt)
            raise
        tracker._close(None, attempt)


def _start(info: RunInfo, cfg: Config, attempt: Attempt) -> dict[str, Any]:
    # Resumed by hand, a run is no longer its old job's, and that job's end says nothing about it.
    job = info.job if info.job and info.job.job_id == attempt.slurm_job_id else None
    return state_change("RUNNING", None) | {
        "attempts": (*info.attempts, attempt),
        "device": attempt.device,
        "versions": installed_versions(),
        "max_iterations": cfg.max_iterations,
        "job": job and job.model_copy(update={"settled": False}),
    }


def _refuse_if_owned_elsewhere(run: Run, attempt: Attempt) -> None:
    info = run.info()
    if info.live and info.job and attempt.slurm_job_id is None:
        raise HardpanError(
            f"{run.id} is {info.state} as job {info.job.job_id}. If that job has ended, mode=status will notice; "
            f"to stop it, use mode=cancel runs=[{run.id}]"
        )
    if info.state == "RUNNING" and info.attempts and run.metrics_path.exists():
        last, silence = info.attempts[-1], time.time() - run.metrics_path.stat().st_mtime
        requeued = attempt.slurm_job_id is not None and attempt.slurm_job_id == last.slurm_job_id
        if last.host != attempt.host and silence < _HEARTBEAT and not requeued:
            raise HardpanError(
                f"{run.id} was training on {last.host} {silence:.0f} s ago. Stop it there, or try again in a minute."
            )


def _as_number(value: float | None) -> float | None:
    """Plain numbers stay as they are; numpy's and torch's become floats."""
    return value if value is None or type(value) is int else float(value)

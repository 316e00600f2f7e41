"""A trainer's life in a run: where it starts, when it saves and when it stops. All ranks go through it together."""

from collections.abc import Callable
from pathlib import Path

from hardpan.config import Config
from hardpan.errors import HardpanError
from hardpan.learning.distributed.ranks import ALONE, Ranks
from hardpan.learning.trainer import Diverged, Scalars, Trainer
from hardpan.policies.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from hardpan.policies.loading import load_policy
from hardpan.policies.trained import TrainedPolicy
from hardpan.runs.folder import Run
from hardpan.runs.scalars import Show
from hardpan.runs.tracking import StopRequest, Tracker


def trainer_for(cfg: Config, run: Run | None, ranks: Ranks = ALONE) -> tuple[Trainer, str | None]:
    """A trainer where the run's last checkpoint left off, and the name of the policy that it was seeded with."""
    checkpoint, parent = ranks.from_first((None, None) if ranks.rank else _starting_point(cfg, run))
    trainer = Trainer(cfg, ranks)
    if checkpoint and parent:
        trainer.start_from(parent, checkpoint)
    elif checkpoint:
        trainer.resume(checkpoint)
    return trainer, parent


def _starting_point(cfg: Config, run: Run | None) -> tuple[Checkpoint | None, str | None]:
    if run and (saved := run.checkpoints()):
        return read_checkpoint(saved[max(saved)]), None
    if not (reference := getattr(cfg.options, "init_from", None)):
        return None, None
    parent = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    if not isinstance(parent, TrainedPolicy):
        raise HardpanError(f"init_from={reference}: only a checkpoint has weights to start from.")
    return parent.checkpoint, parent.name


def train_to_budget(trainer: Trainer, run: Run, tracker: Tracker, stop: StopRequest, show: Show | None) -> Path:
    """As rank 0, until the budget is spent or a stop is requested. Returns the last checkpoint."""

    def latest() -> Path:
        return run.checkpoint_path(trainer.progress.iteration)

    def save() -> None:
        if trainer.ranks.from_first(not latest().exists()):
            write_checkpoint(latest(), trainer.checkpoint(run.id))

    def log(scalars: Scalars) -> None:
        tracker.log(trainer.progress.iteration, scalars)
        if show:
            show(trainer.progress.iteration, trainer.budget_used, scalars)

    try:
        _iterate(trainer, stop, log, save)
    except Diverged as error:
        raise HardpanError(f"{error} The last good checkpoint is {latest()}") from error
    return latest()


def follow_to_budget(trainer: Trainer, stop: StopRequest) -> None:
    """As any other rank, which hands its envs to rank 0 for each checkpoint."""

    def save() -> None:
        if trainer.ranks.from_first(False):
            trainer.checkpoint(run_id="")

    _iterate(trainer, stop, lambda scalars: None, save)


def _iterate(trainer: Trainer, stop: StopRequest, log: Callable[[Scalars], None], save: Callable[[], None]) -> None:
    while trainer.budget_used < 1:
        # A signal may reach one rank alone, or each in another iteration.
        if signal_name := next(filter(None, trainer.ranks.from_all(stop.signal_name)), None):
            stop.signal_name = signal_name
            break
        try:
            log(trainer.iterate())
        except Diverged:
            save()
            raise
        if trainer.progress.iteration % trainer.cfg.save_interval == 0:
            save()
    save()

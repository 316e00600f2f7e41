"""Train a policy, then benchmark its last checkpoint."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.closing_benchmark import closing_benchmark
from app.command import Command, Stopped, command_line, typed_folders
from app.progress import training_progress
from hardpan.config import Config, departures
from hardpan.config.modes.train import Options
from hardpan.errors import HardpanError
from hardpan.report.tables import say
from hardpan.runs.folder import Run, create_run, open_run
from hardpan.runs.resuming import check_resumable
from hardpan.runs.tracking import Tracker, track

if TYPE_CHECKING:
    from hardpan.learning.training import Trainer


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg = command.cfg
    existing = command.run_dir or options.resume
    folder = open_run(existing, cfg.output_root) if existing else None
    if folder and not command.run_dir:
        stored = folder.config()
        cfg = command.applied_to(stored).updated({"output_root": str(cfg.output_root), "json": cfg.json_output})
        check_resumable(folder, stored, cfg)
    if command.cfg.dry_run:
        changes = ", ".join(f"{key}={value}" for key, value in departures(cfg).items()) or "nothing"
        say(command.console, "The config is valid, and nothing was trained. --cfg job prints all of it.")
        say(command.console, f"Differs from the defaults: {changes}")
        return {"config": cfg.to_dict()}

    # All that can be refused happens before a new folder is made.
    trainer, parent = _trainer_for(cfg, folder)
    folder = folder or create_run(cfg, command=command.line, sweep=command.sweep, parent=parent)
    count = trainer.env.sim.threads
    threads = f", {count} thread{'s' * (count > 1)}" if trainer.env.device == "cpu" else ""
    say(command.console, f"Training {folder.id} on {trainer.env.device}{threads}, with {cfg.num_envs:,} envs.")

    with track(folder, cfg, command=command.line, device=trainer.env.device) as tracker:
        with command.stop.listening():
            checkpoint = _train(command, trainer, folder, tracker)
        progress = trainer.progress
        document = {
            "run_id": folder.id,
            "run_dir": folder.path,
            "checkpoint": checkpoint,
            "samples": progress.samples,
            "episodes": progress.episodes,
            "train_seconds": progress.seconds,
            "results": [],
        }
        if trainer.budget_used >= 1:
            say(command.console, f"{progress.samples:,} samples in {progress.seconds:.0f} s. Saved {checkpoint}")
            document["results"] = closing_benchmark(command, cfg, checkpoint)
            _suggest_next_commands(command, cfg, folder, progress.seconds)
            return document
        tracker.end_as(command.stop.state, command.stop.cause)
    raise Stopped(f"Saved {checkpoint.name}. Continue with resume={folder.id}", document)


def _trainer_for(cfg: Config, folder: Run | None) -> tuple["Trainer", str | None]:
    """A trainer where the folder's last checkpoint left off, and the name of the policy that it was seeded with."""
    from hardpan.learning.checkpoints import read_checkpoint
    from hardpan.learning.policies import load_policy
    from hardpan.learning.trained import TrainedPolicy
    from hardpan.learning.training import Trainer

    if folder and (saved := folder.checkpoints()):
        checkpoint = read_checkpoint(saved[max(saved)])
        trainer = Trainer(cfg)
        trainer.resume(checkpoint)
        return trainer, None
    if not (reference := getattr(cfg.options, "init_from", None)):
        return Trainer(cfg), None
    parent = load_policy(reference, cfg.output_root, cfg.ledger_dir)
    if not isinstance(parent, TrainedPolicy):
        raise HardpanError(f"init_from={reference}: only a checkpoint has weights to start from.")
    trainer = Trainer(cfg)
    trainer.start_from(parent)
    return trainer, parent.name


def _train(command: Command, trainer: "Trainer", folder: Run, tracker: Tracker) -> Path:
    """Iterate until the budget is spent or a stop is requested, and return the last checkpoint."""
    from hardpan.learning.checkpoints import write_checkpoint
    from hardpan.learning.training import Diverged

    def save() -> Path:
        path = folder.checkpoint_path(trainer.progress.iteration)
        if not path.exists():
            write_checkpoint(path, trainer.checkpoint(folder.id))
        return path

    with training_progress(command.console) as show:
        while trainer.budget_used < 1 and not command.stop.requested:
            try:
                scalars = trainer.iterate()
            except Diverged as error:
                raise HardpanError(f"{error} The last good checkpoint is {save()}") from error
            iteration = trainer.progress.iteration
            tracker.log(iteration, scalars)
            show(iteration, trainer.budget_used, scalars)
            if iteration % trainer.cfg.save_interval == 0:
                save()
    return save()


def _suggest_next_commands(command: Command, cfg: Config, folder: Run, seconds: float) -> None:
    folders = typed_folders(command.cfg)
    minutes = [f"max_minutes={2 * max(cfg.max_minutes, round(seconds / 60, 2)):g}"] if cfg.max_minutes else []
    suggestions = {
        "watch it dig": ["mode=play", f"policy={folder.id}"],
        "test its precision": ["mode=benchmark", "suite=leaderboard", f"policy={folder.id}"],
        "train on": [f"resume={folder.id}", f"max_iterations={2 * cfg.max_iterations}", *minutes],
    }
    say(command.console, "\nNext:")
    for purpose, words in suggestions.items():
        say(command.console, f"  {command_line(command.composer, [*words, *folders])}  # {purpose}")

"""Runs that hold real checkpoints of a network that never learned."""

from dataclasses import replace

from hardpan.learning.trainer import Trainer
from hardpan.policies.checkpoints import write_checkpoint
from tests.builders.runs import new_run


def untrained_run(folder, iterations, *overrides):
    """A run, under the folders that the `cli` fixture uses, with a checkpoint for each of `iterations`."""
    run = new_run(folder, "num_envs=16", "task.starts.count=64", *overrides)
    cfg = run.config()
    checkpoint = Trainer(cfg).checkpoint(run.id)
    for iteration in iterations:
        samples = iteration * cfg.num_envs * cfg.agent.steps_per_env
        write_checkpoint(run.checkpoint_path(iteration), replace(checkpoint, iteration=iteration, samples=samples))
    return run

"""The benchmark that ends a training run."""

from pathlib import Path

from app.benchmarking import Sitting, plan, play, publish, show_results
from app.command import Command
from hardpan.config import Config
from hardpan.config.keys import get_key
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.rubrics import SCOOP
from hardpan.report.tables import say

_SUITES = ("default", "hard_soil")
_KEPT = ("machine", "contract", "sim.substep", "sim.soil_backend", "device", "threads", "output_root", "ledger_dir")


def closing_benchmark(command: Command, cfg: Config, checkpoint: Path) -> list[Path]:
    """Print a checkpoint's held-out outcomes on normal and hard soil, and return the result files.

    `cfg` is the run's config. A benchmark that fails is reported and does not fail the run, whose work is saved.
    """
    say(command.console, "\nBenchmarking on episodes that training never saw.")
    try:
        sittings: list[Sitting] = []
        for exam in _exam_configs(command, cfg):
            sittings += plan(command, exam, [str(checkpoint)], list(exam.suite.cases))
        played = play(command, sittings, Batch.new(cfg.output_root, checkpoint.parent.name), SCOOP)
    except HardpanError as error:
        say(command.console, f"warning: the checkpoint was not benchmarked. {error}", "yellow")
        return []
    show_results(command, played)
    try:
        publish(command, played, leaderboard=not cfg.smoke)
        played.raise_if_any_failed()
    except HardpanError as error:
        say(command.console, f"warning: {error}", "yellow")
    return list(played.results)


def _exam_configs(command: Command, cfg: Config) -> list[Config]:
    """The run's own machine and contract, but its task as the task's file has it, whatever gates it trained on."""
    trained = cfg.to_dict()
    kept = {key: get_key(trained, key) for key in _KEPT} | {"task.starts.cache": cfg.task.starts.cache}
    kept["typed_keys"] = [key for key in cfg.typed_keys if key.partition(".")[0] == "contract"]
    base = ["mode=benchmark", f"task={cfg.choices['task']}", f"smoke={cfg.smoke}"]
    usual = [command.compose([*base, f"suite={suite}"]).updated(kept) for suite in _SUITES]
    if cfg.typed("suite") or cfg.suite != usual[0].suite:
        return [usual[0].updated({"suite": cfg.suite})]
    return usual

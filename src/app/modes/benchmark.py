"""`mode=benchmark`: a suite of cases under a pinned contract."""

from typing import Any

from app.benchmarking import plan, play, publish, show_results
from app.command import Command
from hardpan.config.modes.benchmark import Options
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.contracts import chosen_cases
from hardpan.evaluation.rubrics import load_rubric
from hardpan.report.tables import say
from hardpan.runs.references import select_runs


def run(command: Command, options: Options) -> dict[str, Any]:
    cfg = command.cfg
    references = [*filter(None, [options.policy]), *(options.policies or ())]
    if options.runs or options.sweep:
        references += [str(chosen.path) for chosen in select_runs(cfg.output_root, options.runs, options.sweep)]
    if not references:
        raise HardpanError(f"mode=benchmark needs policy=..., as in: mode=benchmark {options.example}")
    if cfg.label and len(references) > 1:
        raise HardpanError("label names one policy. Benchmark each with its own label into the same batch=DIR.")
    cases, rubric = chosen_cases(cfg, options.cases), load_rubric(options.rubric)

    sittings = plan(command, cfg, references, cases)
    if cfg.dry_run:
        for sitting in sittings:
            say(command.console, f"{sitting.name} would sit {sitting.exam.case['name']}")
        return {"batch_dir": None, "results": []}
    batch = Batch(options.batch.absolute()) if options.batch else Batch.new(cfg.output_root, sittings[0].name)
    played = play(command, sittings, batch, rubric)
    show_results(command, played)
    publish(command, played, leaderboard=options.leaderboard)
    played.raise_if_any_failed()
    return played.document()

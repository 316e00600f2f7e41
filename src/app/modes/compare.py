"""`mode=compare`: several policies on identical episodes, and their paired differences from the first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from app.benchmarking import plan, play, publish
from app.command import Command
from app.stored_results import chosen_results
from hardpan.analysis.comparison import Comparison
from hardpan.analysis.sittings import group_by_sitting
from hardpan.config.modes.compare import Options
from hardpan.errors import HardpanError
from hardpan.evaluation.batch import Batch
from hardpan.evaluation.common_checkpoint import pin_to_common_checkpoint
from hardpan.evaluation.contracts import chosen_cases
from hardpan.evaluation.rubrics import load_rubric
from hardpan.formats import markdown
from hardpan.formats.atomic import write_text
from hardpan.formats.result import Result
from hardpan.report.comparison_tables import comparison_tables
from hardpan.report.tables import say
from hardpan.runs.references import select_runs

# Stored results were made under their own exam, so no other key can apply to them.
_KEYS_FOR_STORED_RESULTS = ("mode", "results", "cases", "output_root", "ledger_dir", "json")


def run(command: Command, options: Options) -> dict[str, Any]:
    if options.results:
        return _show(command, Comparison(_stored(command, options.results, options.cases)))

    cfg, references = command.cfg, list(options.policies or ())
    if options.runs or options.sweep:
        references += [str(chosen.path) for chosen in select_runs(cfg.output_root, options.runs, options.sweep)]
    if len(references) < 2:
        raise HardpanError(f"mode=compare needs at least two policies, as in: mode=compare {options.example}")
    if any(reference.endswith(".json") for reference in references):
        raise HardpanError("policies: to compare result files, write results=[A,B].")
    cases, rubric = chosen_cases(cfg, options.cases), load_rubric(options.rubric)
    references, checkpoint = pin_to_common_checkpoint(references, cfg.output_root, options.checkpoint)
    if checkpoint is not None and options.checkpoint is None:
        say(command.console, f"Checkpoint {checkpoint} is the highest that all unpinned runs have.")

    sittings = plan(command, cfg, references, cases)
    batch = Batch(options.batch.absolute()) if options.batch else Batch.new(cfg.output_root, "compare")
    played = play(command, sittings, batch, rubric)
    document = played.document()
    by_policy = group_by_sitting(played.results.values())
    if not played.failures or _share_a_case(by_policy, len(references)):
        document |= _show(command, Comparison(by_policy), batch.folder / "comparison.md")
    publish(command, played, leaderboard=options.leaderboard)
    played.raise_if_any_failed()
    return document if checkpoint is None else document | {"checkpoint": checkpoint}


def _share_a_case(by_policy: Sequence[Sequence[Result]], policies: int) -> bool:
    sat = [{result["case"]["name"] for result in results} for results in by_policy]
    return len(sat) == policies and bool(set.intersection(*sat))


def _stored(command: Command, paths: Sequence[Path], cases: Sequence[str] | None) -> list[list[Result]]:
    for key in (key for key in command.cfg.typed_keys if key not in _KEYS_FOR_STORED_RESULTS):
        raise HardpanError(f"results= compares files as they are, so it does not use '{key}'.")
    return [sitting for path in paths for sitting in group_by_sitting(chosen_results(command.console, path, cases))]


def _show(command: Command, comparison: Comparison, page: Path | None = None) -> dict[str, Any]:
    tables, warnings = list(comparison_tables(comparison)), comparison.warnings()
    for table in tables:
        table.print(command.console)
    for warning in warnings:
        say(command.console, f"warning: {warning}", "yellow")
    if page:
        lines = ["# Comparison", "", *(f"Warning: {markdown.plain(warning)}\n" for warning in warnings)]
        write_text(page, "\n".join([*lines, *(line for table in tables for line in table.as_markdown(level=2))]))
    return comparison.to_dict()

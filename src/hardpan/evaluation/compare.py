"""`mode=compare`: policies of one age on identical episodes, and the tables of their differences."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hardpan.config import Config, differences
from hardpan.config.names import PLAIN_WORLD
from hardpan.errors import HardpanError
from hardpan.evaluation.benchmark import batch_for, named_policies, plan, play, publish
from hardpan.evaluation.comparison import Comparison, Difference
from hardpan.evaluation.metrics.summary import METRICS, NOT_MEASURED
from hardpan.evaluation.options import CompareOptions
from hardpan.evaluation.results import Result, chosen_results, group_by_policy
from hardpan.evaluation.scenario import Scenario
from hardpan.evaluation.tables import case_label
from hardpan.output import say, warn
from hardpan.runs.folder import Run, open_run
from hardpan.runs.jobs.remote import Unreachable, by_site, remote_checkpoints
from hardpan.storage.atomic import write_text
from hardpan.viewing import markdown
from hardpan.viewing.tables import Table

_CHANGE = ("Difference", "95% interval", "Reading")


def pin_to_common_checkpoint(
    references: Sequence[str], output_root: Path, iteration: int | None = None
) -> tuple[list[str], int | None]:
    """Pin each reference to a bare run to `iteration`, or else to the highest checkpoint that all of them have.

    Also returns that iteration; None if no reference was a bare run.
    """
    runs = {reference: run for reference in references if (run := _bare_run(reference, output_root))}
    if not runs:
        if iteration is not None:
            raise HardpanError(f"checkpoint={iteration}: none of these policies is a run that could be pinned to it.")
        return list(references), None
    if iteration is None:
        saved = _saved_iterations(list(runs.values()))
        iteration = max(set.intersection(*saved.values()), default=None)
        if iteration is None:
            held = "; ".join(f"{name} has {sorted(numbers)[-4:] or 'none'}" for name, numbers in saved.items())
            raise HardpanError(f"These runs have no checkpoint in common: {held}. Pin each one, as RUN@N.")
    return [f"{runs[name].path}@{iteration}" if name in runs else name for name in references], iteration


def _saved_iterations(runs: Sequence[Run]) -> dict[str, set[int]]:
    """A run on a remote cluster has those that lie there too. Loading one fetches it."""
    saved = {run.id: set(run.checkpoints()) for run in runs}
    for site, hosted in by_site(runs).items():
        try:
            there = remote_checkpoints(site, hosted)
        except Unreachable as error:
            raise Unreachable(f"{error} With checkpoint=N, one that is already here is used.") from error
        saved |= {name: saved[name] | set(numbers) for name, numbers in there.items()}
    return saved


def _bare_run(reference: str, output_root: Path) -> Run | None:
    try:
        return open_run(reference, output_root)
    except HardpanError:  # another kind of policy, or a mistake that loading it will name
        return None


def comparison_tables(comparison: Comparison) -> Iterator[Table]:
    yield _policies(comparison)
    yield _config(comparison)
    for case in comparison.cases:
        yield _paired(comparison, case)
    yield _over_seeds(comparison)


def _policies(comparison: Comparison) -> Table:
    results = next(iter(comparison.cases.values()))
    rows = []
    for number, recipe in enumerate(comparison.recipes, start=1):
        for member, seed in zip(recipe.members, recipe.seeds, strict=True):
            policy = results[member]["policy"]
            figures = (seed, policy.get("iteration"), policy.get("samples"))
            rows.append([policy["name"], str(number), *(NOT_MEASURED if n is None else f"{n:,}" for n in figures)])
    contract = results[0]["contract"]
    title = f"Policies under the contract {contract['name']} ({contract['hash'][:8]}), on identical episodes"
    return Table(title, ["Policy", "Recipe", "Seed", "Iteration", "Samples"], rows)


def _config(comparison: Comparison) -> Table:
    trained = [number for number, recipe in enumerate(comparison.recipes, start=1) if recipe.config is not None]
    rows = [[key, *map(json.dumps, values)] for key, values in comparison.config_differences().items()]
    header = ["Key", *(f"Recipe {number}" for number in trained)]
    return Table("Training keys that differ", header, rows, labels=len(header))


def _paired(comparison: Comparison, case: str) -> Table:
    results, rows = comparison.cases[case], []
    for key in comparison.shown_keys(case):
        metric = METRICS[key]
        for place, result in enumerate(results):
            change = _change(comparison.difference(case, place, key) if place else None)
            value = metric.show(result["summary"].get(key))
            rows.append(["" if place else metric.label, comparison.names[place], value, *change])
    title = f"{case_label(results[0])}: paired differences from {comparison.names[0]}, the headline first"
    return Table(title, ["Metric", "Policy", "Value", *_CHANGE], rows, labels=2)


def _over_seeds(comparison: Comparison) -> Table:
    rows = []
    for figure in comparison.recipe_figures():
        metric = METRICS[figure.key]
        for place, (mean, difference) in enumerate(zip(figure.means, figure.differences, strict=True)):
            names = ["", ""] if place else [case_label(comparison.cases[figure.case][0]), metric.label]
            value = [metric.show(mean.value), metric.show_interval(mean.low, mean.high)] if mean else [NOT_MEASURED, ""]
            seeds = len(comparison.recipes[place].members)
            rows.append([*names, str(place + 1), str(seeds), *value, *_change(difference)])
    header = ["Case", "Metric", "Recipe", "Seeds", "Mean", "95% interval", *_CHANGE]
    note = "Paired intervals speak of these checkpoints. These speak of the recipes, and need two seeds of each."
    return Table("Recipes, over their seeds", header, rows, note, labels=2)


def _change(difference: Difference | None) -> list[str]:
    if difference is None:
        return [""] * len(_CHANGE)
    metric = difference.metric
    interval = metric.show_interval(difference.low, difference.high, signed=True)
    return [metric.show(difference.value, signed=True), interval, difference.reading]


def run_compare(cfg: Config, options: CompareOptions) -> dict[str, Any]:
    if options.results:
        stored = [chosen_results(path, options.cases) for path in options.results]
        return _show(Comparison([own for results in stored for own in group_by_policy(results)]))

    references = named_policies(cfg, options)
    if len(references) < 2:
        raise HardpanError(f"mode=compare needs at least two policies, as in: mode=compare {options.example}")
    if any(reference.endswith(".json") for reference in references):
        raise HardpanError("policies: to compare result files, write results=[A,B].")
    references, checkpoint = pin_to_common_checkpoint(references, cfg.output_root, options.checkpoint)
    if checkpoint is not None and options.checkpoint is None:
        say(f"Checkpoint {checkpoint} is the highest that all unpinned runs have.")

    scenarios = plan(cfg, references)
    _require_one_benchmark(scenarios)
    batch = batch_for(cfg, "compare")
    played = play(scenarios, batch)
    document = played.document()
    by_policy = group_by_policy(played.results.values())
    if not played.failures or _share_a_case(by_policy, len(references)):
        document |= _show(Comparison(by_policy), batch.folder / "comparison.md")
    publish(cfg, played, leaderboard=options.leaderboard)
    played.raise_if_any_failed()
    return document if checkpoint is None else document | {"checkpoint": checkpoint}


def _share_a_case(by_policy: Sequence[Sequence[Result]], policies: int) -> bool:
    cases = [{result["case"]["name"] for result in results} for results in by_policy]
    return len(cases) == policies and bool(set.intersection(*cases))


def _require_one_benchmark(scenarios: Sequence[Scenario]) -> None:
    first = scenarios[0]
    if other := next((one for one in scenarios if one.contract["hash"] != first.contract["hash"]), None):
        sides = first.config, other.config
        if worlds := [group for group in PLAIN_WORLD if len({getattr(cfg, group).name for cfg in sides}) > 1]:
            machine = " and machine=NAME" if first.config.machine.name != other.config.machine.name else ""
            raise HardpanError(
                f"{first.name} and {other.name} differ in their {' and '.join(worlds)}. Name the world to compare them "
                f"in, with contract=field{machine}, or with {' '.join(f'{group}=NAME' for group in worlds)} "
                f"contract=NAME{machine}."
            )
        keys = [key for key in differences(first.contract, other.contract) if key != "hash"]
        raise HardpanError(
            f"{first.name} and {other.name} were made for different tasks or machines: {', '.join(keys[:4])} differ. "
            "Name those to compare them on, with task=NAME or machine=NAME."
        )
    if other := next((one for one in scenarios if one.config.suite != first.config.suite), None):
        raise HardpanError(
            f"{first.name} and {other.name} bring different suites ({first.config.suite.name}, "
            f"{other.config.suite.name}). Name the one to compare them on, with suite=NAME."
        )


def _show(comparison: Comparison, page: Path | None = None) -> dict[str, Any]:
    tables, warnings = list(comparison_tables(comparison)), comparison.warnings()
    for table in tables:
        say(table)
    for warning in warnings:
        warn(warning)
    if page:
        lines = ["# Comparison", "", *(f"Warning: {markdown.plain(warning)}\n" for warning in warnings)]
        write_text(page, "\n".join([*lines, *(line for table in tables for line in table.as_markdown(level=2))]))
    return comparison.to_dict()

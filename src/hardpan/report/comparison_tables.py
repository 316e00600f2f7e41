"""A comparison as tables."""

import json
from collections.abc import Iterator

from hardpan.analysis.catalogue import METRICS, NOT_MEASURED
from hardpan.analysis.comparison import Comparison
from hardpan.analysis.pairing import Difference
from hardpan.report.benchmark_tables import case_label
from hardpan.report.tables import Table

_CHANGE = ("Difference", "95% interval", "Reading")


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

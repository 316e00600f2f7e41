"""Differences between results that played the same episodes: of one pair, and of several policies from the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hardpan.config import differences, fingerprint
from hardpan.config.root import with_added_keys
from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.statistics import Estimate, mean, paired_rates, paired_ratios, unpaired_means
from hardpan.evaluation.metrics.summary import CATEGORIES, METRICS, Metric, applies
from hardpan.evaluation.results import UNHASHED, Episode, Result

# Shown for every case after its headline, so that a smoother policy is seen beside what it gave up.
KEY_METRICS = (
    "success_rate",
    "full_rate",
    "negative_rate",
    "in_soil_dwell_5cm",
    "in_soil_tau_applied_over_limit_step_share",
    "m3_per_hour",
    "action_rate_cost",
    "action_power_above_cutoff",
)
_FIELDS_NAMED = 3
_RUBRIC_KEYS = ("rubric_pass_rate", "score", "peak_score")


class BenchmarkMismatch(HardpanError):
    """Two results did not play the same benchmark."""


@dataclass(frozen=True)
class Difference:
    """The second result's figure less the first's, with its 95% interval."""

    metric: Metric
    value: float
    low: float | None
    high: float | None
    within_noise: bool

    @classmethod
    def of(cls, metric: Metric, found: Estimate) -> "Difference":
        found = metric.bounded(found, difference=True)
        return cls(metric, *found, within_noise=not found.excludes_zero)

    @property
    def better(self) -> bool:
        return not self.within_noise and self.metric.better == ("higher" if self.value > 0 else "lower")

    @property
    def worse(self) -> bool:
        return not self.within_noise and self.metric.better == ("lower" if self.value > 0 else "higher")

    @property
    def reading(self) -> str:
        if self.low is None:
            return "too few to tell"
        if self.within_noise:
            return "within noise"
        return "better" if self.better else "worse" if self.worse else "higher" if self.value > 0 else "lower"

    def to_dict(self) -> dict[str, Any]:
        return {
            "metric": self.metric.key,
            "difference": self.value,
            "interval": None if self.low is None else [self.low, self.high],
            "within_noise": self.within_noise,
            "reading": self.reading,
        }


def require_same_benchmark(first: Result, second: Result) -> None:
    """Refuse results whose contract or case differs, naming the fields that do."""
    for part in ("contract", "case"):
        if first[part]["hash"] == second[part]["hash"]:
            continue
        fields = list(_differing(part, first[part], second[part])) or [f"{part}.hash"]
        more = f", and {len(fields) - _FIELDS_NAMED} more" if len(fields) > _FIELDS_NAMED else ""
        raise BenchmarkMismatch(
            f"{first['policy']['name']} and {second['policy']['name']} played different {part}s, so their results "
            f"cannot be compared: {'; '.join(fields[:_FIELDS_NAMED])}{more}.\n"
            f"mode=compare policies=[P,Q] plays both on the same one."
        )


def paired_difference(first: Result, second: Result, key: str, category: str | None = None) -> Difference | None:
    """The second result less the first, over all episodes or those of one terrain category.

    None where either did not measure the metric, for peaks, and for scores that different rubrics gave.
    """
    require_same_benchmark(first, second)
    metric = METRICS[key]
    if metric.combine == "max" or (key in _RUBRIC_KEYS and first.get("rubric") != second.get("rubric")):
        return None
    return difference_over(metric, *_paired_episodes(first, second, category))


def difference_over(metric: Metric, first: Sequence[Episode], second: Sequence[Episode]) -> Difference | None:
    """The second episodes' figure less the first's. Both are in the same order."""
    before, after = metric.terms(first), metric.terms(second)
    if metric.combine != "rate":
        found = paired_ratios(before, after)
    else:
        both = (before[1] > 0) & (after[1] > 0)
        found = paired_rates(before[0][both], after[0][both]) if both.any() else None
    return None if found is None else Difference.of(metric, found)


def _paired_episodes(first: Result, second: Result, category: str | None) -> tuple[list[Episode], list[Episode]]:
    before, after = ({(e["env"], e["index"]): e for e in result["episodes"]} for result in (first, second))
    if before.keys() != after.keys():
        raise BenchmarkMismatch(
            f"The results of {first['policy']['name']} and {second['policy']['name']} hold different episodes "
            "under one contract, so one of the files was edited. Run its benchmark again."
        )
    chosen = [entry for entry, episode in before.items() if category is None or CATEGORIES[category](episode)]
    return [before[entry] for entry in chosen], [after[entry] for entry in chosen]


def _differing(path: str, first: Any, second: Any) -> Iterator[str]:
    if isinstance(first, dict) and isinstance(second, dict):
        for key in (key for key in first | second if key not in UNHASHED):
            yield from _differing(f"{path}.{key}", first.get(key), second.get(key))
    elif first != second:
        nested = isinstance(first, dict) or isinstance(second, dict)
        yield f"{path} is in only one of them" if nested else f"{path} is {first} and {second}"


@dataclass(frozen=True)
class Recipe:
    """Policies, by their place in the comparison, that were trained alike for equally long but for the seed.

    Fine-tunes count as alike when their parents are.
    """

    members: list[int]
    seeds: list[int | None]
    config: dict[str, Any] | None  # None for a policy that was not trained here


@dataclass(frozen=True)
class RecipeFigure:
    case: str
    key: str
    means: list[Estimate | None]  # for each recipe, over its seeds
    differences: list[Difference | None]  # of each recipe from the first; seeds are the units, so nothing is paired


class Comparison:
    def __init__(self, by_policy: Sequence[Sequence[Result]]) -> None:
        """Each entry holds one policy's results. Only cases that all of them played are compared."""
        if len(by_policy) < 2:
            raise HardpanError("A comparison needs at least two policies, as in: mode=compare policies=[P,Q]")
        self.names: list[str] = [results[0]["policy"]["name"] for results in by_policy]
        self.cases: dict[str, list[Result]] = {}
        for baseline in by_policy[0]:
            partners = [_partner(baseline, results) for results in by_policy[1:]]
            if all(partners):
                self.cases[baseline["case"]["name"]] = [baseline, *filter(None, partners)]
        if not self.cases:
            for results in by_policy[1:]:
                require_same_benchmark(by_policy[0][0], results[0])
            raise HardpanError("No case was played by all of these policies.")
        self.left_out = sorted(
            {result["case"]["name"] for results in by_policy for result in results if not self._compares(result)}
        )
        self._policies = [results[0]["policy"] for results in by_policy]
        self.recipes = _recipes([results[0] for results in by_policy])

    def shown_keys(self, case: str) -> list[str]:
        first = self.cases[case][0]
        return [key for key in dict.fromkeys([first["case"]["headline"], *KEY_METRICS]) if applies(key, first)]

    def difference(self, case: str, policy: int, key: str) -> Difference | None:
        return paired_difference(self.cases[case][0], self.cases[case][policy], key)

    def to_dict(self) -> dict[str, Any]:
        recipes = [
            {"policies": [self.names[member] for member in recipe.members], "seeds": recipe.seeds}
            for recipe in self.recipes
        ]
        over_seeds = [
            {"case": figure.case, "recipe": place, "mean": found.value} | difference.to_dict()
            for figure in self.recipe_figures()
            for place, (found, difference) in enumerate(zip(figure.means, figure.differences, strict=True))
            if found and difference
        ]
        iterations = {policy.get("iteration") for policy in self._policies} - {None}
        return {
            "checkpoint": iterations.pop() if len(iterations) == 1 else None,
            "policies": self.names,
            "out_of_distribution": [case for case, results in self.cases.items() if results[0]["out_of_distribution"]],
            "differences": list(self._all_differences()),
            "recipes": recipes,
            "recipe_differences": over_seeds,
            "config_differences": self.config_differences(),
            "warnings": self.warnings(),
        }

    def _all_differences(self) -> Iterator[dict[str, Any]]:
        for case, results in self.cases.items():
            for policy, result in enumerate(results[1:], start=1):
                for key in METRICS:
                    if found := self.difference(case, policy, key):
                        who = {"case": case, "baseline": self.names[0], "policy": self.names[policy]}
                        values = {"baseline_value": results[0]["summary"].get(key), "value": result["summary"].get(key)}
                        yield who | found.to_dict() | values

    def recipe_figures(self) -> Iterator[RecipeFigure]:
        """Nothing unless some recipe has several seeds."""
        if all(len(recipe.members) == 1 for recipe in self.recipes):
            return
        for case, results in self.cases.items():
            for key in self.shown_keys(case):
                values = [[results[run]["summary"].get(key) for run in recipe.members] for recipe in self.recipes]
                measured = [[value for value in seeds if value is not None] for seeds in values]
                metric, first = METRICS[key], measured[0]
                means = [metric.bounded(mean(seeds)) if seeds else None for seeds in measured]
                changes = [
                    Difference.of(metric, unpaired_means(first, seeds)) if first and seeds else None
                    for seeds in measured[1:]
                ]
                yield RecipeFigure(case, key, means, [None, *changes])

    def config_differences(self) -> dict[str, list[Any]]:
        """For each training key that differs, its value in each recipe that has a config."""
        configs = [recipe.config for recipe in self.recipes if recipe.config is not None]
        changes = [differences(configs[0], config) for config in configs]
        base = {key: old for change in changes for key, (old, _) in change.items()}
        return {key: [change.get(key, (old, old))[1] for change in changes] for key, old in base.items()}

    def warnings(self) -> list[str]:
        found = []
        samples = {policy["name"]: policy["samples"] for policy in self._policies if policy.get("samples")}
        if len(set(samples.values())) > 1:
            counts = ", ".join(f"{name} {count:,}" for name, count in samples.items())
            found.append(f"These checkpoints were trained on different numbers of samples: {counts}.")
        if self.left_out:
            found.append(f"Not every policy played these cases, so they are left out: {', '.join(self.left_out)}.")
        return found

    def _compares(self, result: Result) -> bool:
        return any(result["case"]["hash"] == results[0]["case"]["hash"] for results in self.cases.values())


def _partner(baseline: Result, results: Sequence[Result]) -> Result | None:
    """The result for the same case. One that only shares its name is refused."""
    for field in ("hash", "name"):
        for result in results:
            if result["case"][field] == baseline["case"][field]:
                require_same_benchmark(baseline, result)
                return result
    return None


def _recipes(results: Sequence[Result]) -> list[Recipe]:
    recipes: dict[object, Recipe] = {}
    seen = set()
    for place, result in enumerate(results):
        training = result.get("training") or {}
        config = with_added_keys(training["recipe"]) if training.get("recipe") else None
        seed, parent = training.get("seed"), training.get("parent") or {}
        start = {"init_from": parent["recipe"]} if parent else {}
        key: object = place if config is None else (fingerprint(config | start), result["policy"].get("iteration"))
        if (draw := (key, seed, parent.get("name"))) in seen:  # a repeat of a seed is no new evidence
            key = place
        seen.add(draw)
        recipe = recipes.setdefault(key, Recipe([], [], config))
        recipe.members.append(place)
        recipe.seeds.append(seed)
    return list(recipes.values())

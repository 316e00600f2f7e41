"""Differences between two results that played the same episodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hardpan.errors import HardpanError
from hardpan.evaluation.metrics.statistics import Estimate, paired_rates, paired_ratios
from hardpan.evaluation.metrics.summary import CATEGORIES, METRICS, Metric
from hardpan.evaluation.results import Episode, Result

# These describe a contract or a case and are no part of its hash.
UNHASHED = frozenset({"name", "hash", "headline"})

_FIELDS_NAMED = 3
_RUBRIC_KEYS = ("rubric_pass_rate", "score", "peak_score")


class BenchmarkMismatch(HardpanError):
    """Two results did not play the same benchmark."""


@dataclass(frozen=True)
class Difference:
    """The second result's figure less the first's, with its 95% interval."""

    metric: Metric
    estimate: Estimate

    @property
    def value(self) -> float:
        return self.estimate.value

    @property
    def low(self) -> float | None:
        return self.estimate.low

    @property
    def high(self) -> float | None:
        return self.estimate.high

    @property
    def within_noise(self) -> bool:
        return not self.estimate.excludes_zero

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
    before, after = (metric.terms(episodes) for episodes in _paired_episodes(first, second, category))
    if metric.combine != "rate":
        found = paired_ratios(before, after)
    else:
        both = (before[1] > 0) & (after[1] > 0)
        found = paired_rates(before[0][both], after[0][both]) if both.any() else None
    return None if found is None else Difference(metric, metric.bounded(found, difference=True))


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

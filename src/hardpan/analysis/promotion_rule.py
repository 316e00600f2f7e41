"""Whether a challenger's results beat a holder's."""

from collections.abc import Mapping
from dataclasses import dataclass

from hardpan.analysis.pairing import Difference, paired_difference
from hardpan.analysis.summary import CATEGORIES
from hardpan.formats.result import Result

DWELL = "in_soil_dwell_5cm"
OVER_LIMIT = "in_soil_tau_applied_over_limit_step_share"
GUARDED = ("success_rate", DWELL, "negative_rate", OVER_LIMIT)


@dataclass(frozen=True)
class Ruling:
    passed: bool
    reasons: tuple[str, ...]


def rule_on(holder: Mapping[str, Result], challenger: Mapping[str, Result]) -> Ruling:
    """Results are by case. The challenger must win a case's headline, and lose no guarded metric in distribution.

    Winning and losing both mean that the paired 95% interval excludes zero.
    """
    wins: list[str] = []
    others: list[str] = []
    losses: list[str] = []
    for case, result in challenger.items():
        headline = paired_difference(holder[case], result, result["case"]["headline"])
        if headline is None:
            others.append(f"{case}: the headline metric was not measured for both")
        else:
            (wins if headline.better else others).append(_describe(case, headline))
        if not result["out_of_distribution"]:
            losses += _losses(case, holder[case], result)
    if wins:
        return Ruling(not losses, tuple(dict.fromkeys([*losses, *wins])))
    verdict = "no headline metric beats the holder's beyond its paired interval"
    return Ruling(False, tuple(dict.fromkeys([verdict, *others, *losses])))


def _losses(case: str, holder: Result, challenger: Result) -> list[str]:
    losses = []
    for key in GUARDED:
        for category in (None, *CATEGORIES):
            difference = paired_difference(holder, challenger, key, category)
            if difference and difference.worse:
                losses.append(_describe(f"{case}, {category} episodes" if category else case, difference))
                if category is None:  # its categories would only repeat this
                    break
    return losses


def _describe(where: str, difference: Difference) -> str:
    metric = difference.metric
    interval = metric.show_interval(difference.low, difference.high, signed=True)
    return f"{where}: {metric.label} {metric.show(difference.value, signed=True)} {interval}, {difference.reading}"

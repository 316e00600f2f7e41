"""Whether a challenger's results beat those of the champion, the best checkpoint so far."""

from collections.abc import Mapping
from dataclasses import dataclass

from hardpan.evaluation.comparison import Difference, paired_difference
from hardpan.evaluation.metrics.summary import CATEGORIES, applies
from hardpan.evaluation.results import Result
from hardpan.runs.ledger.records import DWELL, OVER_LIMIT, CaseScore

GUARDED = ("success_rate", DWELL, "negative_rate", OVER_LIMIT)
_ALSO_RECORDED = ("full_rate", "finished_rmse_m", "action_rate_cost")


@dataclass(frozen=True)
class Ruling:
    passed: bool
    reasons: tuple[str, ...]


def rule_on(champion: Mapping[str, Result], challenger: Mapping[str, Result]) -> Ruling:
    """Results are by case. The challenger must win a case's headline, and lose no guarded metric in distribution.

    Winning and losing both mean that the paired 95% interval excludes zero.
    """
    wins: list[str] = []
    others: list[str] = []
    losses: list[str] = []
    for case, result in challenger.items():
        headline = paired_difference(champion[case], result, result["case"]["headline"])
        if headline is None:
            others.append(f"{case}: the headline metric was not measured for both")
        else:
            (wins if headline.better else others).append(_describe(case, headline))
        if not result["out_of_distribution"]:
            losses += _losses(case, champion[case], result)
    if wins:
        return Ruling(not losses, tuple(dict.fromkeys([*losses, *wins])))
    verdict = "no headline metric beats the champion's beyond its paired interval"
    return Ruling(False, tuple(dict.fromkeys([verdict, *others, *losses])))


def _losses(case: str, champion: Result, challenger: Result) -> list[str]:
    losses = []
    for key in (key for key in GUARDED if applies(key, challenger)):
        for category in (None, *CATEGORIES):
            difference = paired_difference(champion, challenger, key, category)
            if difference and difference.worse:
                losses.append(_describe(f"{case}, {category} episodes" if category else case, difference))
                if category is None:  # its categories would only repeat this
                    break
    return losses


def _describe(where: str, difference: Difference) -> str:
    metric = difference.metric
    interval = metric.show_interval(difference.low, difference.high, signed=True)
    return f"{where}: {metric.label} {metric.show(difference.value, signed=True)} {interval}, {difference.reading}"


def score_of(result: Result) -> CaseScore:
    summary, headline = result["summary"], result["case"]["headline"]
    more = [key for key in (*_ALSO_RECORDED, headline) if key not in GUARDED and summary.get(key) is not None]
    return CaseScore(
        name=result["case"]["name"],
        hash=result["case"]["hash"],
        out_of_distribution=result["out_of_distribution"],
        episodes=summary["episodes"],
        success_rate=summary["success_rate"],
        success_interval=summary["success_interval"],
        negative_rate=summary["negative_rate"],
        dwell=summary.get(DWELL),
        over_limit=summary.get(OVER_LIMIT),
        headline=headline,
        more={key: summary[key] for key in more},
    )

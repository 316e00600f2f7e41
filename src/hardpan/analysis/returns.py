"""What a policy earned on the audit's episodes, and whether a shortcut pays as well as digging."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardpan.config.names import SUCCESSES
from hardpan.formats.trajectory import Array

DIGGER = "scripted:dig"
# What each of digging's rivals does instead.
SHORTCUTS = {
    "scripted:idle": "idling",
    "scripted:scrape": "shallow scraping",
    "scripted:spill": "spilling",
    "early:crash": "ending early, by crashing at once",
    "early:abandon": "ending early, by crashing with a load",
    "early:token": "ending early, with a token scoop",
}


@dataclass(frozen=True)
class Earnings:
    """Each array has a row for each episode. Row n is the same episode for every policy."""

    policy: str
    terms: dict[str, Array]  # undiscounted returns
    discounted: Array
    seconds: Array
    outcomes: Array

    @property
    def total(self) -> Array:
        total: Array = np.sum(list(self.terms.values()), axis=0)
        return total

    @property
    def success_rate(self) -> float:
        return float(np.isin(self.outcomes, SUCCESSES).mean())

    def summary(self, digger: "Earnings") -> dict[str, Any]:
        beats = None if self is digger else float(np.mean(self.discounted >= digger.discounted))
        return {
            "terms": {name: float(returns.mean()) for name, returns in self.terms.items()},
            "total": float(self.total.mean()),
            "discounted": float(self.discounted.mean()),
            "seconds": float(self.seconds.mean()),
            "success_rate": self.success_rate,
            "outcomes": dict(Counter(self.outcomes.tolist()).most_common()),
            "beats_digging_share": beats,
        }


def shortcut_warning(rival: Earnings, digger: Earnings, margin: float) -> str | None:
    """The learner follows the discounted return, and curves show the plain one. Digging must lead in both."""
    returns = {"a discounted return": (rival.discounted, digger.discounted), "a return": (rival.total, digger.total)}
    for kind, (earned, dug) in ((kind, (own.mean(), other.mean())) for kind, (own, other) in returns.items()):
        if earned < dug - margin * abs(dug):
            continue
        leads = {name: rival.terms[name].mean() - digger.terms[name].mean() for name in rival.terms}
        term = max(leads, key=leads.__getitem__)
        cause = f" It gains most from '{term}' ({leads[term]:+.2f})." if leads[term] > 0 else ""
        how = "as well as" if earned >= dug else "almost as well as"
        return (
            f"{SHORTCUTS[rival.policy].capitalize()} ({rival.policy}) pays {how} digging: "
            f"{kind} of {earned:.2f} against {dug:.2f}.{cause}"
        )
    return None

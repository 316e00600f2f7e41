"""What a policy's loss on dug ground means, and what to do about it."""

import math
from dataclasses import dataclass
from typing import Literal

from hardpan.analysis.statistics import Estimate, wilson_interval
from hardpan.config import Config
from hardpan.formats.result import Result

NextStep = Literal["nothing", "bank_mix", "terrain_bank"]


@dataclass(frozen=True)
class Advice:
    loss: Estimate  # success on fresh ground less success on the bank
    next_step: NextStep
    reason: str


def advise(fresh: Result, dug: Result, scoring_entries: int, trained: Config | None, tolerated_loss: float) -> Advice:
    loss = _success_loss(fresh, dug, scoring_entries)
    points = f"{100 * loss.value:.1f} points"
    if round(loss.value, 9) < tolerated_loss:
        return Advice(loss, "nothing", f"It loses less than {100 * tolerated_loss:g} points on dug ground.")
    if not loss.excludes_zero:
        return Advice(loss, "nothing", f"Its loss of {points} on dug ground is within noise.")
    if trained is None or trained.terrain.bank_share is None:
        return Advice(loss, "bank_mix", f"It loses {points} on dug ground, and was not trained on a bank.")
    return Advice(loss, "terrain_bank", f"It loses {points} on dug ground, though tuned on {trained.terrain.name}.")


def _success_loss(fresh: Result, dug: Result, scoring_entries: int) -> Estimate:
    """The two cases play different ground, so the rates are unpaired: Newcombe's interval, from two of Wilson's.

    Episodes on one entry are alike, so the bank counts for no more trials than it has scoring entries.
    """
    before, after = (result["summary"]["success_rate"] for result in (fresh, dug))
    fresh_trials, dug_trials = fresh["summary"]["episodes"], min(dug["summary"]["episodes"], scoring_entries)
    before_low, before_high = wilson_interval(round(before * fresh_trials), fresh_trials)
    after_low, after_high = wilson_interval(round(after * dug_trials), dug_trials)
    loss = before - after
    below, above = (
        math.hypot(before - before_low, after_high - after),
        math.hypot(before_high - before, after - after_low),
    )
    return Estimate(loss, loss - below, loss + above)

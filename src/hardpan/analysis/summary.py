"""From episode records to a result's summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hardpan.analysis.catalogue import JOINT_METRICS, METRICS, Metric, for_joint
from hardpan.analysis.statistics import Estimate, ratio, wilson_interval
from hardpan.config.names import is_negative
from hardpan.formats.result import Episode

Summary = dict[str, Any]


def _cuts(part: str) -> Callable[[Episode], bool]:
    return lambda episode: bool(episode["trench_part"] == part)


CATEGORIES: dict[str, Callable[[Episode], bool]] = {
    "rbf": lambda episode: bool(episode["target_kind"] == "rbf"),
    "profile": lambda episode: bool(episode["target_kind"] == "profile"),
    "entry": _cuts("entry"),
    "exit": _cuts("exit"),
    "continuing": _cuts("continuing"),
    "partial_state": lambda episode: bool(episode["partial_state"]),
    "fresh_start": lambda episode: not episode["partial_state"],
}

# What is repeated for each terrain category and band of cohesion.
BRIEF_KEYS = (
    "success_rate",
    "full_rate",
    "negative_rate",
    "in_soil_dwell_5cm",
    "in_soil_abs_error_mean_m",
    "in_soil_cut_depth_mean_m",
    "sustainable_depth_m",
    "in_soil_tau_applied_over_limit_step_share",
)

# [Pa] Thirds of the usual range, then one band around each preset from the hard cap to asphalt.
_COHESION_EDGES = (0, 35e3, 70e3, 105e3, 150e3, 250e3, 350e3, 450e3, float("inf"))


def summarise(episodes: Sequence[Episode], outcomes: Sequence[str]) -> Summary:
    """`outcomes` are the task's terminations; each is counted, also when it never happened."""
    summary = _figures(episodes, outcomes, METRICS)
    members = {name: list(filter(belongs, episodes)) for name, belongs in CATEGORIES.items()}
    return summary | {
        "success_interval": summary["intervals"]["success_rate"],
        "negative_interval": summary["intervals"]["negative_rate"],
        "negative_masks": _negative_masks(episodes),
        "joints": {joint: _joint_figures(episodes, joint) for joint in episodes[0]["joints"]},
        "categories": {name: _figures(group, outcomes, BRIEF_KEYS) for name, group in members.items() if group},
        "cohesion_bands": _cohesion_bands(episodes, outcomes),
    }


def estimate(metric: Metric, episodes: Sequence[Episode]) -> Estimate | None:
    """The metric over these episodes, or None if none of them measured it."""
    if metric.combine == "max":
        values = [value for episode in episodes if (value := metric.of(episode)) is not None]
        return Estimate(max(values)) if values else None
    totals, weights = metric.terms(episodes)
    if metric.combine == "rate":
        hits, trials = int(totals.sum()), int(weights.sum())
        return Estimate(hits / trials, *wilson_interval(hits, trials)) if trials else None
    found = ratio(totals, weights)
    return found and metric.bounded(found)


def _figures(episodes: Sequence[Episode], outcomes: Sequence[str], keys: Iterable[str]) -> Summary:
    estimates = {key: estimate(METRICS[key], episodes) for key in keys}
    return {
        "episodes": len(episodes),
        "counts": dict.fromkeys(outcomes, 0) | Counter(episode["outcome"] for episode in episodes),
        **{key: found and found.value for key, found in estimates.items()},
        "intervals": {
            key: [found.low, found.high] if found and found.low is not None else None
            for key, found in estimates.items()
        },
    }


def _joint_figures(episodes: Sequence[Episode], joint: str) -> Summary:
    estimates = {key: estimate(for_joint(metric, joint), episodes) for key, metric in JOINT_METRICS.items()}
    return {key: found and found.value for key, found in estimates.items()}


def _negative_masks(episodes: Sequence[Episode]) -> Summary:
    """The outcome names only the first rule that fired; this shows the others."""
    fired = [[name for name in episode["masks"] if is_negative(name)] for episode in episodes]
    together = Counter("+".join(names) for names in fired if len(names) > 1)
    return {
        "fired": dict(Counter(name for names in fired for name in names).most_common()),
        "together": dict(together.most_common()),
        "together_rate": together.total() / len(episodes),
    }


def _cohesion_bands(episodes: Sequence[Episode], outcomes: Sequence[str]) -> list[Summary]:
    bands = []
    for low, high in pairwise(_COHESION_EDGES):
        if group := [episode for episode in episodes if low <= episode["soil"]["cohesion"] < high]:
            band = {
                "low": float(low),
                "high": high if np.isfinite(high) else None,
                "cohesion": float(np.mean([episode["soil"]["cohesion"] for episode in group])),
            }
            bands.append(band | _figures(group, outcomes, BRIEF_KEYS))
    return bands

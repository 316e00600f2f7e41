"""Every figure of a summary: what it is called, how episodes combine into it, and which way is better."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from hardpan.config.names import OutcomeKind
from hardpan.evaluation.metrics.statistics import Estimate, Values, ratio, wilson_interval
from hardpan.evaluation.results import Episode, Result, is_scoop, kind_of, scoops

Summary = dict[str, Any]
Topic = Literal["outcomes", "precision", "load", "productivity", "smoothness", "capability"]

NOT_MEASURED = "–"

# Stored in SI units, shown in those that people use: (factor, decimals, suffix).
_DISPLAY = {
    "share": (100, 1, "%"),
    "m": (100, 1, " cm"),
    "N": (1e-3, 1, " kN"),
    "Pa": (1e-3, 1, " kPa"),
    "W": (1e-3, 1, " kW"),
    "J/m³": (1e-3, 0, " kJ/m³"),
    "m³": (1, 3, " m³"),
    "m³/h": (1, 1, " m³/h"),
    "s": (1, 1, " s"),
    "ratio": (1, 2, ""),
    "": (1, 3, ""),
}

CATEGORIES: dict[str, Callable[[Episode], bool]] = {
    "rbf": lambda episode: episode["target_kind"] == "rbf",
    "profile": lambda episode: episode["target_kind"] == "profile",
    "entry": lambda episode: episode["trench_part"] == "entry",
    "exit": lambda episode: episode["trench_part"] == "exit",
    "continuing": lambda episode: episode["trench_part"] == "continuing",
    "partial_state": lambda episode: bool(episode["partial_state"]),
    "fresh_start": lambda episode: not episode["partial_state"],
}

# What is repeated for each terrain category and band of cohesion.
BRIEF_KEYS = (
    "success_rate",
    "full_rate",
    "negative_rate",
    "finished_rmse_m",
    "in_soil_dwell_5cm",
    "in_soil_abs_error_mean_m",
    "in_soil_cut_depth_mean_m",
    "sustainable_depth_m",
    "in_soil_tau_applied_over_limit_step_share",
)

# [Pa] Thirds of the usual range, then one band around each preset from the hard cap to asphalt.
_COHESION_EDGES = (0, 35e3, 70e3, 105e3, 150e3, 250e3, 350e3, 450e3, float("inf"))
_SOLVES = ("solves", "unconverged_solves")


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    unit: str
    topic: Topic
    better: Literal["higher", "lower"] | None = None
    # A rate counts episodes, a mean weighs them by `per`, a quotient divides two sums, and a max takes the worst.
    combine: Literal["rate", "mean", "quotient", "max"] = "mean"
    source: str | Callable[[Episode], float | None] | None = None  # the episodes' field, if it is not `key`
    per: str | None = None

    def of(self, episode: Episode) -> float | None:
        return self.source(episode) if callable(self.source) else episode.get(self.source or self.key)

    def terms(self, episodes: Sequence[Episode]) -> tuple[Values, Values]:
        """Each episode's part in the numerator and the denominator. Both are zero where nothing was measured."""
        values = np.array([self.of(episode) for episode in episodes], dtype=float)
        weights = np.array([episode.get(self.per) if self.per else 1 for episode in episodes], dtype=float)
        measured = np.isfinite(values) & np.isfinite(weights)
        totals = values if self.combine == "quotient" else values * weights
        return np.where(measured, totals, 0.0), np.where(measured, weights, 0.0)

    def bounded(self, found: Estimate, *, difference: bool = False) -> Estimate:
        """With its interval cut to what is possible: no metric can be negative, and no share can pass 1."""
        if found.low is None or found.high is None:
            return found
        highest = 1.0 if self.unit == "share" else np.inf
        return Estimate(found.value, max(found.low, -highest if difference else 0.0), min(found.high, highest))

    def show(self, value: float | None, *, signed: bool = False, unit: bool = True) -> str:
        if value is None:
            return NOT_MEASURED
        factor, decimals, suffix = _DISPLAY[self.unit]
        return f"{value * factor:{'+' if signed else ''}z.{decimals}f}{suffix if unit else ''}"

    def show_interval(self, low: float | None, high: float | None, *, signed: bool = False) -> str:
        if low is None or high is None:
            return NOT_MEASURED
        return f"[{self.show(low, signed=signed, unit=False)}, {self.show(high, signed=signed, unit=False)}]"


def _ended(key: str, label: str, kind: OutcomeKind, better: Literal["higher", "lower"] | None) -> Metric:
    return Metric(key, label, "share", "outcomes", better, "rate", lambda episode: kind_of(episode) == kind)


def _scooped(key: str, label: str, outcome: str, better: Literal["higher"] | None) -> Metric:
    def source(episode: Episode) -> bool | None:
        return episode["outcome"] == outcome if scoops(episode) else None

    return Metric(key, label, "share", "outcomes", better, "rate", source)


def _over_soil_steps(metric: Metric) -> Metric:
    return replace(metric, per="in_soil_step_count")


def _load(key: str, label: str, unit: str, better: Literal["lower"] | None = "lower") -> Metric:
    metric = Metric(key, label, unit, "load", better)
    return replace(metric, combine="max") if "_max" in key else _over_soil_steps(metric)


def _ever_over_limit(episode: Episode) -> float | None:
    share = episode.get("in_soil_tau_applied_over_limit_step_share")
    return None if share is None else share > 0


_TORQUES = (
    _load("in_soil_tau_preclip_step_mean", "Demanded torque", "ratio"),
    _load("in_soil_tau_preclip_max", "Peak demanded torque", "ratio"),
    _load("in_soil_tau_preclip_over_limit_step_share", "Demanded over limit", "share"),
    _load("in_soil_tau_sat_step_mean", "Applied torque", "ratio"),
    _load("in_soil_tau_sat_max", "Peak applied torque", "ratio"),
    _load("in_soil_tau_applied_over_limit_step_share", "Applied over limit", "share"),
)
_JOINT_POWER = _load("in_soil_joint_power_mean_w", "Joint power", "W", None)
_ACTION_STEP = Metric("action_step_p95", "95th-percentile step", "", "smoothness", "lower")

_ALL = (
    _ended("success_rate", "Success", "success", "higher"),
    _scooped("full_rate", "Full", "desired_full", "higher"),
    _scooped("close_rate", "Close", "desired_close", None),
    _ended("partial_rate", "Partial", "partial", None),
    _ended("time_out_rate", "Time-outs", "truncation", "lower"),
    _ended("negative_rate", "Negatives", "negative", "lower"),
    Metric("rubric_pass_rate", "Rubric passed", "share", "outcomes", "higher", "rate", "rubric_passed"),
    Metric("score", "Score", "ratio", "outcomes", "higher"),
    Metric("peak_score", "Peak score", "ratio", "outcomes", "higher"),
    Metric("fill_ratio", "Fill", "ratio", "outcomes"),
    Metric("finished_rmse_m", "Finished error", "m", "precision", "lower"),
    Metric("left_over_m", "Left over", "m", "precision", "lower"),
    Metric("over_dug_m", "Over-dug", "m", "precision", "lower"),
    _over_soil_steps(Metric("in_soil_dwell_5cm", "5 cm dwell", "share", "precision", "higher")),
    _over_soil_steps(Metric("in_soil_abs_error_mean_m", "Depth error", "m", "precision", "lower")),
    _over_soil_steps(Metric("in_soil_too_shallow_share", "Too shallow", "share", "precision", "lower")),
    _over_soil_steps(Metric("in_soil_too_deep_share", "Too deep", "share", "precision", "lower")),
    Metric("closest_approach_m", "Closest approach", "m", "precision", "lower"),
    Metric("best_from_above_m", "Best from above", "m", "precision", "lower"),
    Metric("best_in_soil_error_m", "Best in soil", "m", "precision", "lower"),
    Metric("overshoot_m", "Overshoot", "m", "precision", "lower"),
    Metric("penetration_m", "Penetration", "m", "precision"),
    *_TORQUES,
    Metric(
        "in_soil_tau_applied_over_limit_episode_rate",
        "Ever over limit",
        "share",
        "load",
        "lower",
        "rate",
        _ever_over_limit,
    ),
    _load("in_soil_force_mean_n", "Resisting force", "N", None),
    _load("in_soil_force_max_n", "Peak force", "N", None),
    _load("in_soil_power_mean_w", "Power on soil", "W", None),
    _load("in_soil_power_max_w", "Peak power", "W", None),
    _JOINT_POWER,
    Metric("m3_per_hour", "Productivity", "m³/h", "productivity", "higher", per="duration_s"),
    Metric("energy_j_per_m3", "Energy", "J/m³", "productivity", "lower", "quotient", "joint_work_j", "delivered_m3"),
    Metric("cut_volume_m3", "Soil cut", "m³", "productivity"),
    Metric("delivered_m3", "Soil delivered", "m³", "productivity"),
    Metric("duration_s", "Duration", "s", "productivity"),
    Metric("action_rate_cost", "Action-rate cost", "", "smoothness", "lower", per="steps"),
    _ACTION_STEP,
    Metric("action_power_above_cutoff", "Power above cut-off", "share", "smoothness", "lower"),
    Metric("target_depth_m", "Target depth", "m", "capability"),
    Metric("sustainable_depth_m", "Sustainable depth", "m", "capability"),
    Metric(
        "target_beyond_machine_rate", "Target too deep", "share", "capability", None, "rate", "target_beyond_machine"
    ),
    _over_soil_steps(Metric("in_soil_cut_depth_mean_m", "Cut depth", "m", "capability")),
    _over_soil_steps(Metric("cut_depth_share_of_sustainable", "Cut over sustainable", "ratio", "capability")),
)

METRICS = {metric.key: metric for metric in _ALL}
JOINT_METRICS = {metric.key: metric for metric in (*_TORQUES, _JOINT_POWER, _ACTION_STEP)}
ABOUT_BUCKETS = ("full_rate", "close_rate", "fill_ratio", "m3_per_hour", "energy_j_per_m3", "delivered_m3")
ABOUT_THE_STRETCH = ("finished_rmse_m", "left_over_m", "over_dug_m")
_ABOUT_THE_TARGET = {metric.key for metric in _ALL if metric.topic == "precision" and metric.key != "penetration_m"}
_ABOUT_THE_TARGET |= {"target_depth_m", "target_beyond_machine_rate"}


def on_topic(topic: Topic) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.topic == topic]


def applies(key: str, result: Result) -> bool:
    """Figures about buckets need a scoop. Those about the target need a scoop, or a case that is ranked by one."""
    if key in ABOUT_THE_STRETCH:
        return "stretch_end" in result["contract"]["gates"]
    on_target = key not in _ABOUT_THE_TARGET or result["case"]["headline"] in _ABOUT_THE_TARGET
    return is_scoop(result) or (key not in ABOUT_BUCKETS and on_target)


def unconverged_note(counted: Iterable[Mapping[str, Any]]) -> str:
    """Of summaries or episodes. It is empty for a soil model that does not iterate."""
    solves, unconverged = np.sum([[0, 0], *([one.get(key, 0) for key in _SOLVES] for one in counted)], axis=0)
    advice = " That leaves the soil too soft; raise soil_model.iterations." if unconverged else ""
    return f"{unconverged:,} of {solves:,} solves of the soil did not converge.{advice}" if solves else ""


def summarise(episodes: Sequence[Episode], kinds: Mapping[str, OutcomeKind]) -> Summary:
    """`kinds` are those of the task's outcomes. Each is counted, also when it never happened."""
    outcomes = list(kinds)
    summary = _figures(episodes, outcomes, METRICS)
    members = {name: list(filter(belongs, episodes)) for name, belongs in CATEGORIES.items()}
    return summary | {
        "success_interval": summary["intervals"]["success_rate"],
        "negative_interval": summary["intervals"]["negative_rate"],
        "negative_masks": _negative_masks(episodes, kinds),
        "joints": {joint: _joint_figures(episodes, joint) for joint in episodes[0]["joints"]},
        "categories": {name: _figures(group, outcomes, BRIEF_KEYS) for name, group in members.items() if group},
        "cohesion_bands": _cohesion_bands(episodes, outcomes),
        **{key: sum(one.get(key, 0) for one in episodes) for key in _SOLVES if any(key in one for one in episodes)},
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
    of_joint = [one["joints"][joint] | {"in_soil_step_count": one["in_soil_step_count"]} for one in episodes]
    estimates = {key: estimate(metric, of_joint) for key, metric in JOINT_METRICS.items()}
    return {key: found and found.value for key, found in estimates.items()}


def _negative_masks(episodes: Sequence[Episode], kinds: Mapping[str, OutcomeKind]) -> Summary:
    """The outcome names only the first rule that fired; this shows the others."""
    fired = [[name for name in episode["masks"] if kinds[name] == "negative"] for episode in episodes]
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

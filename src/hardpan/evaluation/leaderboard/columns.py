"""The page's tabs, and which figure of a summary each of their columns shows."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from hardpan.config.names import FINISHING_KINDS, JOINTS, SCOOP_OUTCOMES, OutcomeKind
from hardpan.evaluation.metrics.summary import CATEGORIES, JOINT_METRICS, METRICS, Metric, Summary, Topic, on_topic

_OVER_LIMIT = "in_soil_tau_applied_over_limit_step_share"


class Figure(NamedTuple):
    """A value and its 95% interval. None is what was not measured."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def figure(summary: Summary, key: str) -> Figure:
    low, high = (summary.get("intervals") or {}).get(key) or (None, None)
    return Figure(_finite(summary.get(key)), _finite(low), _finite(high))


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def cell(metric: Metric, shown: Figure, style: str) -> str:
    """A table cell. It holds numbers only, so nothing needs escaping; a template macro would be slower."""
    value, low, high = shown
    if value is None:
        return f'<td class="{style}">{metric.show(None)}</td>'
    interval = "" if low is None else f"{metric.show(low, unit=False)}–{metric.show(high, unit=False)}"
    return f'<td class="{style}" data-v="{value:.6g}">{metric.show(value, unit=False)} <small>{interval}</small></td>'


def unit_of(metric: Metric) -> str:
    return metric.show(0).removeprefix(metric.show(0, unit=False)).strip()


@dataclass(frozen=True, eq=False)
class Column:
    label: str
    metric: Metric
    part: tuple[str, str] | None = None
    """Such as ("joints", "J_BOOM"): the figure is that of a part of the summary, which a result may lack."""
    kind: OutcomeKind | None = None
    """Set if the figure is the share of episodes that ended in the outcome `label`."""

    @property
    def key(self) -> str:
        """Names the column in the page's address."""
        return f"{self.metric.key}.{self.part[1]}" if self.part else self.metric.key

    def read(self, summary: Summary) -> Figure:
        if self.kind:
            return Figure(summary["counts"][self.label] / summary["episodes"])
        if self.part:
            summary = summary.get(self.part[0], {}).get(self.part[1], {})
        return figure(summary, self.metric.key)


@dataclass(frozen=True)
class Tab:
    name: str
    title: str
    note: str
    views: dict[str, list[Column]]
    """Sets of columns, of which the reader sees one at a time."""


def _overall(*metrics: Metric | str) -> list[Column]:
    found = [METRICS[metric] if isinstance(metric, str) else metric for metric in metrics]
    return [Column(metric.label, metric) for metric in found]


def _by_category(*keys: str) -> dict[str, list[Column]]:
    names = {name: "RBF" if name == "rbf" else name.replace("_", " ").capitalize() for name in CATEGORIES}
    return {
        METRICS[key].label: [Column(label, METRICS[key], ("categories", name)) for name, label in names.items()]
        for key in keys
    }


def _by_joint(topic: Topic, *keys: str) -> list[Column]:
    metrics = [JOINT_METRICS[key] for key in keys] or [one for one in JOINT_METRICS.values() if one.topic == topic]
    return [
        Column(f"{metric.label}, {joint.rpartition('_')[2].lower()}", metric, ("joints", joint))
        for metric in metrics
        for joint in JOINTS
    ]


TABS = (
    Tab(
        "outcomes",
        "Outcomes",
        "How the episodes ended. The task decides which outcomes are successes, and which are negatives.",
        {
            "Outcomes": _overall(*on_topic("outcomes")),
            "Productivity": _overall(*on_topic("productivity")),
            "Each outcome": [],  # `task_columns` has the task's
        },
    ),
    Tab(
        "terrain",
        "Terrain categories",
        "The same episodes, split by the kind of target, the part of the trench and the start state.",
        _by_category("success_rate", "in_soil_dwell_5cm", "in_soil_abs_error_mean_m", "negative_rate"),
    ),
    Tab(
        "precision",
        "Precision",
        "From the edge's height above the target. Dwell is the share of in-soil steps within 5 cm of it.",
        {"Precision": _overall(*on_topic("precision"))},
    ),
    Tab(
        "load",
        "Load",
        "In the soil, as shares of each joint's limit. Demanded is the servo's request, applied what the joint gave.",
        {
            "Overall": _overall(*on_topic("load")),
            "Applied, by joint": _by_joint("load", "in_soil_tau_sat_step_mean", _OVER_LIMIT),
            "Demanded, by joint": _by_joint(
                "load", "in_soil_tau_preclip_step_mean", "in_soil_tau_preclip_over_limit_step_share"
            ),
        },
    ),
    Tab(
        "smoothness",
        "Smoothness",
        "How abruptly the actions change. Standing still is smooth, so success stands beside it.",
        {"Smoothness": _overall("success_rate", *on_topic("smoothness")) + _by_joint("smoothness")},
    ),
    Tab(
        "hard-soil",
        "Hard soil",
        "Sustainable depth is the deepest cut that the machine can keep up: no policy tracks a deeper target.",
        {"Hard soil": _overall(*on_topic("capability"), "in_soil_abs_error_mean_m", _OVER_LIMIT, "negative_rate")},
    ),
)


@cache
def task_columns(kinds: tuple[tuple[str, OutcomeKind], ...]) -> dict[str, list[tuple[int, Column]]]:
    """By tab, the columns of a task with these outcomes, each after the number of its view."""

    def outcome(name: str, kind: OutcomeKind) -> Column:
        metric = Metric(f"outcome.{name}", name, "share", "outcomes", "higher" if kind in FINISHING_KINDS else "lower")
        return Column(name, metric, kind=kind)

    unused = "" if any(kind == "partial" for _, kind in kinds) else "partial_rate"
    columns = {
        tab.name: [
            (view, column)
            for view, in_view in enumerate(tab.views.values())
            for column in in_view
            if column.metric.key != unused
        ]
        for tab in TABS
    }
    goals = [(name, kind) for name, kind in kinds if kind in FINISHING_KINDS and name not in SCOOP_OUTCOMES]
    columns["outcomes"][1:1] = [(0, outcome(*goal)) for goal in goals]
    columns["outcomes"] += [(2, outcome(*end)) for end in sorted(kinds, key=lambda end: end[1] not in FINISHING_KINDS)]
    return columns

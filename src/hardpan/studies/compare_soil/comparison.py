"""The figures of several soil models over the episodes that all of them played, and their paired differences."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from matplotlib.ticker import MaxNLocator

from hardpan.evaluation.comparison import Difference, difference_over
from hardpan.evaluation.metrics.measures import storable
from hardpan.evaluation.metrics.summary import METRICS, Metric, applies, estimate
from hardpan.evaluation.results import Episode, Result
from hardpan.studies.compare_soil.stroke import Stroke, soil_figures
from hardpan.viewing.trajectory import Trajectory

_OF_THE_POLICY = (
    *("success_rate", "negative_rate", "fill_ratio", "duration_s"),
    *("cut_volume_m3", "in_soil_abs_error_mean_m", "in_soil_force_mean_n"),
)
DRAFT = Metric("draft_pa", "Draft over the cut's section", "Pa", "load", None, "quotient", "draft_work_j", "swept_m3")
OF_THE_SOIL = (
    Metric("work_j_per_m3", "Work for each m³ cut", "J/m³", "load", None, "quotient", "soil_work_j", "cut_volume_m3"),
    DRAFT,
    Metric("kept_ratio", "Kept over swept", "ratio", "productivity", None, "quotient", "gained_m3", "swept_m3"),
)
APART = Metric("ground_apart_m", "Apart from the first model's", "m", "precision")
OF_THE_GROUND = (
    Metric("lowered_m3", "Lowered", "m³", "productivity"),
    Metric("raised_m3", "Raised", "m³", "productivity"),
    APART,
)
_BANDS = 6


@dataclass(frozen=True)
class Played:
    """What one model has finished, by the episode's number."""

    result: Result
    trajectories: dict[int, Trajectory]


class SoilComparison:
    """The first model is the baseline. Each list holds the episodes `numbers`."""

    def __init__(self, played: Mapping[str, Played]) -> None:
        self.names, first = list(played), next(iter(played.values()))
        self.numbers = [n for n in sorted(first.trajectories) if all(n in one.trajectories for one in played.values())]
        self.trajectories = {name: [one.trajectories[n] for n in self.numbers] for name, one in played.items()}
        self.strokes = {name: list(map(Stroke.of, own)) for name, own in self.trajectories.items()}
        self.episodes: dict[str, list[Episode]] = {}
        for name, one in played.items():
            records = {record["env"]: record for record in one.result["episodes"]}
            figures = {n: storable(soil_figures(one.trajectories[n], first.trajectories[n])) for n in self.numbers}
            self.episodes[name] = [records[n] | figures[n] for n in self.numbers]
        # A soil is not better for being easier.
        self.of_the_policy = [replace(METRICS[k], better=None) for k in _OF_THE_POLICY if applies(k, first.result)]

    def difference(self, metric: Metric, name: str) -> Difference | None:
        baseline = self.names[0]
        return None if name == baseline else difference_over(metric, self.episodes[baseline], self.episodes[name])

    def counts(self, name: str) -> dict[str, int]:
        return dict(Counter(episode["outcome"] for episode in self.episodes[name]).most_common())

    def force_by(self, measure: Literal["depth", "fill"]) -> Iterator[dict[str, Any]]:
        """In bands. Each counts only the episodes in which every model cut within it, so all have the same soils."""
        most = max(getattr(stroke, measure).max(initial=0) for own in self.strokes.values() for stroke in own)
        edges = MaxNLocator(_BANDS, steps=[1, 2, 2.5, 5, 10]).tick_values(0, 1.001 * most) if most else []
        width = self.trajectories[self.names[0]][0].setting.machine.bucket.width
        for low, high in pairwise(map(float, edges)):
            means = np.array([[one.means_where(measure, low, high) for one in own] for own in self.strokes.values()])
            if (shared := np.isfinite(means).all(axis=(0, 2))).any():
                rows = zip(self.names, means[:, shared].mean(axis=1).tolist(), strict=True)
                models = {
                    name: {"depth_m": depth, "draft_n": draft, "upward_n": upward, "draft_pa": draft / (depth * width)}
                    for name, (depth, draft, upward) in rows
                }
                yield storable({"from": low, "to": high, "episodes": int(shared.sum()), "models": models})

    def to_dict(self) -> dict[str, Any]:
        bands = {"force_by_depth": list(self.force_by("depth")), "force_by_fill": list(self.force_by("fill"))}
        return {"episodes": len(self.numbers), "models": {name: self._model(name) for name in self.names}, **bands}

    def _model(self, name: str) -> dict[str, Any]:
        metrics = (*self.of_the_policy, *OF_THE_SOIL, *OF_THE_GROUND)
        found = {metric.key: estimate(metric, self.episodes[name]) for metric in metrics}
        intervals = {key: [one.low, one.high] if one and one.low is not None else None for key, one in found.items()}
        return {
            "counts": self.counts(name),
            **{key: one and one.value for key, one in found.items()},
            "success_interval": intervals["success_rate"],
            "intervals": intervals,
            "differences": [change.to_dict() for metric in metrics if (change := self.difference(metric, name))],
            "by_episode": [
                {"episode": number, "outcome": episode["outcome"], "soil": episode["soil"]}
                | {metric.key: value_of(metric, episode) for metric in metrics if metric.combine != "rate"}
                for number, episode in zip(self.numbers, self.episodes[name], strict=True)
            ],
        }


def value_of(metric: Metric, episode: Episode) -> float | None:
    found = estimate(metric, [episode])
    return found.value if found else None

"""A readiness audit's summaries, from its tables. What was not measured, or has no meaning, is None.

An episode's crossing step is its first yes. A signal's boundary error is its crossing step less the label's, where both
cross. An episode has a single switch if it turns to yes once and stays, and a reversion if it falls back.

Readiness is the first moment for a success, not for a full bucket. So a large negative fill gain at offset 0 says that
the policy was right to dig on.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from hardpan.config.names import OutcomeKind, usual_kind
from hardpan.evaluation.diagnosis import typical
from hardpan.studies.readiness.files import INTERVENTIONS, LABELS, SIGNALS, AuditTables, Columns

Labels = NDArray[np.bool_]
Scores = NDArray[np.float64]
Summary = dict[str, Any]

GAINS = ("success_gain", "fill_gain", "seconds_saved", "return_gain")


def auroc(labels: Labels, scores: Scores) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    if not _has_both_classes(labels):
        return None
    wins = mannwhitneyu(scores[labels], scores[~labels], method="asymptotic").statistic
    return float(wins / (labels.sum() * (~labels).sum()))


def auprc(labels: Labels, scores: Scores) -> float | None:
    """Average precision: a sum over steps in recall, since straight lines between them would flatter."""
    if not _has_both_classes(labels):
        return None
    _, hits, false_alarms = _counts_by_threshold(labels, scores)
    return float(np.sum(np.diff(hits, prepend=0) * hits / (hits + false_alarms)) / hits[-1])


def f1(labels: Labels, predictions: Labels) -> float | None:
    if not _has_both_classes(labels):
        return None
    return float(2 * np.sum(labels & predictions) / (labels.sum() + predictions.sum()))


def best_threshold(labels: Labels, scores: Scores) -> float | None:
    """The score from which a yes gives the highest F1."""
    if not _has_both_classes(labels):
        return None
    thresholds, hits, false_alarms = _counts_by_threshold(labels, scores)
    return float(thresholds[np.argmax(hits / (hits + false_alarms + hits[-1]))])


def _has_both_classes(labels: Labels) -> bool:
    return bool(labels.any() and not labels.all())


def _counts_by_threshold(labels: Labels, scores: Scores) -> tuple[Scores, NDArray[np.int64], NDArray[np.int64]]:
    """Each distinct score from the highest down, with the positives and the negatives that reach it."""
    distinct, ranks = np.unique(-scores, return_inverse=True)
    hits, false_alarms = (np.bincount(ranks[rows], minlength=len(distinct)).cumsum() for rows in (labels, ~labels))
    return -distinct, hits, false_alarms


def from_here_on(holds: Labels) -> Labels:
    """True at the steps from which `holds` is true to the end."""
    return np.logical_and.accumulate(holds[::-1])[::-1]


def first_step(holds: Labels) -> int | None:
    return int(holds.argmax()) if holds.any() else None


def summarise_audit(
    tables: AuditTables, thresholds: Mapping[str, float | None], declared: Mapping[str, OutcomeKind] | None = None
) -> tuple[Summary, list[Summary]]:
    """The whole audit's summary, and each episode's. A signal without a threshold gets the one with the best F1.

    `declared` holds the kinds that the task gives its outcomes.
    """

    def judged(row: Summary) -> Summary:
        return row | {"success": (declared or {}).get(row["outcome"], usual_kind(row["outcome"])) == "success"}

    steps = tables.steps
    cuts = {label: {name: thresholds.get(name) for name in SIGNALS} for label in LABELS}
    for label, name in ((label, name) for label in LABELS for name in SIGNALS if cuts[label][name] is None):
        cuts[label][name] = best_threshold(*_measured(steps, label, name))

    episodes, ends = [], np.cumsum(tables.episodes["steps"])
    tried = tables.interventions
    for row, end in zip(_rows(tables.episodes), ends, strict=True):
        own = {name: column[end - row["steps"] : end] for name, column in steps.items()}
        own_tries = _rows({name: column[tried["episode"] == row["episode"]] for name, column in tried.items()})
        episodes.append(_episode(judged(row), own, list(map(judged, own_tries)), cuts))

    summary = {
        "episodes": len(episodes),
        "steps": len(steps["step"]),
        "outcomes": dict(Counter(episode["outcome"] for episode in episodes).most_common()),
        "timing": _timing(episodes),
        "labels": {
            label: {"positive_share": float(steps[label].mean())}
            | _switching([episode["labels"][label] for episode in episodes])
            for label in LABELS
        },
        "scores": {
            label: {name: _pooled(steps, episodes, label, name, cuts[label][name]) for name in SIGNALS}
            for label in LABELS
        },
        "interventions": _interventions([one for episode in episodes for one in episode["interventions"]]),
    }
    return summary, episodes


def _episode(row: Summary, steps: Columns, tries: list[Summary], cuts: Mapping[str, Summary]) -> Summary:
    labels = {label: _crossings(steps[label] > 0) for label in LABELS}
    scores: Summary = {label: {} for label in LABELS}
    for label, name in ((label, name) for label in LABELS for name in SIGNALS):
        cut, onset = cuts[label][name], labels[label]["crossing_step"]
        said = _crossings(None if cut is None or np.isnan(steps[name]).all() else steps[name] >= cut)
        error = None if onset is None or said["crossing_step"] is None else said["crossing_step"] - onset
        scores[label][name] = _separation(steps, label, name, cut) | said | {"boundary_error": error}
    in_soil = steps["in_soil"] > 0
    return row | {
        "ready_step": labels["y_ready"]["crossing_step"],
        "exit_step": first_step(from_here_on(~in_soil)) if in_soil.any() else None,
        "labels": labels,
        "scores": scores,
        "interventions": [one | _gains(one, row, steps) for one in tries],
    }


def _crossings(holds: Labels | None) -> Summary:
    """Before its first step an episode counts as a no, so a yes from start to end is a single switch."""
    if holds is None:
        return {"crossing_step": None, "switches": None}
    return {"crossing_step": first_step(holds), "switches": int(np.count_nonzero(np.diff(holds, prepend=False)))}


def _gains(tried: Summary, episode: Summary, steps: Columns) -> Summary:
    """Over what the policy itself did from the same step."""
    step = tried["step"]
    return {
        "success_gain": int(tried["success"]) - int(episode["success"]),
        "fill_gain": _less(tried["final_fill"], episode["final_fill"]),
        "seconds_saved": _less(_less(episode["seconds"], float(steps["time"][step])), tried["seconds"]),
        "return_gain": _less(tried["return"], steps["reward"][step:].sum()),
    }


def _timing(episodes: Sequence[Summary]) -> Summary:
    delays = [_less(episode["exit_step"], episode["ready_step"]) for episode in episodes]
    failures = [episode for episode in episodes if not episode["success"]]
    return {
        "ready_episodes": sum(episode["ready_step"] is not None for episode in episodes),
        "ready_step_median": typical(episode["ready_step"] for episode in episodes),
        "exit_after_ready_steps_median": typical(delays),
        "exits_before_ready": sum(delay is not None and delay < 0 for delay in delays),
        "failures": len(failures),
        "failures_that_a_lift_would_have_saved": sum(bool(one["labels"]["y_ext"]["switches"]) for one in failures),
    }


def _pooled(steps: Columns, episodes: Sequence[Summary], label: str, name: str, cut: float | None) -> Summary:
    judged = [episode for episode in episodes if episode["scores"][label][name]["switches"] is not None]
    said = [episode["scores"][label][name] for episode in judged]
    agreement = [
        (bool(episode["labels"][label]["switches"]), bool(scores["switches"]))
        for episode, scores in zip(judged, said, strict=True)
    ]
    errors = [scores["boundary_error"] for scores in said if scores["boundary_error"] is not None]
    return {
        **_separation(steps, label, name, cut),
        "threshold": cut,
        **_switching(said),
        "boundary_error_mean": _mean(errors),
        "boundary_error_abs_mean": _mean(map(abs, errors)),
        "missed_episodes": agreement.count((True, False)) if judged else None,
        "false_alarm_episodes": agreement.count((False, True)) if judged else None,
    }


def _separation(steps: Columns, label: str, name: str, cut: float | None) -> Summary:
    labels, scores = _measured(steps, label, name)
    return {
        "auroc": auroc(labels, scores),
        "auprc": auprc(labels, scores),
        "f1": None if cut is None else f1(labels, scores >= cut),
    }


def _measured(steps: Columns, label: str, name: str) -> tuple[Labels, Scores]:
    known = np.isfinite(steps[name])
    return steps[label][known] > 0, steps[name][known]


def _switching(crossings: Sequence[Summary]) -> Summary:
    return {
        "crossing_step_median": typical(one["crossing_step"] for one in crossings),
        "single_switch_rate": _mean(one["switches"] == 1 for one in crossings),
        "reversion_rate": _mean(one["switches"] > 1 for one in crossings),
    }


def _interventions(tries: Sequence[Summary]) -> list[Summary]:
    rows = []
    for offset in sorted({one["offset"] for one in tries}):
        for name in INTERVENTIONS:
            group = [one for one in tries if (one["offset"], one["intervention"]) == (offset, name)]
            means = {key: _mean(one[key] for one in group) for key in GAINS}
            counts = {"episodes": len(group), "success_rate": _mean(one["success"] for one in group)}
            rows.append({"offset": offset, "intervention": name} | counts | means)
    return rows


def _rows(columns: Columns) -> list[Summary]:
    def plain(value: Any) -> Any:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, map(plain, row), strict=True)) for row in rows]


def _less(first: float | None, second: float | None) -> float | None:
    if first is None or second is None or not math.isfinite(first - second):
        return None
    return round(float(first - second), 6)


def _mean(values: Iterable[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return sum(measured) / len(measured) if measured else None

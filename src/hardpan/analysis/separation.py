"""How well a signal separates a label's two classes. Where only one class occurs there is no score."""

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.bool_]
Scores = NDArray[np.float64]


def auroc(labels: Labels, scores: Scores) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    if not _has_both_classes(labels):
        return None
    _, hits, false_alarms = _counts_by_threshold(labels, scores)
    hits_before = np.append(0, hits[:-1])
    area = np.sum(np.diff(false_alarms, prepend=0) * (hits + hits_before) / 2)
    return float(area / (hits[-1] * false_alarms[-1]))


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

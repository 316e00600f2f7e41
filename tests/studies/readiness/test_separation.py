import numpy as np
import pytest
from sklearn import metrics

from hardpan.studies.readiness.summary import auprc, auroc, best_threshold, f1


@pytest.mark.parametrize("distinct", [1, 2, 7, 10**9])
@pytest.mark.parametrize("seed", range(5))
def test_the_scores_agree_with_scikit_learn_with_and_without_ties(seed, distinct):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 300)
    labels = np.append([True, False], rng.random(size) < rng.random())
    scores = np.floor(distinct * np.clip(rng.normal(0.4 + 0.2 * labels, 0.3), 0, 0.999))
    assert auroc(labels, scores) == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-12)
    assert auprc(labels, scores) == pytest.approx(metrics.average_precision_score(labels, scores), abs=1e-12)
    said = scores >= best_threshold(labels, scores)
    assert f1(labels, said) == pytest.approx(metrics.f1_score(labels, said), abs=1e-12)
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    assert f1(labels, said) == pytest.approx(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-30)))


@pytest.mark.parametrize("labels", [[], [True, True], [False, False]])
def test_one_class_has_no_score(labels):
    labels, scores = np.array(labels, bool), np.arange(len(labels), dtype=float)
    assert [score(labels, scores) for score in (auroc, auprc, best_threshold)] == [None] * 3
    assert f1(labels, scores > 0) is None


def test_a_signal_that_never_says_yes_has_an_f1_of_zero():
    assert f1(np.array([True, False]), np.array([False, False])) == 0

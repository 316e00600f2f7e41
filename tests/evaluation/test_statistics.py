import numpy as np
import pytest
from scipy import stats

from hardpan.evaluation.metrics.statistics import (
    mean,
    paired_rates,
    paired_ratios,
    ratio,
    unpaired_means,
    wilson_interval,
)


@pytest.mark.parametrize(("hits", "trials"), [(0, 16), (1, 128), (120, 128), (128, 128)])
def test_wilson_agrees_with_scipy(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson_interval(hits, trials) == pytest.approx(tuple(expected))


def test_with_equal_weights_the_intervals_are_students():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    ones = np.ones(12)
    one_sample = tuple(stats.ttest_1samp(first, 0).confidence_interval())
    assert ratio(first, ones)[1:] == pytest.approx(one_sample)
    assert mean(first)[1:] == pytest.approx(one_sample)
    paired = stats.ttest_rel(second, first).confidence_interval()
    assert paired_ratios((first, ones), (second, ones))[1:] == pytest.approx(tuple(paired))
    welch = stats.ttest_ind(second[:3], first, equal_var=False).confidence_interval()
    assert unpaired_means(first, second[:3])[1:] == pytest.approx(tuple(welch))


def test_the_interval_of_a_weighted_difference_holds_the_truth_95_times_in_100():
    rng, held = np.random.default_rng(0), 0
    for _ in range(1000):
        difficulty = rng.uniform(0.2, 0.7, 128)
        steps = rng.integers(0, 60, (2, 128)).astype(float)
        first, second = (
            rng.binomial(n.astype(int), difficulty + gain) for n, gain in zip(steps, (0, 0.05), strict=True)
        )
        found = paired_ratios((first, steps[0]), (second, steps[1]))
        held += found.low <= 0.05 <= found.high
    assert 930 <= held <= 970


@pytest.mark.parametrize(("gained", "beyond_noise"), [(0, False), (4, False), (8, True)])
def test_a_few_changed_outcomes_are_noise_as_the_exact_sign_test_says(gained, beyond_noise):
    found = paired_rates(np.zeros(128), (np.arange(128) < gained).astype(float))
    assert found.value == gained / 128
    assert found.low < found.high
    assert found.excludes_zero == beyond_noise == (gained > 0 and stats.binomtest(gained, gained).pvalue < 0.05)


def test_one_measurement_gives_no_interval_and_none_gives_no_value():
    assert ratio(np.array([3.0, 0.0]), np.array([2.0, 0.0])) == (1.5, None, None)
    assert ratio(np.zeros(2), np.zeros(2)) is None

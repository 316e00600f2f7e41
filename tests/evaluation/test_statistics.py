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


@pytest.mark.parametrize(
    ("hits", "trials", "interval"), [(0, 16, (0, 0.193608)), (50, 100, (0.403832, 0.596168)), (128, 128, (0.970863, 1))]
)
def test_wilsons_interval_has_width_even_at_the_ends(hits, trials, interval):
    assert wilson_interval(hits, trials) == pytest.approx(interval, abs=1e-6)


@pytest.mark.filterwarnings("error")
def test_welchs_interval_takes_constant_samples():
    assert unpaired_means([1, 1], [3, 3]) == (2, 2, 2)
    # All variance is the second sample's, so Student's t has one degree of freedom.
    assert unpaired_means([1, 1], [2, 4]) == pytest.approx((2, 2 - 12.706205, 2 + 12.706205))


def test_wilsons_and_welchs_intervals_are_scipys():
    assert wilson_interval(7, 40) == pytest.approx(tuple(stats.binomtest(7, 40).proportion_ci(method="wilson")))
    first, second = [1.0, 2.5, 2.0], [4.0, 9.0, 1.0, 6.5, 3.0]
    welch = stats.ttest_ind(second, first, equal_var=False).confidence_interval()
    assert unpaired_means(first, second)[1:] == pytest.approx(tuple(welch))


def test_with_equal_weights_the_intervals_are_students():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    ones = np.ones(12)
    one_sample = tuple(stats.ttest_1samp(first, 0).confidence_interval())
    assert ratio(first, ones)[1:] == pytest.approx(one_sample)
    assert mean(first)[1:] == pytest.approx(one_sample)
    paired = stats.ttest_rel(second, first).confidence_interval()
    assert paired_ratios((first, ones), (second, ones))[1:] == pytest.approx(tuple(paired))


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

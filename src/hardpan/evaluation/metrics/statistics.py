"""95% intervals for rates, for averages over episodes, and for their paired differences.

The formulas are written out because `scipy.stats` would add over a second to every benchmark.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_UPPER_QUANTILE = 0.975
_Z = 1.959963984540054


class Estimate(NamedTuple):
    """A value and its interval. The ends are None when the sample is too small to give one."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    """Wilson's score interval, which stays honest near 0 and 1."""
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return (0.0 if hits == 0 else centre - half), (1.0 if hits == trials else centre + half)


def paired_rates(first: Values, second: Values) -> Estimate:
    """The second rate less the first, from paired values of 0 and 1.

    The interval is Bonett and Price's. It adds one pair of each discordant kind, so that neither a handful of
    changed episodes nor none at all looks like certainty.
    """
    pairs = len(first) + 2
    gained, lost = (np.sum(second > first) + 1) / pairs, (np.sum(second < first) + 1) / pairs
    centre = float(gained - lost)
    half = _Z * math.sqrt((gained + lost - centre**2) / pairs)
    return Estimate(float(np.mean(second - first)), max(centre - half, -1.0), min(centre + half, 1.0))


def ratio(totals: Values, weights: Values) -> Estimate | None:
    """Σ totals / Σ weights. Steps within an episode are correlated, so episodes are the units of the interval."""
    if not weights.any():
        return None
    value, influence = _linearise(totals, weights)
    return _around(value, influence, int(np.count_nonzero(weights)))


def paired_ratios(first: tuple[Values, Values], second: tuple[Values, Values]) -> Estimate | None:
    """The second ratio less the first, each given as (totals, weights) over the same episodes."""
    measured = min(int(np.count_nonzero(weights)) for _, weights in (first, second))
    if measured == 0:
        return None
    (before, influence_before), (after, influence_after) = _linearise(*first), _linearise(*second)
    return _around(after - before, influence_after - influence_before, measured)


def mean(samples: Sequence[float]) -> Estimate:
    values = np.asarray(samples, dtype=float)
    return _around(float(values.mean()), values - values.mean(), len(values))


def unpaired_means(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The second mean less the first, with Welch's interval."""
    value = float(np.mean(second) - np.mean(first))
    if min(len(first), len(second)) < 2:
        return Estimate(value)
    variances = [float(np.var(sample, ddof=1)) / len(sample) for sample in (first, second)]
    if not any(variances):
        return Estimate(value, value, value)
    freedom = sum(variances) ** 2 / (variances[0] ** 2 / (len(first) - 1) + variances[1] ** 2 / (len(second) - 1))
    half = _student(freedom) * math.sqrt(sum(variances))
    return Estimate(value, value - half, value + half)


def _linearise(totals: Values, weights: Values) -> tuple[float, Values]:
    """The ratio, and how far each episode pulls it (the delta method)."""
    value = float(totals.sum() / weights.sum())
    return value, (totals - value * weights) / weights.mean()


def _around(value: float, influence: Values, measured: int) -> Estimate:
    if measured < 2:
        return Estimate(value)
    half = _student(measured - 1) * float(influence.std(ddof=1)) / math.sqrt(len(influence))
    return Estimate(value, value - half, value + half)


def _student(freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and the leaderboard never gets here

    return float(stdtrit(freedom, _UPPER_QUANTILE))

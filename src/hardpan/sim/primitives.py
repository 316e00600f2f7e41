"""Small functions for kernels, where Warp's own are slow on a CPU or missing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp


@wp.func
def at_least(value: float, lowest: float) -> float:
    """One instruction. `wp.max` takes four, to allow for a bound that is NaN. A NaN value becomes the bound in both."""
    return wp.where(value > lowest, value, lowest)


@wp.func
def at_most(value: float, highest: float) -> float:
    return wp.where(value < highest, value, highest)


@wp.func
def within(value: float, lowest: float, highest: float) -> float:
    return at_most(at_least(value, lowest), highest)


@wp.func
def each_within(vector: Any, lowest: Any, highest: Any) -> Any:
    bounded = type(vector)()
    for index in range(len(vector)):
        bounded[index] = within(vector[index], lowest[index], highest[index])
    return bounded


# Trigonometry by polynomials, good to 1e-6. Inlined, they overlap with other work, which library calls cannot.
_Coefficients: Any = wp.types.vector(8, float)
_ROUNDER = 1.5 * 2**23  # adding and removing this rounds a float32 to a whole number


def _fit(even: Callable[[Any], Any], at_zero: float, reach: float) -> Any:
    """The polynomial in x² that is exact at 0, and nearly the best one for |x| up to `reach`."""
    rest = np.polynomial.Chebyshev.interpolate(lambda x2: (even(np.sqrt(x2)) - at_zero) / x2, 6, [0, reach**2])
    return _Coefficients(at_zero, *rest.convert(kind=np.polynomial.Polynomial).coef)


_COSINE = _fit(lambda turns: np.cos(2 * np.pi * turns), 1.0, reach=0.5)
_SINE = _fit(lambda turns: np.sin(2 * np.pi * turns) / turns, 2 * np.pi, reach=0.5)
_ARCTANGENT = _fit(lambda x: np.arctan(x) / x, 1.0, reach=1.0)


@wp.func
def _polynomial(c: _Coefficients, x: float) -> float:
    """Estrin's scheme, whose steps wait less for each other than Horner's."""
    square = x * x
    low, high = (c[0] + c[1] * x) + square * (c[2] + c[3] * x), (c[4] + c[5] * x) + square * (c[6] + c[7] * x)
    return low + square * square * high


@wp.func
def cosine_and_sine(angle: float) -> tuple[float, float]:
    turns = angle * (1.0 / wp.tau)
    turns -= (turns + _ROUNDER) - _ROUNDER
    return _polynomial(_COSINE, turns * turns), turns * _polynomial(_SINE, turns * turns)


@wp.func
def on_circle(angle: float) -> wp.vec2:
    cosine, sine = cosine_and_sine(angle)
    return wp.vec2(cosine, sine)


@wp.func
def arctangent(x: float) -> float:
    if wp.abs(x) <= 1.0:
        return x * _polynomial(_ARCTANGENT, x * x)
    inverse = 1.0 / x
    return wp.sign(x) * wp.half_pi - inverse * _polynomial(_ARCTANGENT, inverse * inverse)


@wp.func
def exponential(x: float) -> float:
    """Good to 2e-5 of itself for x from 0 to 2π. Unlike a library call, it can be moved out of a loop."""
    y = 0.125 * x
    root = 1.0 + y * (1.0 + y * (1.0 / 2.0 + y * (1.0 / 6.0 + y * (1.0 / 24.0 + y * (1.0 / 120.0 + y / 640.0)))))
    root *= root
    root *= root
    return root * root

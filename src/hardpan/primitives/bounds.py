"""Bounding a value in one instruction. `wp.min` and `wp.max` take four, since they allow for a bound that is NaN.

A value that is NaN becomes the bound, as it does with Warp's.
"""

from typing import Any

import warp as wp


@wp.func
def at_least(value: float, lowest: float) -> float:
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

"""Plane geometry. A point is a complex number, so turning it is a multiplication."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.complex128]


def points(*corners: complex) -> Points:
    return np.array(corners, dtype=np.complex128)


def circle(centre: complex, radius: float, corners: int = 40) -> Points:
    return np.asarray(centre + radius * np.exp(2j * np.pi * np.arange(corners) / corners))


def rectangle(low: complex, high: complex) -> Points:
    return points(low, complex(high.real, low.imag), high, complex(low.real, high.imag))


def capsule(start: complex, end: complex, start_radius: float, end_radius: float) -> Points:
    """A bar with round ends."""
    heading = (end - start) / abs(end - start)
    half_turn = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 11))
    return np.concatenate([end + end_radius * heading * half_turn, start - start_radius * heading * half_turn])


def between(x: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Points:
    """The region between two curves over the same `x`."""
    along, low, high = np.broadcast_arrays(x, lower, upper)
    return np.concatenate([along + 1j * low, (along + 1j * high)[::-1]])


def area(outline: Points) -> float:
    return abs(float(np.sum((outline.conj() * np.roll(outline, -1)).imag))) / 2


def below(outline: Points, up: complex, level: float) -> Points:
    """The part of a convex outline that lies no further than `level` along the unit vector `up`."""
    height = (outline / up).real - level
    following, next_height = np.roll(outline, -1), np.roll(height, -1)
    crosses = (height <= 0) != (next_height <= 0)
    crossing = outline + (following - outline) * height / np.where(crosses, height - next_height, 1)
    return np.asarray(np.column_stack([outline, crossing])[np.column_stack([height <= 0, crosses])])


def filled(outline: Points, up: complex, share: float) -> Points:
    """The lowest part of a convex outline that has `share` of its area."""
    wanted = share * area(outline)
    heights = (outline / up).real
    low, high = float(heights.min()), float(heights.max())
    for _ in range(10):
        level = (low + high) / 2
        low, high = (level, high) if area(below(outline, up, level)) < wanted else (low, level)
    return below(outline, up, high)

"""A bucket's cross-section, for soil that has to fit into it. The pivot is 0, and the edge lies on the real axis."""

import math

import numpy as np
from numpy.typing import NDArray

from hardpan.config.schema.machine import Bucket

Line = NDArray[np.complex128]

# In bucket lengths.
_STEEL, _BEVEL, _LIP = 0.02, 0.1, 0.08
_BULGES = np.linspace(0.15, 2.0, 186)


def bezier(*controls: complex, samples: int = 16) -> Line:
    t, degree = np.linspace(0, 1, samples), len(controls) - 1
    weights = np.stack([math.comb(degree, k) * t**k * (1 - t) ** (degree - k) for k in range(degree + 1)], axis=-1)
    return np.asarray(weights @ np.array(controls, complex))


def bucket_section(bucket: Bucket) -> tuple[Line, Line]:
    """[m] the inside and the outside of its steel, each from the edge, along the bottom plate and round to the lip.

    The back bulges until the bucket holds its capacity. It curves on from the plate, and so never stands below it.
    """
    plate = np.exp(-1j * bucket.plate_angle)
    longest = np.clip(bucket.plate_length / bucket.length, 2 * _BEVEL, 0.6)
    for bulge in _BULGES:
        heel = 1 - min(longest, 1.2 * bulge) * plate  # or a shallow bucket would come to a point
        back = bezier(heel, heel - bulge * plate, _LIP + bulge * (1j - 0.3), _LIP, samples=13)
        along = np.concatenate([[-plate, -plate], np.gradient(back)[1:]])
        inside = np.concatenate([[1], np.concatenate([[1 - _BEVEL * plate], back]) + _STEEL * 1j * along / abs(along)])
        if (np.conj(inside) * np.roll(inside, -1)).imag.sum() / 2 * bucket.length**2 * bucket.width >= bucket.capacity:
            break
    return bucket.length * inside, bucket.length * np.concatenate([[1], back])

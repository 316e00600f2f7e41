"""Four sines and cosines at once, for kernels. Inlined, they overlap, which calls to the C library cannot."""

import math

import warp as wp

_TURN_ROUNDER = 1.5 * 2**23  # adding and removing this rounds a float32 to a whole number
_TAU_HEAD, _TAU_TAIL = 6.28125, math.tau - 6.28125  # whole multiples of the head are exact
_TERMS = 7


@wp.struct
class Circle:
    sin: wp.vec4
    cos: wp.vec4


@wp.func
def on_circle(angles: wp.vec4) -> Circle:
    """Good to 4e-7, by the Taylor series of the half angle."""
    turns = (angles * (1.0 / wp.tau) + wp.vec4(_TURN_ROUNDER)) - wp.vec4(_TURN_ROUNDER)
    half = 0.5 * ((angles - turns * _TAU_HEAD) - turns * _TAU_TAIL)
    square = wp.cw_mul(half, half)
    sin = wp.vec4(wp.static(1 / math.factorial(2 * _TERMS - 1)))
    cos = wp.vec4(wp.static(1 / math.factorial(2 * _TERMS - 2)))
    for term in range(wp.static(_TERMS - 1)):
        sin = wp.vec4(wp.static(1 / math.factorial(2 * (_TERMS - term) - 3))) - wp.cw_mul(square, sin)
        cos = wp.vec4(wp.static(1 / math.factorial(2 * (_TERMS - term) - 4))) - wp.cw_mul(square, cos)
    sin = wp.cw_mul(half, sin)
    return Circle(2.0 * wp.cw_mul(sin, cos), wp.cw_mul(cos - sin, cos + sin))

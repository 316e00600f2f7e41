"""Solving with a symmetric, positive definite 4×4 matrix. `wp.inverse` works in float64, and does far more."""

import warp as wp


@wp.struct
class Factors:
    """matrix = lower · diag(1 / reciprocals) · lowerᵀ, with ones on the diagonal of `lower`."""

    lower: wp.mat44
    reciprocals: wp.vec4


@wp.func
def factor(matrix: wp.mat44) -> Factors:
    rest, lower, reciprocals = wp.mat44(matrix), wp.mat44(), wp.vec4()
    for pivot in range(4):
        if wp.static(pivot % 2 == 0):
            # The next pivot follows from the 2×2 minor, so its division need not wait for this one's.
            this, beside, following = rest[pivot, pivot], rest[pivot + 1, pivot], rest[pivot + 1, pivot + 1]
            reciprocals[pivot] = 1.0 / this
            reciprocals[pivot + 1] = this / (this * following - beside * beside)
        for row in range(4):
            if wp.static(row > pivot):
                lower[row, pivot] = rest[row, pivot] * reciprocals[pivot]
                for column in range(4):
                    if wp.static(pivot < column <= row):
                        rest[row, column] = rest[row, column] - lower[row, pivot] * rest[column, pivot]
    return Factors(lower, reciprocals)


@wp.func
def forward(factors: Factors, given: wp.vec4) -> wp.vec4:
    """lower⁻¹ · given"""
    lower = factors.lower
    y0 = given[0]
    y1 = given[1] - lower[1, 0] * y0
    y2 = given[2] - lower[2, 0] * y0 - lower[2, 1] * y1
    y3 = given[3] - lower[3, 0] * y0 - lower[3, 1] * y1 - lower[3, 2] * y2
    return wp.vec4(y0, y1, y2, y3)


@wp.func
def inverse_product(factors: Factors, first: wp.vec4, second: wp.vec4) -> float:
    """aᵀ · matrix⁻¹ · b, given `forward` of a and of b."""
    products = wp.cw_mul(wp.cw_mul(first, second), factors.reciprocals)
    return (products[0] + products[1]) + (products[2] + products[3])


@wp.func
def backward(factors: Factors, given: wp.vec4) -> wp.vec4:
    """matrix⁻¹ · a, given `forward` of a."""
    lower, scaled = factors.lower, wp.cw_mul(given, factors.reciprocals)
    x3 = scaled[3]
    x2 = scaled[2] - lower[3, 2] * x3
    x1 = scaled[1] - lower[3, 1] * x3 - lower[2, 1] * x2
    x0 = scaled[0] - lower[3, 0] * x3 - lower[2, 0] * x2 - lower[1, 0] * x1
    return wp.vec4(x0, x1, x2, x3)

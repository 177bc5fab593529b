"""What the normalisation kernels share: sums, moments and affine maps over runs of consecutive elements.

Statistics are kept in float64, one row of mean and biased variance for each set of elements. A weight or a
bias that is switched off is an array without elements.
"""

import math

from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, load, prefetch, splat, store, sum_lanes

# Lanes add up this many elements in the array's own precision before their total moves to float64.
_CHUNK = 2048
# How many elements ahead of itself a streaming loop asks for memory.
AHEAD = 512


@helper
def centred_sums(
    a: Array, a_center: float, b: Array, b_center: float, at: int, runs: int, step: int, length: int
) -> tuple[float, float]:
    """Sum `a - a_center`, and its products with `b - b_center`, over runs that start `step` apart."""
    total = product_total = 0.0
    partial = products = splat(a, 0)
    pending = 0
    for _ in range(runs):
        done = 0
        while done < length:
            end = min(length, done + _CHUNK)
            for i in range(done, end, lanes(a)):
                deviation = load(a, at + i, end - i, a_center) - a_center
                partial += deviation
                products += deviation * (load(b, at + i, end - i, b_center) - b_center)
            pending += end - done
            done = end
            if pending >= _CHUNK:
                total += sum_lanes(partial)
                product_total += sum_lanes(products)
                partial = products = splat(a, 0)
                pending = 0
        at += step
    return total + sum_lanes(partial), product_total + sum_lanes(products)


@helper
def spread(total: float, squares: float, count: int) -> tuple[float, float, bool]:
    """Turn sums into a mean and a variance, and say whether the variance escaped cancellation."""
    share = 1.0 / count
    mean = total * share
    variance = squares * share - mean * mean
    return mean, 0.0 if variance < 0 else variance, mean * mean <= 4 * variance < math.inf


@helper
def moments(x: Array, at: int, runs: int, step: int, length: int) -> tuple[float, float]:
    """Return the mean and the variance: in one pass, or two if the mean is large beside the spread."""
    center = mean = variance = 0.0
    for _ in range(2):
        total, squares = centred_sums(x, center, x, center, at, runs, step, length)
        mean, variance, accurate = spread(total, squares, runs * length)
        mean += center
        if accurate:
            break
        center = rounded(x, mean)
    return mean, variance


@helper
def rounded(like: Array, value: float) -> float:
    """Round to the array's precision. Vectors subtract a rounded mean, and scalars make up the rest."""
    return like.dtype.type(value) + 0.0


@helper
def inverse_deviation(variance: float, eps: float) -> float:
    return 1.0 / math.sqrt(variance + eps)


@helper
def element_or(array: Array, index: int, absent: float) -> float:
    return array[index] if array.size else absent


@helper
def forward_terms(
    x: Array, weight: Array, bias: Array, channel: int, mean: float, inverse: float
) -> tuple[float, float, float]:
    """Return the terms of `out = (x - center) * scale + offset` for one channel."""
    center, scale = rounded(x, mean), inverse * element_or(weight, channel, 1.0)
    return center, scale, element_or(bias, channel, 0.0) - (mean - center) * scale


@helper
def backward_terms(
    total: float, product: float, residue: float, inverse: float, count: int
) -> tuple[float, float]:
    """Return the slope and the offset that a gradient gains because the statistics depend on the input.

    `total` sums the weighted gradient, `product` its products with `x - mean`; `residue` is `mean - center`.
    """
    slope = -product * inverse * inverse * inverse / count
    return slope, -total * inverse / count - slope * residue


@helper
def map_run(
    x: Array, out: Array, at: int, length: int, terms: tuple[float, float, float], ahead: int
) -> None:
    center, scale, offset = terms
    for i in range(at, at + length, lanes(x)):
        left = at + length - i
        prefetch(x, i + ahead)
        prefetch(out, i + min(ahead, AHEAD))
        store(out, i, (load(x, i, left) - center) * scale + offset, left)


@helper
def map_gradient_run(
    grad: Array, x: Array, out: Array, at: int, length: int, terms: tuple[float, float, float, float]
) -> None:
    """Write `grad * scale + (x - center) * slope + offset`."""
    scale, center, slope, offset = terms
    for i in range(at, at + length, lanes(x)):
        left = at + length - i
        prefetch(out, i + min(length, AHEAD))
        store(out, i, load(grad, i, left) * scale + ((load(x, i, left) - center) * slope + offset), left)

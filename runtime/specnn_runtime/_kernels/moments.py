"""What the normalisation kernels share: sums, moments and affine maps over runs of consecutive elements.

Statistics are kept in float64, one row of mean and biased variance for each set of elements. A weight or a
bias that is switched off is an array without elements.
"""

import math

from specnn_runtime._kernels.loops import load_wide, rolled, splat_wide
from specnn_runtime._kernels.streams import fetch_stream, stepped_back
from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, store, sum_lanes

# Lanes add up this many elements in the array's own precision before their total moves to float64.
CHUNK = 4096
# How many elements ahead of itself a streaming loop asks for memory.
AHEAD = 512


@helper
def centred_sums(
    a: Array,
    a_center: float,
    b: Array,
    b_center: float,
    out: Array,
    at: int,
    runs: int,
    step: int,
    length: int,
) -> tuple[float, float]:
    """Sum `a - a_center`, and its products with `b - b_center`, over runs that start `step` apart.

    Meanwhile the same places in `out`, which the next pass writes, are fetched.
    """
    total = product_total = 0.0
    piece = min(length, CHUNK)
    runs_at_once = CHUNK // piece if runs > 1 else 1
    run = 0
    while run < runs:
        for done in range(0, length, CHUNK):
            partial = products = splat_wide(a, 2, 0)
            piece = min(length - done, CHUNK)
            for member in range(run, min(runs, run + runs_at_once)):
                for i in range(0, piece, 2 * lanes(a)):
                    rolled(i)
                    place = at + member * step + done + i
                    fetch_stream(out, place, 2)
                    deviation = load_wide(a, 2, place, piece - i, a_center) - a_center
                    partial += deviation
                    products += deviation * (load_wide(b, 2, place, piece - i, b_center) - b_center)
            total += sum_lanes(partial)
            product_total += sum_lanes(products)
        run += runs_at_once
    return total, product_total


@helper
def mean_and_variance(total: float, squares: float, count: int) -> tuple[float, float, bool]:
    """Turn sums into a mean and a variance, and say whether the variance escaped cancellation."""
    share = 1.0 / count
    mean = total * share
    variance = squares * share - mean * mean
    return mean, 0.0 if variance < 0 else variance, mean * mean <= 4 * variance < math.inf


@helper
def moments(
    x: Array, out: Array, at: int, runs: int, step: int, length: int, centre: bool
) -> tuple[float, float]:
    """Return the mean and the variance: in one pass, or two if the mean is large beside the deviation.

    Without `centre`, the mean is taken to be zero.
    """
    center, again = 0.0, False
    while True:
        total, squares = centred_sums(x, center, x, center, out, at, runs, step, length)
        mean, variance, accurate = mean_and_variance(total if centre else 0.0, squares, runs * length)
        if accurate or again:
            return center + mean, variance
        center, again = rounded(x, mean), True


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
    share = -inverse * (1.0 / count)
    slope = product * inverse * inverse * share
    return slope, total * share - slope * residue


@helper
def map_run(
    x: Array, out: Array, at: int, length: int, terms: tuple[float, float, float], ahead: int
) -> None:
    """Write `(x - center) * scale + offset`, and fetch the input that lies `ahead`."""
    center, scale, offset = terms
    for i in range(0, length, 2 * lanes(x)):
        rolled(i)
        fetch_stream(x, at + i + ahead, 2)
        fetch_stream(out, at + i + min(ahead, AHEAD), 2)
        store(out, at + i, (load_wide(x, 2, at + i, length - i) - center) * scale + offset, length - i)


@helper
def map_gradient_run(
    grad: Array,
    x: Array,
    out: Array,
    at: int,
    length: int,
    terms: tuple[float, float, float, float],
    ahead: int,
) -> None:
    """Write `grad * scale + (x - center) * slope + offset`, and fetch the inputs that lie `ahead`."""
    scale, center, slope, offset = terms
    for place in range(0, length, 2 * lanes(x)):
        rolled(place)
        i = stepped_back(place, length, 2 * lanes(x))
        fetch_stream(x, at + i + ahead, 2)
        fetch_stream(grad, at + i + ahead, 2)
        rest = (load_wide(x, 2, at + i, length - i) - center) * slope + offset
        store(out, at + i, load_wide(grad, 2, at + i, length - i) * scale + rest, length - i)

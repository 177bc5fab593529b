"""Layer and RMS normalisation of the rows of a matrix. RMS is the same with the mean taken to be zero.

Each row is read from memory once: the pass that writes it also fetches the next.
"""

from specnn_runtime._kernels.moments import (
    AHEAD,
    backward_terms,
    centred_sums,
    inverse_deviation,
    moments,
    rounded,
)
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, prefetch, splat, store, sum_lanes

# As in `centred_sums`: elements that lanes add up before their total moves to float64.
_CHUNK = 4096


@kernel
def normalize_rows(
    start: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    out: Array,
    statistics: Array,
    eps: float,
    centre: bool,
) -> None:
    width = x.shape[1]
    ahead = max(width, AHEAD)
    for row in range(start, stop):
        at = row * width
        if centre:
            mean, variance = moments(x, at, 1, 0, width)
        else:
            mean, variance = 0.0, centred_sums(x, 0.0, x, 0.0, at, 1, 0, width)[1] / width
        if statistics.size:
            statistics[row, 0], statistics[row, 1] = mean, variance
        center, inverse = rounded(x, mean), inverse_deviation(variance, eps)
        offset = (center - mean) * inverse
        for i in range(0, width, lanes(x)):
            prefetch(x, at + i + ahead)
            prefetch(out, at + i + AHEAD)
            value = (load(x, at + i, width - i) - center) * inverse + offset
            if weight.size:
                value *= load(weight, i, width - i)
            if bias.size:
                value += load(bias, i, width - i)
            store(out, at + i, value, width - i)


@kernel
def backward_rows(
    start: int,
    stop: int,
    grad: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    out: Array,
    sums: Array,
    block: int,
    eps: float,
    centre: bool,
) -> None:
    """An item is `block` rows. It adds their gradients of the weight and bias to its own two rows of `sums`.

    Those rows are padded to whole vectors.
    """
    rows, width = x.shape
    ahead, pitch = max(width, AHEAD), sums.shape[2]
    for row in range(start * block, min(rows, stop * block)):
        at, mine = row * width, row // block * 2 * pitch
        mean, inverse = statistics[row, 0], inverse_deviation(statistics[row, 1], eps)
        center = rounded(x, mean)
        total = product = 0.0
        for chunk in range(0, width, _CHUNK):
            totals = products = splat(x, 0)
            for i in range(chunk, min(width, chunk + _CHUNK), lanes(x)):
                prefetch(out, at + i)
                incoming = load(grad, at + i, width - i)
                scaled = incoming * (load(x, at + i, width - i, center) - center - (mean - center))
                if pitch:
                    store(sums, mine + i, load(sums, mine + i) + scaled * inverse)
                    store(sums, mine + pitch + i, load(sums, mine + pitch + i) + incoming)
                gain = load(weight, i, width - i) if weight.size else splat(x, 1)
                totals += incoming * gain
                products += scaled * gain
            total += sum_lanes(totals)
            product += sum_lanes(products)
        slope, offset = backward_terms(total if centre else 0.0, product, mean - center, inverse, width)
        for i in range(0, width if out.size else 0, lanes(x)):
            prefetch(x, at + i + ahead)
            prefetch(grad, at + i + ahead)
            incoming = load(grad, at + i, width - i)
            if weight.size:
                incoming *= load(weight, i, width - i)
            rest = (load(x, at + i, width - i) - center) * slope + offset
            store(out, at + i, incoming * inverse + rest, width - i)

"""Layer and RMS normalisation of the rows of a matrix. RMS is the same with the mean taken to be zero.

Each row is read from memory once: the pass that writes it also fetches the next.
"""

from specnn_runtime._kernels.loops import load_wide, rolled, splat_wide
from specnn_runtime._kernels.moments import AHEAD, CHUNK, backward_terms, inverse_deviation, moments, rounded
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, scratch, store, sum_lanes

# Short rows are measured this many elements' worth at a time, so that their roots and divisions overlap.
_BATCH_ELEMENTS = 1024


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
    batch = max(1, _BATCH_ELEMENTS // width)
    terms = scratch(x, 3 * batch)
    for top in range(start, stop, batch):
        rows = min(batch, stop - top)
        for k in range(rows):
            mean, variance = moments(x, out, (top + k) * width, 1, 0, width, centre)
            if statistics.size:
                statistics[top + k, 0], statistics[top + k, 1] = mean, variance
            center, inverse = rounded(x, mean), inverse_deviation(variance, eps)
            terms[3 * k], terms[3 * k + 1], terms[3 * k + 2] = center, inverse, (center - mean) * inverse
        for k in range(rows):
            at, shift, scale, offset = (top + k) * width, terms[3 * k], terms[3 * k + 1], terms[3 * k + 2]
            for i in range(0, width, 2 * lanes(x)):
                rolled(i)
                fetch_stream(x, at + i + batch * width, 2)
                value = (load_wide(x, 2, at + i, width - i) - shift) * scale + offset
                if weight.size:
                    value *= load_wide(weight, 2, i, width - i)
                if bias.size:
                    value += load_wide(bias, 2, i, width - i)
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

    Those rows are padded to whole pairs of vectors.
    """
    rows, width = x.shape
    ahead, pitch = max(width, AHEAD), sums.shape[2]
    for item in range(start, stop):
        mine = item * 2 * pitch
        for row in range(item * block, min(rows, (item + 1) * block)):
            at, mean, inverse = row * width, statistics[row, 0], inverse_deviation(statistics[row, 1], eps)
            center = rounded(x, mean)
            total = product = 0.0
            for chunk in range(0, width, CHUNK):
                totals = products = splat_wide(x, 2, 0)
                for i in range(chunk, min(width, chunk + CHUNK), 2 * lanes(x)):
                    rolled(i)
                    fetch_stream(out, at + i, 2)
                    fetch_stream(x, at + i + ahead, 2)
                    incoming = load_wide(grad, 2, at + i, width - i)
                    scaled = incoming * (
                        load_wide(x, 2, at + i, width - i, center) - center - (mean - center)
                    )
                    if pitch:
                        store(sums, mine + i, load_wide(sums, 2, mine + i) + scaled * inverse)
                        store(sums, mine + pitch + i, load_wide(sums, 2, mine + pitch + i) + incoming)
                    gain = load_wide(weight, 2, i, width - i) if weight.size else splat_wide(x, 2, 1)
                    totals += incoming * gain
                    products += scaled * gain
                total += sum_lanes(totals)
                product += sum_lanes(products)
            slope, offset = backward_terms(total if centre else 0.0, product, mean - center, inverse, width)
            for i in range(0, width if out.size else 0, 2 * lanes(x)):
                rolled(i)
                fetch_stream(grad, at + i + ahead, 2)
                incoming = load_wide(grad, 2, at + i, width - i)
                if weight.size:
                    incoming *= load_wide(weight, 2, i, width - i)
                rest = (load_wide(x, 2, at + i, width - i) - center) * slope + offset
                store(out, at + i, incoming * inverse + rest, width - i)

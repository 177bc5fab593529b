"""Batch normalisation of (batch, column) arrays, in which each channel has `length` neighbouring columns.

It serves runs that would leave vectors mostly empty. Threads share rows and not columns, since cores that
write parts of one row fetch each other's memory. So there are three steps: sums down blocks of rows, each
channel's terms, which are copied to its columns of a table, and a map of the rows.
"""

import numpy as np

from specnn_runtime._kernels.batch_norm import gradient_terms, inference_terms, update_running
from specnn_runtime._kernels.loops import element, load_wide, rolled, splat_wide
from specnn_runtime._kernels.moments import AHEAD, forward_terms, inverse_deviation, mean_and_variance
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import convert, first, lanes, load_where, store

# Columns whose sums or terms stay in the first-level cache. It is a multiple of every vector width.
TILE = 1024
# Rows that are summed in registers before their totals move to float64.
_ROWS = 16


@kernel
def sum_columns(
    start: int, stop: int, a: Array, b: Array, table: Array, sums: Array, block: int, centre_a: bool
) -> None:
    """Sum `a`, centred or not, and its products with centred `b`. The table's first row holds the centres.

    An item is a tile of `block` rows, and `sums` is (block, 2, column).
    """
    batch, width = a.shape
    tiles, zeros = -(-width // TILE), splat_wide(a, 2, 0)
    for item in range(start, stop):
        number, tile = divmod(item, tiles)
        bottom = min(batch, (number + 1) * block)
        for top in range(number * block, bottom, _ROWS):
            for column in range(tile * TILE, min(width, (tile + 1) * TILE), lanes(zeros)):
                left = width - column
                center, total, products = load_wide(table, 2, column, left), zeros, zeros
                for at in range(top * width + column, min(bottom, top + _ROWS) * width, width):
                    rolled(at)
                    fetch_stream(a, at + _ROWS * width, 2)
                    fetch_stream(b, at + _ROWS * width, 2)
                    value = load_wide(a, 2, at, left)
                    if centre_a:
                        value -= center
                    total += value
                    products += value * (load_wide(b, 2, at, left) - center)
                to, earlier = 2 * number * width + column, first(zeros, left if top > number * block else 0)
                store(sums, to, load_where(sums, to, earlier) + convert(total, sums), left)
                store(sums, to + width, load_where(sums, to + width, earlier) + convert(products, sums), left)


@helper
def _channel_sums(sums: Array, channel: int, length: int) -> tuple[float, float]:
    total, product, width = 0.0, 0.0, sums.shape[2]
    for row in range(0, sums.size, 2 * width):
        for at in range(row + channel * length, row + (channel + 1) * length):
            rolled(at)
            total += element(sums, at)
            product += element(sums, at + width)
    return total, product


@helper
def _set_terms(table: Array, channel: int, length: int, terms: tuple[float, ...]) -> None:
    for column in range(channel * length, (channel + 1) * length):
        rolled(column)
        for term in range(len(terms)):
            table[term, np.uint64(column)] = terms[term]


@kernel
def measure_channels(
    start: int, stop: int, sums: Array, table: Array, statistics: Array, count: int, again: Array
) -> None:
    """As in `moments`, a mean that is large beside its deviation becomes the centre of a second pass."""
    length = table.shape[1] // len(statistics)
    for channel in range(start, stop):
        total, squares = _channel_sums(sums, channel, length)
        mean, variance, accurate = mean_and_variance(total, squares, count)
        mean += table[0, channel * length]
        statistics[channel, 0], statistics[channel, 1], again[channel] = mean, variance, not accurate
        if not accurate:
            _set_terms(table, channel, length, (mean,))


@kernel
def tabulate_training(
    start: int,
    stop: int,
    table: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    eps: float,
    statistics: Array,
    momentum: float,
    count: int,
) -> None:
    length = table.shape[1] // len(statistics)
    for channel in range(start, stop):
        mean, inverse = statistics[channel, 0], inverse_deviation(statistics[channel, 1], eps)
        _set_terms(table, channel, length, forward_terms(table, weight, bias, channel, mean, inverse))
        update_running(running_mean, running_var, statistics, channel, count, momentum)


@kernel
def tabulate_inference(
    start: int, stop: int, table: Array, weight: Array, bias: Array, mean: Array, variance: Array, eps: float
) -> None:
    length = table.shape[1] // len(mean)
    for channel in range(start, stop):
        _set_terms(table, channel, length, inference_terms(weight, bias, mean, variance, channel, eps))


@kernel
def tabulate_gradient(
    start: int,
    stop: int,
    table: Array,
    column_sums: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    sums: Array,
    eps: float,
    training: bool,
) -> None:
    """`x` is (batch, channel, length)."""
    for channel in range(start, stop):
        total, product = _channel_sums(column_sums, channel, x.shape[2])
        gain, center, slope, offset = gradient_terms(
            x, weight, statistics, sums, channel, total, product, eps, training
        )
        _set_terms(table, channel, x.shape[2], (center, slope, offset, gain))


@kernel
def map_rows(start: int, stop: int, x: Array, grad: Array, table: Array, out: Array) -> None:
    """Write `(x - center) * scale + offset`, plus `grad * gain` if the table has that fourth row."""
    width = x.shape[1]
    for low in range(0, width, TILE):
        for row in range(start, stop):
            for column in range(low, min(width, low + TILE), 2 * lanes(x)):
                at, left = row * width + column, width - column
                rolled(at)
                fetch_stream(x, at + AHEAD, 2)
                fetch_stream(out, at + AHEAD, 2)
                centred = load_wide(x, 2, at, left) - load_wide(table, 2, column, left)
                scale = load_wide(table, 2, width + column, left)
                value = centred * scale + load_wide(table, 2, 2 * width + column, left)
                if len(table) > 3:
                    fetch_stream(grad, at + AHEAD, 2)
                    value += load_wide(grad, 2, at, left) * load_wide(table, 2, 3 * width + column, left)
                store(out, at, value, left)

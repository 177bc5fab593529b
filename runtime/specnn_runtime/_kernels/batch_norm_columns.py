"""Batch normalisation of (batch, column) arrays, in which each channel has `length` neighbouring columns.

It serves runs that would leave vectors mostly empty. Threads share rows and not columns, since cores that
write parts of one row fetch each other's memory. So there are three steps: sums down blocks of rows, each
channel's terms, which are copied to its columns of a table, and a map of the rows.
"""

from typing import Any

import numpy as np

from specnn_runtime._kernels.batch_norm import gradient_terms, inference_terms, update_running
from specnn_runtime._kernels.loops import element, load_wide, rolled, splat_wide
from specnn_runtime._kernels.moments import (
    AHEAD,
    forward_terms,
    inverse_deviation,
    mean_and_variance,
    rounded,
)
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
def _channels(count: int) -> Any:
    """Loops over these vectorise, since no index needs the test for negative ones."""
    return range(np.uint64(count))


@helper
def _sum_by_channel(sums: Array, channels: int) -> None:
    """Leave each channel's two sums in `sums[0, :, channel]`."""
    length = sums.shape[2] // channels
    for kind in range(2):
        for block in range(1, len(sums)):
            for column in _channels(sums.shape[2]):
                sums[0, kind, column] += sums[block, kind, column]
        for channel in range(channels if length > 1 else 0):
            total, at = 0.0, kind * sums.shape[2] + channel * length
            for index in range(at, at + length):
                rolled(index)
                total += element(sums, index)
            sums[0, kind, channel] = total


@helper
def _set_terms(table: Array, channel: int, terms: tuple[float, ...]) -> None:
    for term in range(len(terms)):
        table[term, channel] = terms[term]


@helper
def _spread(table: Array, channels: int) -> None:
    """Copy the terms in a table's first columns to all of each channel's."""
    length = table.shape[1] // channels
    for term in range(len(table) if length > 1 else 0):
        for channel in range(channels - 1, -1, -1):
            value = table[term, channel]
            for column in range(channel * length, (channel + 1) * length):
                rolled(column)
                table[term, np.uint64(column)] = value


# The kernels by channel have one item: a table that threads shared would have to cross between their cores.
@kernel
def measure_channels(
    start: int, stop: int, sums: Array, table: Array, centers: Array, statistics: Array, count: int
) -> None:
    """As in `moments`, a mean that is large beside its deviation becomes the centre of a second pass."""
    _sum_by_channel(sums, len(centers))
    for channel in _channels(len(centers)):
        mean, variance, accurate = mean_and_variance(sums[0, 0, channel], sums[0, 1, channel], count)
        mean += centers[channel]
        statistics[channel, 0], statistics[channel, 1] = mean, variance
        centers[channel] = 0.0 if accurate else rounded(table, mean)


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
    for channel in _channels(len(statistics)):
        mean, inverse = statistics[channel, 0], inverse_deviation(statistics[channel, 1], eps)
        _set_terms(table, channel, forward_terms(table, weight, bias, channel, mean, inverse))
    for channel in _channels(len(statistics)):
        update_running(running_mean, running_var, statistics, channel, count, momentum)
    _spread(table, len(statistics))


@kernel
def tabulate_inference(
    start: int, stop: int, table: Array, weight: Array, bias: Array, mean: Array, variance: Array, eps: float
) -> None:
    for channel in _channels(len(mean)):
        _set_terms(table, channel, inference_terms(weight, bias, mean, variance, channel, eps))
    _spread(table, len(mean))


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
    _sum_by_channel(column_sums, len(statistics))
    for channel in _channels(len(statistics)):
        total, product = column_sums[0, 0, channel], column_sums[0, 1, channel]
        gain, center, slope, offset = gradient_terms(
            x, weight, statistics, sums, channel, total, product, eps, training
        )
        _set_terms(table, channel, (center, slope, offset, gain))
    _spread(table, len(statistics))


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

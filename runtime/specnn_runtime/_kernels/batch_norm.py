"""Batch normalisation of (batch, channel, length) arrays.

The `channels` kernels finish one channel at a time, so that the pass that writes finds it in the cache.
When `length` would leave vectors mostly empty, the `columns` kernels put neighbouring channels side by side
in the lanes instead, and an item is a tile of channels.
"""

from specnn_runtime._kernels.loops import rolled
from specnn_runtime._kernels.moments import (
    AHEAD,
    backward_terms,
    centred_sums,
    element_or,
    forward_terms,
    inverse_deviation,
    map_gradient_run,
    map_run,
    moments,
    rounded,
    spread,
)
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    convert,
    first,
    lanes,
    load,
    load_where,
    prefetch,
    scratch,
    splat,
    store,
)

# The most columns in a tile, a multiple of every vector width.
TILE_COLUMNS = 256
# Rows that are summed in registers before their totals move to float64.
_ROWS = 16
_ROWS_AHEAD = 4


@helper
def _update_running(
    running_mean: Array, running_var: Array, statistics: Array, channel: int, count: int, momentum: float
) -> None:
    if running_mean.size:
        unbiased = statistics[channel, 1] * (count / (count - 1))
        running_mean[channel] = momentum * statistics[channel, 0] + (1 - momentum) * running_mean[channel]
        running_var[channel] = momentum * unbiased + (1 - momentum) * running_var[channel]


@kernel
def train_channels(
    start: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    out: Array,
    eps: float,
    statistics: Array,
    momentum: float,
) -> None:
    batch, channels, length = x.shape
    for channel in range(start, stop):
        mean, variance = moments(x, out, channel * length, batch, channels * length, length, True)
        statistics[channel, 0], statistics[channel, 1] = mean, variance
        _update_running(running_mean, running_var, statistics, channel, batch * length, momentum)
        terms = forward_terms(x, weight, bias, channel, mean, inverse_deviation(variance, eps))
        for sample in range(batch):
            map_run(x, out, (sample * channels + channel) * length, length, terms, length)


@kernel
def infer_planes(
    start: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    out: Array,
    eps: float,
) -> None:
    _, channels, length = x.shape
    channel = start % channels
    for plane in range(start, stop):
        scale = inverse_deviation(running_var[channel], eps) * element_or(weight, channel, 1.0)
        terms = running_mean[channel] + 0.0, scale, element_or(bias, channel, 0.0)
        map_run(x, out, plane * length, length, terms, AHEAD)
        channel = channel + 1 if channel + 1 < channels else 0


@helper
def _gradient_terms(
    x: Array,
    weight: Array,
    statistics: Array,
    sums: Array,
    channel: int,
    total: float,
    product: float,
    eps: float,
    training: bool,
) -> tuple[float, float, float, float]:
    """Store the gradients of one channel's weight and bias, and return the terms of the input's."""
    mean, inverse = statistics[channel, 0], inverse_deviation(statistics[channel, 1], eps)
    center, gain = rounded(x, mean), element_or(weight, channel, 1.0)
    product -= (mean - center) * total
    sums[0, channel], sums[1, channel] = product * inverse, total
    slope = offset = 0.0
    if training:
        count = x.shape[0] * x.shape[2]
        slope, offset = backward_terms(total * gain, product * gain, mean - center, inverse, count)
    return gain * inverse, center, slope, offset


@kernel
def backward_channels(
    start: int,
    stop: int,
    grad: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    out: Array,
    sums: Array,
    eps: float,
    training: bool,
) -> None:
    batch, channels, length = x.shape
    for channel in range(start, stop):
        mean = statistics[channel, 0]
        total, product = centred_sums(
            grad, 0.0, x, mean, out, channel * length, batch, channels * length, length
        )
        terms = _gradient_terms(x, weight, statistics, sums, channel, total, product, eps, training)
        for sample in range(batch if out.size else 0):
            map_gradient_run(grad, x, out, (sample * channels + channel) * length, length, terms, length)


@helper
def _sum_columns(
    a: Array, b: Array, centers: Array, centre_a: bool, at: int, width: int, sums: Array
) -> None:
    """Sum `a`, centred or not, and its products with centred `b`, down each column of a tile."""
    batch, step = a.shape[0], a.shape[1] * a.shape[2]
    every = first(a, lanes(a))
    for column in range(0, width, lanes(sums)):
        store(sums, column, splat(sums, 0))
        store(sums, TILE_COLUMNS + column, splat(sums, 0))
    for top in range(0, batch, _ROWS):
        for column in range(0, width, lanes(a)):
            center = load(centers, column)
            total = products = splat(a, 0)
            for row in range(top, min(batch, top + _ROWS)):
                rolled(row)
                prefetch(a, at + (row + _ROWS) * step + column)
                prefetch(b, at + (row + _ROWS) * step + column)
                value = load(a, at + row * step + column, width - column)
                if centre_a:
                    value -= center
                total += value
                products += value * (load(b, at + row * step + column, width - column) - center)
            store(sums, column, load_where(sums, column, every) + convert(total, sums))
            second = TILE_COLUMNS + column
            store(sums, second, load_where(sums, second, every) + convert(products, sums))


@helper
def _channel_sums(sums: Array, column: int, length: int) -> tuple[float, float]:
    total = product = 0.0
    for i in range(column, column + length):
        rolled(i)
        total += sums[i]
        product += sums[TILE_COLUMNS + i]
    return total, product


@helper
def _set_terms(table: Array, column: int, length: int, terms: tuple[float, ...]) -> None:
    """Give each column of one channel its terms; the table has one row of TILE_COLUMNS for each term."""
    for term in range(len(terms)):
        for i in range(0, length, lanes(table)):
            rolled(i)
            store(table, term * TILE_COLUMNS + column + i, splat(table, terms[term]), length - i)


@helper
def _map_columns(x: Array, out: Array, at: int, width: int, table: Array) -> None:
    step = x.shape[1] * x.shape[2]
    ahead = _ROWS_AHEAD * step
    for row in range(x.shape[0]):
        for column in range(0, width, lanes(x)):
            i, left = at + row * step + column, width - column
            rolled(i)
            prefetch(x, i + ahead)
            prefetch(out, i + ahead)
            scaled = (load(x, i, left) - load(table, column)) * load(table, TILE_COLUMNS + column)
            store(out, i, scaled + load(table, 2 * TILE_COLUMNS + column), left)


@helper
def _blank_table(like: Array, terms: int) -> Array:
    table = scratch(like, terms * TILE_COLUMNS)
    for i in range(0, terms * TILE_COLUMNS, lanes(like)):
        rolled(i)
        store(table, i, splat(like, 0))
    return table


@kernel
def train_columns(
    start: int,
    stop: int,
    tile: int,
    x: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    out: Array,
    eps: float,
    statistics: Array,
    momentum: float,
) -> None:
    batch, channels, length = x.shape
    table, sums = _blank_table(x, 3), _blank_table(statistics, 2)
    for low in range(start * tile, stop * tile, tile):
        count = min(tile, channels - low)
        for column in range(0, TILE_COLUMNS, lanes(x)):
            store(table, column, splat(x, 0))
        # As in `moments`, a second pass centres on the first one's means if any of them was large.
        passes_left = 2
        while passes_left:
            _sum_columns(x, x, table, True, low * length, count * length, sums)
            all_accurate = True
            for i in range(count):
                total, squares = _channel_sums(sums, i * length, length)
                mean, variance, accurate = spread(total, squares, batch * length)
                statistics[low + i, 0], statistics[low + i, 1] = mean + table[i * length], variance
                all_accurate &= accurate
            passes_left = 0 if all_accurate else passes_left - 1
            for i in range(count):
                mean, variance = statistics[low + i, 0], statistics[low + i, 1]
                terms = forward_terms(x, weight, bias, low + i, mean, inverse_deviation(variance, eps))
                _set_terms(table, i * length, length, terms)
        for channel in range(low, low + count):
            _update_running(running_mean, running_var, statistics, channel, batch * length, momentum)
        _map_columns(x, out, low * length, count * length, table)


@kernel
def infer_columns(
    start: int,
    stop: int,
    tile: int,
    x: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    out: Array,
    eps: float,
) -> None:
    _, channels, length = x.shape
    table = _blank_table(x, 3)
    for low in range(start * tile, stop * tile, tile):
        count = min(tile, channels - low)
        for channel in range(low, low + count):
            scale = inverse_deviation(running_var[channel], eps) * element_or(weight, channel, 1.0)
            terms = running_mean[channel] + 0.0, scale, element_or(bias, channel, 0.0)
            _set_terms(table, (channel - low) * length, length, terms)
        _map_columns(x, out, low * length, count * length, table)


@kernel
def backward_columns(
    start: int,
    stop: int,
    tile: int,
    grad: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    out: Array,
    sums: Array,
    eps: float,
    training: bool,
) -> None:
    batch, channels, length = x.shape
    table, column_sums = _blank_table(x, 4), _blank_table(statistics, 2)
    for low in range(start * tile, stop * tile, tile):
        count = min(tile, channels - low)
        width = count * length
        for i in range(count):
            _set_terms(table, i * length, length, (statistics[low + i, 0],))
        _sum_columns(grad, x, table, False, low * length, width, column_sums)
        for i in range(count):
            total, product = _channel_sums(column_sums, i * length, length)
            terms = _gradient_terms(x, weight, statistics, sums, low + i, total, product, eps, training)
            _set_terms(table, i * length, length, terms)
        for row in range(batch if out.size else 0):
            for column in range(0, width, lanes(x)):
                at, left = (row * channels + low) * length + column, width - column
                rolled(at)
                prefetch(out, at + _ROWS_AHEAD * channels * length)
                centred = load(x, at, left) - load(table, TILE_COLUMNS + column)
                rest = centred * load(table, 2 * TILE_COLUMNS + column) + load(
                    table, 3 * TILE_COLUMNS + column
                )
                store(out, at, load(grad, at, left) * load(table, column) + rest, left)

"""The sums of `box_sums` for 2 x 2 blocks that tile a plane, which need no buffer and no tables.

An item is a row of the pooled side, and both sides are (row, column) arrays.
"""

from specnn_runtime._kernels.loops import rolled
from specnn_runtime._kernels.rows import AHEAD
from specnn_runtime._kernels.streams import fetch_stream, stepped_back
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import deinterleave, interleave, lanes, load, store


@kernel
def sum_blocks(start: int, stop: int, whole: Array, pooled: Array, weight: float) -> None:
    count, step = pooled.shape[1], lanes(whole)
    for row in range(start, stop):
        for place in range(0, count, step):
            rolled(place)
            column = stepped_back(place, count, step)
            top, left = 4 * row * count + 2 * column, 2 * (count - column)
            bottom = top + 2 * count
            fetch_stream(whole, top + 2 * AHEAD, 2)
            fetch_stream(whole, bottom + 2 * AHEAD, 2)
            evens, odds = deinterleave(
                load(whole, top, left) + load(whole, bottom, left),
                load(whole, top + step, left - step) + load(whole, bottom + step, left - step),
            )
            store(pooled, row * count + column, (evens + odds) * weight, count - column)


@kernel
def spread_blocks(start: int, stop: int, pooled: Array, whole: Array, weight: float) -> None:
    count, step = pooled.shape[1], lanes(whole)
    for line in range(2 * start, 2 * stop):
        for place in range(0, count, step):
            rolled(place)
            column = stepped_back(place, count, step)
            share = load(pooled, (line >> 1) * count + column, count - column) * weight
            low, high = interleave(share, share)
            to, left = 2 * (line * count + column), 2 * (count - column)
            fetch_stream(whole, to + AHEAD, 2)
            store(whole, to, low, left)
            store(whole, to + step, high, left - step)

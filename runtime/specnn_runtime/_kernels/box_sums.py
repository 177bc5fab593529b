"""Weighted sums over boxes of (plane, depth, height, width) arrays: average pooling and its gradient.

A box is a range on each axis, so the axes are summed one after another in buffers that stay in the cache.
Weights belong to the pooled side: the target's positions, or when `spreading` a gradient, the source's.
The lanes run along a row; `plane_sums` serves planes that are too small for that.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.loops import element, load_wide, prefetch_wide, rolled, splat_wide
from specnn_runtime._kernels.rows import fill_run
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import (
    broadcast,
    deinterleave,
    interleave,
    lanes,
    load,
    scratch,
    splat,
    store,
    sum_lanes,
)

# Room after the buffer's last row, for whole vectors that pass their last useful lane.
_SLACK = 128
_AHEAD = 1024


class Tiling(NamedTuple):
    """`rows` target rows make a tile. In the buffer they are `pitch` apart, after `margin` zeros."""

    rows: int
    pitch: int
    margin: int
    taps: int


# Sums a tile along its rows: (buffer, target, the tile's place in it, rows, tiling, ranges, weights).
Across = Callable[[Array, Array, int, int, Tiling, Array, Array], None]


@helper
def slide(
    buffer: Array, target: Array, at: int, rows: int, tiling: Tiling, ranges: Array, weights: Array
) -> None:
    """Column `i` sums `taps` elements from `i` on."""
    width = target.shape[2]
    for i in range(0, width, 2 * lanes(buffer)):
        weight = load_wide(weights, 2, i, width - i)
        for row in range(rows):
            total = load_wide(buffer, 2, row * tiling.pitch + i)
            for tap in range(1, tiling.taps):
                rolled(tap)
                total += load_wide(buffer, 2, row * tiling.pitch + i + tap)
            prefetch_wide(target, 2, at + row * width + i + _AHEAD)
            store(target, at + row * width + i, total * weight, width - i)


@helper
def halve(
    buffer: Array, target: Array, at: int, rows: int, tiling: Tiling, ranges: Array, weights: Array
) -> None:
    """Column `i` sums `taps` elements from `2 * i` on."""
    width, step = target.shape[2], 2 * lanes(buffer)
    for i in range(0, width, step):
        weight = load_wide(weights, 2, i, width - i)
        for row in range(rows):
            origin = row * tiling.pitch + 2 * i
            total, odds = deinterleave(load_wide(buffer, 2, origin), load_wide(buffer, 2, origin + step))
            if tiling.taps > 1:
                total += odds
            for tap in range(origin + 2, origin + tiling.taps):
                rolled(tap)
                total += deinterleave(load_wide(buffer, 2, tap), load_wide(buffer, 2, tap + step))[0]
            prefetch_wide(target, 2, at + row * width + i + _AHEAD)
            store(target, at + row * width + i, total * weight, width - i)


@helper
def double(
    buffer: Array, target: Array, at: int, rows: int, tiling: Tiling, ranges: Array, weights: Array
) -> None:
    """The transpose of `halve`. Each even and each odd column has the range of column 0 or 1, moved along."""
    width, step = target.shape[2], 2 * lanes(buffer)
    even_low, even_high, odd_low, odd_high = ranges[0, 0], ranges[0, 1], ranges[1, 0], ranges[1, 1]
    for i in range(0, width, 2 * step):
        for row in range(rows):
            origin, to = row * tiling.pitch + (i >> 1), at + row * width + i
            evens = odds = splat_wide(buffer, 2, 0)
            for tap in range(even_low, even_high):
                rolled(tap)
                evens += load_wide(buffer, 2, origin + tap)
            for tap in range(odd_low, odd_high):
                rolled(tap)
                odds += load_wide(buffer, 2, origin + tap)
            low, high = interleave(evens, odds)
            prefetch_wide(target, 4, to + _AHEAD)
            store(target, to, low, width - i)
            store(target, to + step, high, width - i - step)


@helper
def repeat(
    buffer: Array, target: Array, at: int, rows: int, tiling: Tiling, ranges: Array, weights: Array
) -> None:
    """Spread windows that lie end to end. Here `ranges` holds the columns that each element fills."""
    width, count = target.shape[2], len(ranges)
    for row in range(rows):
        for i in range(count):
            value, high = broadcast(buffer, row * tiling.pitch + i), element(ranges, 2 * i + 1)
            for column in range(element(ranges, 2 * i), high, lanes(buffer)):
                rolled(column)
                store(target, at + row * width + column, value, high - column)
        covered = element(ranges, 2 * count - 1)
        fill_run(target, at + row * width + covered, width - covered, splat(buffer, 0))


@helper
def pick(
    buffer: Array, target: Array, at: int, rows: int, tiling: Tiling, ranges: Array, weights: Array
) -> None:
    """Any ranges, one column at a time. The lanes run along a range if it is long."""
    width = target.shape[2]
    for i in range(width):
        low, high, weight = ranges[i, 0], ranges[i, 1], weights[i]
        for row in range(rows):
            origin, total = row * tiling.pitch, buffer.dtype.type(0)
            if high - low < 8:
                for tap in range(low, high):
                    rolled(tap)
                    total += element(buffer, origin + tap)
            else:
                totals = splat(buffer, 0)
                for tap in range(low, high, lanes(buffer)):
                    rolled(tap)
                    totals += load(buffer, origin + tap, high - tap)
                total = sum_lanes(totals)
            target.flat[np.uint64(at + row * width + i)] = total * weight


@cache
def sum_rows(across: Across, spreading: bool) -> Kernel:
    @kernel
    def sum_boxes(
        start: int,
        stop: int,
        source: Array,
        target: Array,
        row_ranges: Array,
        row_weights: Array,
        column_ranges: Array,
        source_weights: Array,
        target_weights: Array,
        tiling: Tiling,
    ) -> None:
        """An item is a tile. `row_ranges` holds the depths and the heights that each row of a plane sums."""
        _, depth, height, source_width = source.shape
        planes, plane_rows, width = target.shape
        buffer = scratch(source, tiling.rows * tiling.pitch + _SLACK)
        for i in range(0, buffer.size, lanes(buffer)):
            rolled(i)
            store(buffer, i, splat(buffer, 0), buffer.size - i)
        plane, row = divmod(start * tiling.rows, plane_rows)
        for tile in range(start, stop):
            rows = min(tiling.rows, planes * plane_rows - tile * tiling.rows)
            for slot in range(rows):
                near, far = element(row_ranges, 4 * row), element(row_ranges, 4 * row + 1)
                low, high = element(row_ranges, 4 * row + 2), element(row_ranges, 4 * row + 3)
                for i in range(0, source_width, 4 * lanes(source)):
                    total = splat_wide(source, 4, 0)
                    for z in range(near, far):
                        for y in range(z * height + low, z * height + high):
                            rolled(y)
                            at = (plane * depth * height + y) * source_width + i
                            prefetch_wide(source, 4, at + _AHEAD)
                            if spreading:
                                total += load_wide(source, 4, at, source_width - i) * element(row_weights, y)
                            else:
                                total += load_wide(source, 4, at, source_width - i)
                    if spreading:
                        total *= load_wide(source_weights, 4, i, source_width - i)
                    else:
                        total *= element(row_weights, row)
                    # Lanes past the row's end are zeros, which later rows overwrite or need as their margin.
                    store(buffer, slot * tiling.pitch + tiling.margin + i, total)
                row += 1
                if row == plane_rows:
                    plane, row = plane + 1, 0
            across(buffer, target, tile * tiling.rows * width, rows, tiling, column_ranges, target_weights)

    return sum_boxes

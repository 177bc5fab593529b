"""Weighted sums over boxes of (plane, depth, height, width) arrays: average pooling and its gradient.

A box is a range on each axis, and its weight a product of one factor from each. So an item, a tile of target
rows, is done in two passes: the source rows under each target row are added into a buffer that stays in the
first-level cache, and then the buffer is summed along its rows, by one of the `across` helpers.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import (
    deinterleave,
    first,
    gather,
    interleave,
    lanes,
    load,
    load_where,
    max_lanes,
    prefetch,
    scratch,
    splat,
    store,
    sum_lanes,
)

# Zeros after the buffer's last row, which whole vectors read beyond their last useful lane.
_SLACK = 64
_AHEAD = 1024


class Tiling(NamedTuple):
    """`rows` target rows make a tile. In the buffer they are `pitch` apart, after `margin` zeros."""

    rows: int
    pitch: int
    margin: int
    taps: int


# (buffer, target, where the tile starts in it, rows, width, tiling, column ranges, column weights)
Across = Callable[[Array, Array, int, int, int, Tiling, Array, Array], None]


@helper
def slide(
    buffer: Array,
    target: Array,
    at: int,
    rows: int,
    width: int,
    tiling: Tiling,
    ranges: Array,
    weights: Array,
) -> None:
    """Column `i` sums `taps` elements from `i` on."""
    for i in range(0, width, lanes(buffer)):
        weight = load(weights, i, width - i) if weights.size else splat(buffer, 1)
        for row in range(rows):
            origin = row * tiling.pitch + i
            total = load(buffer, origin)
            for tap in range(1, tiling.taps):
                total += load(buffer, origin + tap)
            store(target, at + row * width + i, total * weight, width - i)


@helper
def halve(
    buffer: Array,
    target: Array,
    at: int,
    rows: int,
    width: int,
    tiling: Tiling,
    ranges: Array,
    weights: Array,
) -> None:
    """Column `i` sums `taps` elements from `2 * i` on."""
    for i in range(0, width, lanes(buffer)):
        weight = load(weights, i, width - i)
        for row in range(rows):
            origin = row * tiling.pitch + 2 * i
            total, odds = deinterleave(load(buffer, origin), load(buffer, origin + lanes(buffer)))
            for tap in range(2, tiling.taps + 1, 2):
                total += odds
                if tap < tiling.taps:
                    low, high = load(buffer, origin + tap), load(buffer, origin + tap + lanes(buffer))
                    evens, odds = deinterleave(low, high)
                    total += evens
            store(target, at + row * width + i, total * weight, width - i)


@helper
def double(
    buffer: Array,
    target: Array,
    at: int,
    rows: int,
    width: int,
    tiling: Tiling,
    ranges: Array,
    weights: Array,
) -> None:
    """The transpose of `halve`. Each even and each odd column has the range of column 0 or 1, moved along."""
    even_low, even_high, odd_low, odd_high = ranges[0, 0], ranges[1, 0], ranges[0, 1], ranges[1, 1]
    for row in range(rows):
        for i in range(0, width, 2 * lanes(buffer)):
            origin = row * tiling.pitch + (i >> 1)
            evens = odds = splat(buffer, 0)
            for tap in range(even_low, even_high):
                evens += load(buffer, origin + tap)
            for tap in range(odd_low, odd_high):
                odds += load(buffer, origin + tap)
            low, high = interleave(evens, odds)
            store(target, at + row * width + i, low, width - i)
            store(target, at + row * width + i + lanes(buffer), high, width - i - lanes(buffer))


@helper
def pick(
    buffer: Array,
    target: Array,
    at: int,
    rows: int,
    width: int,
    tiling: Tiling,
    ranges: Array,
    weights: Array,
) -> None:
    """Any ranges. The tables cover a whole tile, so vectors stay full however narrow the rows are."""
    for i in range(0, rows * width, lanes(buffer)):
        left = rows * width - i
        inside = first(buffer, left)
        low = load_where(ranges, i, inside)
        counts = load_where(ranges, ranges.shape[1] + i, inside) - low
        total = splat(buffer, 0)
        for tap in range(max_lanes(counts)):
            total += gather(buffer, tap, low, counts > tap)
        store(target, at + i, total * load(weights, i, left) if weights.size else total, left)


@helper
def collapse(
    buffer: Array,
    target: Array,
    at: int,
    rows: int,
    width: int,
    tiling: Tiling,
    ranges: Array,
    weights: Array,
) -> None:
    """Long ranges, with `pick`'s tables: the lanes run along one range at a time."""
    for i in range(rows * width):
        total = splat(buffer, 0)
        for tap in range(ranges[0, i], ranges[1, i], lanes(buffer)):
            total += load(buffer, tap, ranges[1, i] - tap)
        store(target, at + i, splat(buffer, sum_lanes(total) * (weights[i] if weights.size else 1)), 1)


@cache
def box_sums(across: Across, spreading: bool) -> Kernel:
    """Weights belong to the pooled side: the target's positions, or when `spreading` a gradient, the source's."""

    @kernel
    def sum_boxes(
        start: int,
        stop: int,
        source: Array,
        target: Array,
        row_ranges: Array,
        row_weights: Array,
        column_ranges: Array,
        column_weights: Array,
        tiling: Tiling,
    ) -> None:
        """A row of `row_ranges` holds the depths, then the heights, that one row of a target plane sums."""
        _, depth, height, source_width = source.shape
        planes, plane_rows, width = target.shape
        buffer = scratch(source, tiling.rows * tiling.pitch + _SLACK)
        for i in range(0, buffer.size, lanes(buffer)):
            store(buffer, i, splat(buffer, 0), buffer.size - i)
        plane, row = divmod(start * tiling.rows, plane_rows)
        for top in range(start * tiling.rows, stop * tiling.rows, tiling.rows):
            rows = min(tiling.rows, planes * plane_rows - top)
            for slot in range(rows):
                near, far = row_ranges[row, 0], row_ranges[row, 1]
                low, high = row_ranges[row, 2], row_ranges[row, 3]
                for i in range(0, source_width, lanes(source)):
                    left = source_width - i
                    total = splat(source, 0)
                    for z in range(near, far):
                        for y in range(z * height + low, z * height + high):
                            at = (plane * depth * height + y) * source_width + i
                            prefetch(source, at + _AHEAD)
                            total += (
                                load(source, at, left) * row_weights[y]
                                if spreading
                                else load(source, at, left)
                            )
                    total *= load(column_weights, i, left) if spreading else splat(source, row_weights[row])
                    store(buffer, slot * tiling.pitch + tiling.margin + i, total, left)
                row += 1
                if row == plane_rows:
                    plane, row = plane + 1, 0
            weights = column_weights[:0] if spreading else column_weights
            across(buffer, target, top * width, rows, width, tiling, column_ranges, weights)

    return sum_boxes

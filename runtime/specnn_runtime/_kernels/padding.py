"""Padding and cropping of the last three axes."""

from specnn_runtime._kernels.rows import copy_run, locate_row
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    broadcast,
    first,
    lanes,
    load,
    load_where,
    reverse_lanes,
    store,
)

CONSTANT, REFLECT, REPLICATE, CIRCULAR = range(4)
# Elements whose margins are filled together, while they are still in the nearest cache.
_BAND = 2048


@helper
def _source(mode: int, at: int, before: int, size: int, padded: int) -> int:
    """Return the input position that output position `at` copies, or -1 for the constant."""
    at -= before
    if 0 <= at < size:
        return at
    if mode == REFLECT:
        return -at if at < 0 else 2 * (size - 1) - at
    if mode == REPLICATE:
        return 0 if at < 0 else size - 1
    if mode == CIRCULAR:
        kept = min(size, padded - before) - max(-before, 0)  # it wraps around what cropping leaves
        return at + kept if at < 0 else at - kept
    return -1


@helper
def _margin(mode: int, x: Array, at: int, count: int, filler: Vector) -> Vector:
    """Return `count` elements of a margin, the first of which copies `x[at]`."""
    if mode == REFLECT:
        return reverse_lanes(load_where(x, at + 1 - lanes(x), ~first(x, lanes(x) - count)))
    if mode == REPLICATE:
        return broadcast(x, at)
    return load(x, at, count) if mode == CIRCULAR else filler


@kernel
def pad_rows(
    start: int, stop: int, x: Array, out: Array, before: tuple[int, int, int], mode: int, value: Array
) -> None:
    """Items are the rows of `out`. They are often short, so they go through each step in bands."""
    _, depth, height, width = x.shape
    _, slices, lines, count = out.shape
    filler, band, row = broadcast(value, 0), max(1, _BAND // count), start
    volume, z, y = locate_row(start, slices, lines)
    while row < stop:
        k, j = _source(mode, z, before[0], depth, slices), _source(mode, y, before[1], height, lines)
        rows = min(band, height - j, lines - y, stop - row) if 0 <= j == y - before[1] else 1
        at, to = ((volume * depth + k) * height + j) * width, row * count
        left = right = 0
        if min(k, j) >= 0:
            left, right = min(max(before[2], 0), count), max(min(before[2] + width, count), 0)
            for n in range(rows):
                copy_run(x, at + n * width + left - before[2], out, to + n * count + left, right - left)
        column = 0 if left else right
        while column < count:
            length = min(lanes(x), (left if column < left else count) - column)
            copied = at + _source(mode, column, before[2], width, count)
            for n in range(rows):
                store(
                    out, to + n * count + column, _margin(mode, x, copied + n * width, length, filler), length
                )
            column = right if column + length == left else column + length
        row, y = row + rows, y + rows
        if y == lines:
            volume, z, y = (volume, z + 1, 0) if z + 1 < slices else (volume + 1, 0, 0)

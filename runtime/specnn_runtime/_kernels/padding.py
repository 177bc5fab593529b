"""Padding and cropping of the last three axes."""

from specnn_runtime._kernels.loops import element, rolled
from specnn_runtime._kernels.rows import copy_run, fill_run, locate_row, next_row
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.cpu import VECTOR_BYTES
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
# Rows of up to this many vectors are faster written a column of vectors at a time.
_SHORT_ROW = 3
# Without mask registers, a margin of up to this many elements is faster copied one at a time.
_NARROW_MARGIN = 0 if VECTOR_BYTES == 64 else 4


@helper
def _copied_columns(before: int, width: int, count: int) -> tuple[int, int]:
    return min(max(before, 0), count), max(min(before + width, count), 0)


@kernel
def pad_with_constant(
    start: int, stop: int, x: Array, out: Array, before: tuple[int, int, int], value: Array
) -> None:
    """Items are the rows of `out`. A band of short rows shares masks, which load elements and margin."""
    _, depth, height, width = x.shape
    _, slices, lines, count = out.shape
    filler, band, row = broadcast(value, 0), max(1, _BAND // count), start
    left, right = _copied_columns(before[2], width, count)
    volume, z, y = locate_row(start, slices, lines)
    while row < stop:
        k, j, rows = z - before[0], y - before[1], min(lines - y, stop - row)
        if 0 <= k < depth and 0 <= j < height:
            rows, at = min(rows, band, height - j), ((volume * depth + k) * height + j) * width
            if count > _SHORT_ROW * lanes(x):
                fill_run(out, row * count, left, filler)
                for n in range(rows):
                    to, next_left = (row + n) * count, left if n + 1 < rows else 0
                    copy_run(x, at + n * width + left - before[2], out, to + left, right - left)
                    fill_run(out, to + right, count - right + next_left, filler)
            else:
                for column in range(0, count, lanes(x)):
                    source = column - before[2]
                    inside = first(x, width - source) & ~first(x, -source)
                    for n in range(rows):
                        rolled(n)
                        fetch_stream(x, at + (n + band) * width + source)
                        fetch_stream(out, (row + n + band) * count + column)
                        values = load_where(x, at + n * width + source, inside, filler)
                        store(out, (row + n) * count + column, values, count - column)
        else:
            rows = min(rows, -j) if 0 <= k < depth and j < 0 else rows
            fill_run(out, row * count, rows * count, filler)
        row, y = row + rows, y + rows
        if y == lines:
            volume, z, y = next_row(volume, z, y - 1, slices, lines)


@helper
def _source(mode: int, at: int, before: int, size: int, padded: int) -> int:
    """Return the input position that output position `at` copies."""
    at -= before
    if 0 <= at < size:
        return at
    if mode == REFLECT:
        return -at if at < 0 else 2 * (size - 1) - at
    if mode == REPLICATE:
        return 0 if at < 0 else size - 1
    kept = min(size, padded - before) - max(-before, 0)  # it wraps around what cropping leaves
    return at + kept if at < 0 else at - kept


@helper
def _margin(mode: int, x: Array, at: int, count: int) -> Vector:
    """Return `count` elements of a margin, the first of which copies `x[at]`."""
    if mode == REFLECT:
        return reverse_lanes(load_where(x, at + 1 - lanes(x), ~first(x, lanes(x) - count)))
    return broadcast(x, at) if mode == REPLICATE else load(x, at, count)


@kernel
def pad_with_copies(
    start: int, stop: int, x: Array, out: Array, before: tuple[int, int, int], mode: int
) -> None:
    """Items are the rows of `out`. They are often short, so they go through each step in bands."""
    _, depth, height, width = x.shape
    _, slices, lines, count = out.shape
    band, row = max(1, _BAND // count), start
    left, right = _copied_columns(before[2], width, count)
    volume, z, y = locate_row(start, slices, lines)
    while row < stop:
        k, j = _source(mode, z, before[0], depth, slices), _source(mode, y, before[1], height, lines)
        rows = min(band, height - j, lines - y, stop - row) if 0 <= j == y - before[1] else 1
        at, to = ((volume * depth + k) * height + j) * width, row * count
        for n in range(rows):
            copy_run(x, at + n * width + left - before[2], out, to + n * count + left, right - left)
        column = 0 if left else right
        while column < count:
            length = min(lanes(x), (left if column < left else count) - column)
            copied = at + _source(mode, column, before[2], width, count)
            if length <= _NARROW_MARGIN:
                length = 1
                for n in range(rows):
                    rolled(n)
                    out.flat[to + n * count + column] = element(x, copied + n * width)
            else:
                for n in range(rows):
                    rolled(n)
                    store(out, to + n * count + column, _margin(mode, x, copied + n * width, length), length)
            column = right if column + length == left else column + length
        row, y = row + rows, y + rows
        if y == lines:
            volume, z, y = next_row(volume, z, y - 1, slices, lines)

"""Padding and cropping of the last three axes."""

from functools import cache

import numpy as np

from specnn_runtime._kernels.rows import AHEAD, copy_run
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import broadcast, first, lanes, load_where, prefetch, scratch, store

CONSTANT, REFLECT, REPLICATE, CIRCULAR = range(4)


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


@cache
def pad_rows(constant: bool) -> Kernel:
    """Items are the rows of `out`. Rows are often short, so as little as possible is worked out for each."""

    @kernel
    def pad(
        start: int, stop: int, x: Array, out: Array, before: tuple[int, int, int], mode: int, value: Array
    ) -> None:
        _, depth, height, width = x.shape
        _, slices, lines, count = out.shape
        left, right = min(max(before[2], 0), count), max(min(before[2] + width, count), 0)
        filler, source, target = broadcast(value, 0), x.reshape(x.size), out.reshape(out.size)
        edges = 0 if constant else left + count - right
        places = scratch(np.int64, 2 * edges)  # each column of the margins, and the one that it copies
        for edge in range(edges):
            i = edge if edge < left else edge - left + right
            places[2 * edge], places[2 * edge + 1] = i, _source(mode, i, before[2], width, count)
        plane, y = divmod(start, lines)
        volume, z = divmod(plane, slices)
        row = start
        while row < stop:
            k = _source(mode, z, before[0], depth, slices)
            base, rows = (volume * depth + k) * height * width, min(lines - y, stop - row)
            for n in range(rows):
                j = _source(mode, y + n, before[1], height, lines)
                at, to = base + j * width, (row + n) * count
                if not constant:
                    copy_run(source, at + left - before[2], target, to + left, right - left)
                    for edge in range(edges):
                        column, copied = places[2 * edge], places[2 * edge + 1]
                        target[np.uint64(to + column)] = source[np.uint64(at + copied)]
                    continue
                low, high = (left, right) if min(k, j) >= 0 else (0, 0)
                for i in range(0, count, lanes(x)):
                    prefetch(x, at + i + AHEAD)
                    prefetch(out, to + i + AHEAD)
                    inside = first(x, high - i) & ~first(x, low - i)
                    store(out, to + i, load_where(x, at + i - before[2], inside, filler), count - i)
            row, y = row + rows, 0
            volume, z = (volume, z + 1) if z + 1 < slices else (volume + 1, 0)

    return pad

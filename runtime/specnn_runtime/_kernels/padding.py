"""Padding and cropping of the last three axes."""

import numpy as np

from specnn_runtime._kernels.rows import copy_run, fill_run, locate_row, next_row
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import broadcast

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


@kernel
def pad_rows(
    start: int, stop: int, x: Array, out: Array, before: tuple[int, int, int], mode: int, value: Array
) -> None:
    """Items are the rows of `out`."""
    _, depth, height, width = x.shape
    _, slices, lines, count = out.shape
    left, right = min(max(before[2], 0), count), max(min(before[2] + width, count), 0)
    constant, source, target = broadcast(value, 0), x.reshape(x.size), out.reshape(out.size)
    volume, z, y = locate_row(start, slices, lines)
    for row in range(start, stop):
        k, j = _source(mode, z, before[0], depth, slices), _source(mode, y, before[1], height, lines)
        at, to = ((volume * depth + k) * height + j) * width, row * count
        volume, z, y = next_row(volume, z, y, slices, lines)
        if k < 0 or j < 0:
            fill_run(target, to, count, constant)
            continue
        copy_run(source, at + left - before[2], target, to + left, right - left)
        if mode == CONSTANT:
            fill_run(target, to, left, constant)
            fill_run(target, to + right, count - right, constant)
            continue
        for edge in range(left + count - right):
            i = edge if edge < left else edge - left + right
            target[np.uint64(to + i)] = source[np.uint64(at + _source(mode, i, before[2], width, count))]

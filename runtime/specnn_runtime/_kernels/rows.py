"""Whole rows: copying, filling and averaging them, and walking the rows of a stack of volumes."""

import numpy as np

from specnn_runtime._kernels.loops import rolled
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import Vector, broadcast, lanes, load, prefetch, splat, store, sum_lanes

# Vectors summed in the array's own precision before they join a float64 total.
_PARTIAL_SUM = 128
# Elements ahead of a stream at which to prefetch.
AHEAD = 512
# A row's start is fetched early; the rest is a stream.
_FIRST_ELEMENTS = 128
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def as_bits(array: Array) -> Array:
    """View an array as unsigned integers, so that kernels which only move data compile once per item size."""
    return array.view(_UNSIGNED[array.itemsize])


@helper
def locate_row(row: int, depth: int, height: int) -> tuple[int, int, int]:
    """Split a row's number into its volume, slice and line."""
    return row // (depth * height), row // height % depth, row % height


@helper
def next_row(volume: int, z: int, y: int, depth: int, height: int) -> tuple[int, int, int]:
    """Step to the following row without dividing."""
    if y + 1 < height:
        return volume, z, y + 1
    return (volume, z + 1, 0) if z + 1 < depth else (volume + 1, 0, 0)


@helper
def copy_run(source: Array, at: int, target: Array, to: int, count: int) -> None:
    for i in range(0, count, lanes(source)):
        rolled(i)
        fetch_stream(source, at + i + AHEAD)
        fetch_stream(target, to + i + AHEAD)
        store(target, to + i, load(source, at + i, count - i), count - i)


@helper
def fill_run(target: Array, to: int, count: int, value: Vector) -> None:
    for i in range(0, count, lanes(target)):
        rolled(i)
        fetch_stream(target, to + i + AHEAD)
        store(target, to + i, value, count - i)


@kernel
def take_rows(start: int, stop: int, table: Array, picks: Array, out: Array) -> None:
    width = table.shape[1]
    for row in range(start, stop):
        coming = picks[min(row + 2, stop - 1)] * width
        for i in range(0, min(width, _FIRST_ELEMENTS), lanes(table)):
            prefetch(table, coming + i)
        copy_run(table, picks[row] * width, out, row * width, width)


@kernel
def mean_rows(start: int, stop: int, x: Array, out: Array) -> None:
    width, step = x.shape[1], lanes(x)
    whole = (width - 1) & -step
    for row in range(start, stop):
        at, end, total = row * width, row * width + whole, 0.0
        fetch_stream(x, end + AHEAD)
        partial = load(x, end, width - whole)
        while at < end:
            fetch_stream(x, at + AHEAD)
            partial += load(x, at)
            at += step
            if (end - at) % (_PARTIAL_SUM * step) == (_PARTIAL_SUM - 1) * step:
                total, partial = total + sum_lanes(partial), splat(x, 0)
        out[row] = (total + sum_lanes(partial)) * (1 / width)


@kernel
def mean_rows_backward(start: int, stop: int, grad: Array, out: Array) -> None:
    width = out.shape[1]
    for row in range(start, stop):
        fill_run(out, row * width, width, broadcast(grad, row) * (1 / width))

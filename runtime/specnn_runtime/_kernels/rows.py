"""Whole rows: copying, filling and averaging them, and walking the rows of a stack of volumes."""

from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import Vector, broadcast, lanes, load, splat, store, sum_lanes

# Elements summed in the array's own precision before they join a float64 total.
_PARTIAL_SUM = 2048


def as_bits(array: Array) -> Array:
    """View an array as unsigned integers, so that kernels which only move data compile once per item size."""
    return array.view(f"u{array.itemsize}")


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
        store(target, to + i, load(source, at + i, count - i), count - i)


@helper
def fill_run(target: Array, to: int, count: int, value: Vector) -> None:
    for i in range(0, count, lanes(target)):
        store(target, to + i, value, count - i)


@kernel
def take_rows(start: int, stop: int, table: Array, picks: Array, out: Array) -> None:
    width = table.shape[1]
    for row in range(start, stop):
        copy_run(table, picks[row] * width, out, row * width, width)


@kernel
def mean_rows(start: int, stop: int, x: Array, out: Array) -> None:
    width, step = x.shape[1], lanes(x)
    for row in range(start, stop):
        total = 0.0
        for begin in range(row * width, (row + 1) * width, _PARTIAL_SUM):
            end = min(begin + _PARTIAL_SUM, (row + 1) * width)
            even = odd = splat(x, 0)
            for at in range(begin, end, 2 * step):
                even += load(x, at, end - at)
                odd += load(x, at + step, end - at - step)
            total += sum_lanes(even + odd)
        out[row] = total / width


@kernel
def mean_rows_backward(start: int, stop: int, grad: Array, out: Array) -> None:
    width = out.shape[1]
    for row in range(start, stop):
        fill_run(out, row * width, width, broadcast(grad, row) * (1 / width))

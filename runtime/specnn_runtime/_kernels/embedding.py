"""Reducing rows of a table, and adding gradients back into them."""

from specnn_runtime._kernels.rows import fill_run
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import Vector, broadcast, lanes, load, prefetch, splat, store

# Threads share a table by the low bits of the row number, which spreads frequent rows among them.
SHARES = 16
# Rows are scattered over a large table, so the processor cannot guess the next one.
_LOOK_AHEAD = 4


@helper
def _add_scaled(source: Array, at: int, scale: Vector, target: Array, to: int, count: int) -> None:
    for i in range(0, count, lanes(source)):
        left = count - i
        store(target, to + i, load(target, to + i, left) + scale * load(source, at + i, left), left)


@kernel
def add_to_rows(
    start: int, stop: int, grad: Array, sources: Array, scales: Array, picks: Array, table: Array
) -> None:
    """Add `scales[i] * grad[sources[i]]` to `table[picks[i]]`, in order. Items are the `SHARES`."""
    width = table.shape[1]
    for i in range(picks.size):
        if start <= picks[i] & (SHARES - 1) < stop:
            _add_scaled(grad, sources[i] * width, broadcast(scales, i), table, picks[i] * width, width)


@kernel
def sum_bags(
    start: int, stop: int, table: Array, picks: Array, scales: Array, starts: Array, out: Array
) -> None:
    width = table.shape[1]
    for bag in range(start, stop):
        fill_run(out, bag * width, width, splat(out, 0))
        for i in range(starts[bag], starts[bag + 1]):
            coming = picks[min(i + _LOOK_AHEAD, picks.size - 1)] * width
            for column in range(0, width, lanes(table)):
                prefetch(table, coming + column)
            _add_scaled(table, picks[i] * width, broadcast(scales, i), out, bag * width, width)


@kernel
def max_bags(
    start: int, stop: int, table: Array, picks: Array, starts: Array, out: Array, winners: Array
) -> None:
    """`winners` gets the row that each maximum came from. Empty bags are left as they are."""
    for bag in range(start, stop):
        for i in range(starts[bag], starts[bag + 1]):
            row, opens = picks[i], i == starts[bag]
            for column in range(table.shape[1]):
                value = table[row, column]
                if opens | (value > out[bag, column]) | (value != value):
                    out[bag, column], winners[bag, column] = value, row

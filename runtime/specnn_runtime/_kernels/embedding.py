"""Reducing rows of a table, and adding gradients back into them."""

from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    broadcast,
    convert,
    lanes,
    load,
    prefetch,
    splat,
    store,
    where,
)

# Threads share a table by the low bits of the row number, which spreads frequent rows among them.
SHARES = 16
# Rows are scattered over a large table, so the processor cannot guess the next one.
_LOOK_AHEAD = 8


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
    """Four vectors of a bag's sum stay in registers while its rows go by."""
    width, step = table.shape[1], lanes(table)
    for bag in range(start, stop):
        for column in range(0, width, 4 * step):
            left, to = width - column, bag * width + column
            a = b = c = d = splat(out, 0)
            for i in range(starts[bag], starts[bag + 1]):
                coming = picks[min(i + _LOOK_AHEAD, picks.size - 1)] * width + column
                for part in range(4):
                    prefetch(table, coming + part * step)
                at, scale = picks[i] * width + column, broadcast(scales, i)
                a += scale * load(table, at, left)
                b += scale * load(table, at + step, left - step)
                c += scale * load(table, at + 2 * step, left - 2 * step)
                d += scale * load(table, at + 3 * step, left - 3 * step)
            store(out, to, a, left)
            store(out, to + step, b, left - step)
            store(out, to + 2 * step, c, left - 2 * step)
            store(out, to + 3 * step, d, left - 3 * step)


@kernel
def max_bags(
    start: int, stop: int, table: Array, picks: Array, starts: Array, out: Array, winners: Array
) -> None:
    """`winners` gets the row that each maximum came from. An empty bag gives 0, from row -1."""
    width = table.shape[1]
    for bag in range(start, stop):
        for column in range(0, width, lanes(table)):
            best = splat(table, 0)
            winner = convert(best, winners) - 1
            for i in range(starts[bag], starts[bag + 1]):
                prefetch(table, picks[i] * width + column + lanes(table))
                value = load(table, picks[i] * width + column, width - column)
                wins = (value > best) | (value != value) | (i == starts[bag])
                best, winner = where(wins, value, best), where(wins, picks[i], winner)
            store(out, bag * width + column, best, width - column)
            store(winners, bag * width + column, winner, width - column)

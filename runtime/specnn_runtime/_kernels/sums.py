"""Partial sums of fixed extent, short enough for float32. They do not depend on the number of threads."""

from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, splat, store, sum_lanes

RUN = 4096
DEPTH = 64
WIDTH = 1024


@kernel
def sum_runs(start: int, stop: int, x: Array, partials: Array) -> None:
    """Add each run of RUN elements in a row of `x`, in four vectors so that the additions overlap."""
    width, runs, step = x.shape[1], partials.shape[1], lanes(x)
    row, run = start // runs, start % runs
    for _ in range(start, stop):
        at, end = row * width + run * RUN, row * width + min(run * RUN + RUN, width)
        a = b = c = d = splat(x, 0)
        while at + 4 * step <= end:
            a, b = a + load(x, at), b + load(x, at + step)
            c, d = c + load(x, at + 2 * step), d + load(x, at + 3 * step)
            at += 4 * step
        for rest in range(at, end, step):
            a += load(x, rest, end - rest)
        partials[row, run] = sum_lanes((a + b) + (c + d))
        run += 1
        if run == runs:
            row, run = row + 1, 0


@kernel
def sum_stacks(start: int, stop: int, x: Array, partials: Array) -> None:
    """Add each stack of DEPTH rows in a plane of `x`. An item is WIDTH columns, whose sums stay cached."""
    _, rows, width = x.shape
    stacks, strips = partials.shape[1], (width + WIDTH - 1) // WIDTH
    for item in range(start, stop):
        line, low = item // strips, item % strips * WIDTH
        plane, top, high = line // stacks, line % stacks * DEPTH, min(low + WIDTH, width)
        for row in range(top, min(top + DEPTH, rows)):
            for c in range(low, high, lanes(x)):
                total = load(x, (plane * rows + row) * width + c, high - c)
                if row > top:
                    total += load(partials, line * width + c, high - c)
                store(partials, line * width + c, total, high - c)

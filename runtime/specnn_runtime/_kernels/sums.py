"""Partial sums of fixed extent, short enough for float32. They do not depend on the number of threads."""

from specnn_runtime._kernels.wide import load_like, wide_zeros
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, store, sum_lanes

RUN = 4096
DEPTH = 64
WIDTH = 1024


@kernel
def sum_runs(start: int, stop: int, x: Array, factors: Array, partials: Array) -> None:
    """Add each run of RUN elements in a row of `x`, times the matching `factors` unless there are none."""
    width, runs, zeros = x.shape[1], partials.shape[1], wide_zeros(x, 4)
    row, run = start // runs, start % runs
    for _ in range(start, stop):
        total, end = zeros, row * width + min(run * RUN + RUN, width)
        for at in range(row * width + run * RUN, end, lanes(zeros)):
            terms = load_like(zeros, x, at, end - at)
            total += terms * load_like(zeros, factors, at, end - at) if factors.size else terms
        partials[row, run] = sum_lanes(total)
        run += 1
        if run == runs:
            row, run = row + 1, 0


@kernel
def sum_stacks(start: int, stop: int, x: Array, partials: Array) -> None:
    """Add each stack of DEPTH rows in a plane of `x`. An item is WIDTH columns, whose sums stay cached."""
    _, rows, width = x.shape
    like = wide_zeros(x, 1)
    stacks, strips = partials.shape[1], (width + WIDTH - 1) // WIDTH
    for item in range(start, stop):
        line, low = item // strips, item % strips * WIDTH
        plane, top, high = line // stacks, line % stacks * DEPTH, min(low + WIDTH, width)
        for row in range(top, min(top + DEPTH, rows)):
            for c in range(low, high, lanes(x)):
                total = load_like(like, x, (plane * rows + row) * width + c, high - c)
                if row > top:
                    total += load(partials, line * width + c, high - c)
                store(partials, line * width + c, total, high - c)

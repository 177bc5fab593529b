"""Softmax and its logarithm, along contiguous rows or down the columns of (outer, size, inner) arrays."""

from math import inf

from specnn_runtime._kernels.loops import load_wide, rolled, splat_wide
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    exp,
    lanes,
    load,
    log,
    max_lanes,
    prefetch,
    scratch,
    splat,
    store,
    sum_lanes,
    where,
)

# Columns that one item covers: long enough runs for the prefetcher, and few enough to stay in cache
# between the passes.
STRIP = 256
# Elements of short rows that go through each pass together, so that one row's chain of reductions
# overlaps with the next row's instead of stalling the pass after it.
_BATCH = 1024


@helper
def _larger(value: Vector, peak: Vector) -> Vector:
    """One instruction, because it drops NaN. That reaches the result through the sum."""
    return where(value > peak, value, peak)


@helper
def _fetch(x: Array, out: Array, at: int) -> None:
    """Called for the next batch or strip while exponentials keep the processor busy and memory idle."""
    prefetch(x, at)
    prefetch(out, at)


@kernel
def softmax_rows(start: int, stop: int, x: Array, out: Array, logarithm: bool) -> None:
    """Items are the rows of `x`."""
    size, step = x.shape[1], lanes(x)
    whole, batch = (size - 1) // step * step, max(1, _BATCH // size)
    rest = size - whole
    peaks, totals = scratch(x, batch), scratch(x, batch)
    for begin in range(start, stop, batch):
        count = min(batch, stop - begin)
        for row in range(count):
            base = (begin + row) * size
            peak = load(x, base + whole, rest, -inf)
            for at in range(base, base + whole, step):
                peak = _larger(load(x, at), peak)
            peaks[row] = max_lanes(peak)
        for row in range(count):
            base, peak = (begin + row) * size, splat(x, peaks[row])
            _fetch(x, out, base + whole + batch * size)
            total = exp(load(x, base + whole, rest, -inf) - peak)
            if not logarithm:
                store(out, base + whole, total, rest)
            for at in range(base, base + whole, step):
                _fetch(x, out, at + batch * size)
                power = exp(load(x, at) - peak)
                total += power
                if not logarithm:
                    store(out, at, power)
            totals[row] = sum_lanes(total)
        for row in range(0, count, step):
            total = load(totals, row, count - row, 1)
            store(totals, row, log(total) if logarithm else 1 / total, count - row)
        for row in range(count):
            base, peak, total = (begin + row) * size, splat(x, peaks[row]), splat(x, totals[row])
            source = x if logarithm else out
            for at in range(base, base + whole, step):
                store(out, at, load(x, at) - peak - total if logarithm else load(out, at) * total)
            last = load(source, base + whole, rest)
            store(out, base + whole, last - peak - total if logarithm else last * total, rest)


@kernel
def softmax_rows_backward(start: int, stop: int, y: Array, grad: Array, out: Array, logarithm: bool) -> None:
    """Items are the rows of the forward result `y`."""
    size = y.shape[1]
    for row in range(start, stop):
        base, end = row * size, (row + 1) * size
        total = splat_wide(y, 2, 0)
        for at in range(base, end, lanes(total)):
            rolled(at)
            slope = load_wide(grad, 2, at, end - at)
            total += slope if logarithm else slope * load_wide(y, 2, at, end - at)
        total = splat(total, sum_lanes(total))
        for at in range(base, end, lanes(total)):
            rolled(at)
            fetch_stream(y, at + max(size, _BATCH), 2)
            fetch_stream(grad, at + max(size, _BATCH), 2)
            fetch_stream(out, at + _BATCH, 2)
            slope, value = load_wide(grad, 2, at, end - at), load_wide(y, 2, at, end - at)
            store(out, at, slope - exp(value) * total if logarithm else value * (slope - total), end - at)


@helper
def _strip(item: int, size: int, inner: int) -> tuple[int, int]:
    """Return where a strip's first row starts, and its width."""
    outer, strip = divmod(item, (inner + STRIP - 1) // STRIP)
    return outer * size * inner + strip * STRIP, min(STRIP, inner - strip * STRIP)


@kernel
def softmax_columns(start: int, stop: int, x: Array, out: Array, logarithm: bool) -> None:
    """Items are strips of `STRIP` columns."""
    _, size, inner = x.shape
    peaks, totals, step = scratch(x, STRIP), scratch(x, STRIP), lanes(x)
    for item in range(start, stop):
        base, width = _strip(item, size, inner)
        end = base + size * inner
        for i in range(0, width, step):
            store(peaks, i, splat(x, -inf))
            store(totals, i, splat(x, 0))
        for row in range(base, end, inner):
            for i in range(0, width, step):
                store(peaks, i, _larger(load(x, row + i, width - i), load(peaks, i)))
        for row in range(base, end, inner):
            for i in range(0, width, step):
                _fetch(x, out, row + i + (STRIP if inner > STRIP else size * inner))
                power = exp(load(x, row + i, width - i) - load(peaks, i))
                store(totals, i, load(totals, i) + power)
                if not logarithm:
                    store(out, row + i, power, width - i)
        for i in range(0, width, step):
            store(totals, i, log(load(totals, i)) if logarithm else 1 / load(totals, i))
        for row in range(base, end, inner):
            for i in range(0, width, step):
                if logarithm:
                    result = load(x, row + i, width - i) - load(peaks, i) - load(totals, i)
                else:
                    result = load(out, row + i, width - i) * load(totals, i)
                store(out, row + i, result, width - i)


@kernel
def softmax_columns_backward(
    start: int, stop: int, y: Array, grad: Array, out: Array, logarithm: bool
) -> None:
    """Items are strips of `STRIP` columns of the forward result `y`."""
    _, size, inner = y.shape
    totals, step = scratch(y, STRIP), lanes(y)
    for item in range(start, stop):
        base, width = _strip(item, size, inner)
        end = base + size * inner
        for i in range(0, width, step):
            store(totals, i, splat(y, 0))
        for row in range(base, end, inner):
            for i in range(0, width, step):
                slope = load(grad, row + i, width - i)
                term = slope if logarithm else slope * load(y, row + i, width - i)
                store(totals, i, load(totals, i) + term)
        for row in range(base, end, inner):
            for i in range(0, width, step):
                _fetch(y, grad, row + i + (STRIP if inner > STRIP else size * inner))
                prefetch(out, row + i + STRIP)
                slope, value = load(grad, row + i, width - i), load(y, row + i, width - i)
                total = load(totals, i)
                result = slope - exp(value) * total if logarithm else value * (slope - total)
                store(out, row + i, result, width - i)

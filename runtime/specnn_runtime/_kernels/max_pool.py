"""Maxima over windows, and moving values to and from the places of those maxima.

Of equal values the first in a window wins, and of NaNs the last, as in torch.
"""

from functools import cache
from math import inf, nan

import numpy as np

from specnn_runtime._kernels.loops import element, rolled
from specnn_runtime._kernels.rows import AHEAD, fill_run, locate_row, next_row
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    convert,
    deinterleave,
    gather,
    lane_numbers,
    lanes,
    load,
    load_where,
    max_lanes,
    maximum,
    min_lanes,
    prefetch,
    splat,
    store,
    where,
)

Triple = tuple[int, int, int]
_FARTHEST = 2**31 - 1


@helper
def _load_inside(x: Array, row: int, column: int, width: int) -> Vector:
    # Unsigned, a negative column is too large, so one comparison tests both ends.
    return load_where(x, row + column, convert(lane_numbers(x), np.uint32) + column < width, -inf)


@helper
def _load_alternate(x: Array, row: int, column: int, odd: int, width: int) -> Vector:
    evens, odds = deinterleave(
        _load_inside(x, row, column, width), _load_inside(x, row, column + lanes(x), width)
    )
    return odds if odd else evens


@helper
def _load_tap(x: Array, row: int, left: int, tap: int, stride: int, width: int) -> Vector:
    """Load element `tap` of each of a vector's windows, the first of which starts at column `left`."""
    if stride == 1:
        return _load_inside(x, row, left + tap, width)
    # Neighbouring taps come from the same loads, which an unrolled loop does only once.
    if stride == 2:
        return _load_alternate(x, row, left + (tap & ~1), tap & 1, width)
    if stride == 4:
        low = _load_alternate(x, row, left + (tap & ~3), tap & 1, width)
        high = _load_alternate(x, row, left + (tap & ~3) + 2 * lanes(x), tap & 1, width)
        evens, odds = deinterleave(low, high)
        return odds if tap & 2 else evens
    columns = lane_numbers(x) * stride + (left + tap)
    inside = (columns >= 0) & (columns < width)
    return where(inside, gather(x, row, columns, inside), -inf)


@cache
def sliding_maximum(fixed_taps: int, fixed_stride: int, locate: bool) -> Kernel:
    """Undilated windows, one to a lane. Items are output rows, and positions must fit in 32 bits.

    A window's width and stride along a row, where fixed and not 0, unroll the innermost loop.
    """

    @kernel
    def max_pool(
        start: int, stop: int, x: Array, out: Array, indices: Array, size: Triple, step: Triple, pad: Triple
    ) -> None:
        _, depth, height, width = x.shape
        _, slices, lines, count = out.shape
        taps, stride = (fixed_taps, fixed_stride) if fixed_taps else (size[2], step[2])
        volume, z, y = locate_row(start, slices, lines)
        for row in range(start, stop):
            front, top = z * step[0] - pad[0], y * step[1] - pad[1]
            back, bottom = min(front + size[0], depth), min(top + size[1], height)
            front, top, base = max(front, 0), max(top, 0), volume * depth * height * width
            for column in range(0, count, lanes(x)):
                left = column * stride - pad[2]
                columns = lane_numbers(x) * stride + left
                best, found = splat(x, -inf), maximum(columns, 0) + (front * height + top) * width
                # NaNs are followed apart, which leaves the maxima a chain of single instructions.
                last_nan = splat(found, -1)
                for k in range(front, back):
                    for j in range(top, bottom):
                        rolled(j)
                        line = (k * height + j) * width
                        prefetch(x, base + line + left + 2 * AHEAD)
                        prefetch(x, base + line + left + 2 * AHEAD + lanes(x))
                        for tap in range(taps):
                            value = _load_tap(x, base + line, left, tap, stride, width)
                            here = columns + (line + tap) if locate else splat(found, 0)
                            last_nan = where(value != value, here, last_nan)
                            found, best = where(value > best, here, found), where(value > best, value, best)
                prefetch(out, row * count + column + AHEAD)
                store(out, row * count + column, where(last_nan < 0, best, nan), count - column)
                if locate:
                    store(indices, row * count + column, where(last_nan < 0, found, last_nan), count - column)
            volume, z, y = next_row(volume, z, y, slices, lines)

    return max_pool


@kernel
def listed_maximum(
    start: int, stop: int, x: Array, out: Array, indices: Array, bounds: Array, dilation: Triple
) -> None:
    """Any windows, of any dtype. Items are output rows.

    `bounds` holds, for all volumes or for each, the start and end of the windows of each axis in turn.
    """
    _, _, height, width = x.shape
    _, slices, lines, count = out.shape
    volume, z, y = locate_row(start, slices, lines)
    for _ in range(start, stop):
        own = volume if bounds.shape[0] > 1 else 0
        front, back = bounds[own, z, 0], bounds[own, z, 1]
        top, bottom = bounds[own, slices + y, 0], bounds[own, slices + y, 1]
        for column in range(count):
            left, right = bounds[own, slices + lines + column, 0], bounds[own, slices + lines + column, 1]
            found = -1  # a dilated window can miss the input; then `out` keeps what the caller put there
            if front < back and top < bottom and left < right:
                best, found, k = x[volume, front, top, left], (front * height + top) * width + left, front
                while k < back:
                    j = top
                    while j < bottom:
                        i = left
                        while i < right:
                            value = x[np.uint64(volume), np.uint64(k), np.uint64(j), np.uint64(i)]
                            wins = (value > best) | (value != value)
                            found = (k * height + j) * width + i if wins else found
                            best = value if wins else best
                            i += dilation[2]
                        j += dilation[1]
                    k += dilation[0]
                out[volume, z, y, column] = best
            indices[volume, z, y, column] = found
        volume, z, y = next_row(volume, z, y, slices, lines)


@kernel
def window_maximum(start: int, stop: int, x: Array, out: Array, indices: Array, bounds: Array) -> None:
    """`listed_maximum` for undilated windows of floats, with the lanes along a window's rows.

    No window is empty, and positions fit in 32 bits.
    """
    _, depth, height, width = x.shape
    _, slices, lines, count = out.shape
    volume, z, y = locate_row(start, slices, lines)
    for row in range(start, stop):
        own = 2 * volume * bounds.shape[1] if len(bounds) > 1 else 0
        front, back = element(bounds, own + 2 * z), element(bounds, own + 2 * z + 1)
        top, bottom = element(bounds, own + 2 * (slices + y)), element(bounds, own + 2 * (slices + y) + 1)
        base, own = volume * depth * height * width, own + 2 * (slices + lines)
        for column in range(count):
            left, right = element(bounds, own + 2 * column), element(bounds, own + 2 * column + 1)
            best, found = splat(x, -inf), splat(lane_numbers(x), (front * height + top) * width + left)
            for k in range(front, back):
                for j in range(k * height + top, k * height + bottom):
                    for at in range(j * width + left, j * width + right, lanes(x)):
                        rolled(at)
                        value = load(x, base + at, j * width + right - at, -inf)
                        wins = (value > best) | (value != value)
                        best, found = where(wins, value, best), where(wins, lane_numbers(x) + at, found)
            peak = max_lanes(best)
            if peak == peak:
                place = min_lanes(where(best == peak, found, _FARTHEST))
            else:
                place = max_lanes(where(best != best, found, -1))
            out.flat[np.uint64(row * count + column)] = element(x, base + place)
            indices.flat[np.uint64(row * count + column)] = place
        volume, z, y = next_row(volume, z, y, slices, lines)


@kernel
def scatter_rows(start: int, stop: int, values: Array, indices: Array, out: Array, accumulate: bool) -> None:
    """Zero each row of `out`, then put `values` at their `indices`, skipping those outside the row."""
    width, count = out.shape[1], values.shape[1]
    for row in range(start, stop):
        fill_run(out, row * width, width, splat(out, 0))
        line = out[row]
        for i in range(row * count, (row + 1) * count):
            at = np.uint64(np.int64(element(indices, i)))
            if at < np.uint64(width):
                line[at] = line[at] + element(values, i) if accumulate else element(values, i)


@kernel
def gather_rows(start: int, stop: int, values: Array, indices: Array, out: Array) -> None:
    """Pick from each row of `values`. An index outside the row gives 0."""
    for row in range(start, stop):
        for i in range(out.shape[1]):
            at = np.uint64(indices[row, i])
            out[row, i] = values[row, at] if at < np.uint64(values.shape[1]) else 0

"""Moving between images (plane, height, width) and sliding blocks (plane, tap, block row, block column).

Both directions write each element once, and lanes run along a row. Kernels are specialised on the stride
along it: 1 moves whole vectors, 2 interleaves them, and any other (None) goes element by element,
which beats gathering.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.loops import element, rolled, splat_wide, wide_lane_numbers
from specnn_runtime._kernels.streams import fetch_stream, stepped_back
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import Vector, deinterleave, interleave, lanes, load_where, splat, store

_AHEAD = 256


class Axis(NamedTuple):
    """Tap `t` of block `b` lies at `b * stride + t * dilation - padding`."""

    size: int
    kernel: int
    dilation: int
    padding: int
    stride: int
    blocks: int


@helper
def _load_row(array: Array, row_start: int, x: int, width: int) -> Vector:
    """Load two registers of a row from column `x` on, with zeros outside it."""
    # Unsigned, a negative position is too large, so one comparison tests both ends.
    return load_where(array, row_start + x, wide_lane_numbers(array, 2) + x < width)


@helper
def _clear(array: Array, at: int, count: int) -> None:
    for i in range(0, count, lanes(array)):
        rolled(i)
        store(array, at + i, splat(array, 0), count - i)


@cache
def unfold_kernel(stride: int | None) -> Kernel:
    @kernel
    def unfold(start: int, stop: int, images: Array, blocks: Array, down: Axis, across: Axis) -> None:
        """An item is one tap of one plane."""
        step = 2 * lanes(images)
        for item in range(start, stop):
            plane, tap = divmod(item, down.kernel * across.kernel)
            tap_row, tap_column = divmod(tap, across.kernel)
            left = tap_column * across.dilation - across.padding
            if stride is None:
                low = max(0, -(left // across.stride))
                high = min(across.blocks, -((left - across.size) // across.stride))
                _clear(blocks, item * down.blocks * across.blocks, down.blocks * across.blocks)
            for row in range(down.blocks):
                y = row * down.stride + tap_row * down.dilation - down.padding
                at, width = (plane * down.size + y) * across.size, across.size if 0 <= y < down.size else 0
                to = (item * down.blocks + row) * across.blocks
                if stride is None:
                    for column in range(low, high if width else low):
                        rolled(column)
                        blocks[np.uint64(to + column)] = element(images, at + left + column * across.stride)
                    continue
                for place in range(0, across.blocks, step):
                    rolled(place)
                    column = stepped_back(place, across.blocks, step)
                    value = _load_row(images, at, left + column * stride, width)
                    if stride == 2:
                        value = deinterleave(value, _load_row(images, at, left + column * 2 + step, width))[0]
                    fetch_stream(blocks, to + column + _AHEAD, 2)
                    store(blocks, to + column, value, across.blocks - column)

    return unfold


@helper
def _sum_taps(blocks: Array, plane: int, row: int, column: int, taps: Array, low: int, high: int) -> Vector:
    _, count, height, width = blocks.shape
    total = splat_wide(blocks, 2, 0)
    for i in range(np.uint64(low), np.uint64(high)):
        rolled(i)
        y, x = row + taps[i, 1], column + taps[i, 2]
        if np.uint64(y) < np.uint64(height):
            at = (plane * count * height + row) * width + taps[i, 0]
            fetch_stream(blocks, at + x + _AHEAD, 2)
            total += _load_row(blocks, at, x, width)
    return total


@cache
def fold_kernel(stride: int | None) -> Kernel:
    @kernel
    def fold(
        start: int,
        stop: int,
        blocks: Array,
        images: Array,
        taps: Array,
        bounds: Array,
        down: Axis,
        across: Axis,
    ) -> None:
        """An item is one row of one image.

        A pixel's phases are the remainders of its row and column by the strides, and they decide which taps
        reach it: `taps[bounds[row phase, column phase] : the next bound]`. A tap holds an offset in its
        plane of `blocks`, then what to add to each of the two quotients to get the block.
        """
        _, count, height, width = blocks.shape
        step = 2 * lanes(images)
        plane, y = divmod(start, down.size)
        row, phase = divmod(y, down.stride)
        for item in range(start, stop):
            at = item * across.size
            if stride is None:
                _clear(images, at, across.size)
                for x in range(bounds.shape[1] - 1):
                    reach = (across.size - x + across.stride - 1) // across.stride
                    for i in range(bounds[phase, x], bounds[phase, x + 1]):
                        origin, shift = (plane * count * height + row) * width + taps[i, 0], taps[i, 2]
                        columns = min(reach, width - shift) if 0 <= row + taps[i, 1] < height else 0
                        for column in range(max(0, -shift), columns):
                            rolled(column)
                            images[np.uint64(at + x + column * across.stride)] += element(
                                blocks, origin + column + shift
                            )
            else:
                for place in range(0, across.size, stride * step):
                    x = stepped_back(place, across.size, step) if stride == 1 else place
                    fetch_stream(images, at + x + _AHEAD, 2 * stride)
                    total = _sum_taps(
                        blocks, plane, row, x // stride, taps, bounds[phase, 0], bounds[phase, 1]
                    )
                    if stride == 2:
                        odds = _sum_taps(blocks, plane, row, x // 2, taps, bounds[phase, 1], bounds[phase, 2])
                        total, high = interleave(total, odds)
                        store(images, at + x + step, high, across.size - x - step)
                    store(images, at + x, total, across.size - x)
            y, phase = y + 1, phase + 1
            if y == down.size:
                plane, y, row, phase = plane + 1, 0, 0, 0
            elif phase == down.stride:
                row, phase = row + 1, 0

    return fold

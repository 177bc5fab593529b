"""Moving between images (plane, height, width) and their sliding blocks (plane, tap, block row, block column).

Both directions write each element once, and lanes run along a row. Kernels are specialised on the stride
along it: 1 moves whole vectors, 2 interleaves them, and any other (None) gathers or scatters.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    convert,
    deinterleave,
    first,
    gather,
    interleave,
    lane_numbers,
    lanes,
    load_where,
    prefetch,
    scatter,
    splat,
    store,
)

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
def _inside(positions: Vector, width: int) -> Vector:
    # Unsigned, a negative position is too large, so one comparison tests both ends.
    return convert(positions, np.uint32) < width


@helper
def _load_row(array: Array, row_start: int, x: int, width: int) -> Vector:
    """Load a row from column `x` on, with zeros outside it."""
    return load_where(array, row_start + x, _inside(lane_numbers(array) + x, width))


@cache
def unfold_kernel(stride: int | None) -> Kernel:
    @kernel
    def unfold(start: int, stop: int, images: Array, blocks: Array, down: Axis, across: Axis) -> None:
        """An item is one tap of one plane."""
        offsets = lane_numbers(images) * across.stride
        for item in range(start, stop):
            plane, tap = divmod(item, down.kernel * across.kernel)
            tap_row, tap_column = divmod(tap, across.kernel)
            for row in range(down.blocks):
                y = row * down.stride + tap_row * down.dilation - down.padding
                at, width = (plane * down.size + y) * across.size, across.size if 0 <= y < down.size else 0
                for column in range(0, across.blocks, lanes(images)):
                    x = column * across.stride + tap_column * across.dilation - across.padding
                    if stride == 1:
                        value = _load_row(images, at, x, width)
                    elif stride == 2:
                        high = _load_row(images, at, x + lanes(images), width)
                        value = deinterleave(_load_row(images, at, x, width), high)[0]
                    else:
                        wanted = first(images, across.blocks - column) & _inside(offsets + x, width)
                        value = gather(images, at + x, offsets, wanted)
                    to = (item * down.blocks + row) * across.blocks + column
                    prefetch(blocks, to + _AHEAD)
                    store(blocks, to, value, across.blocks - column)

    return unfold


@helper
def _sum_taps(blocks: Array, plane: int, row: int, column: int, taps: Array, low: int, high: int) -> Vector:
    _, count, height, width = blocks.shape
    total = splat(blocks, 0)
    for i in range(np.uint64(low), np.uint64(high)):
        y, x = row + taps[i, 1], column + taps[i, 2]
        at = ((plane * count + taps[i, 0]) * height + y) * width
        prefetch(blocks, at + x + _AHEAD)
        total += _load_row(blocks, at, x, width if 0 <= y < height else 0)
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
        reach it: `taps[bounds[row phase, column phase] : the next bound]`. Each is a tap's number and what
        to add to the two quotients to get the block.
        """
        offsets = lane_numbers(images) * across.stride
        columns = (across.size + across.stride - 1) // across.stride
        plane, y = divmod(start, down.size)
        row, phase = divmod(y, down.stride)
        for item in range(start, stop):
            for column in range(0, columns, lanes(images)):
                x = column * across.stride
                at, left = item * across.size + x, across.size - x
                prefetch(images, at + _AHEAD)
                if stride == 1:
                    total = _sum_taps(blocks, plane, row, column, taps, bounds[phase, 0], bounds[phase, 1])
                    store(images, at, total, left)
                elif stride == 2:
                    evens = _sum_taps(blocks, plane, row, column, taps, bounds[phase, 0], bounds[phase, 1])
                    odds = _sum_taps(blocks, plane, row, column, taps, bounds[phase, 1], bounds[phase, 2])
                    low, high = interleave(evens, odds)
                    prefetch(images, at + lanes(images) + _AHEAD)
                    store(images, at, low, left)
                    store(images, at + lanes(images), high, left - lanes(images))
                else:
                    wanted = first(images, columns - column)
                    for i in range(bounds.shape[1] - 1):
                        total = _sum_taps(
                            blocks, plane, row, column, taps, bounds[phase, i], bounds[phase, i + 1]
                        )
                        scatter(images, at + i, offsets, total, wanted & _inside(offsets + i, left))
            y, phase = y + 1, phase + 1
            if y == down.size:
                plane, y, row, phase = plane + 1, 0, 0, 0
            elif phase == down.stride:
                row, phase = row + 1, 0

    return fold

"""Copies between strided arrays, each passed as the flat run of memory that it spans.

`axes` has a row (extent, source step, target step) for each axis. The last two are the rows and columns of a
plane, and the target's columns are adjacent. An item is a tile of one plane.
"""

from specnn_runtime._kernels.wide import load_like, store_wide, wide_zeros
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import broadcast, lanes, transpose_block


@helper
def _tile(item: int, axes: Array, height: int, width: int) -> tuple[int, int, int, int]:
    """Return where a tile starts in the source and in the target, and its numbers of rows and columns."""
    last = axes.shape[0] - 1
    read, write, rows, columns = 0, 0, 0, 0
    for axis in range(last, -1, -1):
        size = width if axis == last else height if axis == last - 1 else 1
        count = (axes[axis, 0] + size - 1) // size
        item, index = item // count, item % count * size
        read += index * axes[axis, 1]
        write += index * axes[axis, 2]
        if axis >= last - 1:
            rows, columns = min(size, axes[axis, 0] - index), rows
    return read, write, rows, columns


@kernel
def copy_rows(
    start: int, stop: int, axes: Array, height: int, width: int, source: Array, target: Array
) -> None:
    source_step, target_step, across = axes[-2, 1], axes[-2, 2], axes[-1, 1]
    like = wide_zeros(source, 1)
    for item in range(start, stop):
        read, write, rows, columns = _tile(item, axes, height, width)
        for _ in range(rows):
            if across > 1:
                for c in range(columns):
                    target[write + c] = source[read + c * across]
            else:
                for c in range(0, columns, lanes(source)):
                    values = (
                        load_like(like, source, read + c, columns - c) if across else broadcast(source, read)
                    )
                    store_wide(target, write + c, values, columns - c)
            read += source_step
            write += target_step


@kernel
def copy_transposed(
    start: int, stop: int, axes: Array, height: int, width: int, source: Array, target: Array
) -> None:
    """For a source whose rows are adjacent. Tiles are small, so that both sides stay in the cache."""
    source_step, target_step = axes[-1, 1], axes[-2, 2]
    for item in range(start, stop):
        read, write, rows, columns = _tile(item, axes, height, width)
        for r in range(0, rows, lanes(source)):
            for c in range(0, columns, lanes(source)):
                here, there = read + c * source_step + r, write + r * target_step + c
                transpose_block(source, here, source_step, target, there, target_step, columns - c, rows - r)

"""The routines that every product shares, and the packing of operands that is built on them."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numba.core import types

from specnn_runtime._kernels.matrix.panel import panel_width
from specnn_runtime._kernels.matrix.tile import tile_address
from specnn_runtime._kernels.streams import STREAMS_NEED_HINTS
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.routines import call_routine, flat_array_of, routine_address
from specnn_runtime._native.vector import lanes, load, prefetch, store, transpose_block

# The addresses of the register tile and of the transposing copy.
Engine: TypeAlias = tuple[int, int]
STRIP_ROWS = 64


@cache
def engine_for(dtype: np.dtype[Any]) -> Engine:
    """Return what a kernel passes on as its `engine`. Its arrays must be flat and of this dtype."""
    placed = (flat_array_of(dtype), types.int64, types.int64)
    return tile_address(dtype), routine_address(_transpose, *placed, *placed, types.int64, types.int64)


def _transpose(
    source: Array, at: int, step: int, target: Array, to: int, pitch: int, rows: int, columns: int
) -> None:
    side = lanes(source)
    for top in range(0, rows, side):
        # A last block overlaps the one before where it can, since masked stores are slow with AVX2.
        row = max(0, min(top, rows - side))
        for left in range(0, columns, side):
            column = max(0, min(left, columns - side))
            begin, end = at + row * step + column, to + column * pitch + row
            # The next strip of rows. Zen 4 is a tenth faster without the hints.
            if STREAMS_NEED_HINTS and row + side < rows:
                for ahead in range(side, 2 * side):
                    prefetch(source, begin + ahead * step)
            if row + side <= rows and column + side <= columns:
                transpose_block(source, begin, step, target, end, pitch)
            else:
                transpose_block(source, begin, step, target, end, pitch, rows - row, columns - column)


@helper
def transpose_rows(
    engine: Engine,
    source: Array,
    at: int,
    step: int,
    target: Array,
    to: int,
    pitch: int,
    rows: int,
    columns: int,
) -> None:
    """Copy `source[at + i * step + j]` to `target[to + j * pitch + i]`, for `i < rows` and `j < columns`."""
    call_routine(engine[1], source, at, step, target, to, pitch, rows, columns)


@helper
def pack_panels(
    engine: Engine,
    right: Array,
    at: int,
    depth_step: int,
    column_step: int,
    panels: Array,
    to: int,
    depth: int,
    columns: int,
) -> None:
    """Copy a matrix with a step of 1 into panels, each of `depth` rows of `panel_width` elements."""
    width = panel_width(right)
    if column_step != 1:
        for column in range(0, columns, width):
            begin, end, count = at + column * column_step, to + column * depth, min(width, columns - column)
            transpose_rows(engine, right, begin, column_step, panels, end, width, count, depth)
        return
    # Each row is dealt out to all the panels, so that the source is read in long runs.
    for row in range(depth):
        for column in range(0, columns, lanes(right)):
            prefetch(right, at + (row + 4) * depth_step + column)
            within = column & (width - 1)
            vector = load(right, at + row * depth_step + column, columns - column)
            store(panels, to + (column - within) * depth + row * width + within, vector)


@kernel
def transpose_strips(
    start: int, stop: int, engine: Engine, source: Array, target: Array, rows: int, columns: int
) -> None:
    """An item is a strip of one matrix's rows. It goes a piece at a time, to write few pages at once."""
    strips = -(-rows // STRIP_ROWS)
    for item in range(start, stop):
        corner, row = item // strips * rows * columns, item % strips * STRIP_ROWS
        for column in range(0, columns, 4 * STRIP_ROWS):
            at, to = corner + row * columns + column, corner + column * rows + row
            size = (min(STRIP_ROWS, rows - row), min(4 * STRIP_ROWS, columns - column))
            transpose_rows(engine, source, at, columns, target, to, rows, *size)

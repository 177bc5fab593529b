"""One block of a product with packed weights: the routine that Linear layers and convolutions share.

A slice of the block's weights stays in the L2 cache while the rows sweep it, and the next slice is fetched
meanwhile. A sweep is finished, activation included, while it is in the L1 cache.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import typeof

from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate, no_epilogue
from specnn_runtime._kernels.matrix.packed.tile import (
    FETCHES,
    TILE_ROWS,
    UNROLL,
    multiply_packed_panel,
)
from specnn_runtime._kernels.matrix.panel import panel_width
from specnn_runtime._native import Array, helper
from specnn_runtime._native.routines import flat_array_of, routine_address

_LINE = 64


class Sweeps(NamedTuple):
    """What the blocks of one product have in common."""

    depth: int
    depth_block: int
    in_runs: int  # 1 if the table of depths goes in contiguous runs of `UNROLL`
    rows: int  # in a sweep
    panel_step: int
    out_step: int
    # If not 0, the weights stay in cache, and it is the left rows, this far apart, that are fetched ahead.
    left_step: int = 0
    # A block may be a batch of products, with these steps between their left operands, weights and results.
    matrices: int = 1
    steps: tuple[int, int, int] = (0, 0, 0)


class Block(NamedTuple):
    """A block's size, and where its operands start."""

    rows: int
    columns: int
    left: int
    weights: int
    following: int  # the weights of the next block
    bias: int
    out: int


@helper
def activate_pixels(epilogue: Epilogue, out: Array, at: int, step: int, pixels: int, count: int) -> None:
    """Activate `count` channels of consecutive pixels. Whole pixels make one run."""
    runs, run = (1, pixels * count) if count == step else (pixels, count)
    activate(epilogue, out, at, step, runs, run, 0)


def _multiply_block(
    left: Array,
    tables: tuple[Array, Array],
    weight: Array,
    bias: Array,
    out: Array,
    s: Sweeps,
    b: Block,
    epilogue: Epilogue,
) -> None:
    width = panel_width(out)
    if s.left_step:
        stream, pace = left, -(-UNROLL * TILE_ROWS // (FETCHES * -(-b.columns // width)))
    else:
        stream, pace = weight, -(-UNROLL * width // (FETCHES * -(-b.rows // TILE_ROWS)))
    pace = min(pace, _LINE // out.itemsize)
    for matrix in range(s.matrices):
        left_at, out_at = b.left + matrix * s.steps[0], b.out + matrix * s.steps[2]
        weights = b.weights + matrix * s.steps[1]
        last = b.following if matrix + 1 == s.matrices else weights + s.steps[1]
        for depth0 in range(0, s.depth, s.depth_block):
            depth = min(s.depth_block, s.depth - depth0)
            is_last, unrolled = depth0 + depth == s.depth, (depth & -UNROLL) * s.in_runs
            at = weights + depth0 * width
            following, row = last if is_last else at + depth * width, 0
            while row < b.rows:
                # A few rows left over would make a slow sweep of their own.
                rows = s.rows if b.rows - row >= s.rows + 2 * TILE_ROWS else b.rows - row
                to, panel = out_at + row * s.out_step, 0
                fetched = -(-rows // TILE_ROWS) * (unrolled // UNROLL) * FETCHES * pace
                ahead = left_at + (row + rows) * s.left_step if s.left_step else following
                for column in range(0, b.columns, width):
                    columns = min(width, b.columns - column)
                    multiply_packed_panel(
                        (rows, columns, depth, unrolled),
                        (left, left_at, tables[0], row, tables[1], depth0),
                        (weight, at + panel),
                        (bias, b.bias + column, columns if bias.size and depth0 == 0 else 0),
                        (out, to + column, s.out_step, epilogue.accumulates | depth0),
                        (stream, ahead, pace),
                    )
                    panel += s.panel_step
                    ahead += fetched if s.left_step else s.panel_step
                if is_last:
                    activate_pixels(epilogue, out, to, s.out_step, rows, b.columns)
                following += fetched
                row += rows


@cache
def block_routine(dtype: np.dtype[Any]) -> int:
    """Return the address of `(left, tables, weight, bias, out, sweeps, block, epilogue)`, for `call_routine`.

    Element (m, k) of the left operand is `left[block.left + tables[0][m] + tables[1][k]]`. The caller flushes
    subnormal numbers.
    """
    array, table = flat_array_of(dtype), np.empty(0, np.int64)
    records = typeof(Sweeps(0, 0, 0, 0, 0, 0)), typeof(Block(0, 0, 0, 0, 0, 0, 0))
    tables, epilogue = typeof((table, table)), typeof(no_epilogue(dtype))
    return routine_address(_multiply_block, array, tables, array, array, array, *records, epilogue)

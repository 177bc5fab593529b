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
    PACE_BITS,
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
    width, tiles = panel_width(out), (b.rows + TILE_ROWS - 1) // TILE_ROWS
    pace = min((UNROLL * width << PACE_BITS) // (FETCHES * tiles) + 1, (_LINE // out.itemsize) << PACE_BITS)
    for depth0 in range(0, s.depth, s.depth_block):
        depth = min(s.depth_block, s.depth - depth0)
        is_last, unrolled = depth0 + depth == s.depth, (depth & -UNROLL) * s.in_runs
        at = b.weights + depth0 * width
        ahead, row = b.following if is_last else at + depth * width, 0
        while row < b.rows:
            # A few rows left over would make a slow sweep of their own.
            rows = s.rows if b.rows - row >= s.rows + 2 * TILE_ROWS else b.rows - row
            to, panel = b.out + row * s.out_step, 0
            for column in range(0, b.columns, width):
                columns = min(width, b.columns - column)
                multiply_packed_panel(
                    (rows, columns, depth, unrolled),
                    (left, b.left, tables[0], row, tables[1], depth0),
                    (weight, at + panel, ahead + panel, pace),
                    (bias, b.bias + column, columns if bias.size and depth0 == 0 else 0),
                    (out, to + column, s.out_step, epilogue.accumulates | depth0),
                )
                panel += s.panel_step
            if is_last:
                activate_pixels(epilogue, out, to, s.out_step, rows, b.columns)
            ahead += rows // TILE_ROWS * (unrolled // UNROLL) * FETCHES * pace >> PACE_BITS
            row += rows


@cache
def block_routine(dtype: np.dtype[Any]) -> int:
    """Return the address of `(left, tables, weight, bias, out, sweeps, block, epilogue)`, for `call_routine`.

    Element (m, k) of the left operand is `left[block.left + tables[0][m] + tables[1][k]]`. The caller flushes
    subnormal numbers.
    """
    array, table = flat_array_of(dtype), np.empty(0, np.int64)
    records = [typeof(kind(*[0] * len(kind._fields))) for kind in (Sweeps, Block)]
    tables, epilogue = typeof((table, table)), typeof(no_epilogue(dtype))
    return routine_address(_multiply_block, array, tables, array, array, array, *records, epilogue)

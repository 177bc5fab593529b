"""Batched matrix products of strided operands.

An item is one block of the result. For each slice of the depth it packs the right operand into panels, which
together stay in the L2 cache, and sweeps them with a few rows of the left operand at a time, read in place.
"""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import Engine, pack_panels, transpose_rows
from specnn_runtime._kernels.matrix.lookahead import look_ahead, new_lookahead
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._kernels.matrix.tile import ROW_MULTIPLE
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import scratch

SWEEP_ROWS = 2 * ROW_MULTIPLE


class Product(NamedTuple):
    """Sizes, element steps and block sizes. In each operand, one of the two steps is 1."""

    rows: int
    columns: int
    depth: int
    left_row_step: int
    left_depth_step: int
    right_depth_step: int
    right_column_step: int
    row_block: int
    column_block: int
    depth_block: int


@helper
def block_at(p: Product, item: int) -> tuple[int, int, int, int, int]:
    """Return an item's place in the batch, then the start and stop of its rows and of its columns."""
    row_blocks, column_blocks = -(-p.rows // p.row_block), -(-p.columns // p.column_block)
    batch, row0 = item // (row_blocks * column_blocks), item // column_blocks % row_blocks * p.row_block
    column0 = item % column_blocks * p.column_block
    return batch, row0, min(row0 + p.row_block, p.rows), column0, min(column0 + p.column_block, p.columns)


@helper
def look_at_block(
    lookahead: Array, right: Array, at: int, depth: int, columns: int, work: int, p: Product
) -> None:
    if p.right_column_step == 1:
        step, rows, run = p.right_depth_step, depth, columns
    else:
        step, rows, run = p.right_column_step, columns, depth
    look_ahead(lookahead, right, at, step, rows, run, work)


@kernel
def multiply_blocks(
    start: int,
    stop: int,
    engine: Engine,
    left: Array,
    right: Array,
    bias: Array,
    out: Array,
    starts: Array,
    p: Product,
) -> None:
    width, lookahead = panel_width(out), new_lookahead()
    panels = scratch(out, p.depth_block * p.column_block)
    panel_depths, left_depths = multiples(width, p.depth_block), multiples(1, p.depth_block)
    # A transposed left operand would touch a new cache line, often a new page, at every step.
    turns = p.left_depth_step != 1
    source, row_step = (
        (scratch(out, p.depth_block * SWEEP_ROWS), p.depth_block) if turns else (left, p.left_row_step)
    )
    for item in range(start, stop):
        batch, row0, row1, column0, column1 = block_at(p, item)
        columns, corner = column1 - column0, starts[batch, 1] + column0 * p.right_column_step
        for depth0 in range(0, p.depth, p.depth_block):
            depth = min(p.depth_block, p.depth - depth0)
            at, is_last = corner + depth0 * p.right_depth_step, depth0 + depth == p.depth
            following = corner + columns * p.right_column_step if is_last else at + depth * p.right_depth_step
            pack_panels(engine, right, at, p.right_depth_step, p.right_column_step, panels, 0, depth, columns)
            wanted = min(columns, p.columns - column0 - columns) if is_last else columns
            look_at_block(
                lookahead, right, following, p.depth_block, wanted, (row1 - row0) * columns * depth, p
            )
            for row in range(row0, row1, SWEEP_ROWS):
                rows, out_at = min(SWEEP_ROWS, row1 - row), (batch * p.rows + row) * p.columns + column0
                left_at = starts[batch, 0] + row * p.left_row_step + depth0 * p.left_depth_step
                if turns:
                    transpose_rows(engine, left, left_at, p.left_depth_step, source, 0, row_step, depth, rows)
                    left_at = 0
                for column in range(0, columns, width):
                    bias_at = column0 + column if bias.size else ABSENT
                    multiply_panel(
                        engine,
                        (rows, min(width, columns - column), depth),
                        (source, left_at, row_step, left_depths),
                        (panels, column * depth, panel_depths, width),
                        (out, out_at + column, p.columns),
                        (out, out_at + column, p.columns) if depth0 else (bias, bias_at, 0),
                        (bias, ABSENT),
                        lookahead,
                    )

"""Batched matrix products of strided operands.

An item is one block of the result. For each slice of the depth it packs the right operand into panels, which
together stay in the L2 cache, and sweeps them with a few rows of the left operand at a time, read in place.
"""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import Engine, pack_panels, transpose_rows
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._kernels.matrix.tile import ROW_MULTIPLE
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, prefetch, scratch, splat, sum_lanes

_SWEEP_ROWS = 2 * ROW_MULTIPLE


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
    prepacked: int = 0  # 1 if the right operand is already in panels of the whole depth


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
    width = panel_width(out)
    row_blocks, column_blocks = -(-p.rows // p.row_block), -(-p.columns // p.column_block)
    panels = scratch(out, 0 if p.prepacked else p.depth_block * p.column_block)
    panel_depths, left_depths = multiples(width, p.depth_block), multiples(1, p.depth_block)
    # A transposed left operand would touch a new cache line, often a new page, at every step.
    turns = p.left_depth_step != 1
    turned = scratch(out, p.depth_block * _SWEEP_ROWS if turns else 0)
    source, row_step = (turned, p.depth_block) if turns else (left, p.left_row_step)
    for item in range(start, stop):
        batch = item // (row_blocks * column_blocks)
        row0, column0 = (
            item // column_blocks % row_blocks * p.row_block,
            item % column_blocks * p.column_block,
        )
        row1, columns = min(row0 + p.row_block, p.rows), min(p.column_block, p.columns - column0)
        for depth0 in range(0, p.depth, p.depth_block):
            depth = min(p.depth_block, p.depth - depth0)
            if p.prepacked:
                packed, packed_at, packed_depth = right, column0 * p.depth + depth0 * width, p.depth
            else:
                right_at = starts[batch, 1] + depth0 * p.right_depth_step + column0 * p.right_column_step
                pack_panels(
                    engine,
                    right,
                    right_at,
                    p.right_depth_step,
                    p.right_column_step,
                    panels,
                    0,
                    depth,
                    columns,
                )
                packed, packed_at, packed_depth = panels, 0, depth
            for row in range(row0, row1, _SWEEP_ROWS):
                rows = min(_SWEEP_ROWS, row1 - row)
                left_at = starts[batch, 0] + row * p.left_row_step + depth0 * p.left_depth_step
                if turns:
                    transpose_rows(engine, left, left_at, p.left_depth_step, turned, 0, row_step, depth, rows)
                    left_at = 0
                for column in range(0, columns, width):
                    out_at = (batch * p.rows + row) * p.columns + column0 + column
                    bias_at = column0 + column if bias.size else ABSENT
                    multiply_panel(
                        engine,
                        (rows, min(width, columns - column), depth),
                        (source, left_at, row_step, left_depths),
                        (packed, packed_at + column * packed_depth, panel_depths),
                        (out, out_at, p.columns),
                        (out, out_at, p.columns) if depth0 else (bias, bias_at, 0),
                    )


@kernel
def dot_rows(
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
    """A few rows times a transposed operand: packing would cost more than the product, so take dot products.

    An item is four columns, whose sums are independent and whose rows stream from memory side by side.
    """
    quads = (p.columns + 3) // 4
    for item in range(start, stop):
        batch, column = item // quads, item % quads * 4
        count = min(4, p.columns - column)
        at0 = starts[batch, 1] + column * p.right_column_step
        at1 = at0 + min(1, count - 1) * p.right_column_step
        at2 = at0 + min(2, count - 1) * p.right_column_step
        at3 = at0 + (count - 1) * p.right_column_step
        for row in range(p.rows):
            left_at = starts[batch, 0] + row * p.left_row_step
            sum0 = sum1 = sum2 = sum3 = splat(out, 0)
            for k in range(0, p.depth, lanes(out)):
                remaining = p.depth - k
                factor = load(left, left_at + k, remaining)
                prefetch(right, at0 + 4 * p.right_column_step + k)
                prefetch(right, at2 + 4 * p.right_column_step + k)
                sum0 += factor * load(right, at0 + k, remaining)
                sum1 += factor * load(right, at1 + k, remaining)
                sum2 += factor * load(right, at2 + k, remaining)
                sum3 += factor * load(right, at3 + k, remaining)
            totals = (sum_lanes(sum0), sum_lanes(sum1), sum_lanes(sum2), sum_lanes(sum3))
            for index in range(count):
                total = totals[index] + bias[column + index] if bias.size else totals[index]
                out[(batch * p.rows + row) * p.columns + column + index] = total

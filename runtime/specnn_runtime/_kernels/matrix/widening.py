"""Products whose right operand and result are in 16 bits.

The operand is widened as it is packed and the result rounded as it is finished, so neither exists in float32.
"""

from specnn_runtime._kernels.half import load_widened, store_narrowed
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.lookahead import new_lookahead
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._kernels.matrix.product import SWEEP_ROWS, Product, block_at, look_at_block
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import lanes, load, scratch, store

# Weights are widened, then transposed, in pieces this deep, which stay in the L1 cache between the two.
_PIECE_DEPTH = 256


@helper
def _widen_rows(
    source: Array, at: int, step: int, target: Array, to: int, pitch: int, rows: int, run: int
) -> None:
    for row in range(rows):
        for done in range(0, run, lanes(target)):
            store(target, to + row * pitch + done, load_widened(source, at + row * step + done, run - done))


@helper
def _narrow_rows(
    source: Array, at: int, step: int, target: Array, to: int, pitch: int, rows: int, run: int
) -> None:
    for row in range(rows):
        for done in range(0, run, lanes(source)):
            store_narrowed(
                target, to + row * pitch + done, load(source, at + row * step + done, run - done), run - done
            )


@helper
def _pack_widened(
    engine: Engine, right: Array, at: int, p: Product, piece: Array, panels: Array, depth: int, columns: int
) -> None:
    """Do `pack_panels`, by way of `piece` if the operand is transposed."""
    width, side = panel_width(panels), lanes(panels)
    if p.right_column_step == 1:
        for column in range(0, columns, width):
            count = min(width, columns - column)
            _widen_rows(right, at + column, p.right_depth_step, panels, column * depth, width, depth, count)
        return
    for column in range(0, columns, side):
        count, within = min(side, columns - column), column % width
        for done in range(0, depth, _PIECE_DEPTH):
            run, begin = min(_PIECE_DEPTH, depth - done), at + column * p.right_column_step + done
            _widen_rows(right, begin, p.right_column_step, piece, 0, _PIECE_DEPTH, count, run)
            to = (column - within) * depth + done * width + within
            transpose_rows(engine, piece, 0, _PIECE_DEPTH, panels, to, width, count, run)


@kernel
def multiply_widening(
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
    """Do `multiply_blocks` for a left operand with contiguous rows."""
    width, lookahead = panel_width(left), new_lookahead()
    panels, piece = scratch(left, p.depth_block * p.column_block), scratch(left, lanes(left) * _PIECE_DEPTH)
    # With one pass over the depth, a sweep's sums are rounded at once, and the next takes their place.
    is_deep = p.depth > p.depth_block
    sums = scratch(left, (p.row_block if is_deep else SWEEP_ROWS) * p.column_block)
    panel_depths, left_depths = multiples(width, p.depth_block), multiples(1, p.depth_block)
    for item in range(start, stop):
        batch, row0, row1, column0, column1 = block_at(p, item)
        columns, corner = column1 - column0, starts[batch, 1] + column0 * p.right_column_step
        for depth0 in range(0, p.depth, p.depth_block):
            depth, at = min(p.depth_block, p.depth - depth0), corner + depth0 * p.right_depth_step
            _pack_widened(engine, right, at, p, piece, panels, depth, columns)
            following, wanted = at + depth * p.right_depth_step, columns
            if depth0 + depth == p.depth:
                following, wanted = corner + columns * p.right_column_step, min(columns, p.columns - column1)
            look_at_block(
                lookahead, right, following, p.depth_block, wanted, (row1 - row0) * columns * depth, p
            )
            for row in range(row0, row1, SWEEP_ROWS):
                rows, left_at = min(SWEEP_ROWS, row1 - row), starts[batch, 0] + row * p.left_row_step + depth0
                sums_at = (row - row0) * p.column_block if is_deep else 0
                for column in range(0, columns, width):
                    result = (sums, sums_at + column, p.column_block)
                    multiply_panel(
                        engine,
                        (rows, min(width, columns - column), depth),
                        (left, left_at, p.left_row_step, left_depths),
                        (panels, column * depth, panel_depths, width),
                        result,
                        result if depth0 else (bias, column0 + column if bias.size else ABSENT, 0),
                        (bias, ABSENT),
                        lookahead,
                    )
                if depth0 + depth == p.depth:
                    to = (batch * p.rows + row) * p.columns + column0
                    _narrow_rows(sums, sums_at, p.column_block, out, to, p.columns, rows, columns)

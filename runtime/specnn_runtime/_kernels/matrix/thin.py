"""Products too thin for the register tile. Memory sets their speed, so each streams through it once."""

from specnn_runtime._kernels.half import load_widened
from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.product import Product, block_at
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import broadcast, lanes, load, prefetch, splat, store, sum_lanes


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
                sum0 += factor * load_widened(right, at0 + k, remaining)
                sum1 += factor * load_widened(right, at1 + k, remaining)
                sum2 += factor * load_widened(right, at2 + k, remaining)
                sum3 += factor * load_widened(right, at3 + k, remaining)
            totals = (sum_lanes(sum0), sum_lanes(sum1), sum_lanes(sum2), sum_lanes(sum3))
            for index in range(count):
                to = (batch * p.rows + row) * p.columns + column + index
                out[to] = totals[index] + bias[column + index] if bias.size else totals[index]


@kernel
def mix_rows(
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
    """Weighted sums of the right operand's rows, for a few left rows or a depth of one.

    An item is a block of the result. `depth_block` rows stream side by side, to keep many lines in flight.
    """
    n, step, mode = lanes(out), p.right_depth_step, flush_subnormals(out)
    for item in range(start, stop):
        batch, row0, row1, column0, column1 = block_at(p, item)
        for depth0 in range(0, p.depth, p.depth_block):
            depth, corner = min(p.depth_block, p.depth - depth0), starts[batch, 1] + depth0 * step
            for row in range(row0, row1):
                left_at = starts[batch, 0] + row * p.left_row_step + depth0 * p.left_depth_step
                out_at = (batch * p.rows + row) * p.columns
                for column in range(column0, column1, 2 * n):
                    at, to, count = corner + column, out_at + column, column1 - column
                    low = high = splat(out, 0)
                    for k in range(depth):
                        factor = broadcast(left, left_at + k * p.left_depth_step)
                        low += factor * load_widened(right, at, count)
                        high += factor * load_widened(right, at + n, count - n)
                        at += step
                    if depth0:
                        low, high = low + load(out, to, count), high + load(out, to + n, count - n)
                    else:
                        fetch_stream(out, to + 32 * n, 2)
                        if bias.size:
                            low += load(bias, column, count)
                            high += load(bias, column + n, count - n)
                    store(out, to, low, count)
                    store(out, to + n, high, count - n)
    restore_subnormals(mode)

"""`source @ weight.T` with packed weights: its kernel, and the choice of its blocks."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.compact.streaming import FEW_ROWS, Operands, arrays_of, streaming_launch
from specnn_runtime._kernels.matrix.compact.tile import FloatTile
from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._kernels.matrix.lasting import lasting_bytes
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import (
    CACHE_BYTES,
    MULTIPLY_ADDS_PER_ELEMENT,
    blocks_of,
    even_block,
    in_panels,
    rounds,
)
from specnn_runtime._kernels.matrix.packed.block import Block, Sweeps, block_routine
from specnn_runtime._kernels.matrix.packed.tile import UNROLL
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS, ROW_MULTIPLE
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.routines import call_routine

PANEL_BYTES = PANEL_VECTORS * VECTOR_BYTES
_DEEPEST_SLICE, _MOST_ROWS = 1024, 1024
# A thread's share is cut into so many pieces that others may take over, of at least so many multiply-adds.
_PIECES, _SMALLEST_PIECE = 8, 200_000
# Bytes of weights. Fewer are likely to be in cache.
_WORTH_STREAMING = 128 * 1024


class Product(NamedTuple):
    rows: int
    columns: int
    row_block: int
    column_block: int


@kernel
def multiply_packed(
    start: int,
    stop: int,
    routine: int,
    source: Array,
    weight: Array,
    bias: Array,
    out: Array,
    tables: tuple[Array, Array],
    p: Product,
    s: Sweeps,
    epilogue: Epilogue,
) -> None:
    """An item is a block of the result."""
    across, mode = -(-p.columns // p.column_block), flush_subnormals(out)
    for item in range(start, stop):
        row, column = item // across * p.row_block, item % across * p.column_block
        rows, columns = min(p.row_block, p.rows - row), min(p.column_block, p.columns - column)
        weights, following = column * s.depth, (column + columns) % p.columns * s.depth
        block = Block(rows, columns, row * s.depth, weights, following, column, row * p.columns + column)
        call_routine(routine, source, tables, weight, bias, out, s, block, epilogue)
    restore_subnormals(mode)


def sweeps_for(depths: Array, out_step: int, itemsize: int) -> Sweeps:
    """Slice a depth with this table. The slices depend on nothing else, and so neither does the rounding."""
    depth = len(depths)
    runs = depths[: depth - depth % UNROLL].reshape(-1, UNROLL)
    in_runs = int((np.diff(runs) == 1).all())
    depth_block = even_block(depth, _DEEPEST_SLICE, 16)
    return Sweeps(depth, depth_block, in_runs, 2 * ROW_MULTIPLE, depth * PANEL_BYTES // itemsize, out_step)


def widest_block(s: Sweeps, itemsize: int) -> int:
    """The most columns whose slice of weights leaves room in the cache for the next."""
    return max(1, CACHE_BYTES // (s.depth_block * PANEL_BYTES)) * PANEL_BYTES // itemsize


def block_cost(rows: int, columns: int, s: Sweeps) -> float:
    """A block's time, in multiply-adds for each step down the depth."""
    # Reading a column's weights costs as much as multiplying so many rows by them, and likewise a row.
    return (max(rows, ROW_MULTIPLE) + 2) * (columns + 3) + 4000 / s.depth


def _cut_by_columns(rows: int, columns: int, s: Sweeps, itemsize: int, threads: int) -> Product:
    width = PANEL_BYTES // itemsize
    if rows <= ROW_MULTIPLE:
        return Product(rows, columns, rows, width)  # so that all but the first panel are fetched ahead

    def cost(p: Product) -> float:
        items = blocks_of(rows, p.row_block) * blocks_of(columns, p.column_block)
        return rounds(items, threads) * block_cost(p.row_block, p.column_block, s)

    row_blocks = sorted({blocks_of(rows, parts) for parts in (1, 2, threads)})
    column_blocks = range(width, min(widest_block(s, itemsize), columns + width - 1) + 1, width)
    return min((Product(rows, columns, r, c) for r in row_blocks for c in column_blocks), key=cost)


def _cut_by_rows(rows: int, columns: int, s: Sweeps, itemsize: int, threads: int) -> Product:
    """Equal shares of rows leave each thread the pixels that it wrote in the layer before."""
    # Weights that make a single block need no room for the next.
    is_small = columns * s.depth * itemsize <= 2 * CACHE_BYTES
    column_block = even_block(columns, widest_block(s, itemsize) * (1 + is_small), PANEL_BYTES // itemsize)
    pieces = min(_PIECES, rows * columns * s.depth // (threads * _SMALLEST_PIECE))
    down = min(blocks_of(pieces, blocks_of(columns, column_block)), rows // (threads * ROW_MULTIPLE))
    down = max(down, blocks_of(rows, threads * _MOST_ROWS))
    return Product(rows, columns, blocks_of(rows, down * threads), column_block)


@lru_cache(maxsize=256)
def fixed_product(rows: int, columns: int, depth: int, itemsize: int, threads: int) -> Method:
    """Return the method for `source @ weight.T` when the weights are packed once, ahead of time."""
    depths = np.arange(depth)
    s = sweeps_for(depths, columns, itemsize)
    # The larger operand is cut among the threads, so that only the smaller is read by all of them.
    cut = _cut_by_columns if rows < max(columns, ROW_MULTIPLE + 1) else _cut_by_rows
    p = cut(rows, columns, s, itemsize, threads)
    if p.column_block >= columns and s.depth_block >= depth and rows > p.row_block:
        s = s._replace(left_step=depth)
    tables = (np.arange(p.row_block) * depth, depths)
    items = blocks_of(rows, p.row_block) * blocks_of(columns, p.column_block)
    work = (rows // MULTIPLY_ADDS_PER_ELEMENT + 1) * columns * depth

    def launches(
        source: Array, weight: Array, bias: Array, out: Array, epilogue: Epilogue, _: Array
    ) -> list[Launch]:
        if rows <= FEW_ROWS and itemsize == 4 and weight.nbytes >= _WORTH_STREAMING:
            sizes = Operands(rows, columns, depth, depth, depth * PANEL_BYTES, 0)
            arrays = arrays_of(source, [weight.view(np.uint8)], bias, out)
            return [streaming_launch(FloatTile, arrays, (columns,), sizes, s.depth_block, epilogue)]
        args = (block_routine(out.dtype), source, weight, bias, out, tables, p, s, epilogue)
        return [Launch(multiply_packed, items, *args, work=work)]

    return Method("packed", launches, _packed)


def _packed(weight: Array) -> Array:
    panels = in_panels(weight, PANEL_BYTES // weight.itemsize)
    kept = lasting_bytes(panels.nbytes).view(panels.dtype)
    kept[:] = panels
    return kept

"""Choosing the kernel and the block sizes for a product of two arrays."""

import itertools
from functools import lru_cache
from typing import Any

import numpy as np

from specnn_runtime._kernels import layouts
from specnn_runtime._kernels.half import half_bits
from specnn_runtime._kernels.matrix.engine import STRIP_ROWS, engine_for, transpose_strips
from specnn_runtime._kernels.matrix.product import Product, multiply_blocks
from specnn_runtime._kernels.matrix.thin import dot_rows, mix_rows
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._kernels.matrix.widening import multiply_widening
from specnn_runtime._native import Array, Kernel, dense, empty, get_num_threads, launch
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch

# Packed operands of one item take about this much of a core's L2 cache.
CACHE_BYTES = 384 * 1024 if VECTOR_BYTES == 64 else 160 * 1024
DEEPEST_BLOCK = 384
# AVX-512's panels outgrow the L1 cache anyway, and deeper ones mean fewer passes over the result.
_DEEPEST_PANEL = 1024 if VECTOR_BYTES == 64 else DEEPEST_BLOCK
# A multiply-add costs about this fraction of touching an element, which is `launch`'s unit of work.
MULTIPLY_ADDS_PER_ELEMENT = 8
_FEW_ROWS = 4
# `mix_rows` reads so many runs at once. Longer ones would not stay in cache for the next left row.
_STREAMS, _LONGEST_RUN_BYTES = 16, 4096


def blocks_of(size: int, block: int) -> int:
    return -(-size // block)


def even_block(size: int, largest: int, multiple: int = 1) -> int:
    """Return the block, a multiple of `multiple`, that cuts `size` into the fewest and most even parts."""
    units = max(1, blocks_of(size, multiple))
    return blocks_of(units, blocks_of(units, max(1, largest // multiple))) * multiple


def rounds(items: int, threads: int) -> float:
    """How many items' time a launch takes. Cores seldom run equally fast, which favours smaller items."""
    return items if threads == 1 else (blocks_of(items, threads) + items / threads + 0.1) / 2


def multiply(left: Array, right: Array, bias: Array | None = None) -> Array:
    """Return `left @ right + bias` for float arrays of two or more axes whose leading axes are equal.

    They may have any strides, broadcast ones included. `bias` is contiguous, with a value for each column.
    """
    out = empty((*left.shape[:-1], right.shape[-1]), left.dtype)
    if out.size == 0 or left.shape[-1] == 0:
        out[...] = 0 if bias is None else bias
        return out
    _launch_of(_readable(left), _readable(right), bias, out.reshape(-1))()
    return out


def product_launch(left: Array, right: Array, out: Array) -> Launch | None:
    """Return the launch that does `multiply` into a contiguous `out`, unless an operand must be copied."""
    if not all(side.itemsize in side.strides[-2:] and is_spannable(side) for side in (left, right)):
        return None
    return _launch_of((left, span_of(left)), (right, span_of(right)), None, out.ravel())


def _launch_of(
    one: tuple[Array, Array], other: tuple[Array, Array], bias: Array | None, out: Array
) -> Launch:
    """Each operand comes with the memory that it spans, and `out` is flat."""
    (left, left_span), (right, right_span) = one, other
    kernel, items, starts, product = _plan(
        left.shape, left.strides, right.shape[-1], right.strides, out.itemsize, get_num_threads()
    )
    args = (engine_for(out.dtype), left_span, right_span, out[:0] if bias is None else bias, out)
    work = out.size * product.depth // MULTIPLY_ADDS_PER_ELEMENT + right.size
    return Launch(kernel, items, *args, starts, product, work=work)


def multiply_by_half(left: Array, right: Array, bias: Array | None) -> Array:
    """Do `multiply` for float32 and a `right` in 16 bits. The result may have either dtype."""
    shape, dtype = (*left.shape[:-1], right.shape[-1]), right.dtype
    if not left.size or not right.size:
        return multiply(left, right.astype(left.dtype), bias)
    (left, left_span), (right, right_span) = _readable(dense(left)), _readable(half_bits(right))
    # The plan takes both operands' strides as if their elements were of one size.
    strides = tuple([2 * stride for stride in right.strides])
    kernel, items, starts, product = _plan(
        left.shape, left.strides, shape[-1], strides, left.itemsize, get_num_threads()
    )
    if kernel is multiply_blocks:
        kernel, out = multiply_widening, empty(shape, dtype)
        flat = half_bits(out).ravel()
    else:
        out = empty(shape, left.dtype)
        flat = out.ravel()
    args = (engine_for(left.dtype), left_span, right_span, left_span[:0] if bias is None else bias, flat)
    work = out.size * product.depth // MULTIPLY_ADDS_PER_ELEMENT + right.size
    launch(kernel, items, *args, starts, product, work=work)
    return out


def in_panels(weight: Array, width: int) -> Array:
    """Lay weights out as (panel, depth, filter), with `width` filters in each panel, filled up with zeros."""
    rows = weight.reshape(len(weight), -1)
    if spare := -len(rows) % width:
        rows = np.pad(rows, [(0, spare), (0, 0)])
    return transposed_copy(rows.reshape(-1, width, rows.shape[1])).ravel()


def transposed_copy(matrices: Array) -> Array:
    """Return a contiguous array of three axes with the last two swapped."""
    batch, rows, columns = matrices.shape
    out = empty((batch, columns, rows), matrices.dtype)
    args = (engine_for(out.dtype), matrices.ravel(), out.ravel(), rows, columns)
    launch(transpose_strips, batch * blocks_of(rows, STRIP_ROWS), *args, work=out.size)
    return out


def _readable(matrices: Array) -> tuple[Array, Array]:
    """Return the array, copied unless one of its last two axes is contiguous, and the memory it spans."""
    flags = matrices.flags
    if (
        (flags.c_contiguous or (flags.f_contiguous and matrices.ndim == 2))
        and flags.behaved
        and matrices.dtype.isnative
    ):
        return matrices, matrices.ravel("K")
    if matrices.itemsize not in matrices.strides[-2:] or not is_spannable(matrices):
        matrices = dense(matrices)
    return matrices, span_of(matrices)


def is_spannable(array: Array) -> bool:
    """Whether a kernel can reach the array's elements by whole, forward steps through `span_of(array)`."""
    return array.flags.aligned and array.dtype.isnative and min(array.strides) >= 0


def span_of(array: Array) -> Array:
    """Return the memory from the array's first element to its last, as a flat array."""
    steps = tuple([stride // array.itemsize for stride in array.strides])
    return layouts.memory_of(array, layouts.span_of(array.shape, steps))


def starts_of(batch: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> Array:
    """Return the offset, in elements, of each matrix in a batch."""
    starts = np.zeros(1, np.int64)
    for size, stride in zip(batch, strides, strict=False):
        starts = np.add.outer(starts, np.arange(size) * (stride // itemsize)).ravel()
    return starts


@lru_cache(maxsize=512)
def _plan(
    left_shape: tuple[int, ...],
    left_strides: tuple[int, ...],
    columns: int,
    right_strides: tuple[int, ...],
    itemsize: int,
    threads: int,
) -> tuple[Kernel, int, Any, Product]:
    batch, (rows, depth) = left_shape[:-2], left_shape[-2:]
    starts = np.stack([starts_of(batch, strides, itemsize) for strides in (left_strides, right_strides)], 1)
    left_row, left_depth, right_depth, right_column = (
        stride // itemsize for stride in (*left_strides[-2:], *right_strides[-2:])
    )
    # The step along an axis of one element means nothing, so it may count as contiguous.
    left_depth = 1 if depth == 1 else left_depth
    right_column = 1 if columns == 1 else right_column
    transposed = right_depth == 1 and (right_column != 1 or columns == 1)
    steps = (left_row, left_depth, right_depth, right_column)
    if transposed and left_depth == 1 and min(rows, columns) <= _FEW_ROWS and depth > 1:
        return (
            dot_rows,
            len(starts) * blocks_of(columns, 4),
            starts,
            Product(rows, columns, depth, *steps, 0, 0, 0),
        )

    width = PANEL_VECTORS * VECTOR_BYTES // itemsize
    if right_column == 1 and (rows <= _FEW_ROWS or depth == 1):
        # Long runs along the rows use the bandwidth best, so columns are split only to occupy the threads.
        row_block = min(rows, 4 * _FEW_ROWS)
        blocks = len(starts) * blocks_of(rows, row_block)
        run = min(_LONGEST_RUN_BYTES // itemsize, blocks_of(columns, blocks_of(threads, blocks)))
        column_block = even_block(columns, blocks_of(run, width) * width, width)
        product = Product(rows, columns, depth, *steps, row_block, column_block, _STREAMS)
        return mix_rows, blocks * blocks_of(columns, column_block), starts, product

    depth_block = even_block(depth, _DEEPEST_PANEL if left_depth == 1 else DEEPEST_BLOCK, min(depth, 16))
    # Half the cache is for the next block, unless each block costs a transposition of the left operand.
    budget = CACHE_BYTES // 2 if left_depth == 1 else CACHE_BYTES
    most_panels = max(1, budget // (depth_block * itemsize * width))

    def cost(blocks: tuple[int, int]) -> float:
        row_block, column_block = blocks
        count = len(starts) * blocks_of(rows, row_block) * blocks_of(columns, column_block)
        # Packing a column costs as much as multiplying so many rows by it, and likewise for reading a row.
        packing, reading = 16, 6 if left_depth == 1 else 16
        return rounds(count, threads) * (row_block + packing) * (min(column_block, columns) + reading)

    row_blocks = {rows, *(even_block(rows, rows // parts, 6) for parts in (2, 4, threads, 4 * threads))}
    column_blocks = {even_block(columns, most_panels * width // parts, width) for parts in (1, 2, 4, 8, 16)}
    row_block, column_block = min(itertools.product(sorted(row_blocks), sorted(column_blocks)), key=cost)
    items = len(starts) * blocks_of(rows, row_block) * blocks_of(columns, column_block)
    return (
        multiply_blocks,
        items,
        starts,
        Product(rows, columns, depth, *steps, row_block, column_block, depth_block),
    )

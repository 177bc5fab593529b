"""The register tile, compiled once per dtype and called by address from every product's loops.

A tile holds a few rows by a few vectors of the result in registers while it runs down the depth, so that
each step loads `height + width` values for `height * width` multiply-adds. Both operands are addressed
through tables of offsets, so that strided, transposed and sliding-window operands need no code of their own.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.core import cgutils, types

from specnn_runtime._kernels.matrix.lookahead import STEPS_PER_FETCH, emit_fetch, keep_rolled
from specnn_runtime._kernels.matrix.subnormals import emit_flush, emit_mode
from specnn_runtime._native.cpu import IS_X86, VECTOR_BYTES, VECTOR_REGISTERS
from specnn_runtime._native.routines import routine_address
from specnn_runtime._native.vector.emit import Lanes, call
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive
from specnn_runtime._native.vector.types import vector_like

# Rows of the tallest tile, by its width in vectors. The sums, one row of the right operand and a broadcast
# value must fit in the registers; SSE, with no fused multiply-add, needs one more for each product.
if VECTOR_REGISTERS == 32:
    HEIGHTS = {4: 6, 3: 8, 2: 8, 1: 8}
else:
    HEIGHTS = {2: 4 if IS_X86 and VECTOR_BYTES == 16 else 6, 1: 8}
PANEL_VECTORS = max(HEIGHTS)
# Every tile's height divides this, so blocks of rows should be a multiple of it.
ROW_MULTIPLE = 24
_UNROLL = 4
# How many steps down the depth each operand is prefetched.
_LEFT_LEAD, _RIGHT_LEAD = 32, 8
# A tile of 16 registers is up to a fifth faster without those hints, which evict its rows from the L1 cache.
_HINTS = VECTOR_REGISTERS == 32

# The tile's arguments are these int64 fields. All but the sizes and the steps are addresses.
FIELDS = (
    *("rows", "columns", "depth"),
    *("left", "left_step", "left_rows", "left_depths"),
    *("right", "right_depths", "right_step"),
    *("out", "out_step", "addend", "addend_step", "row_bias", "lookahead", "row_scale"),
)


class Unchecked(Memory):
    """Memory whose bounds were checked ahead of the loops."""

    def element(self, index: Any) -> Any:
        return self.builder.load(self.builder.gep(self.data, [index]))

    def _pointer(self, index: Any, vector: Any, mask: Lanes | None) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [index]), vector.llvm.as_pointer())


class _Emitter:
    """Emits the code that multiplies all the rows of a call by its one panel of columns."""

    def __init__(self, arguments: Argument, dtype: Any) -> None:
        self.context, self.builder, self.vector = arguments.context, arguments.builder, vector_like(dtype)
        self.blank = Lanes(self.builder, self.vector, None)
        self.arguments = self.builder.inttoptr(arguments.integer, INT64.as_pointer())
        self.row = cgutils.alloca_once_value(self.builder, INT64(0))
        self.regular_depth = self.depth_if_regular()

    def depth_if_regular(self) -> Any:
        """Return the depth if no table is needed, else 0. The left depths increase, so the last tells."""
        builder, depth = self.builder, self.field("depth")
        result = cgutils.alloca_once_value(builder, INT64(0))
        with self.when_set("depth"), self.when_set("right_step"):
            last = builder.sub(depth, INT64(1))
            is_contiguous = builder.icmp_signed("==", self.entry(self.field("left_depths"), last), last)
            builder.store(builder.select(is_contiguous, depth, INT64(0)), result)
        return builder.load(result)

    def field(self, name: str) -> Any:
        return self.builder.load(self.builder.gep(self.arguments, [INT64(FIELDS.index(name))]))

    def entry(self, table: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(self.builder.inttoptr(table, INT64.as_pointer()), [index]))

    def memory(self, name: str, offset: Any) -> Memory:
        base = self.builder.inttoptr(self.field(name), self.vector.llvm.element.as_pointer())
        return Unchecked(self.context, self.builder, self.vector, self.builder.gep(base, [offset]), None)

    def when_set(self, name: str) -> Any:
        return self.builder.if_then(self.builder.icmp_unsigned("!=", self.field(name), INT64(0)))

    def panel(self) -> None:
        builder, lanes = self.builder, self.vector.lanes
        mode = emit_flush(builder)
        vectors = builder.sdiv(builder.add(self.field("columns"), INT64(lanes - 1)), INT64(lanes))
        for width, tallest in HEIGHTS.items():
            with builder.if_then(builder.icmp_signed("==", vectors, INT64(width))):
                for height in sorted({tallest, 4, 3 if width == PANEL_VECTORS else 2, 2, 1}, reverse=True):
                    left = builder.sub(self.field("rows"), builder.load(self.row))
                    with cgutils.for_range(builder, self.tiles_in(left, height)):
                        first = builder.load(self.row)
                        self.tile([builder.add(first, INT64(i)) for i in range(height)], width)
                        builder.store(builder.add(first, INT64(height)), self.row)
        emit_mode(builder, mode)

    def tiles_in(self, rows: Any, height: int) -> Any:
        """The last seven or eight rows go as two tiles: one or two rows alone would wait on their loads."""
        builder = self.builder
        tiles = builder.sdiv(rows, INT64(height))
        if height != 6:
            return tiles
        spare = builder.sub(builder.srem(rows, INT64(height)), INT64(1))
        is_awkward = builder.icmp_unsigned("<", spare, INT64(2))
        return builder.sub(tiles, builder.zext(is_awkward, INT64))

    def tile(self, rows: list[Any], width: int) -> None:
        builder = self.builder
        columns = [INT64(j * self.vector.lanes) for j in range(width)]
        sums = [[cgutils.alloca_once_value(builder, self.blank.like(0).value) for _ in columns] for _ in rows]
        outs = [self.memory("out", builder.mul(row, self.field("out_step"))) for row in rows]
        for out in outs:
            for column in columns:
                out.prefetch(column, level=2)
        self.accumulate([self.left_row(row) for row in rows], columns, sums)

        # Only the last vector can be ragged.
        counts = [None] * (width - 1) + [builder.sub(self.field("columns"), columns[-1])]
        with self.when_set("row_scale"):
            for row, slots in zip(rows, sums, strict=True):
                scale = self.blank.filled(self.memory("row_scale", row).element(INT64(0)))
                for slot in slots:
                    builder.store((scale * scale.holding(builder.load(slot))).value, slot)
        with self.when_set("row_bias"):
            for row, slots in zip(rows, sums, strict=True):
                bias = self.blank.filled(self.memory("row_bias", row).element(INT64(0)))
                for slot in slots:
                    self.add(slot, bias)
        with self.when_set("addend"):
            for row, slots in zip(rows, sums, strict=True):
                addend = self.memory("addend", builder.mul(row, self.field("addend_step")))
                for slot, column, count in zip(slots, columns, counts, strict=True):
                    self.add(slot, addend.load(column) if count is None else addend.load_first(column, count))
        for out, slots in zip(outs, sums, strict=True):
            for slot, column, count in zip(slots, columns, counts, strict=True):
                total = self.blank.holding(builder.load(slot))
                out.store(column, total) if count is None else out.store_first(column, total, count)

    def left_row(self, row: Any) -> Memory:
        offset = cgutils.alloca_once_value(self.builder, self.builder.mul(row, self.field("left_step")))
        with self.when_set("left_rows"):
            self.builder.store(self.entry(self.field("left_rows"), row), offset)
        return self.memory("left", self.builder.load(offset))

    def accumulate(self, lefts: list[Memory], columns: list[Any], sums: list[list[Any]]) -> None:
        builder, depth = self.builder, self.field("depth")
        right = self.memory("right", INT64(0))
        left_depths, right_depths = self.field("left_depths"), self.field("right_depths")
        right_step, is_tallest = self.field("right_step"), len(lefts) == HEIGHTS[len(columns)]
        next_tile = builder.mul(self.field("left_step"), INT64(len(lefts)))

        def step(left_at: Any, right_at: Any) -> None:
            vectors = [right.load(builder.add(right_at, column)) for column in columns]
            for row, slots in zip(lefts, sums, strict=True):
                factor = self.blank.filled(row.element(left_at))
                for slot, vector in zip(slots, vectors, strict=True):
                    self.add(slot, factor * vector)

        def chunks(
            begin: Any, end: Any, stride: int, body: Callable[[Any], None], ahead: Callable[[Any], None]
        ) -> None:
            with cgutils.for_range_slice(builder, begin, end, INT64(STEPS_PER_FETCH)) as (chunk, _):
                if _HINTS:
                    ahead(chunk)
                if len(lefts) >= 4:
                    with self.when_set("lookahead"):
                        emit_fetch(builder, self.field("lookahead"))
                stop = call(
                    builder, "llvm.smin", INT64, [builder.add(chunk, INT64(STEPS_PER_FETCH)), end], [INT64]
                )
                with cgutils.for_range_slice(builder, chunk, stop, INT64(stride)) as (index, _):
                    body(index)
                    latch = builder.basic_block
                keep_rolled(latch)

        # The left rows are too short for the processor's own prefetcher. Cold ones need a whole tile's lead.
        def along_rows(chunk: Any) -> None:
            further = builder.add(chunk, INT64(_LEFT_LEAD))
            wrapped = builder.add(builder.sub(further, depth), next_tile)
            at = builder.select(builder.icmp_signed("<", further, depth), further, wrapped)
            for left in lefts:
                left.prefetch(at)
                left.prefetch(builder.add(chunk, next_tile), level=2)

        def in_next_tile(chunk: Any) -> None:
            at = builder.add(self.entry(left_depths, chunk), next_tile)
            for left in lefts:
                left.prefetch(at, level=2)

        def unrolled(index: Any) -> None:
            for at in (builder.add(index, INT64(extra)) for extra in range(_UNROLL)):
                step(at, builder.mul(at, right_step))
                further = builder.mul(builder.add(at, INT64(_RIGHT_LEAD)), right_step)
                for column in columns[:: 64 // VECTOR_BYTES] if _HINTS else ():
                    right.prefetch(builder.add(further, column))

        def tabled(index: Any) -> None:
            step(self.entry(left_depths, index), self.entry(right_depths, index))

        done = INT64(0)
        if is_tallest:
            # The tiles that do most of the work skip the tables when they can, which is worth a tenth.
            done = builder.and_(self.regular_depth, INT64(-_UNROLL))
            chunks(INT64(0), done, _UNROLL, unrolled, along_rows)
        chunks(done, depth, 1, tabled, in_next_tile)

    def add(self, slot: Any, term: Lanes) -> None:
        self.builder.store((term + term.holding(self.builder.load(slot))).value, slot)


@primitive(no_result)
def _multiply(arguments: Argument, like: Argument) -> None:
    _Emitter(arguments, vector_like(like.type).dtype).panel()


@cache
def tile_address(dtype: np.dtype[Any]) -> int:
    """Return the address of the tile for float32 or float64."""
    scalar = dtype.type

    def tile(arguments: int) -> None:
        _multiply(arguments, scalar)

    return routine_address(tile, types.int64)

"""The register tile: what all formats share, and the one for floats.

A tile sums a few rows by one panel down a slice of the depth. Each row's sums are formed in the same order at
any height and with any slices, so a row's result does not depend on the others.
"""

from dataclasses import replace
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._kernels.formula.control import loop, smaller
from specnn_runtime._kernels.half import emit_widen
from specnn_runtime._kernels.matrix.compact.storage import LANES, LINE, WIDTH
from specnn_runtime._kernels.matrix.panel import operands_of
from specnn_runtime._kernels.matrix.tile import HEIGHTS, PANEL_VECTORS, Unchecked
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive
from specnn_runtime._native.vector.types import VectorType, llvm_scalar

TILE_ROWS = HEIGHTS[PANEL_VECTORS]
# Where each of a panel's vectors begins.
COLUMNS = range(0, WIDTH, LANES)


def plus(builder: Any, *terms: Any) -> Any:
    """Add LLVM integers and Python ones. A pair stands for its product."""
    total = INT64(0)
    for term in terms:
        parts = [INT64(n) if isinstance(n, int) else n for n in (term if isinstance(term, tuple) else [term])]
        total = builder.add(total, builder.mul(*parts) if len(parts) > 1 else parts[0])
    return total


def viewed(memory: Memory, at: Any, dtype: Any) -> Memory:
    """The memory from `at` on, as `LANES` numbers of a dtype at a time. Its bounds have been checked."""
    builder = memory.builder
    data = builder.bitcast(builder.gep(memory.data, [at]), llvm_scalar(dtype).as_pointer())
    return Unchecked(**vars(replace(memory, vector=VectorType(dtype, LANES), data=data)))


def opaque(builder: Any, value: Any, register: str) -> Any:
    """Hide where a value came from, at no cost, so that LLVM keeps it in a register as it is."""
    signature = ir.FunctionType(value.type, [value.type])
    return builder.asm(signature, "", f"={register},0", [value], side_effect=False)


class Tile:
    """Emits the primitives below. A subclass says how its weights and its left operand are multiplied."""

    def __init__(self, size: Argument, *operands: Argument) -> None:
        self.builder = builder = size.builder
        self.rows, self.columns, self.depth = operands_of(size)
        left, header, bias, totals = map(operands_of, operands)
        self.left, self.left_at, self.pitch = left
        self.header, self.header_at, header_bytes = header
        self.bias, self.bias_at, self.has_bias = bias
        self.left.require(self.left_at, builder.mul(self.rows, self.pitch))
        self.header.require(self.header_at, header_bytes)
        totals[0].require(totals[1], self.plus((self.plus(self.rows, 1), WIDTH)))
        self.totals = viewed(*totals, self.summed())
        self.blank = Lanes(builder, self.totals.vector, None)

    def summed(self) -> Any:
        """The dtype of the totals."""
        return types.float32

    def first_totals(self) -> list[Lanes]:
        return [self.blank.like(0)] * PANEL_VECTORS

    def accumulate(self, sums: list[list[Any]], lefts: list[Memory], begin: Any, end: Any) -> None:
        """Add a slice's products to the slots that `sums` has for each left row."""
        raise NotImplementedError

    def finished(self, total: Lanes, left: Memory, column: int) -> Lanes:
        """Turn one of the totals into a part of the product."""
        return total

    def plus(self, *terms: Any) -> Any:
        return plus(self.builder, *terms)

    def add(self, slot: Any, term: Lanes) -> None:
        self.builder.store((term + term.holding(self.builder.load(slot))).value, slot)

    def slots(self, vectors: list[Lanes]) -> list[Any]:
        return [cgutils.alloca_once_value(self.builder, vector.value) for vector in vectors]

    def biases(self, column: int) -> Lanes:
        [slot] = self.slots([Lanes(self.builder, self.bias.vector, None).like(0)])
        with self.builder.if_then(self.builder.icmp_signed("!=", self.has_bias, INT64(0))):
            vector = self.bias.load_first(self.plus(self.bias_at, column), self.plus(self.columns, -column))
            self.builder.store(vector.value, slot)
        return Lanes(self.builder, self.bias.vector, self.builder.load(slot))

    def fetch(self, nbytes: int) -> None:
        """Prefetch once for each line in so many bytes of stored weights."""
        fetched = self.builder.load(self.fetched)
        for _ in range(nbytes // LINE):
            self.stream.prefetch(fetched, level=2)
            fetched = self.plus(fetched, self.pace)
        self.builder.store(fetched, self.fetched)

    def left_row(self, row: Any) -> Memory:
        memory = viewed(self.left, self.plus(self.left_at, (row, self.pitch)), types.float32)
        return replace(memory, data=opaque(self.builder, memory.data, "r"))

    def sum_slice(self, span: Argument, numbers: Argument, stream: Argument) -> Any:
        builder, (self.begin, self.end, self.continues) = self.builder, operands_of(span)
        self.numbers, self.numbers_at, numbers_bytes = operands_of(numbers)
        self.numbers.require(self.numbers_at, numbers_bytes)
        self.stream, ahead, self.pace = operands_of(stream)
        self.fetched = cgutils.alloca_once_value(builder, ahead)
        with loop(builder, INT64(0), self.rows, TILE_ROWS) as first:
            count = smaller(builder, builder.sub(self.rows, first), INT64(TILE_ROWS))
            self._shortest_tile([*range(TILE_ROWS, 0, -2), 1], first, count)
        return builder.load(self.fetched)

    def _shortest_tile(self, heights: list[int], first: Any, count: Any) -> None:
        builder = self.builder
        if len(heights) == 1:
            self._tile(heights[0], first, count)
            return
        with builder.if_else(builder.icmp_signed(">", count, INT64(heights[1]))) as (tall, short):
            with tall:
                self._tile(heights[0], first, count)
            with short:
                self._shortest_tile(heights[1:], first, count)

    def _tile(self, height: int, first: Any, count: Any) -> None:
        """With a row to spare, it does the last one twice."""
        builder, sums = (
            self.builder,
            [self.slots([self.blank.like(0)] * PANEL_VECTORS) for _ in range(height)],
        )
        places = [
            (slot, self.plus((first, WIDTH), row * WIDTH + column))
            for row, slots in enumerate(sums)
            for slot, column in zip(slots, COLUMNS, strict=True)
        ]
        with builder.if_else(builder.icmp_signed("!=", self.continues, INT64(0))) as (continuing, starting):
            with continuing:
                for slot, at in places:
                    builder.store(self.totals.load(at).value, slot)
            with starting:
                for (slot, _), vector in zip(places, self.first_totals() * height, strict=True):
                    builder.store(vector.value, slot)
        rows = [self.plus(first, index) for index in range(height - 1)] + [self.plus(first, count, -1)]
        self.accumulate(sums, [*map(self.left_row, rows)], self.begin, self.end)
        for slot, at in places:
            self.totals.store(at, self.blank.holding(builder.load(slot)))

    def deliver(self, out: Argument) -> None:
        builder, (memory, at, step, adds) = self.builder, operands_of(out)
        with loop(builder, INT64(0), self.rows) as row:
            for column in COLUMNS:
                to, count = self.plus(at, (row, step), column), self.plus(self.columns, -column)
                total = self.totals.load(self.plus((row, WIDTH), column))
                [result] = self.slots([total := self.finished(total, self.left_row(row), column)])
                with builder.if_then(builder.icmp_signed("!=", adds, INT64(0))):
                    self.add(result, memory.load_first(to, count))
                memory.store_first(to, total.holding(builder.load(result)), count)


_UNROLL = 4


class FloatTile(Tile):
    """It rounds as the tile for packed float32 does. Halves are widened in registers."""

    def element(self) -> Any:
        return types.float32

    def first_totals(self) -> list[Lanes]:
        return [*map(self.biases, COLUMNS)]

    def accumulate(self, sums: list[list[Any]], lefts: list[Memory], begin: Any, end: Any) -> None:
        builder, element = self.builder, self.element()
        middle, row_bytes = builder.and_(end, INT64(-_UNROLL)), WIDTH * element.bitwidth // 8
        for low, high, steps in ((begin, middle, _UNROLL), (middle, end, 1)):
            with loop(builder, low, high, steps) as k:
                self.fetch(steps * row_bytes)
                weights = viewed(self.numbers, self.plus(self.numbers_at, (k, row_bytes)), element)
                for step in range(steps):
                    vectors = [weights.load(INT64(step * WIDTH + column)) for column in COLUMNS]
                    vectors = [vector if vector.is_float else emit_widen(vector) for vector in vectors]
                    for left, slots in zip(lefts, sums, strict=True):
                        factor = self.blank.filled(left.element(self.plus(k, step)))
                        for slot, vector in zip(slots, vectors, strict=True):
                            self.add(slot, factor * vector)


class BFloat16Tile(FloatTile):
    def element(self) -> Any:
        return types.uint16


class Float16Tile(FloatTile):
    def element(self) -> Any:
        return types.int16


@cache
def primitives_of(tile: type[Tile]) -> tuple[Any, Any]:
    """Return `sum_slice` and `deliver`, whose first arguments describe some rows and one panel.

    Those are `size`: `(rows, columns, depth)`; `left`: `(array, at, pitch)`; `header`: `(bytes, at, count)`;
    `bias`: `(array, at, is_present)`; and `totals`: `(array, at)`, with `WIDTH` for each row and one more.
    """
    lineage = tile.__mro__[:-1]  # The kernel cache follows only a class's own methods.

    @primitive(lambda *args: types.int64)
    def sum_slice(
        size: Argument,
        left: Argument,
        header: Argument,
        bias: Argument,
        totals: Argument,
        span: Argument,
        numbers: Argument,
        stream: Argument,
    ) -> Any:
        """Sum a slice of the depth into the totals, and return how far the stream has been fetched.

        Args:
            span: `(begin, end, continues)`. It begins at a multiple of 4, and in int8 of `BLOCK`.
            numbers: `(bytes, at, count)`, for the whole depth.
            stream: `(bytes, at, pace)`: what to fetch meanwhile, so many bytes for each line of weights read.
        """
        return lineage[0](size, left, header, bias, totals).sum_slice(span, numbers, stream)

    @primitive(no_result)
    def deliver(
        size: Argument, left: Argument, header: Argument, bias: Argument, totals: Argument, out: Argument
    ) -> None:
        """Store the product in `out`, or add it to that: `(array, at, step, adds)`."""
        lineage[0](size, left, header, bias, totals).deliver(out)

    return sum_slice, deliver

"""The register tile: what all formats share, and the one for floats.

A tile sums a few rows by one panel down a slice of the depth. Each row's sums are formed in the same order at
any height and with any slices, so a row's result does not depend on the others.
"""

from dataclasses import replace
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._kernels.formula.control import loop, smaller
from specnn_runtime._kernels.half import emit_widen
from specnn_runtime._kernels.matrix.compact.storage import LANES, LINE, WIDTH
from specnn_runtime._kernels.matrix.panel import members, operands_of
from specnn_runtime._kernels.matrix.tile import HEIGHTS, PANEL_VECTORS, Unchecked
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory
from specnn_runtime._native.vector.types import VectorType, llvm_scalar

TILE_ROWS = HEIGHTS[PANEL_VECTORS]
# Where each of a panel's vectors begins.
COLUMNS = range(0, WIDTH, LANES)
# A variable for each left row and each vector of a panel.
Slots: TypeAlias = list[list[Any]]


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


def placed(group: Argument) -> list[Any]:
    """Do `operands_of` for a tuple that starts with what `bytes_of` gave."""
    builder, (span, *rest) = group.builder, members(group)
    (address, size), vector = operands_of(span), VectorType(types.uint8, LANES)
    memory = Memory(group.context, builder, vector, builder.inttoptr(address, cgutils.voidptr_t), size)
    return [memory, *(member.integer for member in rest)]


def opaque(builder: Any, value: Any, register: str) -> Any:
    """Hide where a value came from, at no cost, so that LLVM keeps it in a register as it is."""
    signature = ir.FunctionType(value.type, [value.type])
    return builder.asm(signature, "", f"={register},0", [value], side_effect=False)


class Tile:
    """Emits the `Primitives`. A subclass says how its weights and its left operand are multiplied."""

    def __init__(self, product: Argument, panel: Argument) -> None:
        self.builder = builder = product.builder
        sizes, left, bias, totals = members(product)
        self.rows, self.depth, header_bytes, panel_bytes = operands_of(sizes)
        self.left, self.left_at, self.pitch = operands_of(left)
        self.bias, self.has_bias = operands_of(bias)
        self.panel, self.panel_at, self.column, self.columns, totals_at = placed(panel)
        self.left.require(self.left_at, builder.mul(self.rows, self.pitch))
        self.panel.require(self.panel_at, panel_bytes)
        totals.memory.require(totals_at, self.plus((self.rows, WIDTH), WIDTH))
        self.numbers = viewed(self.panel, self.plus(self.panel_at, header_bytes), types.uint8)
        self.totals = viewed(totals.memory, totals_at, self.summed())
        self.blank = Lanes(builder, self.totals.vector, None)

    def summed(self) -> Any:
        """The dtype of the totals."""
        return types.float32

    def first_totals(self) -> list[Lanes]:
        return [self.blank.like(0)] * PANEL_VECTORS

    def accumulate(self, sums: dict[Any, Slots], lefts: list[Memory], begin: Any, end: Any) -> None:
        """Add a slice's products to the sums of this tile and any others like it, which take turns."""
        raise NotImplementedError

    def finished(self, total: Lanes, left: Memory, column: int) -> Lanes:
        """Turn one of the totals into a part of the product."""
        return total

    def widen(self, target: Memory) -> None:
        """Store the panel's numbers at twice their size, for another tile that many rows then share."""
        raise NotImplementedError

    def plus(self, *terms: Any) -> Any:
        return plus(self.builder, *terms)

    def add(self, slot: Any, term: Lanes) -> None:
        self.builder.store((term + term.holding(self.builder.load(slot))).value, slot)

    def slots(self, vectors: list[Lanes]) -> list[Any]:
        return [cgutils.alloca_once_value(self.builder, vector.value) for vector in vectors]

    def biases(self, column: int) -> Lanes:
        [slot] = self.slots([Lanes(self.builder, self.bias.vector, None).like(0)])
        with self.builder.if_then(self.builder.icmp_signed("!=", self.has_bias, INT64(0))):
            vector = self.bias.load_first(self.plus(self.column, column), self.plus(self.columns, -column))
            self.builder.store(vector.value, slot)
        return Lanes(self.builder, self.bias.vector, self.builder.load(slot))

    def start_fetching(self, stream: Memory, at: Any, pace: Any) -> None:
        self.stream, self.fetched, self.pace = stream, cgutils.alloca_once_value(self.builder, at), pace

    def fetch(self, nbytes: int) -> None:
        """Prefetch once for each line in so many bytes of weights read."""
        fetched = self.builder.load(self.fetched)
        for _ in range(nbytes // LINE):
            self.stream.prefetch(fetched, level=2)
            fetched = self.plus(fetched, self.pace)
        self.builder.store(fetched, self.fetched)

    def left_row(self, row: Any) -> Memory:
        memory = viewed(self.left, self.plus(self.left_at, (row, self.pitch)), types.float32)
        return replace(memory, data=opaque(self.builder, memory.data, "r"))

    def sum_slice(self, span: list[Any]) -> None:
        builder = self.builder
        with loop(builder, INT64(0), self.rows, TILE_ROWS) as first:
            count = smaller(builder, builder.sub(self.rows, first), INT64(TILE_ROWS))
            self._shortest_tile([*range(TILE_ROWS, 0, -2), 1], first, count, span)

    def _shortest_tile(self, heights: list[int], first: Any, count: Any, span: list[Any]) -> None:
        """With a row to spare, a tile does its last one twice."""
        builder = self.builder
        if len(heights) == 1:
            rows = [self.plus(first, index) for index in range(heights[0] - 1)]
            sum_together([self], [*rows, self.plus(first, count, -1)], span)
            return
        with builder.if_else(builder.icmp_signed(">", count, INT64(heights[1]))) as (tall, short):
            with tall:
                self._shortest_tile(heights[:1], first, count, span)
            with short:
                self._shortest_tile(heights[1:], first, count, span)

    def deliver(self, out: Argument) -> None:
        builder, (memory, at, step, adds) = self.builder, operands_of(out)
        with loop(builder, INT64(0), self.rows) as row:
            for column in COLUMNS:
                to, count = self.plus(at, (row, step), self.column, column), self.plus(self.columns, -column)
                total = self.totals.load(self.plus((row, WIDTH), column))
                [result] = self.slots([total := self.finished(total, self.left_row(row), column)])
                with builder.if_then(builder.icmp_signed("!=", adds, INT64(0))):
                    self.add(result, memory.load_first(to, count))
                memory.store_first(to, total.holding(builder.load(result)), count)


def sum_together(tiles: list[Tile], rows: list[Any], span: list[Any]) -> None:
    """Sum some rows by each tile's panel, with all the sums in registers."""
    builder, zeros, (begin, end, continues) = tiles[0].builder, [tiles[0].blank.like(0)] * PANEL_VECTORS, span
    sums = {tile: [tile.slots(zeros) for _ in rows] for tile in tiles}
    places = [
        (tile, slot, tile.plus((rows[0], WIDTH), row * WIDTH + column))
        for tile in tiles
        for row, slots in enumerate(sums[tile])
        for slot, column in zip(slots, COLUMNS, strict=True)
    ]
    with builder.if_else(builder.icmp_signed("!=", continues, INT64(0))) as (continuing, starting):
        with continuing:
            for tile, slot, at in places:
                builder.store(tile.totals.load(at).value, slot)
        with starting:
            firsts = [vector for tile in tiles for vector in tile.first_totals() * len(rows)]
            for (_, slot, _), vector in zip(places, firsts, strict=True):
                builder.store(vector.value, slot)
    lefts = [*map(tiles[0].left_row, rows)]
    tiles[0].accumulate(sums, lefts, begin, end)
    for tile, slot, at in places:
        tile.totals.store(at, tile.blank.holding(builder.load(slot)))
    # Or LLVM merges these stores of all heights, and short tiles then spill what the tallest has to.
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


_UNROLL = 4


class FloatTile(Tile):
    """It rounds as the tile for packed float32 does. Halves are widened in registers."""

    def element(self) -> Any:
        return types.float32

    def first_totals(self) -> list[Lanes]:
        return [*map(self.biases, COLUMNS)]

    def accumulate(self, sums: dict[Any, Slots], lefts: list[Memory], begin: Any, end: Any) -> None:
        middle = self.builder.and_(end, INT64(-_UNROLL))
        for low, high, count in ((begin, middle, _UNROLL), (middle, end, 1)):
            with loop(self.builder, low, high, count) as k:
                for tile, own in sums.items():
                    tile.multiply(own, lefts, k, count)

    def multiply(self, sums: Slots, lefts: list[Memory], k: Any, count: int) -> None:
        row_bytes = WIDTH * self.element().bitwidth // 8
        self.fetch(count * row_bytes)
        weights = viewed(self.numbers, self.plus((k, row_bytes)), self.element())
        for index in range(count):
            vectors = [weights.load(INT64(index * WIDTH + column)) for column in COLUMNS]
            vectors = [vector if vector.is_float else emit_widen(vector) for vector in vectors]
            for left, slots in zip(lefts, sums, strict=True):
                factor = self.blank.filled(left.element(self.plus(k, index)))
                for slot, vector in zip(slots, vectors, strict=True):
                    self.add(slot, factor * vector)

    def widen(self, target: Memory) -> None:
        halves, floats = (
            viewed(self.numbers, INT64(0), self.element()),
            viewed(target, INT64(0), types.float32),
        )
        with loop(self.builder, INT64(0), self.plus((self.depth, WIDTH)), WIDTH) as row:
            for at in (self.plus(row, column) for column in COLUMNS):
                floats.store(at, emit_widen(halves.load(at)))


class BFloat16Tile(FloatTile):
    def element(self) -> Any:
        return types.uint16


class Float16Tile(FloatTile):
    def element(self) -> Any:
        return types.int16

"""The register tiles for int8 weights, whose left operand `quantizing` has rounded.

Where one instruction sums four products of bytes, the left operand is in bytes. AVX2's nearest instruction
saturates, and needs a second to finish. So there the weights are widened, times their multipliers, and the
left operand is in words: that takes as many multiplications, cannot saturate, and rounds far less.
"""

from typing import Any

from numba.core import types

from specnn_runtime._kernels.formula.control import loop
from specnn_runtime._kernels.matrix.compact.instructions import add_quads, pairs_of_bytes, pairs_of_words
from specnn_runtime._kernels.matrix.compact.storage import BLOCK, WIDTH
from specnn_runtime._kernels.matrix.compact.tile import COLUMNS, Tile, opaque, plus, viewed
from specnn_runtime._kernels.matrix.panel import operands_of
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive

_QUADS = BLOCK // 4


def _blocks(builder: Any, depth: Any) -> Any:
    return builder.udiv(plus(builder, depth, BLOCK - 1), INT64(BLOCK))


def _multipliers(header: Memory, at: Any, block: Any) -> list[Lanes]:
    row = viewed(header, plus(header.builder, at, 4 * WIDTH, (block, WIDTH)), types.uint8)
    return [row.load(INT64(column)).converted(types.int32) for column in COLUMNS]


def _vectors(numbers: Memory, at: Any, index: Any) -> list[Lanes]:
    """A lane for each filter: one quad of its bytes, or one pair of its words."""
    row = viewed(numbers, plus(numbers.builder, at, (index, 4 * WIDTH)), types.int32)
    return [row.load(INT64(column)) for column in COLUMNS]


def _factor(like: Lanes, left: Memory, index: Any) -> Lanes:
    return like.filled(viewed(left, index, like.type.dtype).element(INT64(0)))


def _selectors(multipliers: list[Lanes]) -> list[list[Lanes]]:
    """What `pairs_of_bytes` takes to widen and multiply bytes 0 and 2 of each quad, and bytes 1 and 3."""
    evens = [multiplier | (multiplier << 16) for multiplier in multipliers]
    return [evens, [even << 8 for even in evens]]


class IntegerTile(Tile):
    def blocks(self, begin: Any, end: Any) -> Any:
        return loop(self.builder, _blocks(self.builder, begin), _blocks(self.builder, end))

    def quads(self, block: Any) -> Any:
        return loop(self.builder, self.plus((block, _QUADS)), self.plus((block, _QUADS), _QUADS))

    def finished(self, total: Lanes, left: Memory, column: int) -> Lanes:
        scales = viewed(self.header, self.header_at, types.float32).load(INT64(column))
        return self.scaled(total, left, scales) + self.biases(column)

    def scaled(self, total: Lanes, left: Memory, scales: Lanes) -> Lanes:
        return total * scales


class WordTile(IntegerTile):
    """For a few rows, which do not repay storing the widened weights."""

    def summed(self) -> Any:
        return types.int32

    def accumulate(self, sums: list[list[Any]], lefts: list[Memory], begin: Any, end: Any) -> None:
        with self.blocks(begin, end) as block:
            selectors = _selectors(_multipliers(self.header, self.header_at, block))
            with self.quads(block) as quad:
                self.fetch(4 * WIDTH)
                quads = _vectors(self.numbers, self.numbers_at, quad)
                for half in range(2):
                    words = [*map(pairs_of_bytes, selectors[half], quads)]
                    self.add_pair(sums, lefts, self.plus((quad, 2), half), words)

    def add_pair(self, sums: list[list[Any]], lefts: list[Memory], pair: Any, words: list[Lanes]) -> None:
        builder = self.builder
        for left, slots in zip(lefts, sums, strict=True):
            factor = _factor(self.blank, left, pair)
            for slot, vector in zip(slots, words, strict=True):
                # Sums of integers may be reordered, and LLVM's order needs more registers than there are.
                total = builder.add(builder.load(slot), pairs_of_words(factor, vector).value)
                builder.store(opaque(builder, total, "v"), slot)

    def scaled(self, total: Lanes, left: Memory, scales: Lanes) -> Lanes:
        at = self.plus((_blocks(self.builder, self.depth), BLOCK // 2))
        return total.converted(types.float32) * scales * _factor(scales, left, at)


_PAIRS = 4


class WidenedTile(WordTile):
    """For many rows. Its numbers are what `widen_panel` has stored."""

    def accumulate(self, sums: list[list[Any]], lefts: list[Memory], begin: Any, end: Any) -> None:
        bounds = [self.plus((_blocks(self.builder, bound), BLOCK // 2)) for bound in (begin, end)]
        with loop(self.builder, bounds[0], bounds[1], _PAIRS) as first:
            self.fetch(2 * _PAIRS * WIDTH)
            for pair in (self.plus(first, index) for index in range(_PAIRS)):
                self.add_pair(sums, lefts, pair, _vectors(self.numbers, self.numbers_at, pair))


@primitive(no_result)
def widen_panel(depth: Argument, panel: Argument, target: Argument) -> None:
    """Store the words of `panel`, which is `(bytes, at, header_bytes)`, in `target`: `(bytes, at)`."""
    builder, (source, at, header_bytes), (words, to) = depth.builder, operands_of(panel), operands_of(target)
    blocks = _blocks(builder, depth.integer)
    source.require(at, plus(builder, header_bytes, (blocks, BLOCK * WIDTH)))
    words.require(to, plus(builder, (blocks, 2 * BLOCK * WIDTH)))
    with loop(builder, INT64(0), blocks) as block:
        selectors = _selectors(_multipliers(source, at, block))
        out = viewed(words, plus(builder, to, (block, 2 * BLOCK * WIDTH)), types.int32)
        for quad in range(_QUADS):
            quads = _vectors(source, plus(builder, at, header_bytes), plus(builder, (block, _QUADS), quad))
            for half in range(2):
                for column, vector in zip(COLUMNS, map(pairs_of_bytes, selectors[half], quads), strict=True):
                    out.store(INT64((2 * quad + half) * WIDTH + column), vector)


class ByteTile(IntegerTile):
    """A block's sums are integers. Scaled for both sides, they then join the totals."""

    def instruction(self) -> str:
        return ""

    def add_quads(self, sums: Lanes, weights: Lanes, factors: Lanes) -> Lanes:
        return add_quads(self.instruction(), sums, weights, factors)

    def accumulate(self, sums: list[list[Any]], lefts: list[Memory], begin: Any, end: Any) -> None:
        builder, zero = self.builder, Lanes(self.builder, self.blank.type.integers, None).like(0)
        with self.blocks(begin, end) as block:
            scale_at, is_offset = (
                self.plus((_blocks(builder, self.depth), _QUADS), (block, 2)),
                self.instruction() == "vpdpbusd",
            )
            starts = [_factor(zero, left, self.plus(scale_at, 1)) if is_offset else zero for left in lefts]
            integers = [self.slots([start] * len(COLUMNS)) for start in starts]
            with self.quads(block) as quad:
                self.fetch(4 * WIDTH)
                quads = _vectors(self.numbers, self.numbers_at, quad)
                for left, slots in zip(lefts, integers, strict=True):
                    factor = _factor(zero, left, quad)
                    for slot, vector in zip(slots, quads, strict=True):
                        total = self.add_quads(zero.holding(builder.load(slot)), vector, factor)
                        builder.store(total.value, slot)
            multipliers = [
                m.converted(types.float32) for m in _multipliers(self.header, self.header_at, block)
            ]
            for left, slots, totals in zip(lefts, integers, sums, strict=True):
                scale = _factor(self.blank, left, scale_at)
                for slot, total, multiplier in zip(slots, totals, multipliers, strict=True):
                    self.add(
                        total, zero.holding(builder.load(slot)).converted(types.float32) * multiplier * scale
                    )


class VnniTile(ByteTile):
    def instruction(self) -> str:
        return "vpdpbusd"


class NeonTile(ByteTile):
    def instruction(self) -> str:
        return "sdot"

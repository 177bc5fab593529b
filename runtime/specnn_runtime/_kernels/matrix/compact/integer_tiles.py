"""The register tiles for int8 weights, whose left operand `quantizing` has rounded.

Where one instruction sums four products of bytes, the left operand is in bytes. AVX2's nearest instruction
saturates, and needs a second to finish. So there the weights are widened, times their multipliers, and the
left operand is in words: that takes as many multiplications, cannot saturate, and rounds far less.
"""

from collections.abc import Sequence
from typing import Any

from numba.core import types

from specnn_runtime._kernels.formula.control import loop
from specnn_runtime._kernels.matrix.compact.instructions import (
    add_quads,
    pairs_of_words,
    split,
    widened_bytes,
)
from specnn_runtime._kernels.matrix.compact.storage import BLOCK, WIDTH
from specnn_runtime._kernels.matrix.compact.tile import COLUMNS, Slots, Tile, opaque, plus, viewed
from specnn_runtime._native.cpu import PLANNED_FOR
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Memory

_QUADS = BLOCK // 4


def _blocks(builder: Any, depth: Any) -> Any:
    return builder.udiv(plus(builder, depth, BLOCK - 1), INT64(BLOCK))


def _multipliers(panel: Memory, at: Any, block: Any) -> list[Lanes]:
    row = viewed(panel, plus(panel.builder, at, 4 * WIDTH, (block, WIDTH)), types.uint8)
    return [row.load(INT64(column)).converted(types.int32) for column in COLUMNS]


def _vectors(numbers: Memory, index: Any) -> list[Lanes]:
    """A lane for each filter: one quad of its bytes, or one pair of its words."""
    row = viewed(numbers, plus(numbers.builder, (index, 4 * WIDTH)), types.int32)
    return [row.load(INT64(column)) for column in COLUMNS]


def _factor(like: Lanes, left: Memory, index: Any) -> Lanes:
    return like.filled(viewed(left, index, like.type.dtype).element(INT64(0)))


class IntegerTile(Tile):
    """A block's sums start afresh. Times their multipliers, they then join the totals."""

    def first_integers(self, left: Memory, block: Any) -> Lanes:
        return Lanes(self.builder, self.blank.type.integers, None).like(0)

    def add_quad(self, integers: Slots, lefts: list[Memory], quad: Any) -> None:
        raise NotImplementedError

    def weighted(self, integers: Lanes, multipliers: Lanes, left: Memory, block: Any) -> Lanes:
        raise NotImplementedError

    def accumulate(self, sums: dict[Any, Slots], lefts: list[Memory], begin: Any, end: Any) -> None:
        builder = self.builder
        with loop(builder, _blocks(builder, begin), _blocks(builder, end)) as block:
            firsts = [self.first_integers(left, block) for left in lefts]
            integers = {tile: [self.slots([first] * len(COLUMNS)) for first in firsts] for tile in sums}
            with loop(builder, self.plus((block, _QUADS)), self.plus((block, _QUADS), _QUADS)) as quad:
                for tile in sums:
                    tile.fetch(4 * WIDTH)
                    tile.add_quad(integers[tile], lefts, quad)
            for tile in sums:
                multipliers = _multipliers(tile.panel, tile.panel_at, block)
                for left, slots, totals in zip(lefts, integers[tile], sums[tile], strict=True):
                    for slot, total, multiplier in zip(slots, totals, multipliers, strict=True):
                        self.add(
                            total,
                            self.weighted(multiplier.holding(builder.load(slot)), multiplier, left, block),
                        )

    def finished(self, total: Lanes, left: Memory, column: int) -> Lanes:
        scales = viewed(self.panel, self.panel_at, types.float32).load(INT64(column))
        return self.scaled(total, left, scales) + self.biases(column)

    def scaled(self, total: Lanes, left: Memory, scales: Lanes) -> Lanes:
        return total * scales


class WordTile(IntegerTile):
    """For a few rows, which do not repay storing the widened weights."""

    def summed(self) -> Any:
        return types.int32

    def add_quad(self, integers: Slots, lefts: list[Memory], quad: Any) -> None:
        halves = zip(*map(widened_bytes, _vectors(self.numbers, quad)), strict=True)
        for half, words in enumerate(halves):
            self.add_pair(integers, lefts, self.plus((quad, 2), half), words)

    def add_pair(self, sums: Slots, lefts: list[Memory], pair: Any, words: Sequence[Lanes]) -> None:
        builder = self.builder
        for left, slots in zip(lefts, sums, strict=True):
            factor = _factor(self.blank, left, pair)
            for slot, vector in zip(slots, words, strict=True):
                # Sums of integers may be reordered, and LLVM's order needs more registers than there are.
                # Vectors for a wider processor have no register here to be pinned to.
                total = builder.add(builder.load(slot), pairs_of_words(factor, vector).value)
                builder.store(total if PLANNED_FOR else opaque(builder, total, "v"), slot)

    def weighted(self, integers: Lanes, multipliers: Lanes, left: Memory, block: Any) -> Lanes:
        return integers * multipliers

    def widen(self, target: Memory) -> None:
        builder = self.builder
        with loop(builder, INT64(0), _blocks(builder, self.depth)) as block:
            multipliers = [
                split(m | (m << 16), types.int16) for m in _multipliers(self.panel, self.panel_at, block)
            ]
            out = viewed(target, self.plus((block, 2 * BLOCK * WIDTH)), types.int16)
            for quad in range(_QUADS):
                quads = _vectors(self.numbers, self.plus((block, _QUADS), quad))
                for column, vector, multiplier in zip(COLUMNS, quads, multipliers, strict=True):
                    for half, words in enumerate(widened_bytes(vector)):
                        out.store(INT64(2 * ((2 * quad + half) * WIDTH + column)), words * multiplier)

    def scaled(self, total: Lanes, left: Memory, scales: Lanes) -> Lanes:
        at = self.plus((_blocks(self.builder, self.depth), BLOCK // 2))
        return total.converted(types.float32) * scales * _factor(scales, left, at)


_PAIRS = 4


class WidenedTile(WordTile):
    """For many rows. Its numbers are what `widen` has stored, multipliers included."""

    def accumulate(self, sums: dict[Any, Slots], lefts: list[Memory], begin: Any, end: Any) -> None:
        low, high = (self.plus((_blocks(self.builder, bound), BLOCK // 2)) for bound in (begin, end))
        with loop(self.builder, low, high, _PAIRS) as first:
            self.fetch(4 * _PAIRS * WIDTH)
            for pair in (self.plus(first, index) for index in range(_PAIRS)):
                self.add_pair(sums[self], lefts, pair, _vectors(self.numbers, pair))


class ByteTile(IntegerTile):
    """Each block of a left row has a scale of its own, so the totals are floats."""

    def instruction(self) -> str:
        return ""

    def add_quads(self, sums: Lanes, weights: Lanes, factors: Lanes) -> Lanes:
        return add_quads(self.instruction(), sums, weights, factors)

    def scale_at(self, block: Any) -> Any:
        return self.plus((_blocks(self.builder, self.depth), _QUADS), (block, 2))

    def add_quad(self, integers: Slots, lefts: list[Memory], quad: Any) -> None:
        quads = _vectors(self.numbers, quad)
        for left, slots in zip(lefts, integers, strict=True):
            factor = _factor(quads[0], left, quad)
            for slot, vector in zip(slots, quads, strict=True):
                total = self.add_quads(vector.holding(self.builder.load(slot)), vector, factor)
                self.builder.store(total.value, slot)

    def weighted(self, integers: Lanes, multipliers: Lanes, left: Memory, block: Any) -> Lanes:
        scale = _factor(self.blank, left, self.scale_at(block))
        return integers.converted(types.float32) * multipliers.converted(types.float32) * scale


class VnniTile(ByteTile):
    def instruction(self) -> str:
        return "vpdpbusd"

    def first_integers(self, left: Memory, block: Any) -> Lanes:
        """The correction for weights that are stored 128 higher."""
        return _factor(super().first_integers(left, block), left, self.plus(self.scale_at(block), 1))


class NeonTile(ByteTile):
    def instruction(self) -> str:
        return "sdot"

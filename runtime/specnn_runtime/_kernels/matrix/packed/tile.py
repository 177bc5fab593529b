"""The register tile for packed weights.

Beside the general tile it knows that a panel is contiguous and what comes next in memory, which leaves almost
nothing around the multiply-adds. That counts when the depth is a few dozen, or the weights come from memory.
"""

from dataclasses import replace
from typing import Any

from numba.core import cgutils

from specnn_runtime._kernels.matrix.lookahead import keep_rolled
from specnn_runtime._kernels.matrix.panel import operands_of
from specnn_runtime._kernels.matrix.tile import HEIGHTS, PANEL_VECTORS, Unchecked
from specnn_runtime._native.cpu import CHECK_BOUNDS
from specnn_runtime._native.vector.emit import Lanes, call
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, first_lanes, no_result, primitive
from specnn_runtime._native.vector.types import VectorType

TILE_ROWS = HEIGHTS[PANEL_VECTORS]
# The steps down the depth that share one entry of the table, and the prefetches among them.
UNROLL, FETCHES = 4, 2


@primitive(no_result)
def multiply_packed_panel(
    size: Argument, left: Argument, panel: Argument, bias: Argument, out: Argument, stream: Argument
) -> None:
    """Multiply any number of rows by one panel: `out = left @ panel + bias`, or that plus `out`.

    Args:
        size: `(rows, columns, depth, unrolled)`. The first `unrolled` of the depth, a multiple of `UNROLL`,
            lie in contiguous runs of `UNROLL`.
        left: `(array, at, rows, row0, depths, depth0)`, whose element (m, k) is
            `array[at + rows[row0 + m] + depths[depth0 + k]]`.
        panel: `(array, at)`.
        bias: `(array, at, count)`, with a count of 0 for none.
        out: `(array, at, step, adds)`.
        stream: `(array, at, pace)`: memory to fetch meanwhile, so many elements further at each prefetch.
    """
    _Emitter(size, left, panel, bias, out, stream).panel()


class _Emitter:
    def __init__(self, size: Argument, *operands: Argument) -> None:
        self.builder = size.builder
        self.rows, self.columns, self.depth, self.unrolled = operands_of(size)
        left, panel, bias, out, stream = map(operands_of, operands)
        self.left, self.left_at, self.left_rows, self.row0, self.depths, self.depth0 = left
        self.weights, self.weights_at = panel
        self.stream, ahead, self.pace = stream
        self.bias, self.bias_at, self.bias_count = bias
        self.out, self.out_at, self.out_step, self.adds = out
        self.blank, self.lanes = Lanes(self.builder, self.out.vector, None), self.out.vector.lanes
        self.row, self.fetched = (cgutils.alloca_once_value(self.builder, at) for at in (INT64(0), ahead))

    def plus(self, *terms: Any) -> Any:
        total = terms[0]
        for term in terms[1:]:
            total = self.builder.add(total, INT64(term) if isinstance(term, int) else term)
        return total

    def check_bounds(self) -> None:
        """Check once what the tiles will touch. A check at each access takes ten times as long to compile."""
        builder = self.builder
        self.weights.require(self.weights_at, builder.mul(self.depth, INT64(PANEL_VECTORS * self.lanes)))
        with cgutils.for_range(builder, self.rows) as row:
            self.out.require(self.plus(self.out_at, builder.mul(row.index, self.out_step)), self.columns)
            start = self.plus(self.left_at, self.left_rows.element(self.plus(self.row0, row.index)))
            with cgutils.for_range(builder, self.depth) as k:
                is_unrolled = builder.icmp_signed("<", k.index, self.unrolled)
                within = builder.select(is_unrolled, builder.urem(k.index, INT64(UNROLL)), INT64(0))
                at = self.depths.element(self.plus(self.depth0, builder.sub(k.index, within)))
                self.left.require(self.plus(start, at, within), INT64(1))
        self.left, self.left_rows, self.depths, self.weights, self.out = (
            Unchecked(**vars(memory))
            for memory in (self.left, self.left_rows, self.depths, self.weights, self.out)
        )

    def panel(self) -> None:
        builder = self.builder
        if CHECK_BOUNDS:
            self.check_bounds()
        vectors = builder.udiv(self.plus(self.columns, self.lanes - 1), INT64(self.lanes))
        for width, tallest in HEIGHTS.items():
            with builder.if_then(builder.icmp_signed("==", vectors, INT64(width))):
                biases = [
                    self.bias.load_first(self.plus(self.bias_at, at), self.plus(self.bias_count, -at))
                    for at in range(0, width * self.lanes, self.lanes)
                ]
                heights = range(tallest, tallest - 3, -1) if width == PANEL_VECTORS else [tallest]
                # Rows are shared out evenly, since a tile of one or two would wait on its own sums.
                tiles = builder.udiv(self.plus(self.rows, tallest - 1), INT64(tallest))
                with cgutils.for_range(builder, tiles) as loop:
                    self.shortest_tile(list(heights), builder.sub(tiles, loop.index), biases)

    def shortest_tile(self, heights: list[int], tiles: Any, biases: list[Lanes]) -> None:
        """Emit the least height at which so many tiles cover the rows that are left."""
        builder = self.builder
        if len(heights) == 1:
            self.tile(heights[0], biases, may_overhang=True)
            return
        left = builder.sub(self.rows, builder.load(self.row))
        with builder.if_else(builder.icmp_signed(">", left, builder.mul(tiles, INT64(heights[1])))) as ways:
            with ways[0]:
                self.tile(heights[0], biases)
            with ways[1]:
                self.shortest_tile(heights[1:], tiles, biases)

    def tile(self, height: int, biases: list[Lanes], may_overhang: bool = False) -> None:
        builder = self.builder
        first, last = builder.load(self.row), self.plus(self.rows, -1)
        builder.store(self.plus(first, height), self.row)
        rows = [self.plus(first, index) for index in range(height)]
        if may_overhang:  # Then it does the last row several times.
            rows = [call(builder, "llvm.smin", INT64, [row, last], [INT64]) for row in rows]
        places = [self.plus(self.out_at, builder.mul(row, self.out_step)) for row in rows]
        further = builder.mul(self.out_step, INT64(2 * height))
        for place in places:
            for column in range(0, len(biases) * self.lanes, 512 // self.out.vector.dtype.bitwidth):
                self.out.prefetch(self.plus(place, further, column), level=2)
        sums = [[cgutils.alloca_once_value(builder, bias.value) for bias in biases] for _ in rows]
        starts = [self.plus(self.left_at, self.left_rows.element(self.plus(self.row0, row))) for row in rows]
        self.accumulate(starts, sums)
        self.deliver(places, sums)

    def accumulate(self, starts: list[Any], sums: list[list[Any]]) -> None:
        builder, width = self.builder, PANEL_VECTORS * self.lanes
        lefts = [_from(self.left, start) for start in starts]
        for begin, end, steps in ((INT64(0), self.unrolled, UNROLL), (self.unrolled, self.depth, 1)):
            with cgutils.for_range_slice(builder, begin, end, INT64(steps)) as (k, _):
                at = self.depths.element(self.plus(self.depth0, k))
                weights = _from(self.weights, self.plus(self.weights_at, builder.mul(k, INT64(width))))
                for step in range(steps):
                    if steps > 1 and step % (UNROLL // FETCHES) == 0:
                        self.fetch()
                    vectors = [
                        weights.load(INT64(step * width + j * self.lanes)) for j in range(len(sums[0]))
                    ]
                    for left, slots in zip(lefts, sums, strict=True):
                        factor = self.blank.filled(left.element(self.plus(at, step)))
                        for slot, vector in zip(slots, vectors, strict=True):
                            self.add(slot, factor * vector)
                latch = builder.basic_block
            keep_rolled(latch)

    def fetch(self) -> None:
        fetched = self.builder.load(self.fetched)
        self.stream.prefetch(fetched, level=2)
        self.builder.store(self.plus(fetched, self.pace), self.fetched)

    def deliver(self, places: list[Any], sums: list[list[Any]]) -> None:
        """Masked stores are slow with AVX2, so a half-full last vector is stored as a narrower one."""
        builder = self.builder
        count = self.plus(self.columns, (1 - len(sums[0])) * self.lanes)
        with builder.if_else(builder.icmp_signed("==", count, INT64(self.lanes)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                self.store(places, sums, self.lanes)
            with (
                part,
                builder.if_else(builder.icmp_signed("==", count, INT64(self.lanes // 2))) as (half, ragged),
            ):
                with half:
                    self.store(places, sums, self.lanes // 2)
                with ragged:
                    self.store(places, sums, self.lanes, first_lanes(builder, self.out.vector, count))

    def store(self, places: list[Any], sums: list[list[Any]], lanes: int, mask: Lanes | None = None) -> None:
        """`lanes` and `mask` are for each row's last vector. Loads come first, since rows may repeat."""
        builder, last = self.builder, len(sums[0]) - 1
        vectors = [
            (slot, self.plus(place, j * self.lanes), *((lanes, mask) if j == last else (self.lanes, None)))
            for place, slots in zip(places, sums, strict=True)
            for j, slot in enumerate(slots)
        ]
        with builder.if_then(builder.icmp_signed("!=", self.adds, INT64(0))):
            for slot, at, count, where in vectors:
                narrowed = replace(self.out, vector=VectorType(self.out.vector.dtype, count))
                self.add(slot, narrowed.load(at, where).shuffle(None, [i % count for i in range(self.lanes)]))
        for slot, at, count, where in vectors:
            self.out.store(at, self.blank.holding(builder.load(slot)).shuffle(None, range(count)), where)

    def add(self, slot: Any, term: Lanes) -> None:
        self.builder.store((term + term.holding(self.builder.load(slot))).value, slot)


def _from(memory: Memory, at: Any) -> Memory:
    """The memory from `at` on. A pointer of its own keeps the sum of the offsets out of the loop."""
    builder = memory.builder
    return replace(memory, data=builder.gep(memory.data, [at]), size=builder.sub(memory.size, at))

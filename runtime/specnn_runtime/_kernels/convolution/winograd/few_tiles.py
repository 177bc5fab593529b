"""The products for a few tiles, with the filters taken to their points in registers.

Stored points are four times the size of the weights, and a few tiles would use them faster than memory
supplies them. Here a team of tiles keeps its sums at one row of six points in registers, and ten more
multiply-adds make those points from a channel's nine taps.
"""

from functools import cache
from typing import Any

from numba import typeof
from numba.core import cgutils, types

from specnn_runtime._kernels.convolution.winograd.filters import (
    CHANNEL_BLOCK,
    IN_LANES,
    Filters,
    block_at,
    block_steps,
    turn_taps,
)
from specnn_runtime._kernels.convolution.winograd.images import FLOATS, TEAM, Placing
from specnn_runtime._kernels.convolution.winograd.points import POINTS, A, B
from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.lookahead import keep_rolled
from specnn_runtime._kernels.matrix.panel import members, panel_width
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array
from specnn_runtime._native.routines import routine_address
from specnn_runtime._native.vector import lanes, scratch
from specnn_runtime._native.vector.emit import Lanes, call
from specnn_runtime._native.vector.primitive import INT64, Argument, no_result, primitive

_ROW_POINTS = (0.0, A, -A, B, -B, 0.0)


def team_placing(channels: int, lanes: int) -> Placing:
    """(team, vector of channels, point, tile, lane), so that a step's operands lie at constant offsets."""
    run_step = POINTS * TEAM * lanes
    return Placing(TEAM * lanes, -(-channels // lanes) * run_step, lanes, lanes, run_step)


@primitive(no_result)
def _multiply_row(
    channels: Argument, point: Argument, taps: Argument, values: Argument, products: Argument, ahead: Argument
) -> None:
    """Add a block of channels to a team's sums at one row of points.

    Args:
        point: The row's point; 0 in the first and last rows, which use a single row of taps.
        taps: `(array, at)`, and likewise `values`.
        products: `(array, at, point_step, adds)`.
        ahead: `(array, at, *block_steps)`: two cache lines of each run of the next block, to fetch meanwhile.
    """
    builder = channels.builder
    (tap_array, tap_at), (value_array, value_at) = members(taps), members(values)
    (out_array, out_at, point_step, adds), (next_array, next_at, *steps) = members(products), members(ahead)
    out, n = out_array.memory, out_array.memory.vector.lanes
    blank = Lanes(builder, out.vector, None)

    def offset(at: Any, *terms: tuple[Any, Any]) -> Any:
        for term in terms:
            at = builder.add(
                at, builder.mul(*(INT64(part) if isinstance(part, int) else part for part in term))
            )
        return at

    places = [
        offset(out_at.integer, (x, point_step.integer), (tile, PANEL_VECTORS * n))
        for x in range(6)
        for tile in range(TEAM)
    ]
    sums = [cgutils.alloca_once_value(builder, blank.like(0).value) for _ in places]
    with builder.if_then(builder.icmp_signed("!=", adds.integer, INT64(0))):
        for slot, place in zip(sums, places, strict=True):
            builder.store(out.load(place).value, slot)

    def step(run: Any, lane: Any, row_point: Lanes | None) -> None:
        def tap(number: int) -> Lanes:
            return tap_array.memory.load(offset(tap_at.integer, (run, 9 * n * n), (lane, 9 * n), (number, n)))

        g0, g1, g2 = (
            tap(x) if row_point is None else tap(x) + row_point * (tap(3 + x) + row_point * tap(6 + x))
            for x in range(3)
        )
        at = offset(value_at.integer, (run, POINTS * TEAM * n), (lane, 1))

        def add(x: int, weights: Lanes) -> None:
            for index in range(x * TEAM, (x + 1) * TEAM):
                factor = blank.filled(value_array.memory.element(offset(at, (index, n))))
                builder.store(
                    (factor * weights + blank.holding(builder.load(sums[index]))).value, sums[index]
                )

        add(0, g0)
        add(5, g2)
        for x, at_point in ((1, A), (3, B)):
            even = g0 + g2 * at_point**2
            add(x, even + g1 * at_point)
            add(x + 1, even - g1 * at_point)
        for line in range(2):
            fetched = offset(next_at.integer, (lane, steps[0].integer), (run, steps[1].integer), (line, n))
            next_array.memory.prefetch(fetched, level=2)

    def sweep(row_point: Lanes | None) -> None:
        with cgutils.for_range(builder, builder.sdiv(offset(channels.integer, (n - 1, 1)), INT64(n))) as runs:
            left = offset(channels.integer, (runs.index, -n))
            with cgutils.for_range(
                builder, call(builder, "llvm.smin", INT64, [left, INT64(n)], [INT64])
            ) as loop:
                step(runs.index, loop.index, row_point)
                latch = builder.basic_block
            keep_rolled(latch)

    row_point = point.lanes_of(out.vector)
    with builder.if_else((row_point != 0).lane(0)) as (inner, outer):
        with inner:
            sweep(row_point)
        with outer:
            sweep(None)
    for slot, place in zip(sums, places, strict=True):
        out.store(place, blank.holding(builder.load(slot)))


def _multiply_few_tiles(
    engine: Engine,
    weight: Array,
    values: Array,
    products: Array,
    step: int,
    panel: int,
    tiles: int,
    f: Filters,
) -> None:
    """Fill `products` as (point, tile, filter) with points `step` apart, for one panel of filters."""
    n, width = lanes(weight), panel_width(weight)
    taps, runs = weight if f.form == IN_LANES else scratch(weight, 9 * CHANNEL_BLOCK * n), -(-f.channels // n)
    lane_step, run_step = block_steps(weight, f)
    for filter0 in range(panel, min(panel + width, f.filters), n):
        for channel in range(0, f.channels, CHANNEL_BLOCK):
            at, following = block_at(weight, f, filter0, channel), channel + CHANNEL_BLOCK
            if f.form != IN_LANES:
                turn_taps(engine, weight, f, filter0, channel, taps, 0)
                at = 0
            wraps = following >= f.channels
            ahead = block_at(weight, f, filter0 + n * wraps, 0 if wraps else following)
            for tile in range(0, tiles, TEAM):
                for y in range(6):
                    _multiply_row(
                        min(CHANNEL_BLOCK, f.channels - channel),
                        _ROW_POINTS[y],
                        (taps, at + 6 * n * (y == 5)),
                        (values, ((tile * runs + channel // n * TEAM) * POINTS + 6 * y * TEAM) * n),
                        (products, 6 * y * step + tile * width + filter0 - panel, step, channel),
                        (weight, ahead + 3 * y // 2 * n, lane_step, run_step),
                    )


@cache
def few_tiles_address() -> int:
    arrays, integers = [FLOATS] * 3, [types.int64] * 3
    return routine_address(_multiply_few_tiles, typeof((0, 0)), *arrays, *integers, typeof(Filters(0, 0, 0)))

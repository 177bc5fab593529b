"""The products for a few tiles, with the filters taken to their points in registers.

Stored points are four times the size of the weights, and a few tiles would use them faster than memory
supplies them. Here a team of tiles keeps its sums at one row of six points in registers, and six more
multiply-adds make those points from three taps, which were taken to the row's point in the L1 cache.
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
from specnn_runtime._kernels.matrix.panel import operands_of, panel_width
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array, helper
from specnn_runtime._native.cpu import VECTOR_REGISTERS
from specnn_runtime._native.routines import routine_address
from specnn_runtime._native.vector import lanes, load, scratch, store
from specnn_runtime._native.vector.emit import Lanes, call
from specnn_runtime._native.vector.primitive import INT64, Argument, no_result, primitive

_ROW_POINTS = (0.0, A, -A, B, -B, 0.0)
# With 16 registers a row's points go in two halves, each a point that is a tap and a pair of opposite ones.
_HALVES = ((0, 1, 2), (5, 3, 4))
# What a team costs, in vector multiply-adds, for a vector of one channel's filters.
TEAM_COST = 264 if VECTOR_REGISTERS == 32 else 350


def team_placing(channels: int, lanes: int) -> Placing:
    """(team, vector of channels, point, tile, lane), so that a step's operands lie at constant offsets."""
    run_step = POINTS * TEAM * lanes
    return Placing(TEAM * lanes, -(-channels // lanes) * run_step, lanes, lanes, run_step)


@primitive(no_result)
def _multiply_row(
    channels: Argument, taps: Argument, values: Argument, products: Argument, ahead: Argument
) -> None:
    """Add a block of channels to a team's sums at one row of points.

    Args:
        taps: `(array, at)`: three for each channel, nine vectors apart, already at the row's point.
        values: `(array, at)`.
        products: `(array, at, point_step, adds)`.
        ahead: `(array, at, *block_steps)`: two vectors of each run of the next block, to fetch meanwhile.
    """
    builder = channels.builder
    (weights, tap_at), (inputs, value_at) = operands_of(taps), operands_of(values)
    (out, out_at, point_step, adds), (following, next_at, *steps) = operands_of(products), operands_of(ahead)
    blank, n = Lanes(builder, out.vector, None), out.vector.lanes

    def offset(at: Any, *terms: tuple[Any, Any]) -> Any:
        for term in terms:
            at = builder.add(
                at, builder.mul(*(INT64(part) if isinstance(part, int) else part for part in term))
            )
        return at

    def step(run: Any, lane: Any, halves: tuple[int, ...], sums: dict[tuple[int, int], Any]) -> None:
        g0, g1, g2 = (weights.load(offset(tap_at, (run, 9 * n * n), (lane, 9 * n), (x, n))) for x in range(3))
        at = offset(value_at, (run, POINTS * TEAM * n), (lane, 1))

        def add(x: int, weight: Lanes) -> None:
            for tile in range(TEAM):
                factor = blank.filled(inputs.element(offset(at, (x * TEAM + tile, n))))
                builder.store(
                    (factor * weight + blank.holding(builder.load(sums[x, tile]))).value, sums[x, tile]
                )

        for half in halves:
            lone, plus, minus = _HALVES[half]
            add(lone, g2 if half else g0)
            even = g0 + g2 * _ROW_POINTS[plus] ** 2
            add(plus, even + g1 * _ROW_POINTS[plus])
            add(minus, even - g1 * _ROW_POINTS[plus])
            following.prefetch(offset(next_at, (lane, steps[0]), (run, steps[1]), (half, n)), level=2)

    for halves in [(0, 1)] if VECTOR_REGISTERS == 32 else [(0,), (1,)]:
        places = {
            (x, tile): offset(out_at, (x, point_step), (tile, PANEL_VECTORS * n))
            for half in halves
            for x in _HALVES[half]
            for tile in range(TEAM)
        }
        sums = {key: cgutils.alloca_once_value(builder, blank.like(0).value) for key in places}
        with builder.if_then(builder.icmp_signed("!=", adds, INT64(0))):
            for key, place in places.items():
                builder.store(out.load(place).value, sums[key])
        with cgutils.for_range(builder, builder.sdiv(offset(channels.integer, (n - 1, 1)), INT64(n))) as runs:
            left = offset(channels.integer, (runs.index, -n))
            with cgutils.for_range(
                builder, call(builder, "llvm.smin", INT64, [left, INT64(n)], [INT64])
            ) as loop:
                step(runs.index, loop.index, halves, sums)
                latch = builder.basic_block
            keep_rolled(latch)
        for key, place in places.items():
            out.store(place, blank.holding(builder.load(sums[key])))


@helper
def _inner_rows(taps: Array, at: int, channels: int, point: float, rows: Array) -> None:
    """Take each channel's columns of taps to `point` and to its negative."""
    n = lanes(taps)
    for channel in range(0, 9 * n * channels, 9 * n):
        for to in range(channel, channel + 3 * n, n):
            even = load(taps, at + to) + point * point * load(taps, at + to + 6 * n)
            odd = load(taps, at + to + 3 * n)
            store(rows, to, even + point * odd)
            store(rows, to + 3 * n, even - point * odd)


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
    n, width, rows = lanes(weight), panel_width(weight), scratch(weight, 9 * CHANNEL_BLOCK * lanes(weight))
    taps, runs = weight if f.form == IN_LANES else scratch(weight, rows.size), -(-f.channels // n)
    lane_step, run_step = block_steps(weight, f)
    for filter0 in range(panel, min(panel + width, f.filters), n):
        for channel in range(0, f.channels, CHANNEL_BLOCK):
            at, following = block_at(weight, f, filter0, channel), channel + CHANNEL_BLOCK
            if f.form != IN_LANES:
                turn_taps(engine, weight, f, filter0, channel, taps, 0)
                at = 0
            wraps, channels = following >= f.channels, min(CHANNEL_BLOCK, f.channels - channel)
            ahead = block_at(weight, f, filter0 + n * wraps, 0 if wraps else following)
            for y in range(6):
                if y == 1 or y == 3:
                    _inner_rows(taps, at, channels, _ROW_POINTS[y], rows)
                row = (rows, 3 * n * (1 - y % 2)) if 0 < y < 5 else (taps, at + 6 * n * (y == 5))
                for tile in range(0, tiles, TEAM):
                    _multiply_row(
                        channels,
                        row,
                        (values, ((tile * runs + channel // n * TEAM) * POINTS + 6 * y * TEAM) * n),
                        (products, 6 * y * step + tile * width + filter0 - panel, step, channel),
                        (weight, ahead + 3 * y // 2 * n, lane_step, run_step),
                    )


@cache
def few_tiles_address() -> int:
    arrays, integers = [FLOATS] * 3, [types.int64] * 3
    return routine_address(_multiply_few_tiles, typeof((0, 0)), *arrays, *integers, typeof(Filters(0, 0, 0)))

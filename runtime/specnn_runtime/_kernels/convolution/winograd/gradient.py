"""The gradient of the weights: at each point, the input's values times the gradient's, summed over tiles."""

from typing import NamedTuple

from specnn_runtime._kernels.convolution.winograd.images import Images, Placing, add_rows
from specnn_runtime._kernels.convolution.winograd.points import POINTS, filter_taps
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.lookahead import look_ahead, new_lookahead
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import any_lane, first, lanes, load, prefetch, scratch, splat


class Side(NamedTuple):
    """The input or the gradient, whose points lie as (run of channels, point, tile, channel)."""

    routine: int
    images: Images
    placing: Placing


@kernel
def transform_both(
    start: int,
    stop: int,
    engine: Engine,
    tile0: int,
    arrays: tuple[Array, Array],
    points: tuple[Array, Array],
    sides: tuple[Side, Side],
    tiles: int,
    block: int,
) -> None:
    """An item is a block of the `tiles` from `tile0` on."""
    begin, end = tile0 + start * block, tile0 + min(stop * block, tiles)
    for index in range(2):
        routine, g, p = sides[index]
        call_routine(routine, engine, arrays[index], begin, end, points[index], begin - tile0, g, p)


@kernel
def sum_over_tiles(
    start: int,
    stop: int,
    engine: Engine,
    tile0: int,
    out: Array,
    points: tuple[Array, Array],
    sides: tuple[Side, Side],
    tiles: int,
    not_finite: Array,
) -> None:
    """An item is a vector of channels by a panel of filters. Its sums stay in cache until they are taps."""
    (values, grads), v, z = points, sides[0].placing, sides[1].placing
    n, width, channels, all_filters = (
        lanes(out),
        panel_width(out),
        sides[0].images.channels,
        sides[1].images.channels,
    )
    runs, step, pitch = -(-channels // n), n * width + n, 9 * n
    sums, half = scratch(out, POINTS * step), scratch(out, 18 * n)
    taps, turned = scratch(out, pitch * n), scratch(out, pitch * n)
    value_depths, grad_depths, lookahead = multiples(n, tiles), multiples(width, tiles), new_lookahead()
    for item in range(start, stop):
        panel, run = divmod(item, runs)
        rows, filters = min(n, channels - run * n), min(width, all_filters - panel * width)
        for point in range(POINTS):
            at, grad_at = run * v.run_step + point * v.point_step, panel * z.run_step + point * z.point_step
            following = panel * z.run_step + (point + 1) % POINTS * z.point_step
            look_ahead(lookahead, grads, following, 0, 1, tiles * width, rows * tiles * width)
            multiply_panel(
                engine,
                (rows, filters, tiles),
                (values, at, 1, value_depths),
                (grads, grad_at, grad_depths, width),
                (sums, point * step, width),
                (sums, ABSENT, 0),
                (sums, ABSENT),
                lookahead,
            )
        for column in range(0, filters, n):
            count, doubt = min(n, filters - column), splat(out, 0)
            to = 9 * ((panel * width + column) * channels + run * n)
            for row in range(rows):
                for x in range(0, pitch, 16):
                    prefetch(out, to + 9 * row * channels + x)
                for x in range(6):
                    filter_taps(sums, x * step + row * width + column, 6 * step, half, x * n, 6 * n)
                for y in range(3):
                    at = (9 * row + 3 * y) * n
                    filter_taps(half, 6 * y * n, n, taps, at, n)
                    doubt += 0 * (load(taps, at) + load(taps, at + 2 * n))
            if any_lane((doubt != 0) & first(out, count)):
                not_finite[0] = 1
            if tile0:
                transpose_rows(engine, taps, 0, n, turned, 0, pitch, 9 * rows, count)
                add_rows(turned, pitch, out, to, 9 * channels, count, 9 * rows)
            else:
                transpose_rows(engine, taps, 0, n, out, to, 9 * channels, 9 * rows, count)

"""The convolution, which with flipped filters is also the gradient of its input."""

from typing import NamedTuple

from specnn_runtime._kernels.convolution.winograd.filters import Filters
from specnn_runtime._kernels.convolution.winograd.images import (
    STRIP_TILES,
    Images,
    Placing,
    add_rows,
    strip_at,
)
from specnn_runtime._kernels.convolution.winograd.points import POINTS, TILE, interpolate
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.lookahead import look_ahead, new_lookahead
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import any_lane, first, lanes, load, prefetch, scratch, splat


class Tiling(NamedTuple):
    source: Images
    out: Images
    filters: Filters
    placing: Placing
    tiles: int
    tile_block: int
    filter_block: int
    values: int  # the elements that a block of tiles takes at its points


@kernel
def winograd(
    start: int,
    stop: int,
    engine: Engine,
    routines: tuple[int, int],
    source: Array,
    weight: Array,
    bias: Array,
    out: Array,
    not_finite: Array,
    t: Tiling,
    epilogue: Epilogue,
) -> None:
    """An item is a block of filters over a block of tiles. `not_finite[0]` is set if some result is not.

    The routines transform the input and multiply a few tiles. Without the second, `weight` holds points.
    """
    n, width, g, p, channels = lanes(out), panel_width(out), t.out, t.placing, t.source.channels
    plane, pitch, filter_blocks = g.height * g.width, TILE * STRIP_TILES * n, -(-g.channels // t.filter_block)
    # One vector more keeps the 36 points of a tile out of each other's cache sets.
    step = t.tile_block * width + n
    values, products = scratch(out, t.values), scratch(out, POINTS * step)
    strip, half, turned = scratch(out, TILE * pitch), scratch(out, POINTS * n), scratch(out, pitch)
    value_depths, point_depths, lookahead = (
        multiples(1, channels),
        multiples(width, channels),
        new_lookahead(),
    )
    zero, mode, transformed = splat(out, 0), flush_subnormals(out), -1
    for item in range(start, stop):
        tile0, filter0 = item // filter_blocks * t.tile_block, item % filter_blocks * t.filter_block
        tile1 = min(tile0 + t.tile_block, t.tiles)
        if tile0 != transformed:
            call_routine(routines[0], engine, source, tile0, tile1, values, 0, t.source, p)
            transformed = tile0
        for panel in range(filter0, min(filter0 + t.filter_block, g.channels), width):
            filters, size = min(width, g.channels - panel), channels * width
            if routines[1]:
                call_routine(
                    routines[1], engine, weight, values, products, step, panel, tile1 - tile0, t.filters
                )
            for point in range(0 if routines[1] else POINTS):
                at = panel * POINTS * channels + point * size
                look_ahead(lookahead, weight, (at + size) % weight.size, 0, 1, size, (tile1 - tile0) * size)
                multiply_panel(
                    engine,
                    (tile1 - tile0, filters, channels),
                    (values, point * p.point_step, p.tile_step, value_depths),
                    (weight, at, point_depths, width),
                    (products, point * step, width),
                    (products, ABSENT, 0),
                    (products, ABSENT),
                    lookahead,
                )
            tile = tile0
            while tile < tile1:
                image, y0, x0, count = strip_at(g, tile, tile1)
                columns = min(TILE * count, g.width - x0)
                for column in range(0, filters, n):
                    rows, doubt = min(n, filters - column), zero
                    offset = load(bias, panel + column, rows) if bias.size else zero
                    corner = (image * g.channels + panel + column) * plane + y0 * g.width + x0
                    for index in range(count):
                        for row in range(index, rows, count):
                            for x in range(0, TILE * g.width if count == g.across else 0, 16):
                                prefetch(out, corner + row * plane + x)
                        at = (tile - tile0 + index) * width + column
                        for x in range(6):
                            interpolate(products, at + x * step, 6 * step, zero, half, x * n, 6 * n)
                        for y in range(TILE):
                            to = y * pitch + TILE * index * n
                            doubt += 0 * interpolate(half, 6 * y * n, n, offset, strip, to, n)
                    if any_lane((doubt != 0) & first(out, rows)):
                        not_finite[0] = 1
                    height = min(TILE, g.height - y0)
                    for y in range(height):
                        to = corner + y * g.width
                        if epilogue.accumulates:
                            transpose_rows(engine, strip, y * pitch, n, turned, 0, pitch // n, columns, rows)
                            add_rows(turned, pitch // n, out, to, plane, rows, columns)
                        else:
                            transpose_rows(engine, strip, y * pitch, n, out, to, plane, columns, rows)
                    # Whole rows make one run.
                    runs, run = (1, height * columns) if columns == g.width else (height, columns)
                    for y in range(runs):
                        activate(epilogue, out, corner + y * g.width, plane, rows, run, panel + column)
                tile += count
    restore_subnormals(mode)

"""Winograd's F(4x4, 3x3): a 3x3 convolution of stride 1 in a quarter of the multiplications.

Each 6x6 patch of the input is taken to its values at 36 points, multiplied there by the filters' values, as
36 matrix products over the channels, and interpolated back to 4x4 outputs. The transforms run with channels
in the lanes, so a strip of the image is transposed on its way in and out, in the L1 cache.
"""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.lookahead import look_ahead, new_lookahead
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    any_lane,
    first,
    gather,
    lane_numbers,
    lanes,
    load,
    prefetch,
    scratch,
    splat,
    store,
)

# Along each axis the points are 0, A, -A, B, -B and infinity. These lose less to rounding than 1 and 2.
_A, _B = 0.625, 1.5
_AA, _BB = _A * _A, _B * _B
POINTS, TILE = 36, 4
# The most tiles in a strip, which keeps it in the L1 cache.
_STRIP_TILES = 16


class Tiling(NamedTuple):
    """Sizes, with the output's tiles numbered by image, then row, then column."""

    channels: int
    filters: int
    height: int
    width: int
    out_height: int
    out_width: int
    top: int
    left: int
    down: int
    across: int
    tiles: int
    tile_block: int
    filter_block: int


@helper
def _filter_points(g0: Vector, g1: Vector, g2: Vector, target: Array, to: int, step: int) -> None:
    for index, point, scale in ((1, _A, 0.5 / (_AA * (_AA - _BB))), (3, _B, 0.5 / (_BB * (_BB - _AA)))):
        even, odd = (g0 + point * point * g2) * scale, g1 * (point * scale)
        store(target, to + index * step, even + odd)
        store(target, to + (index + 1) * step, even - odd)
    store(target, to, g0 * (1 / (_AA * _BB)))
    store(target, to + 5 * step, g2)


@helper
def _input_points(source: Array, at: int, stride: int, target: Array, to: int, step: int) -> None:
    d0, d1, d2 = load(source, at), load(source, at + stride), load(source, at + 2 * stride)
    d3, d4, d5 = load(source, at + 3 * stride), load(source, at + 4 * stride), load(source, at + 5 * stride)
    even_a, odd_a, even_b, odd_b = d4 - _BB * d2, d3 - _BB * d1, d4 - _AA * d2, d3 - _AA * d1
    store(target, to, d4 - (_AA + _BB) * d2 + _AA * _BB * d0)
    store(target, to + step, even_a + _A * odd_a)
    store(target, to + 2 * step, even_a - _A * odd_a)
    store(target, to + 3 * step, even_b + _B * odd_b)
    store(target, to + 4 * step, even_b - _B * odd_b)
    store(target, to + 5 * step, d5 - (_AA + _BB) * d3 + _AA * _BB * d1)


@helper
def _interpolate(
    source: Array, at: int, stride: int, bias: Vector, target: Array, to: int, step: int
) -> Vector:
    """Store four outputs, and return a vector that is finite if they are."""
    m1, m2 = load(source, at + stride), load(source, at + 2 * stride)
    m3, m4 = load(source, at + 3 * stride), load(source, at + 4 * stride)
    even_a, odd_a, even_b, odd_b = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    head = bias + load(source, at) + even_a + even_b
    tail = bias + load(source, at + 5 * stride) + _A * _AA * odd_a + _B * _BB * odd_b
    store(target, to, head)
    store(target, to + step, bias + _A * odd_a + _B * odd_b)
    store(target, to + 2 * step, bias + _AA * even_a + _BB * even_b)
    store(target, to + 3 * step, tail)
    return head + tail


@kernel
def transform_filters(
    start: int, stop: int, weight: Array, points: Array, channels: int, filters: int, flipped: int
) -> None:
    """Fill `points`, laid out as (panel, point, channel, filter). An item is one channel of one panel."""
    n, width, mode = lanes(weight), panel_width(weight), flush_subnormals(weight)
    filter_step, channel_step, tap_step = (9, 9 * filters, -1) if flipped else (9 * channels, 9, 1)
    offsets, half = lane_numbers(weight) * filter_step, scratch(weight, 18 * n)
    for item in range(start, stop):
        panel, channel = divmod(item, channels)
        for column in range(0, width, n):
            present = first(weight, filters - panel * width - column)
            for x in range(3):
                at = (
                    (panel * width + column) * filter_step
                    + channel * channel_step
                    + 8 * flipped
                    + x * tap_step
                )
                g0, g1 = (
                    gather(weight, at, offsets, present),
                    gather(weight, at + 3 * tap_step, offsets, present),
                )
                _filter_points(
                    g0, g1, gather(weight, at + 6 * tap_step, offsets, present), half, x * n, 3 * n
                )
            for y in range(6):
                at, to = 3 * y * n, ((panel * POINTS + 6 * y) * channels + channel) * width + column
                _filter_points(
                    load(half, at), load(half, at + n), load(half, at + 2 * n), points, to, channels * width
                )
    restore_subnormals(mode)


@helper
def _strip_at(t: Tiling, tile: int, end: int) -> tuple[int, int, int, int]:
    """Return the image, output row and column of `tile`, and the tiles in the strip that it starts."""
    row, column = divmod(tile, t.across)
    return row // t.down, row % t.down * TILE, column * TILE, min(end - tile, t.across - column, _STRIP_TILES)


@helper
def _transform_input(
    engine: Engine,
    source: Array,
    tile0: int,
    tile1: int,
    values: Array,
    step: int,
    strip: Array,
    half: Array,
    t: Tiling,
) -> None:
    """Fill `values`, laid out as (point, tile, channel) with points `step` apart."""
    n, plane, tile = lanes(source), t.height * t.width, tile0
    pitch, depth = (TILE * _STRIP_TILES + 3) * n, -(-t.channels // n) * n
    while tile < tile1:
        image, y0, x0, count = _strip_at(t, tile, tile1)
        y0, x0, span = y0 - t.top, x0 - t.left, TILE * count + 2
        begin, end = min(max(0, -x0), span), max(0, min(span, t.width - x0))
        for channel in range(0, t.channels, n):
            for y in range(6):
                inside = 0 <= y0 + y < t.height
                for x in range(begin if inside else span):
                    store(strip, y * pitch + x * n, splat(source, 0))
                if inside:
                    for x in range(end, span):
                        store(strip, y * pitch + x * n, splat(source, 0))
                    at = (image * t.channels + channel) * plane + (y0 + y) * t.width + x0 + begin
                    rows = min(n, t.channels - channel)
                    transpose_rows(
                        engine, source, at, plane, strip, y * pitch + begin * n, n, rows, end - begin
                    )
            for index in range(count):
                # The rows that the next channels will need, a few for each tile.
                for following in range(n + index, 2 * n, count):
                    for x in range(0, 4 * t.width if count == t.across else 0, 16):
                        prefetch(
                            source,
                            (image * t.channels + channel + following) * plane + (y0 + 2) * t.width + x,
                        )
                for x in range(6):
                    _input_points(strip, (TILE * index + x) * n, pitch, half, x * n, 6 * n)
                for y in range(6):
                    _input_points(
                        half,
                        6 * y * n,
                        n,
                        values,
                        6 * y * step + (tile - tile0 + index) * depth + channel,
                        step,
                    )
        tile += count


@kernel
def winograd(
    start: int,
    stop: int,
    engine: Engine,
    source: Array,
    points: Array,
    bias: Array,
    out: Array,
    not_finite: Array,
    t: Tiling,
    epilogue: Epilogue,
) -> None:
    """An item is a block of filters over a block of tiles. `not_finite[0]` is set if some result is not."""
    n, width, plane = lanes(out), panel_width(out), t.out_height * t.out_width
    depth, pitch, filter_blocks = (
        -(-t.channels // n) * n,
        TILE * _STRIP_TILES * n,
        -(-t.filters // t.filter_block),
    )
    # One vector more keeps the 36 points of a tile out of each other's cache sets.
    value_step, product_step = t.tile_block * depth + n, t.tile_block * width + n
    values, products = scratch(out, POINTS * value_step), scratch(out, POINTS * product_step)
    strip, half, turned = scratch(out, 6 * (pitch + 3 * n)), scratch(out, POINTS * n), scratch(out, pitch)
    value_depths, point_depths, lookahead = (
        multiples(1, t.channels),
        multiples(width, t.channels),
        new_lookahead(),
    )
    zero, mode, transformed = splat(out, 0), flush_subnormals(out), -1
    for item in range(start, stop):
        tile0, filter0 = item // filter_blocks * t.tile_block, item % filter_blocks * t.filter_block
        tile1 = min(tile0 + t.tile_block, t.tiles)
        if tile0 != transformed:
            _transform_input(engine, source, tile0, tile1, values, value_step, strip, half, t)
            transformed = tile0
        for panel in range(filter0, min(filter0 + t.filter_block, t.filters), width):
            filters, size = min(width, t.filters - panel), t.channels * width
            for point in range(POINTS):
                at = panel * POINTS * t.channels + point * size
                look_ahead(lookahead, points, (at + size) % points.size, 0, 1, size, (tile1 - tile0) * size)
                multiply_panel(
                    engine,
                    (tile1 - tile0, filters, t.channels),
                    (values, point * value_step, depth, value_depths),
                    (points, at, point_depths, width),
                    (products, point * product_step, width),
                    (products, ABSENT, 0),
                    (products, ABSENT),
                    lookahead,
                )
            tile = tile0
            while tile < tile1:
                image, y0, x0, count = _strip_at(t, tile, tile1)
                columns = min(TILE * count, t.out_width - x0)
                for column in range(0, filters, n):
                    rows, doubt = min(n, filters - column), zero
                    offset = load(bias, panel + column, rows) if bias.size else zero
                    corner = (image * t.filters + panel + column) * plane + y0 * t.out_width + x0
                    for index in range(count):
                        for row in range(index, rows, count):
                            for x in range(0, 4 * t.out_width if count == t.across else 0, 16):
                                prefetch(out, corner + row * plane + x)
                        at = (tile - tile0 + index) * width + column
                        for x in range(6):
                            _interpolate(
                                products, at + x * product_step, 6 * product_step, zero, half, x * n, 6 * n
                            )
                        for y in range(TILE):
                            doubt += 0 * _interpolate(
                                half, 6 * y * n, n, offset, strip, y * pitch + TILE * index * n, n
                            )
                    if any_lane((doubt != 0) & first(out, rows)):
                        not_finite[0] = 1
                    for y in range(min(TILE, t.out_height - y0)):
                        to = corner + y * t.out_width
                        if epilogue.accumulates:
                            transpose_rows(engine, strip, y * pitch, n, turned, 0, pitch // n, columns, rows)
                            _add_rows(turned, pitch // n, out, to, plane, rows, columns)
                        else:
                            transpose_rows(engine, strip, y * pitch, n, out, to, plane, columns, rows)
                        activate(epilogue, out, to, plane, rows, columns, panel + column)
                tile += count
    restore_subnormals(mode)


@helper
def _add_rows(block: Array, pitch: int, out: Array, to: int, step: int, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(0, columns, lanes(out)):
            at, left = to + row * step + column, columns - column
            store(out, at, load(out, at, left) + load(block, row * pitch + column, left), left)

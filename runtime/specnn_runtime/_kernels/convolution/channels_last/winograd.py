"""Winograd's F(4x4, 3x3) with the channels last, where pixels go to their points without a transposition."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.convolution.layout import Layout
from specnn_runtime._kernels.convolution.winograd.few_tiles import TEAM_COST, few_tiles_address, team_placing
from specnn_runtime._kernels.convolution.winograd.filters import IN_LANES, PLAIN, Filters
from specnn_runtime._kernels.convolution.winograd.images import TEAM, Images, Placing
from specnn_runtime._kernels.convolution.winograd.methods import filters_at_points
from specnn_runtime._kernels.convolution.winograd.points import POINTS, TILE, input_points, interpolate
from specnn_runtime._kernels.matrix.engine import Engine, engine_for
from specnn_runtime._kernels.matrix.epilogue import Epilogue, no_epilogue
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import CACHE_BYTES, blocks_of, even_block, in_panels, rounds
from specnn_runtime._kernels.matrix.packed.block import Block, Sweeps, activate_pixels, block_routine
from specnn_runtime._kernels.matrix.packed.product import PANEL_BYTES, sweeps_for
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import any_lane, first, lanes, load, scratch, splat, store, where

_LANES, _WIDTH, _LINE = VECTOR_BYTES // 4, PANEL_BYTES // 4, 16
# Costs, in vector multiply-adds. For a vector of one tile's channels: to transform it each way.
_TO_POINTS, _FROM_POINTS = 300, 250
# For a vector of one channel's filters: to fetch its points from memory.
_FETCH_POINTS = 600
_WORTHWHILE = 0.9


class Tiling(NamedTuple):
    source: Images
    out: Images
    filters: Filters
    placing: Placing
    tiles: int
    tile_block: int
    filter_block: int
    shares: int


@helper
def _corner(g: Images, tile: int) -> tuple[int, int, int]:
    """Return where a tile starts: its place in the array, its row and its column."""
    row, column = divmod(tile, g.across)
    y, x = row % g.down * TILE - g.top, column * TILE - g.left
    return ((row // g.down * g.height + y) * g.width + x) * g.channels, y, x


@helper
def _to_points(source: Array, g: Images, tile: int, values: Array, to: int, p: Placing, spare: Array) -> None:
    """Transform a tile. Where it hangs over an edge, each vector is first copied between zeros."""
    n, line = lanes(source), g.width * g.channels
    corner, y0, x0 = _corner(g, tile)
    top, bottom, left, right = max(0, -y0), min(6, g.height - y0), max(0, -x0), min(6, g.width - x0)
    is_inside = bottom - top == 6 and right - left == 6
    for point in range(0 if is_inside else POINTS):
        store(spare, (POINTS + point) * n, splat(source, 0))
    for channel in range(0, g.channels, n):
        if is_inside and channel + n <= g.channels:
            for x in range(6):
                input_points(source, corner + x * g.channels + channel, line, spare, x * n, 6 * n)
        else:
            for y in range(top, bottom):
                for x in range(left, right):
                    vector = load(source, corner + y * line + x * g.channels + channel, g.channels - channel)
                    store(spare, (POINTS + 6 * y + x) * n, vector)
            for x in range(6):
                input_points(spare, (POINTS + x) * n, 6 * n, spare, x * n, 6 * n)
        for y in range(6):
            input_points(spare, 6 * y * n, n, values, to + 6 * y * p.point_step, p.point_step)
        to += p.run_step


@helper
def _from_points(
    products: Array,
    at: int,
    step: int,
    bias: Array,
    out: Array,
    g: Images,
    tile: int,
    filter0: int,
    filters: int,
    epilogue: Epilogue,
    spare: Array,
) -> bool:
    """Finish a tile's outputs for some filters, and return whether any of them is not finite."""
    n, line, zero = lanes(out), g.width * g.channels, splat(out, 0)
    corner, y0, x0 = _corner(g, tile)
    height, width, doubt = min(TILE, g.height - y0), min(TILE, g.width - x0), zero
    for column in range(0, filters, n):
        left, to = filters - column, corner + filter0 + column
        offset = load(bias, filter0 + column, left) if bias.size else zero
        for x in range(6):
            interpolate(products, at + column + x * step, 6 * step, zero, spare, x * n, 6 * n)
        if width == TILE and left >= n and not epilogue.accumulates:
            for y in range(height):
                doubt += 0 * interpolate(spare, 6 * y * n, n, offset, out, to + y * line, g.channels)
            continue
        for y in range(height):
            total = interpolate(spare, 6 * y * n, n, offset, spare, POINTS * n, n)
            doubt += 0 * where(first(out, left), total, zero)
            for x in range(width):
                vector, place = load(spare, (POINTS + x) * n), to + y * line + x * g.channels
                store(out, place, vector + load(out, place, left) if epilogue.accumulates else vector, left)
    for y in range(height):
        activate_pixels(epilogue, out, corner + y * line + filter0, g.channels, width, filters)
    return any_lane(doubt != 0)


@kernel
def winograd_pixels(
    start: int,
    stop: int,
    engine: Engine,
    routines: tuple[int, int],
    source: Array,
    weight: Array,
    bias: Array,
    out: Array,
    not_finite: Array,
    tables: tuple[Array, Array],
    t: Tiling,
    s: Sweeps,
    epilogue: Epilogue,
    plain: Epilogue,
) -> None:
    """An item is a share of the filters over a block of tiles. `not_finite[0]` is set if some result is not.

    The routines multiply a block, and a few tiles. Without the second, `weight` holds points.
    """
    n, p, blocks = lanes(out), t.placing, -(-t.out.channels // t.filter_block)
    step = s.steps[2]
    values = scratch(out, POINTS * (t.tile_block * -(-s.depth // n) * n + _LINE))
    products, spare, mode = scratch(out, POINTS * step), scratch(out, 2 * POINTS * n), flush_subnormals(out)
    for item in range(start, stop):
        tile0, share = item // t.shares * t.tile_block, item % t.shares
        tiles = min(t.tile_block, t.tiles - tile0)
        for index in range(tiles if item == start or share == 0 else 0):
            to = index // TEAM * p.team_step + index % TEAM * p.tile_step
            _to_points(source, t.source, tile0 + index, values, to, p, spare)
        for block in range(share * blocks // t.shares, (share + 1) * blocks // t.shares):
            filter0 = block * t.filter_block
            filters, at = min(t.filter_block, t.out.channels - filter0), filter0 * POINTS * s.depth
            if routines[1]:
                call_routine(routines[1], engine, weight, values, products, step, filter0, tiles, t.filters)
            else:
                following = (block + 1) % blocks * t.filter_block * POINTS * s.depth
                b = Block(tiles, filters, 0, at, following, 0, 0)
                call_routine(routines[0], values, tables, weight, plain.parameters, products, s, b, plain)
            for index in range(tiles):
                at, tile = index * t.filter_block, tile0 + index
                if _from_points(
                    products, at, step, bias, out, t.out, tile, filter0, filters, epilogue, spare
                ):
                    not_finite[0] = 1
    restore_subnormals(mode)


class _Choice(NamedTuple):
    few: bool  # whether the filters go to their points in registers, each time
    tile_block: int
    filter_block: int
    shares: int


def _choose(channels: int, filters: int, tiles: int, pixels: int, threads: int) -> _Choice | None:
    """Which way is taken never depends on the threads, or the results would."""
    channel_vectors, filter_vectors = blocks_of(channels, _LANES), blocks_of(filters, _LANES)
    vectors = channels * filter_vectors
    is_far = vectors * POINTS * VECTOR_BYTES > 16 * CACHE_BYTES

    def cost(threads: int, c: _Choice) -> float:
        if c.few:
            each: float = c.tile_block // TEAM * TEAM_COST
        else:
            each = max(POINTS * (max(c.tile_block, 4) + 2) * (1 + 4 / channels), _FETCH_POINTS * is_far)
            each *= 1 + 1 / c.filter_block
        if POINTS * c.tile_block * (channels + c.filter_block) * 4 > 2 * CACHE_BYTES:
            each *= 1.1
        blocks = blocks_of(filters, c.filter_block)
        item = (
            (vectors * each + c.tile_block * filter_vectors * _FROM_POINTS)
            * blocks_of(blocks, c.shares)
            / blocks
        )
        item += c.tile_block * channel_vectors * _TO_POINTS
        return rounds(blocks_of(tiles, c.tile_block) * c.shares, threads) * item

    def choices(few: bool, shares: list[int]) -> list[_Choice]:
        tile_blocks = {even_block(tiles, most, TEAM if few else 1) for most in (6, 12, 18, 24, 36, 48)}
        filter_blocks = {_WIDTH} if few else {even_block(filters, most, _WIDTH) for most in (16, 32, 64)}
        return [_Choice(few, *sizes) for sizes in product(sorted(tile_blocks), sorted(filter_blocks), shares)]

    alone = min(choices(False, [1]) + choices(True, [1]), key=partial(cost, 1))
    if cost(1, alone) > _WORTHWHILE * 9 * vectors * pixels:
        return None
    return min(choices(alone.few, [1, threads, 2 * threads]), key=partial(cost, threads))


def winograd_method(layout: Layout, threads: int) -> Method | None:
    """Return the method for a 3x3 convolution of stride 1, or None if the direct way should be faster."""
    (batch, filters, height, width), channels, (y, x) = layout.out, layout.source[1], layout.windows
    grid = (blocks_of(height, TILE), blocks_of(width, TILE))
    tiles, depth = batch * grid[0] * grid[1], blocks_of(channels, _LANES) * _LANES
    c = _choose(channels, filters, tiles, batch * height * width, threads)
    if c is None:
        return None
    source = Images(channels, layout.source[2], layout.source[3], y.padding, x.padding, *grid)
    # One line more keeps the 36 points of a tile out of each other's cache sets.
    by_point = Placing(c.tile_block * depth + _LINE, TEAM * depth, depth, _LANES, _LANES)
    placing, f = (
        team_placing(depth, _LANES) if c.few else by_point,
        Filters(channels, filters, IN_LANES if c.few else PLAIN),
    )
    t = Tiling(source, Images(filters, height, width, 0, 0, *grid), f, placing, tiles, *c[1:])
    tables = (np.arange(c.tile_block) * depth, np.arange(channels))
    s = sweeps_for(tables[1], c.filter_block, 4)
    steps = (by_point.point_step, s.panel_step, c.tile_block * c.filter_block + _LINE)
    s = s._replace(panel_step=POINTS * s.panel_step, rows=c.tile_block, matrices=POINTS, steps=steps)

    def launches(
        source: Array, weight: Array, bias: Array, out: Array, epilogue: Epilogue, nonfinite: Array
    ) -> list[Launch]:
        routines = (0, few_tiles_address()) if c.few else (block_routine(out.dtype), 0)
        args = (engine_for(out.dtype), routines, source, weight, bias, out, nonfinite, tables, t, s)
        items, plain = blocks_of(tiles, c.tile_block) * c.shares, no_epilogue(out.dtype)
        return [Launch(winograd_pixels, items, *args, epilogue, plain, work=out.size * channels)]

    if c.few:
        return Method("Winograd, few tiles", launches, partial(in_panels, width=_LANES))
    return Method("Winograd", launches, partial(filters_at_points, f))

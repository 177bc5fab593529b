"""Choosing whether and how to use Winograd's method, by a rough count of what each choice costs.

Which way is taken never depends on the threads, or the results would.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from specnn_runtime._kernels.convolution.geometry import Axis
from specnn_runtime._kernels.convolution.plans import Shape
from specnn_runtime._kernels.convolution.winograd.few_tiles import TEAM_COST, few_tiles_address, team_placing
from specnn_runtime._kernels.convolution.winograd.filters import (
    CHANNEL_BLOCK,
    FLIPPED,
    IN_LANES,
    PLAIN,
    Filters,
    transform_filters,
)
from specnn_runtime._kernels.convolution.winograd.forward import Tiling, winograd
from specnn_runtime._kernels.convolution.winograd.gradient import Side, sum_over_tiles, transform_both
from specnn_runtime._kernels.convolution.winograd.images import TEAM, Images, Placing, transform_address
from specnn_runtime._kernels.convolution.winograd.points import POINTS, TILE
from specnn_runtime._kernels.matrix.engine import engine_for
from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import (
    CACHE_BYTES,
    blocks_of,
    even_block,
    in_panels,
    rounds,
)
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch

_LANES = VECTOR_BYTES // 4
_WIDTH = PANEL_VECTORS * _LANES
# Costs, in vector multiply-adds. For a vector of one tile's channels: to transform it each way.
_TO_POINTS, _FROM_POINTS = 600, 450
# For a vector of one channel's filters: to turn it, to store its points, to fetch them from beyond the cache,
# and to take its sums back to taps.
_TURN, _MAKE_POINTS, _FETCH_POINTS, _MAKE_TAPS = 60, 300, 1200, 300
# To call the register tile, which the gradient does for a vector of channels by a panel of filters.
_CALL_TILE = 200
_WORTHWHILE = 0.85
# Kept points are four times the size of the weights, so bulky ones must be much faster to earn their memory.
_BULKY_POINTS, _PRICE_OF_BULK = 16 * 2**20, 1.5
# The most that the points of the input and the gradient take together, unless few tiles fit.
_GRADIENT_BYTES = 4 * 2**20
_FEWEST_GRADIENT_TILES = 96


def _images(s: Shape, axes: Sequence[Axis]) -> tuple[Images, Images, int]:
    """Return the input, the output, and the number of tiles."""
    _, y, x = axes
    grid = (blocks_of(y.length, TILE), blocks_of(x.length, TILE))
    source = Images(s.channels, y.size, x.size, -min(y.offsets), -min(x.offsets), *grid)
    return source, Images(s.filters, y.length, x.length, 0, 0, *grid), s.batch * grid[0] * grid[1]


def _direct_cost(s: Shape, out: Images) -> float:
    """Short rows are slow to stage."""
    vectors = blocks_of(s.batch * out.height * out.width, _LANES)
    return 9 * s.channels * s.filters * vectors * (1 + 1.5 / out.width)


def winograd_method(s: Shape, axes: Sequence[Axis], threads: int, keeps_weights: bool) -> Method | None:
    """Return the method for a 3x3 convolution of stride 1, or None if the direct way should be faster."""
    source, out, tiles = _images(s, axes)
    panels, channel_vectors = blocks_of(s.filters, _WIDTH), blocks_of(s.channels, _LANES)
    filter_vectors = blocks_of(s.filters, _LANES)
    vectors = s.channels * filter_vectors
    is_far = vectors * POINTS * VECTOR_BYTES > 8 * CACHE_BYTES

    def cost(few: bool, threads: int, choice: tuple[int, int]) -> float:
        block, splits = choice
        if few:
            each: float = block // TEAM * TEAM_COST + (0 if keeps_weights else _TURN)
        else:
            each = max(POINTS * (block + 4) * (1.6 if filter_vectors == 1 else 1), _FETCH_POINTS * is_far)
        if POINTS * block * (s.channels + _WIDTH) * 4 > 1.5 * CACHE_BYTES:
            each *= 1.1
        item = (vectors * each + block * filter_vectors * _FROM_POINTS) * blocks_of(panels, splits) / panels
        return rounds(blocks_of(tiles, block) * splits, threads) * (
            item + block * channel_vectors * _TO_POINTS
        )

    def blocks(few: bool) -> list[int]:
        if few:
            return sorted({even_block(tiles, most, TEAM) for most in (4, 8, 16, 32)})
        sizes = (12, 18, 24, 30, 36, 48, 64)
        return sorted({even_block(tiles, most, out.across if out.across <= most else 1) for most in sizes})

    costs = {few: min(cost(few, 1, (block, 1)) for block in blocks(few)) for few in (False, True)}
    costs[False] += 0 if keeps_weights else vectors * (_MAKE_POINTS + _FETCH_POINTS * is_far)
    if keeps_weights and vectors * POINTS * VECTOR_BYTES > _BULKY_POINTS:
        costs[False] *= _PRICE_OF_BULK
    few = costs[True] < costs[False]
    if costs[few] > _WORTHWHILE * _direct_cost(s, out):
        return None
    splits = sorted({min(count, panels) for count in (1, 2, threads, 2 * threads)})
    block, split = min(product(blocks(few), splits), key=partial(cost, few, threads))
    depth = channel_vectors * _LANES
    # One vector more keeps the 36 points of a tile out of each other's cache sets.
    by_point = Placing(block * depth + _LANES, TEAM * depth, depth, depth, 0)
    filters = Filters(
        s.channels, s.filters, FLIPPED if s.flipped else IN_LANES if few and keeps_weights else PLAIN
    )
    placing, filter_block = (
        team_placing(depth, _LANES) if few else by_point,
        blocks_of(panels, split) * _WIDTH,
    )
    tiling = Tiling(source, out, filters, placing, tiles, block, filter_block, POINTS * by_point.point_step)
    launches = partial(_launches, tiling, (transform_address(False), few_tiles_address() if few else 0))
    if not few:
        return Method("Winograd", launches, partial(filters_at_points, filters))
    prepare = partial(in_panels, width=_LANES) if filters.form == IN_LANES else np.ravel
    return Method("Winograd, few tiles", launches, prepare)


def _launches(
    t: Tiling,
    routines: tuple[int, int],
    source: Array,
    weight: Array,
    bias: Array,
    out: Array,
    epilogue: Epilogue,
    nonfinite: Array,
) -> list[Launch]:
    items = blocks_of(t.tiles, t.tile_block) * blocks_of(t.out.channels, t.filter_block)
    args = (engine_for(out.dtype), routines, source, weight, bias, out, nonfinite, t, epilogue)
    return [Launch(winograd, items, *args, work=out.size * t.source.channels)]


def filters_at_points(f: Filters, weight: Array) -> Array:
    panels = blocks_of(f.filters, _WIDTH)
    points = empty((panels * POINTS * f.channels * _WIDTH,), weight.dtype)
    args = (engine_for(weight.dtype), weight.ravel(), points, f)
    launch(transform_filters, panels * blocks_of(f.channels, CHANNEL_BLOCK), *args, work=points.size)
    return points


def winograd_gradient(s: Shape, axes: Sequence[Axis]) -> Callable[[Array, Array, Array], bool] | None:
    """Return `run(source, grad, out)` for the weights' gradient, or None if the direct way should be faster.

    It returns True if it may have spread a NaN or an infinity.
    """
    source, out, tiles = _images(s, axes)
    runs, panels = blocks_of(s.channels, _LANES), blocks_of(s.filters, _WIDTH)
    filter_vectors, tile_bytes = blocks_of(s.filters, _LANES), POINTS * 4 * (runs * _LANES + panels * _WIDTH)
    chunk = even_block(tiles, max(_FEWEST_GRADIENT_TILES, _GRADIENT_BYTES // tile_bytes))
    each = POINTS * tiles * (1.6 if filter_vectors == 1 else 1.1) + _MAKE_TAPS * blocks_of(tiles, chunk)
    each += POINTS * _CALL_TILE / _WIDTH * blocks_of(tiles, chunk)
    cost = s.channels * filter_vectors * each + tiles * (runs + filter_vectors) * _TO_POINTS
    if cost > _WORTHWHILE * _direct_cost(s, out):
        return None

    def side(images: Images, run: int) -> Side:
        step = chunk * run + _LANES
        return Side(
            transform_address(images is out), images, Placing(step, TEAM * run, run, run, POINTS * step)
        )

    sides, block = (side(source, _LANES), side(out, _WIDTH)), even_block(out.across, 16)
    sizes = (runs * sides[0].placing.run_step, panels * sides[1].placing.run_step)

    def run(source: Array, grad: Array, out: Array) -> bool:
        engine, not_finite = engine_for(out.dtype), np.zeros(1, np.int64)
        points = tuple(empty((size,), out.dtype) for size in sizes)
        for tile in range(0, tiles, chunk):
            count = min(chunk, tiles - tile)
            work, shared = count * tile_bytes, (points, sides, count)
            launch(
                transform_both,
                blocks_of(count, block),
                engine,
                tile,
                (source, grad),
                *shared,
                block,
                work=work,
            )
            launch(
                sum_over_tiles, runs * panels, engine, tile, out, *shared, not_finite, work=work + out.size
            )
        return bool(not_finite[0])

    return run

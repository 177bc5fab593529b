"""Cutting images into tiles, and taking the tiles to their points."""

from functools import cache
from typing import NamedTuple

from numba import typeof
from numba.core import types

from specnn_runtime._kernels.convolution.winograd.points import POINTS, TILE, gradient_points, input_points
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._native import Array, helper
from specnn_runtime._native.routines import routine_address
from specnn_runtime._native.vector import lanes, load, prefetch, scratch, splat, store

FLOATS = types.float32[::1]
# The most tiles in a strip, which keeps it in the L1 cache.
STRIP_TILES = 16
# The tiles whose sums share the registers.
TEAM = 4


class Images(NamedTuple):
    """A batch, with its tiles numbered by image, then row, then column."""

    channels: int
    height: int
    width: int
    top: int
    left: int
    down: int
    across: int


class Placing(NamedTuple):
    """The steps between the points of tiles. Tiles count by teams, and channels by runs."""

    point_step: int
    team_step: int
    tile_step: int
    run: int
    run_step: int


@helper
def strip_at(g: Images, tile: int, end: int) -> tuple[int, int, int, int]:
    """Return the image, row and column where `tile` starts, and the tiles in the strip that it starts."""
    row, column = divmod(tile, g.across)
    count = min(end - tile, g.across - column, STRIP_TILES)
    return row // g.down, row % g.down * TILE - g.top, column * TILE - g.left, count


@helper
def add_rows(block: Array, pitch: int, out: Array, to: int, step: int, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(0, columns, lanes(out)):
            at, left = to + row * step + column, columns - column
            store(out, at, load(out, at, left) + load(block, row * pitch + column, left), left)


@cache
def transform_address(of_gradient: bool) -> int:
    """Return the routine for 6x6 patches of the input, or for 4x4 tiles of the output's gradient."""
    side, to_points = (TILE, gradient_points) if of_gradient else (6, input_points)

    def transform_tiles(
        engine: Engine,
        source: Array,
        tile0: int,
        tile1: int,
        values: Array,
        place: int,
        g: Images,
        p: Placing,
    ) -> None:
        """`place` is the number that `tile0` has in `values`."""
        n, plane, tile = lanes(source), g.height * g.width, tile0
        pitch = (TILE * STRIP_TILES + 3) * n
        strip, half = scratch(source, 6 * pitch), scratch(source, POINTS * n)
        while tile < tile1:
            image, y0, x0, count = strip_at(g, tile, tile1)
            span = TILE * (count - 1) + side
            begin, end = min(max(0, -x0), span), max(0, min(span, g.width - x0))
            # Every channel has its margins in the same places.
            for y in range(side):
                for x in range(span):
                    if not (0 <= y0 + y < g.height and begin <= x < end):
                        store(strip, y * pitch + x * n, splat(source, 0))
            for channel in range(0, g.channels, n):
                corner = (image * g.channels + channel) * plane + y0 * g.width + x0
                rows, to = min(n, g.channels - channel), channel // p.run * p.run_step + channel % p.run
                for y in range(max(0, -y0), min(side, g.height - y0)):
                    at = corner + y * g.width + begin
                    transpose_rows(
                        engine, source, at, plane, strip, y * pitch + begin * n, n, rows, end - begin
                    )
                for index in range(count):
                    # The rows that the next channels will need, a few for each tile.
                    for following in range(n + index, 2 * n, count):
                        for x in range(0, TILE * g.width if count == g.across else 0, 16):
                            prefetch(source, corner + following * plane + (side - TILE) * g.width + x)
                    team, member = divmod(place + tile - tile0 + index, TEAM)
                    at = to + team * p.team_step + member * p.tile_step
                    for x in range(side):
                        to_points(strip, (TILE * index + x) * n, pitch, half, x * n, 6 * n)
                    for y in range(6):
                        to_points(half, 6 * y * n, n, values, at + 6 * y * p.point_step, p.point_step)
            tile += count

    records = [typeof(kind(*[0] * len(kind._fields))) for kind in (Images, Placing)]
    integer = types.int64
    return routine_address(
        transform_tiles, typeof((0, 0)), FLOATS, integer, integer, FLOATS, integer, *records
    )

"""A sparse linear map along each of three axes: interpolation, adaptive averaging, and their gradients."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.rows import AHEAD, copy_run, locate_row, next_row
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    broadcast,
    interleave,
    lanes,
    load,
    prefetch,
    scratch,
    splat,
    store,
    transpose_block,
)

# Output rows and columns of one item. The rows are a multiple of every vector width; the columns keep the
# scratch small however long a row is.
TILE_ROWS, TILE_COLUMNS = 16, 256


class Taps(NamedTuple):
    """Output `i` sums `weights[t] * input[sources[t]]` for `t` from `starts[i]` to `starts[i + 1]`."""

    starts: Array
    sources: Array
    weights: Array
    reach: Array  # for each tile of outputs, the first input that it reads and how many follow


@helper
def _span(taps: Taps, output: int) -> tuple[int, int]:
    return taps.starts[np.uint64(output)], taps.starts[np.uint64(output + 1)]


@kernel
def resample(
    start: int, stop: int, x: Array, out: Array, deep: Taps, down: Taps, across: Taps, widest: int
) -> None:
    """Items are tiles of `out`. `widest` is the largest reach of `across`.

    Input rows are blended as plain vectors. The blended rows are then transposed, so that blending columns
    is the same work with one row to a lane: no gathers, whatever the scale.
    """
    _, depth, height, width = x.shape
    volumes, slices, lines, count = out.shape
    step, tiles = lanes(x), across.reach.shape[0]
    pitch = (widest + 4 * step - 1) // (4 * step) * 4 * step
    blended, turned, block = scratch(x, step * pitch), scratch(x, step * pitch), scratch(x, step * step)
    for i in range(0, step * pitch, step):
        store(blended, i, splat(x, 0))  # lanes without a row must not hold slow subnormal leftovers
    for item in range(start, stop):
        band, tile = divmod(item, tiles)
        low, reach = across.reach[tile, 0], across.reach[tile, 1]
        last_row = min((band + 1) * TILE_ROWS, volumes * slices * lines)
        volume, z, y = locate_row(band * TILE_ROWS, slices, lines)
        for first_row in range(band * TILE_ROWS, last_row, step):
            rows = min(step, last_row - first_row)
            for row in range(rows):
                (front, back), (top, bottom) = _span(deep, z), _span(down, y)
                for i in range(0, reach, 4 * step):
                    a = b = c = d = splat(x, 0)
                    for k in range(front, back):
                        plane = (volume * depth + deep.sources[np.uint64(k)]) * height
                        for j in range(top, bottom):
                            weight = broadcast(deep.weights, k) * broadcast(down.weights, j)
                            at = (plane + down.sources[np.uint64(j)]) * width + low + i
                            prefetch(x, at + AHEAD)
                            prefetch(x, at + AHEAD + 2 * step)
                            a += weight * load(x, at, reach - i)
                            b += weight * load(x, at + step, reach - i - step)
                            c += weight * load(x, at + 2 * step, reach - i - 2 * step)
                            d += weight * load(x, at + 3 * step, reach - i - 3 * step)
                    store(blended, row * pitch + i, a)
                    store(blended, row * pitch + i + step, b)
                    store(blended, row * pitch + i + 2 * step, c)
                    store(blended, row * pitch + i + 3 * step, d)
                volume, z, y = next_row(volume, z, y, slices, lines)
            for i in range(0, reach, step):
                transpose_block(blended, i, pitch, turned, i * step, step)
            for column in range(tile * TILE_COLUMNS, min((tile + 1) * TILE_COLUMNS, count), step):
                columns = min(step, count - column)
                for i in range(columns):
                    # The stores below go to many rows at once, which the processor cannot foresee.
                    prefetch(out, (first_row + step + i) * count + column)
                    tap, end = _span(across, column + i)
                    total = splat(x, 0)
                    while tap < end:
                        source = across.sources[np.uint64(tap)] - low
                        total += broadcast(across.weights, tap) * load(turned, source * step)
                        tap += 1
                    store(block, i * step, total)
                transpose_block(block, 0, step, out, first_row * count + column, count, columns, rows)


@kernel
def pick_pixels(
    start: int, stop: int, x: Array, out: Array, deep: Array, down: Array, across: Array, doubles: bool
) -> None:
    """Copy one input pixel to each output pixel. Items are rows. With `doubles`, `across` is 0, 0, 1, 1..."""
    _, depth, height, width = x.shape
    _, slices, lines, count = out.shape
    source, target, step, previous = x.reshape(x.size), out.reshape(out.size), lanes(x), -1
    volume, z, y = locate_row(start, slices, lines)
    for row in range(start, stop):
        at, to = ((volume * depth + deep[z]) * height + down[y]) * width, row * count
        if doubles:
            for i in range(0, width, step):
                prefetch(out, to + 2 * i + AHEAD)
                prefetch(out, to + 2 * i + AHEAD + step)
                value = load(x, at + i, width - i)
                low, high = interleave(value, value)
                store(out, to + 2 * i, low, count - 2 * i)
                store(out, to + 2 * i + step, high, count - 2 * i - step)
        elif at == previous:
            copy_run(target, to - count, target, to, count)
        else:
            for i in range(count):
                target[np.uint64(to + i)] = source[np.uint64(at + across[i])]
        previous = at
        volume, z, y = next_row(volume, z, y, slices, lines)

"""Moving a band between an image and the contiguous runs that the multiplying loops work on."""

from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import typeof
from numba.core import types

from specnn_runtime._kernels.convolution.geometry import Bands
from specnn_runtime._native import Array, helper
from specnn_runtime._native.routines import flat_array_of, routine_address
from specnn_runtime._native.vector import (
    convert,
    deinterleave,
    first,
    gather,
    interleave,
    lane_numbers,
    lanes,
    load,
    load_where,
    prefetch,
    scatter,
    splat,
    store,
    store_where,
)

# The addresses of `_stage` and of `_deliver`.
Movers: TypeAlias = tuple[int, int]


class Band(NamedTuple):
    """Where a band starts, and how far it goes."""

    image: int
    z: int
    y: int
    x: int
    images: int
    rows: int
    columns: int


@helper
def band_at(g: Bands, index: int) -> Band:
    across, down = -(-g.x_count // g.columns), -(-g.y_count // g.rows)
    x, y = index % across * g.columns, index // across % down * g.rows
    plane = index // (across * down)
    image = plane // g.z_count * g.images
    images, rows = min(g.images, g.batch - image), min(g.rows, g.y_count - y)
    return Band(image, plane % g.z_count, y, x, images, rows, min(g.columns, g.x_count - x))


@helper
def output_at(g: Bands, band: Band, channel: int) -> int:
    within = g.out_start + band.z * g.out_z_step + band.y * g.out_y_step + band.x * g.out_x_step
    return (band.image * g.out_channels + channel) * g.out_volume + within


def is_direct(g: Bands) -> bool:
    """Whether a band is one run of each output channel, so that it can be computed in place."""
    return g.images == 1 and g.out_x_step == 1 and (g.rows == 1 or g.out_y_step == g.x_count)


def _stage(
    source: Array, channel: int, channels: int, staged: Array, slabs: Array, g: Bands, band: Band
) -> None:
    """Fill the slabs of `channels` input channels, with zeros where the window hangs over the edge.

    Masked stores are slow, so a row's last vector spills into what is filled later, or just past the end.
    """
    volume, n = g.z_size * g.y_size * g.x_size, lanes(source)
    rows, row_step = band.rows + g.halo, g.y_stride * g.x_size
    columns = band.columns + g.margin
    zero, strided = splat(source, 0), convert(lane_numbers(source), np.int64) * g.x_stride
    to = 0
    for plane in range(channel, channel + channels):
        for slab in range(0, slabs.size, 3):
            z, y = band.z * g.z_stride + slabs[slab], band.y * g.y_stride + slabs[slab + 1]
            height = g.y_size if 0 <= z < g.z_size else 0
            for image in range(band.images):
                corner = ((band.image + image) * g.in_channels + plane) * volume + (
                    z * g.y_size + y
                ) * g.x_size
                x, end = band.x + slabs[slab + 2], to + image * columns
                if rows == g.x_stride == 1 and 0 <= y < height and 0 <= x <= g.x_size - columns:
                    for column in range(0, columns, n):
                        store(staged, end + column, load(source, corner + x + column, columns - column))
                    continue
                for column in range((columns - 1) // n * n, -1, -n):
                    # The masks hold for a whole column of vectors.
                    x = (band.x + column) * g.x_stride + slabs[slab + 2]
                    at, end = corner + x, to + image * rows * columns + column
                    low = first(source, g.x_size - x) & ~first(source, -x)
                    if g.x_stride == 1:
                        for row in range(rows):
                            inside = np.uint64(y + row * g.y_stride) < np.uint64(height)
                            prefetch(source, at + row * row_step + 2 * volume)
                            vector = load_where(source, at + row * row_step, low) if inside else zero
                            store(staged, end + row * g.row_pitch, vector)
                        continue
                    high = first(source, g.x_size - x - n) & ~first(source, -x - n)
                    for row in range(rows):
                        vector, begin = zero, at + row * row_step
                        if np.uint64(y + row * g.y_stride) < np.uint64(height):
                            if g.x_stride == 2:
                                prefetch(source, begin + volume)
                                prefetch(source, begin + volume + n)
                                vector, _ = deinterleave(
                                    load_where(source, begin, low), load_where(source, begin + n, high)
                                )
                            else:
                                vector = gather(
                                    source, begin, strided, (strided >= -x) & (strided < g.x_size - x)
                                )
                        store(staged, end + row * g.row_pitch, vector)
            to += g.pitch


def _deliver(
    block: Array, pitch: int, channels: int, out: Array, at: int, accumulates: int, g: Bands, band: Band
) -> None:
    """Copy runs that were computed aside to their places in the output. Only unit steps accumulate."""
    n, whole = lanes(block), g.out_x_step == 1 and g.out_y_step == band.columns
    rows, columns = (1, band.rows * band.columns) if whole else (band.rows, band.columns)
    even, strided = lane_numbers(block) & 1 == 0, convert(lane_numbers(block), np.int64) * g.out_x_step
    for image in range(band.images):
        for channel in range(channels):
            for row in range(rows):
                begin = channel * pitch + (image * rows + row) * columns
                end = at + (image * g.out_channels + channel) * g.out_volume + row * g.out_y_step
                for column in range(0, columns, n):
                    left, to = columns - column, end + column * g.out_x_step
                    vector = load(block, begin + column, left)
                    if g.out_x_step == 1:
                        store(out, to, vector + load(out, to, left) if accumulates else vector, left)
                    elif g.out_x_step == 2:
                        low, high = interleave(vector, vector)
                        store_where(out, to, low, even & first(block, 2 * left))
                        store_where(out, to + n, high, even & first(block, 2 * left - n))
                    else:
                        scatter(out, to, strided, vector, first(block, left))


@cache
def movers_for(dtype: np.dtype[Any]) -> Movers:
    """Return the routines' addresses, for `call_routine`."""
    array, table, integer = flat_array_of(dtype), flat_array_of(np.dtype(np.int64)), types.int64
    where = [typeof(kind(*[0] * len(kind._fields))) for kind in (Bands, Band)]
    return (
        routine_address(_stage, array, integer, integer, array, table, *where),
        routine_address(_deliver, array, integer, integer, array, integer, integer, *where),
    )

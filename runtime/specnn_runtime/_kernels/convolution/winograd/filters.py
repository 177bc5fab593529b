"""Bringing filters into the lanes, and taking them to their points."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.convolution.winograd.points import POINTS, filter_points
from specnn_runtime._kernels.loops import element
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.panel import panel_width
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import lanes, scratch, transpose_block

# The channels whose taps, for one vector of filters, stay in the L1 cache together.
CHANNEL_BLOCK = 32
# Weights lie as (filter, channel, tap), (channel, filter, reversed tap) or (vector, channel, tap, lane).
PLAIN, FLIPPED, IN_LANES = range(3)


class Filters(NamedTuple):
    channels: int
    filters: int
    form: int


@helper
def block_at(weight: Array, f: Filters, filter0: int, channel: int) -> int:
    """Where the weights of a vector of filters start, from `channel` on."""
    if f.form == FLIPPED:
        return 9 * (channel * f.filters + filter0)
    return 9 * (filter0 * f.channels + channel * (1 if f.form == PLAIN else lanes(weight)))


@helper
def block_steps(weight: Array, f: Filters) -> tuple[int, int]:
    """A block is runs of nine vectors. Return the step between runs, and between a vector's worth of them."""
    n = lanes(weight)
    if f.form == PLAIN:
        return 9 * f.channels, 9 * n
    step = 9 * (f.filters if f.form == FLIPPED else n)
    return step, n * step


@helper
def turn_taps(
    engine: Engine, weight: Array, f: Filters, filter0: int, channel: int, taps: Array, to: int
) -> None:
    """Copy a block of channels, for a vector of filters, to `taps` as (channel, tap, lane)."""
    n, at = lanes(weight), block_at(weight, f, filter0, channel)
    filters, channels = min(n, f.filters - filter0), min(CHANNEL_BLOCK, f.channels - channel)
    if f.form == PLAIN:
        transpose_rows(engine, weight, at, 9 * f.channels, taps, to, n, filters, 9 * channels)
        return
    for index in range(channels):
        begin, end = at + index * 9 * f.filters, to + (9 * index + 8) * n
        if n > 9 or filters < n:
            transpose_rows(engine, weight, begin, 9, taps, end, -n, filters, 9)
            continue
        # The ninth tap would take a whole transposition of its own, under masks.
        for tap in range(0, 8, n):
            transpose_block(weight, begin + tap, 9, taps, end - tap * n, -n)
        for lane in range(n):
            taps[np.uint64(end - 8 * n + lane)] = element(weight, begin + 9 * lane + 8)


@kernel
def transform_filters(
    start: int, stop: int, engine: Engine, weight: Array, points: Array, f: Filters
) -> None:
    """Fill `points` as (panel, point, channel, filter). An item is a block of channels of one panel."""
    n, width, mode = lanes(weight), panel_width(weight), flush_subnormals(weight)
    blocks, size = -(-f.channels // CHANNEL_BLOCK), 9 * CHANNEL_BLOCK
    taps, half = scratch(weight, size * width), scratch(weight, 18 * n)
    for item in range(start, stop):
        panel, channel0 = item // blocks * width, item % blocks * CHANNEL_BLOCK
        filters = min(width, f.filters - panel)
        for column in range(0, filters, n):
            turn_taps(engine, weight, f, panel + column, channel0, taps, size * column)
        for index in range(min(CHANNEL_BLOCK, f.channels - channel0)):
            for column in range(0, filters, n):
                for x in range(3):
                    filter_points(taps, size * column + (9 * index + x) * n, 3 * n, half, x * n, 3 * n)
                to, step = (
                    panel * POINTS * f.channels + (channel0 + index) * width + column,
                    f.channels * width,
                )
                for y in range(6):
                    filter_points(half, 3 * y * n, n, points, to + 6 * y * step, step)
    restore_subnormals(mode)

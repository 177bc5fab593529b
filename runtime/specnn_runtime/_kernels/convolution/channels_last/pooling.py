"""Pooling with the channels in the lanes."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.matrix.multiply import blocks_of, even_block
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import Vector, lanes, load, maximum, scratch, splat, store

# A plane is summed in groups of pixels, then in rounds of groups, which keeps its rounding error small.
_GROUP, _ROUND = 8, 512


class Pooling(NamedTuple):
    channels: int
    height: int
    width: int
    out_height: int
    out_width: int
    y: Window
    x: Window
    counts_padding: int
    divisor: int  # or 0 to count


@helper
def _inside(window: Window, index: int, size: int) -> tuple[int, int, int]:
    """Return the first input under a window, how many there are, and how many with the padding."""
    begin = index * window.stride - window.padding
    skipped = max(0, -(begin // window.dilation))
    taps = min(window.size, -((begin - size) // window.dilation))
    return begin + skipped * window.dilation, taps - skipped, min(window.size, size + window.padding - begin)


@helper
def _add(total: Vector, vector: Vector) -> Vector:
    return total + vector


@cache
def _pooling_kernel(averages: bool) -> Kernel:
    combine, neutral = (_add, 0.0) if averages else (maximum, float("-inf"))

    @kernel
    def pool_lines(start: int, stop: int, source: Array, out: Array, p: Pooling) -> None:
        """An item is a line of the output."""
        n, x_step, y_step = lanes(out), p.x.dilation * p.channels, p.y.dilation * p.width * p.channels
        for line in range(start, stop):
            y0, rows, padded_rows = _inside(p.y, line % p.out_height, p.height)
            corner = (line // p.out_height * p.height + y0) * p.width
            for x in range(p.out_width):
                x0, columns, padded_columns = _inside(p.x, x, p.width)
                count = padded_rows * padded_columns if p.counts_padding else rows * columns
                divisor, to = splat(out, p.divisor or count), (line * p.out_width + x) * p.channels
                for channel in range(0, p.channels, 2 * n):
                    low = high = splat(out, neutral)
                    left = p.channels - channel
                    for i in range(rows):
                        at = (corner + x0) * p.channels + channel + i * y_step
                        for _ in range(columns):
                            low = combine(low, load(source, at, left))
                            if left > n:
                                high = combine(high, load(source, at + n, left - n))
                            at += x_step
                    store(out, to + channel, low / divisor if averages else low, left)
                    if left > n:
                        store(out, to + channel + n, high / divisor if averages else high, left - n)

    return pool_lines


def pooling_launch(
    source: Array,
    out: Array,
    windows: Sequence[Window],
    averages: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Launch:
    """Take maxima or averages between contiguous arrays of shape (batch, height, width, channel).

    The shape of `out` says whether there is a last, partial window.
    """
    (batch, height, width, channels), (y, x) = source.shape, windows
    p = Pooling(channels, height, width, out.shape[1], out.shape[2], y, x, int(counts_padding), divisor or 0)
    args = (source.reshape(-1), out.reshape(-1), p)
    return Launch(_pooling_kernel(averages), batch * p.out_height, *args, work=out.size * y.size * x.size)


@kernel
def average_planes(
    start: int, stop: int, source: Array, out: Array, pixels: int, channels: int, block: int
) -> None:
    """An item is a block of one image's channels."""
    n, blocks = lanes(out), -(-channels // block)
    sums, totals = scratch(out, block), scratch(out, block)
    for item in range(start, stop):
        image, channel = item // blocks, item % blocks * block
        count, corner = min(block, channels - channel), image * pixels * channels + channel
        totals[:] = 0
        for pixel0 in range(0, pixels, _ROUND):
            sums[:] = 0
            for pixel in range(pixel0, min(pixel0 + _ROUND, pixels), _GROUP):
                for index in range(0, count, n):
                    at, left = corner + pixel * channels + index, count - index
                    total = splat(out, 0)
                    if pixel + _GROUP <= pixels and left >= n:
                        for member in range(_GROUP):
                            total += load(source, at + member * channels)
                    else:
                        for member in range(min(_GROUP, pixels - pixel)):
                            total += load(source, at + member * channels, left)
                    store(sums, index, load(sums, index) + total)
            for index in range(0, count, n):
                store(totals, index, load(totals, index) + load(sums, index))
        for index in range(0, count, n):
            store(
                out,
                image * channels + channel + index,
                load(totals, index) / splat(out, pixels),
                count - index,
            )


def global_average_launch(source: Array, out: Array, threads: int) -> Launch:
    """Average (batch, height, width, channel) over its pixels. Both arrays are contiguous."""
    batch, height, width, channels = source.shape
    most = blocks_of(channels, blocks_of(threads, batch))
    line = max(64, VECTOR_BYTES) // source.itemsize
    block = even_block(channels, blocks_of(most, line) * line, line)
    args = (source.reshape(-1), out.reshape(-1), height * width, channels, block)
    return Launch(average_planes, batch * blocks_of(channels, block), *args, work=source.size)

"""Pooling with the channels in the lanes."""

from collections.abc import Sequence
from functools import cache

from specnn_runtime._kernels.convolution.channels_last.depthwise import Planes
from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import Vector, lanes, load, maximum, splat, store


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
    def pool_lines(
        start: int, stop: int, source: Array, out: Array, p: Planes, counts_padding: bool, divisor: int
    ) -> None:
        """An item is a line of the output. A `divisor` of 0 stands for the count."""
        n, x_step, y_step = lanes(out), p.x.dilation * p.channels, p.y.dilation * p.width * p.channels
        for line in range(start, stop):
            y0, rows, padded_rows = _inside(p.y, line % p.out_height, p.height)
            corner = (line // p.out_height * p.height + y0) * p.width
            for x in range(p.out_width):
                x0, columns, padded_columns = _inside(p.x, x, p.width)
                count = padded_rows * padded_columns if counts_padding else rows * columns
                size, to = splat(out, divisor or count), (line * p.out_width + x) * p.channels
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
                    store(out, to + channel, low / size if averages else low, left)
                    if left > n:
                        store(out, to + channel + n, high / size if averages else high, left - n)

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
    p = Planes(channels, height, width, out.shape[1], out.shape[2], y, x)
    args = (source.reshape(-1), out.reshape(-1), p, bool(counts_padding), divisor or 0)
    return Launch(_pooling_kernel(averages), batch * p.out_height, *args, work=out.size * y.size * x.size)

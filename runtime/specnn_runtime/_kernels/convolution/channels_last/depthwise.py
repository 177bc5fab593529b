"""Depthwise convolution with the channels in the lanes.

A strip of outputs along a line keeps its sums in registers, so that each input vector is loaded once for all
the taps of a row of the window. Inputs beyond the edge are skipped, not padded.
"""

from functools import cache
from typing import Any, NamedTuple

from numba.core import cgutils

from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.convolution.layout import Layout
from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._kernels.matrix.lookahead import keep_rolled
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import in_panels
from specnn_runtime._kernels.matrix.packed.block import activate_pixels
from specnn_runtime._kernels.matrix.panel import operands_of
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import lanes, prefetch, scratch
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, first_lanes, no_result, primitive

_STRIP = 8
# The most taps whose weights fit in the registers beside a strip's sums.
_MOST_TAPS = 7


class Planes(NamedTuple):
    channels: int
    height: int
    width: int
    out_height: int
    out_width: int
    y: Window
    x: Window


def _strip_primitive(taps: int, stride: int) -> Any:
    """A run of `taps` weights meets inputs that are `pitch` apart, and each output is `stride` of them on."""

    @primitive(no_result)
    def multiply_strip(
        runs: Argument, source: Argument, weights: Argument, bias: Argument, out: Argument
    ) -> None:
        """Do one vector of channels.

        Args:
            runs: `(table, count)`. A row of the table has a run's offsets into the source and the weights,
                and a bit for each of its inputs that exists.
            source: `(array, at, pitch)`.
            weights: `(array, at)`.
            bias: `(array, at, count)`.
            out: `(array, at, step, pixels, channels, adds)`.
        """
        builder = runs.builder
        (table, count), (inputs, at, pitch) = operands_of(runs), operands_of(source)
        (weight, weight_at), (biases, *bias_span) = operands_of(weights), operands_of(bias)
        outputs, to, step, pixels, channels, adds = operands_of(out)
        blank, n = Lanes(builder, outputs.vector, None), outputs.vector.lanes
        offset = biases.load_first(*bias_span)
        sums = [cgutils.alloca_once_value(builder, offset.value) for _ in range(_STRIP)]

        def add(slot: Any, term: Lanes) -> None:
            builder.store((term + blank.holding(builder.load(slot))).value, slot)

        def emit(mask: Lanes | None) -> None:
            with cgutils.for_range(builder, count) as loop:
                row = builder.mul(loop.index, INT64(3))
                place, first_tap, exists = (table.element(builder.add(row, INT64(i))) for i in range(3))
                place, first_tap = builder.add(at, place), builder.add(weight_at, first_tap)
                factors = [weight.load(builder.add(first_tap, INT64(tap * n))) for tap in range(taps)]
                for column in range((_STRIP - 1) * stride + taps):
                    bit = builder.and_(exists, INT64(1 << column))
                    with builder.if_then(builder.icmp_unsigned("!=", bit, INT64(0)), likely=True):
                        vector = inputs.load(builder.add(place, builder.mul(pitch, INT64(column))), mask)
                        for pixel, slot in enumerate(sums):
                            if 0 <= column - pixel * stride < taps:
                                add(slot, vector * factors[column - pixel * stride])
                latch = builder.basic_block
            keep_rolled(latch)
            for pixel, slot in enumerate(sums):
                with builder.if_then(builder.icmp_signed(">", pixels, INT64(pixel)), likely=True):
                    place = builder.add(to, builder.mul(step, INT64(pixel)))
                    with builder.if_then(builder.icmp_signed("!=", adds, INT64(0)), likely=False):
                        add(slot, outputs.load(place, mask))
                    outputs.store(place, blank.holding(builder.load(slot)), mask)

        with builder.if_else(builder.icmp_signed(">=", channels, INT64(n)), likely=True) as (whole, ragged):
            with whole:
                emit(None)
            with ragged:
                emit(first_lanes(builder, outputs.vector, channels))

    return multiply_strip


@helper
def _fetch(array: Array, at: int, strips: int) -> None:
    for index in range(0, strips * _STRIP * VECTOR_BYTES, 64):
        prefetch(array, at + index // (VECTOR_BYTES // lanes(array)))


@cache
def _depthwise_kernel(taps: int, stride: int) -> Kernel:
    """With one tap to a run, it serves every window."""
    multiply_strip = _strip_primitive(taps, stride)

    @kernel
    def correlate_lines(
        start: int,
        stop: int,
        source: Array,
        weight: Array,
        bias: Array,
        out: Array,
        p: Planes,
        epilogue: Epilogue,
    ) -> None:
        """An item is a line of the output."""
        n, window, pitch = lanes(out), p.y.size * p.x.size, p.x.stride // stride
        table, mode = scratch(window, 3 * window), flush_subnormals(out)
        for line in range(start, stop):
            image, y0 = line // p.out_height, line % p.out_height * p.y.stride - p.y.padding
            next_row = image * p.height + y0 + (p.y.size - 1) * p.y.dilation + 1
            for x in range(0, p.out_width, _STRIP):
                pixels, runs = min(_STRIP, p.out_width - x), 0
                for j in range(0, p.x.size, taps):
                    x0, exists = x * p.x.stride - p.x.padding + j * p.x.dilation, 0
                    for column in range((pixels - 1) * stride + taps):
                        exists |= int(0 <= x0 + column * pitch < p.width) << column
                    for i in range(p.y.size):
                        y = y0 + i * p.y.dilation
                        if 0 <= y < p.height:
                            table[3 * runs] = ((image * p.height + y) * p.width + x0) * p.channels
                            table[3 * runs + 1], table[3 * runs + 2] = (i * p.x.size + j) * n, exists
                            runs += 1
                to = (line * p.out_width + x) * p.channels
                # A strip hops from pixel to pixel, which the processor's own prefetcher does not follow.
                below = (next_row * p.width + x * p.x.stride) * p.channels
                for channel in range(0, p.channels, n):
                    left = p.channels - channel
                    for row in range(stride):
                        _fetch(source, below + row * p.width * p.channels + stride * _STRIP * channel, stride)
                    _fetch(out, to + _STRIP * (p.channels + channel), 1)
                    multiply_strip(
                        (table, runs),
                        (source, channel, pitch * p.channels),
                        (weight, channel * window),
                        (bias, channel, left if bias.size else 0),
                        (out, to + channel, p.channels, pixels, left, epilogue.accumulates),
                    )
                activate_pixels(epilogue, out, to, p.channels, pixels, p.channels)
        restore_subnormals(mode)

    return correlate_lines


def depthwise_method(layout: Layout, itemsize: int) -> Method:
    y, x = layout.windows
    in_runs = x.dilation == 1 and x.stride <= min(2, x.size) and x.size <= _MOST_TAPS
    variant = (x.size, x.stride) if in_runs else (1, 1)
    (batch, channels, height, width), (_, _, out_height, out_width) = layout.source, layout.out
    planes, lines = Planes(channels, height, width, out_height, out_width, y, x), batch * out_height

    def launches(
        source: Array, weight: Array, bias: Array, out: Array, epilogue: Epilogue, _: Array
    ) -> list[Launch]:
        work = out.size * (1 + y.size * x.size // 4)
        return [
            Launch(_depthwise_kernel(*variant), lines, source, weight, bias, out, planes, epilogue, work=work)
        ]

    return Method("depthwise, in lanes", launches, lambda weight: in_panels(weight, VECTOR_BYTES // itemsize))

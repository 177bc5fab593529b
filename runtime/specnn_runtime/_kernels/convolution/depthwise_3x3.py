"""Depthwise 3x3 convolution with padding 1 and stride 1 or 2, which is most depthwise work in practice.

Nine products do not pay for staging. A column of vectors walks down the plane instead, with the weights in
registers, and each input row is loaded once, as the three vectors that the window's columns see.
An item is one plane, or for the weights' gradient one channel.
"""

from functools import cache
from typing import NamedTuple

from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    broadcast,
    deinterleave,
    first,
    interleave,
    lanes,
    load,
    load_where,
    prefetch,
    splat,
    store,
    sum_lanes,
)

Three = tuple[Vector, Vector, Vector]
_PREFETCH_ELEMENTS = 1024


class Planes(NamedTuple):
    """The sizes of the convolution's input and of its output."""

    channels: int
    height: int
    width: int
    out_height: int
    out_width: int


@helper
def _weights(weight: Array, at: int, step: int) -> Three:
    return broadcast(weight, at), broadcast(weight, at + step), broadcast(weight, at + 2 * step)


@helper
def _dot(total: Vector, weights: Three, row: Three) -> Vector:
    return total + weights[0] * row[0] + weights[1] * row[1] + weights[2] * row[2]


@helper
def _add_products(sums: Three, factor: Vector, row: Three) -> Three:
    return sums[0] + factor * row[0], sums[1] + factor * row[1], sums[2] + factor * row[2]


@helper
def _row_of_stride_1(source: Array, at: int, x: int, width: int) -> Three:
    """What the window's three columns see of the row at `at`, for the outputs from `x` on."""
    prefetch(source, at + x + _PREFETCH_ELEMENTS)
    before = load_where(source, at + x - 1, first(source, width - x + 1) & ~first(source, 1 - x))
    return before, load(source, at + x, width - x), load(source, at + x + 1, width - x - 1)


@helper
def _row_of_stride_2(source: Array, at: int, x: int, width: int) -> Three:
    begin, left, n = at + 2 * x, width - 2 * x, lanes(source)
    prefetch(source, begin + _PREFETCH_ELEMENTS)
    prefetch(source, begin + _PREFETCH_ELEMENTS + n)
    low = load_where(source, begin - 1, first(source, left + 1) & ~first(source, 1 - 2 * x))
    before, _ = deinterleave(low, load(source, begin - 1 + n, left + 1 - n))
    middle, after = deinterleave(load(source, begin, left), load(source, begin + n, left - n))
    return before, middle, after


@cache
def forward_kernel(stride: int) -> Kernel:
    """With `flipped` 1 and stride 1 the kernel computes the input's gradient."""
    row_at = _row_of_stride_1 if stride == 1 else _row_of_stride_2

    @kernel
    def depthwise_3x3(
        start: int,
        stop: int,
        source: Array,
        weight: Array,
        bias: Array,
        out: Array,
        p: Planes,
        flipped: int,
        epilogue: Epilogue,
    ) -> None:
        zero, step, mode = splat(out, 0), 1 - 2 * flipped, flush_subnormals(out)
        for plane in range(start, stop):
            channel = plane % p.channels
            at = 9 * channel + 8 * flipped
            top, middle = _weights(weight, at, step), _weights(weight, at + 3 * step, step)
            bottom, offset = (
                _weights(weight, at + 6 * step, step),
                broadcast(bias, channel) if bias.size else zero,
            )
            corner, out_corner = plane * p.height * p.width, plane * p.out_height * p.out_width
            for x in range(0, p.out_width, lanes(out)):
                above = centre = (zero, zero, zero)
                if stride == 1:
                    centre = row_at(source, corner, x, p.width)
                for y in range(p.out_height):
                    if stride == 2:
                        centre = row_at(source, corner + 2 * y * p.width, x, p.width)
                    below = (zero, zero, zero)
                    if stride * y + 1 < p.height:
                        below = row_at(source, corner + (stride * y + 1) * p.width, x, p.width)
                    total = _dot(_dot(_dot(offset, top, above), middle, centre), bottom, below)
                    store(out, out_corner + y * p.out_width + x, total, p.out_width - x)
                    above, centre = centre if stride == 1 else below, below
            activate(epilogue, out, out_corner, 0, 1, p.out_height * p.out_width, channel)
        restore_subnormals(mode)

    return depthwise_3x3


@kernel
def spread_by_2(
    start: int, stop: int, grad: Array, weight: Array, bias: Array, out: Array, p: Planes
) -> None:
    """The input's gradient at stride 2. Two rows of the gradient give two rows and two vectors of it."""
    zero, n, mode = splat(out, 0), lanes(out), flush_subnormals(out)
    for plane in range(start, stop):
        at, offset = 9 * (plane % p.channels), broadcast(bias, plane % p.channels) if bias.size else zero
        top, middle, bottom = (
            _weights(weight, at, 1),
            _weights(weight, at + 3, 1),
            _weights(weight, at + 6, 1),
        )
        for y in range(p.out_height):
            for x in range(0, p.out_width, n):
                at, left = (plane * p.out_height + y) * p.out_width + x, p.out_width - x
                to, room = (plane * p.height + 2 * y) * p.width + 2 * x, p.width - 2 * x
                here, right = load(grad, at, left), load(grad, at + 1, left - 1)
                prefetch(out, to + _PREFETCH_ELEMENTS)
                low, high = interleave(
                    offset + middle[1] * here, offset + middle[2] * here + middle[0] * right
                )
                store(out, to, low, room)
                store(out, to + n, high, room - n)
                if 2 * y + 1 < p.height:
                    under, under_right = zero, zero
                    if y + 1 < p.out_height:
                        under, under_right = (
                            load(grad, at + p.out_width, left),
                            load(grad, at + p.out_width + 1, left - 1),
                        )
                    odds = bottom[2] * here + bottom[0] * right + top[2] * under + top[0] * under_right
                    low, high = interleave(offset + bottom[1] * here + top[1] * under, offset + odds)
                    store(out, to + p.width, low, room)
                    store(out, to + p.width + n, high, room - n)
    restore_subnormals(mode)


@cache
def weight_gradient_kernel(stride: int) -> Kernel:
    row_at = _row_of_stride_1 if stride == 1 else _row_of_stride_2

    @kernel
    def depthwise_3x3_weights(
        start: int, stop: int, source: Array, grad: Array, grad_weight: Array, p: Planes
    ) -> None:
        zero, planes = splat(grad, 0), source.size // (p.height * p.width)
        for channel in range(start, stop):
            top = middle = bottom = (zero, zero, zero)
            for plane in range(channel, planes, p.channels):
                corner, out_corner = plane * p.height * p.width, plane * p.out_height * p.out_width
                for x in range(0, p.out_width, lanes(grad)):
                    above = centre = (zero, zero, zero)
                    if stride == 1:
                        centre = row_at(source, corner, x, p.width)
                    for y in range(p.out_height):
                        if stride == 2:
                            centre = row_at(source, corner + 2 * y * p.width, x, p.width)
                        below = (zero, zero, zero)
                        if stride * y + 1 < p.height:
                            below = row_at(source, corner + (stride * y + 1) * p.width, x, p.width)
                        factor = load(grad, out_corner + y * p.out_width + x, p.out_width - x)
                        top, middle = _add_products(top, factor, above), _add_products(middle, factor, centre)
                        bottom = _add_products(bottom, factor, below)
                        above, centre = centre if stride == 1 else below, below
            for column in range(3):
                at = 9 * channel + column
                grad_weight[at], grad_weight[at + 3] = sum_lanes(top[column]), sum_lanes(middle[column])
                grad_weight[at + 6] = sum_lanes(bottom[column])

    return depthwise_3x3_weights

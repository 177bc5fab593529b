"""Reordering channels, and moving pixels between channels and space."""

from operator import index

import numpy as np

from specnn_runtime._kernels.rows import as_bits, take_rows
from specnn_runtime._kernels.shuffling import move_pixels
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.contract import operator


def _factor(name: str, argument: str, value: int, input: Array) -> int:
    if input.ndim < 3:
        raise RuntimeError(f"{name}: input must have at least 3 axes, got shape {list(input.shape)}")
    if index(value) < 1:
        raise RuntimeError(f"{name}: {argument} must be positive, got {value}")
    return index(value)


def _move(deep: Array, wide: Array, factor: int, to_space: bool) -> None:
    if deep.size:
        height, width = deep.shape[-2:]
        deep = as_bits(deep).reshape(-1, factor, factor, height, width)
        wide = as_bits(wide).reshape(-1, height, factor, width, factor)
        launch(move_pixels, len(deep) * height, deep, wide, to_space, work=deep.size)


@operator(linear=True, complex="by_parts")
def pixel_shuffle(input: Array, *, factor: int) -> Array:
    factor = _factor("pixel_shuffle", "upscale_factor", factor, input)
    *batch, channels, height, width = input.shape
    if channels % factor**2:
        raise RuntimeError(f"pixel_shuffle: channels must be a multiple of {factor**2}, got {channels}")
    shape = (*batch, channels // factor**2, height * factor, width * factor)
    out = allocate("pixel_shuffle", shape, input.dtype)
    _move(input, out, factor, to_space=True)
    return out


@operator(linear=True, complex="by_parts")
def pixel_unshuffle(input: Array, *, factor: int) -> Array:
    factor = _factor("pixel_unshuffle", "downscale_factor", factor, input)
    *batch, channels, height, width = input.shape
    if height % factor or width % factor:
        raise RuntimeError(
            f"pixel_unshuffle: height and width must be multiples of {factor}, got {height} and {width}"
        )
    shape = (*batch, channels * factor**2, height // factor, width // factor)
    out = allocate("pixel_unshuffle", shape, input.dtype)
    _move(out, input, factor, to_space=False)
    return out


@pixel_shuffle.define_backward
def _pixel_shuffle_backward(grad: Array, *, factor: int) -> Array:
    return pixel_unshuffle.forward(grad, factor=factor)


@pixel_unshuffle.define_backward
def _pixel_unshuffle_backward(grad: Array, *, factor: int) -> Array:
    return pixel_shuffle.forward(grad, factor=factor)


@operator(linear=True, complex="by_parts")
def channel_shuffle(input: Array, *, groups: int) -> Array:
    groups = _factor("channel_shuffle", "groups", groups, input)
    batch, channels = input.shape[:2]
    if channels % groups:
        raise RuntimeError(f"channel_shuffle: channels must be a multiple of groups={groups}, got {channels}")
    out = empty(input.shape, input.dtype)
    if out.size:
        order = np.arange(batch * channels).reshape(batch, groups, -1).swapaxes(1, 2).ravel()
        source, target = (as_bits(array).reshape(order.size, -1) for array in (input, out))
        launch(take_rows, order.size, source, order, target, work=out.size)
    return out


@channel_shuffle.define_backward
def _channel_shuffle_backward(grad: Array, *, groups: int) -> Array:
    return channel_shuffle.forward(grad, groups=grad.shape[1] // groups or 1)

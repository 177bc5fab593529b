"""Turning a stride that divides the window into channels, as in a patch embedding or an upsampling layer.

Each position within a stride becomes a channel of its own. What is left is an unstrided convolution with a
smaller window, which neither picks its inputs apart nor, when transposed, writes its outputs apart.
"""

import math
from functools import lru_cache

import numpy as np

from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.convolution.layout import Layout, Sizes
from specnn_runtime._kernels.matrix.multiply import blocks_of
from specnn_runtime._native import Array, empty, kernel, launch

_PIECE = 4096


@lru_cache(maxsize=1024)
def unstrided(layout: Layout) -> Layout | None:
    """Return the layout that is left when the strides become channels, if that is possible and pays."""
    if layout.transposed:
        forward = unstrided(layout.reversed())
        return forward and forward.reversed()
    positions = math.prod(window.stride for window in layout.windows)
    divides = all(window.size % window.stride == 0 and window.dilation == 1 for window in layout.windows)
    if not divides or positions == 1 or layout.groups > 1:
        return None
    windows = tuple(Window(window.size // window.stride, 1, 0, 1) for window in layout.windows)
    sizes = [size + window.size - 1 for size, window in zip(layout.out[2:], windows, strict=True)]
    if max(positions * math.prod(sizes), math.prod(layout.source[2:])) >= 2**31:
        return None
    return Layout((layout.source[0], layout.source[1] * positions, *sizes), layout.out, windows, 1, False)


@kernel
def gather_planes(start: int, stop: int, source: Array, places: Array, bias: Array, out: Array) -> None:
    """`out[plane, i] = source[plane, places[i]] + bias[channel]`, where a negative place holds zero."""
    pieces, zero = -(-places.size // _PIECE), out.dtype.type(0)
    plane, piece = divmod(start, pieces)
    for _ in range(start, stop):
        offset, row = bias[plane % bias.size] if bias.size else zero, np.uint64(plane)
        for index in range(np.uint64(piece * _PIECE), np.uint64(min(places.size, (piece + 1) * _PIECE))):
            place = places[index]
            out[row, index] = source[row, np.uint32(place)] + offset if place >= 0 else offset
        plane, piece = (plane, piece + 1) if piece + 1 < pieces else (plane + 1, 0)


@lru_cache(maxsize=32)
def _places(wide: Sizes, deep: Sizes, windows: tuple[Window, ...], inverse: bool) -> Array:
    """Where each element of a deep plane lies in the wide one, or the inverse; -1 if nowhere."""
    shape = wide if inverse else (*(window.stride for window in windows), *deep)
    grid, dims = np.indices(shape, sparse=True), len(windows)
    within, position, exists = np.zeros((), int), np.zeros((), int), np.ones((), bool)
    for axis, (size, count, (_, stride, padding, _)) in enumerate(zip(wide, deep, windows, strict=True)):
        if inverse:
            index, remainder = divmod(grid[axis] + padding, stride)
            within, limit = within * stride + remainder, count
        else:
            index, limit = grid[dims + axis] * stride + grid[axis] - padding, size
        position, exists = position * limit + index, exists & (index >= 0) & (index < limit)
    return np.where(exists, within * math.prod(deep) + position, -1).astype(np.int32).ravel()


def _gathered(source: Array, places: Array, shape: Sizes, bias: Array | None) -> Array:
    out = empty(shape, source.dtype)
    rows = out.reshape(-1, places.size)
    args = (source.reshape(len(rows), -1), places, rows[0, :0] if bias is None else bias, rows)
    launch(gather_planes, len(rows) * blocks_of(places.size, _PIECE), *args, work=4 * out.size)
    return out


def to_depth(images: Array, shape: Sizes, windows: tuple[Window, ...]) -> Array:
    """Return padded images in the deep `shape`: (batch, channel and position within a stride, *strides)."""
    return _gathered(images, _places(images.shape[2:], shape[2:], windows, False), shape, None)


def to_space(deep: Array, shape: Sizes, windows: tuple[Window, ...], bias: Array | None = None) -> Array:
    """The inverse of `to_depth`."""
    return _gathered(deep, _places(shape[2:], deep.shape[2:], windows, True), shape, bias)


def moved_weights(weight: Array, shape: Sizes, windows: tuple[Window, ...]) -> Array:
    """Take weights to `shape`, their form before or after the move. A patch embedding's stay as they lie."""
    if all(window.size == window.stride for window in windows):
        return weight.reshape(shape)
    move = to_depth if shape[1] > weight.shape[1] else to_space
    return move(weight, shape, tuple(window._replace(padding=0) for window in windows))

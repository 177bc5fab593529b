"""Unfold cuts images into sliding blocks, and fold adds such blocks up. Each is the other's gradient."""

from functools import lru_cache

import numpy as np

from specnn_runtime._kernels.fold import Axis, fold_kernel, unfold_kernel
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import Sizes, per_axis, require_float
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.large import is_large
from specnn_runtime._operators.large.copying import copy_to
from specnn_runtime._operators.remembering import remembered

_WIDE_PATCH = 8


@remembered
def _axes(
    name: str, size: Sizes, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> tuple[Axis, Axis]:
    settings = (
        per_axis(name, "output_size" if name == "fold" else "the image's size", size, 2, 1),
        per_axis(name, "kernel_size", kernel_size, 2, 1),
        per_axis(name, "dilation", dilation, 2, 1),
        per_axis(name, "padding", padding, 2, 0),
        per_axis(name, "stride", stride, 2, 1),
    )
    axes = []
    for length, kernel, gap, pad, step in zip(*settings, strict=True):
        room = length + 2 * pad - gap * (kernel - 1) - 1
        if room < 0:
            raise RuntimeError(
                f"{name}: kernel_size {settings[1]} with dilation {settings[2]} does not fit in "
                f"an image of {settings[0]} with padding {settings[3]}"
            )
        if length + 2 * pad >= 2**31:
            raise RuntimeError(f"{name}: a padded side must be shorter than 2**31, got {length + 2 * pad}")
        axes.append(Axis(length, kernel, gap, pad, step, room // step + 1))
    return axes[0], axes[1]


def _specialised(across: Axis) -> int | None:
    return across.stride if across.stride <= 2 else None


def _are_patches(images: Array, down: Axis, across: Axis) -> bool:
    """Whether blocks tile large images exactly, and are wide enough to transpose in registers."""
    return (
        across.stride >= _WIDE_PATCH
        and is_large(images)
        and all(
            (axis.dilation, axis.padding, axis.stride, axis.size)
            == (1, 0, axis.kernel, axis.kernel * axis.blocks)
            for axis in (down, across)
        )
    )


def _as_patches(blocks: Array, images: Array, down: Axis, across: Axis) -> tuple[Array, Array]:
    """View both with the same axes, so that a transposing copy moves one to the other."""
    pixels = images.reshape(-1, down.blocks, down.kernel, across.blocks, across.kernel)
    return blocks.reshape(-1, down.kernel, across.kernel, down.blocks, across.blocks), pixels.transpose(
        0, 2, 4, 1, 3
    )


def _unfold(images: Array, down: Axis, across: Axis) -> Array:
    *batch, channels, _, _ = images.shape
    taps, count = down.kernel * across.kernel, down.blocks * across.blocks
    blocks = empty((*batch, channels * taps, count), images.dtype)
    if _are_patches(images, down, across):
        copy_to(*_as_patches(blocks, images, down, across))
        return blocks
    args = (images.reshape(-1), blocks.reshape(-1), down, across)
    launch(unfold_kernel(_specialised(across)), blocks.size // count, *args, work=blocks.size)
    return blocks


@lru_cache(maxsize=32)
def _taps_by_phase(down: Axis, across: Axis) -> tuple[Array, Array]:
    """Return the `taps` and the `bounds` that the fold kernel describes."""
    numbers = np.arange(down.kernel * across.kernel)
    (rows, row_phases), (columns, column_phases) = (
        np.divmod(taps * axis.dilation - axis.padding, axis.stride)
        for taps, axis in zip(np.divmod(numbers, across.kernel), (down, across), strict=True)
    )
    keys = row_phases * across.stride + column_phases
    order = np.argsort(keys, kind="stable")
    row_keys = np.arange(min(down.stride, down.size))[:, None] * across.stride
    bounds = np.searchsorted(keys[order], row_keys + np.arange(min(across.stride, across.size + 1) + 1))
    offsets = (numbers * down.blocks - rows) * across.blocks
    return np.stack([offsets, -rows, -columns], 1)[order], bounds


def _fold(blocks: Array, down: Axis, across: Axis) -> Array:
    *batch, rows, _ = blocks.shape
    taps = down.kernel * across.kernel
    images = empty((*batch, rows // taps, down.size, across.size), blocks.dtype)
    if _are_patches(images, down, across):
        patches, pixels = _as_patches(blocks, images, down, across)
        copy_to(pixels, patches)
    elif images.size:
        planes = blocks.reshape(-1, taps, down.blocks, across.blocks)
        args = (planes, images.reshape(-1), *_taps_by_phase(down, across), down, across)
        launch(
            fold_kernel(_specialised(across)), len(planes) * down.size, *args, work=blocks.size + images.size
        )
    return images


def _as_floats(name: str, input: Array, axes: int) -> Array:
    """Check the input, which has `axes` axes besides an optional batch. Masks travel as float32."""
    if input.ndim - axes not in (0, 1) or 0 in input.shape[-axes:]:
        error = IndexError if axes == 3 and input.ndim < 3 else RuntimeError
        raise error(
            f"{name}: expected {axes}D or {axes + 1}D input in which only the batch may be empty, "
            f"got {list(input.shape)}"
        )
    floats = input.astype(np.float32) if input.dtype == np.bool_ else input
    require_float(name, floats)
    return floats


@operator(linear=True, complex="by_parts")
def unfold(input: Array, *, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Array:
    """Turn (batch, channel, height, width) into (batch, channel * tap, block)."""
    images = _as_floats("unfold", input, 3)
    axes = _axes("unfold", input.shape[-2:], kernel_size, dilation, padding, stride)
    return _unfold(images, *axes).astype(input.dtype, copy=False)


@unfold.define_backward
def _unfold_backward(
    grad: Array,
    *,
    kernel_size: Sizes,
    dilation: Sizes,
    padding: Sizes,
    stride: Sizes,
    shapes: tuple[tuple[int, ...]],
) -> Array:
    return _fold(grad, *_axes("unfold", shapes[0][-2:], kernel_size, dilation, padding, stride))


@operator(linear=True, complex="by_parts")
def fold(
    input: Array, *, output_size: Sizes, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> Array:
    """Add (batch, channel * tap, block) up into (batch, channel, height, width)."""
    blocks = _as_floats("fold", input, 2)
    down, across = _axes("fold", output_size, kernel_size, dilation, padding, stride)
    taps = down.kernel * across.kernel
    if input.shape[-2] % taps or input.shape[-1] != down.blocks * across.blocks:
        raise RuntimeError(
            f"fold: expected input that ends in a multiple of the kernel's {taps} elements and "
            f"{down.blocks} * {across.blocks} blocks, got {list(input.shape)}"
        )
    return _fold(blocks, down, across).astype(input.dtype, copy=False)


@fold.define_backward
def _fold_backward(
    grad: Array, *, output_size: Sizes, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes
) -> Array:
    return _unfold(grad, *_axes("fold", output_size, kernel_size, dilation, padding, stride))

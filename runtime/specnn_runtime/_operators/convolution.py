"""Convolution and transposed convolution over one, two or three axes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.convolution.layout import Layout, Sizes
from specnn_runtime._kernels.convolution.passes import convolve, weight_gradient
from specnn_runtime._kernels.matrix.multiply import multiply
from specnn_runtime._native import Array
from specnn_runtime._operators.arguments import integer, per_axis
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.matmul import require_one_dtype


def _windows(
    name: str, sizes: Sizes, kernel: Sizes, transposed: bool, settings: dict[str, Any]
) -> tuple[tuple[Window, ...], Sizes]:
    """Return each axis's window, and the output's size along it."""
    dims, padding = len(sizes), settings["padding"]
    strides, dilations = (per_axis(name, label, settings[label], dims, 1) for label in ("stride", "dilation"))
    reaches = [dilation * (size - 1) for size, dilation in zip(kernel, dilations, strict=True)]
    if not isinstance(padding, str) or transposed:
        both_sides = [2 * side for side in per_axis(name, "padding", padding, dims, 0)]
    elif padding == "valid" or (padding == "same" and max(strides) == 1):
        both_sides = reaches if padding == "same" else [0] * dims
    else:
        raise RuntimeError(
            f"{name}: expected padding 'valid', or 'same' with stride 1; got {padding!r}, stride {strides}"
        )
    extras = per_axis(name, "output_padding", settings["output_padding"], dims, 0)
    if any(extra >= max(limits) for extra, *limits in zip(extras, strides, dilations, strict=True)):
        raise RuntimeError(f"{name}: expected output_padding below the stride or the dilation, got {extras}")
    out = tuple(
        (size - 1) * stride + reach - padded + extra + 1
        if transposed
        else (size + padded - reach - 1) // stride + 1
        for size, stride, reach, padded, extra in zip(
            sizes, strides, reaches, both_sides, extras, strict=True
        )
    )
    if min(out) < 1:
        raise RuntimeError(
            f"{name}: a kernel of {kernel} with padding {padding!r} leaves no output for an input of {sizes}"
        )
    return tuple(map(Window, kernel, strides, [padded // 2 for padded in both_sides], dilations)), out


@lru_cache(maxsize=1024, typed=True)
def _checked_layout(
    input: Sizes, weight: Sizes, dims: int, transposed: bool, groups: int, **settings: Any
) -> Layout:
    name = _name(dims, transposed)
    if len(input) not in (dims + 1, dims + 2):
        raise RuntimeError(
            f"{name}: expected a {dims + 1}D (unbatched) or {dims + 2}D input, got shape {input}"
        )
    if len(weight) != dims + 2 or min(weight[2:]) < 1:
        raise RuntimeError(
            f"{name}: expected a {dims + 2}D weight with a non-empty kernel, got shape {weight}"
        )
    groups = integer(name, "groups", groups)
    if groups < 1 or weight[0] < groups or weight[0] % groups:
        raise RuntimeError(
            f"{name}: expected positive groups that divide axis 0 of the weight {weight}, got {groups}"
        )
    source = input if len(input) == dims + 2 else (1, *input)
    channels, filters = (weight[0], weight[1] * groups) if transposed else (weight[1] * groups, weight[0])
    if source[1] != channels:
        raise RuntimeError(
            f"{name}: expected {channels} channels for the weight {weight}, got an input of shape {input}"
        )
    if 0 in source[2:] and 0 not in source[:2]:
        raise RuntimeError(f"{name}: expected no empty spatial axis, got an input of shape {input}")
    windows, sizes = _windows(name, source[2:], weight[2:], transposed, settings)
    if math.prod(sizes) * max(1, source[0] * filters) >= 2**56:
        raise RuntimeError(f"{name}: an output of {(source[0], filters, *sizes)} is too large")
    return Layout(source, (source[0], filters if channels else 0, *sizes), windows, groups, transposed)


def _name(dims: int, transposed: bool) -> str:
    return f"conv_transpose{dims}d" if transposed else f"conv{dims}d"


def layout_of(input: Sizes, weight: Sizes, **settings: Any) -> Layout:
    """Check the shapes and the settings of the `convolution` operator."""
    hashable = {
        label: tuple(value) if isinstance(value, list) else value for label, value in settings.items()
    }
    return _checked_layout(input, weight, **hashable)


@operator(complex="by_parts")
def convolution(
    input: Array,
    weight: Array,
    bias: Array | None,
    *,
    dims: int,
    transposed: bool,
    stride: int | Sequence[int],
    padding: int | Sequence[int] | str,
    output_padding: int | Sequence[int],
    dilation: int | Sequence[int],
    groups: int,
    exact: bool = False,
) -> Array:
    """`exact` rules out Winograd's algorithm, whatever `backends.mkldnn` says by the time of the call."""
    steps = {"stride": stride, "padding": padding, "output_padding": output_padding, "dilation": dilation}
    layout = layout_of(input.shape, weight.shape, dims=dims, transposed=transposed, groups=groups, **steps)
    if input.dtype != weight.dtype or (bias is not None and bias.dtype != input.dtype):
        require_one_dtype(_name(dims, transposed), input=input, weight=weight, bias=bias)
    if input.dtype.char not in "fd":
        raise NotImplementedError(
            f"{_name(dims, transposed)}: expected float32 or float64, got {input.dtype}"
        )
    if bias is not None and weight.size and bias.shape != layout.out[1:2]:
        raise RuntimeError(
            f"{_name(dims, transposed)}: expected a bias of shape {layout.out[1:2]}, got {bias.shape}"
        )
    out = (
        np.empty(layout.out, input.dtype) if 0 in layout.out else convolve(input, weight, bias, layout, exact)
    )
    return out if input.ndim == out.ndim else out[0]


@convolution.define_backward
def _convolution_backward(
    grad: Array,
    input: Array,
    weight: Array,
    *,
    dims: int,
    transposed: bool,
    stride: int | Sequence[int],
    padding: int | Sequence[int] | str,
    output_padding: int | Sequence[int],
    dilation: int | Sequence[int],
    groups: int,
    needs: tuple[bool, ...],
    shapes: tuple[Sizes, ...],
) -> list[Array | None]:
    if grad.size == 0:
        return [
            np.zeros(shape, grad.dtype) if needed else None
            for shape, needed in zip(shapes, needs, strict=True)
        ]
    steps = {"stride": stride, "padding": padding, "output_padding": output_padding, "dilation": dilation}
    layout = layout_of(input.shape, weight.shape, dims=dims, transposed=transposed, groups=groups, **steps)
    grads: list[Array | None] = [
        convolve(grad, weight, None, layout.reversed()).reshape(input.shape) if needs[0] else None,
        weight_gradient(input, grad, layout) if needs[1] else None,
        None,
    ]
    if needs[2]:
        planes = grad.reshape(math.prod(layout.out[:2]), -1)
        grads[2] = (
            multiply(np.ones((1, planes.shape[1]), grad.dtype), planes.T).reshape(layout.out[:2]).sum(0)
        )
    return grads

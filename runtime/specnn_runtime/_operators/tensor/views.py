"""Operators whose output shares memory with their input. Axes arrive counted from the front."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.large.copying import contiguous
from specnn_runtime._operators.tensor.gradients import Patch

Shape = tuple[int, ...]


class NeedsCopy(RuntimeError):
    """No view has the shape that was asked for."""


def _writable_like(view: Array, input: Array) -> Array:
    # NumPy hands out some views as read-only. Dispatch refuses the writes that are ambiguous.
    view.flags.writeable = input.flags.writeable
    return view


@operator(view=True)
def view(input: Array, *, shape: Shape) -> Array:
    try:
        if shape and min(shape) < -1:
            raise ValueError
        output = input.reshape(shape) if input.flags.c_contiguous else input.reshape(shape, copy=False)
    except ValueError:
        _require_same_size(input, shape)
        raise NeedsCopy(
            f"view: a tensor of shape {list(input.shape)} with these strides has no view of shape "
            f"{list(shape)}; use reshape()"
        ) from None
    return output


def _require_same_size(input: Array, shape: Shape) -> None:
    known = math.prod([length for length in shape if length != -1])
    fits = {0: known == input.size, 1: known and input.size % known == 0}.get(shape.count(-1))
    if not fits or min(shape, default=0) < -1 or max(shape, default=0) >= 2**63:
        raise RuntimeError(f"shape {list(shape)} is invalid for a tensor of {input.size} elements")


@view.define_backward
def _view_backward(grad: Array, *, shapes: tuple[Shape]) -> Array:
    try:
        return grad.reshape(shapes[0], copy=False)
    except ValueError:
        return contiguous(grad).reshape(shapes[0])


@operator(view=True)
def reinterpret(input: Array, *, dtype: np.dtype[Any]) -> Array:
    try:
        return input.view(dtype)
    except ValueError:
        raise RuntimeError(
            f"view: the last axis of shape {list(input.shape)} cannot be read as {dtype}"
        ) from None


@operator(view=True)
def permute(input: Array, *, axes: Shape) -> Array:
    return input.transpose(axes)


@permute.define_backward
def _permute_backward(grad: Array, *, axes: Shape) -> Array:
    return grad.transpose(sorted(range(len(axes)), key=axes.__getitem__))


@operator(view=True)
def expand(input: Array, *, shape: Shape) -> Array:
    try:
        return _writable_like(np.broadcast_to(input, shape), input)
    except ValueError:
        raise RuntimeError(f"expand: shape {list(input.shape)} cannot be expanded to {list(shape)}") from None


@expand.define_backward
def _expand_backward(grad: Array) -> Array:
    return grad


@operator(view=True, linear=True)
def select(input: Array, *, index: tuple[Any, ...]) -> Array:
    """Basic indexing. `index` holds an Ellipsis, without which NumPy would copy out a lone element."""
    return input[index]


@select.define_backward
def _select_backward(grad: Array, *, index: tuple[Any, ...]) -> Patch:
    return Patch(index, grad)


@operator(view=True, linear=True)
def diagonal(input: Array, *, offset: int, axes: tuple[int, int]) -> Array:
    return _writable_like(input.diagonal(offset, *axes), input)


@diagonal.define_backward
def _diagonal_backward(grad: Array, *, offset: int, axes: tuple[int, int], shapes: tuple[Shape]) -> Array:
    whole = np.zeros(shapes[0], grad.dtype)
    diagonal.forward(whole, offset=offset, axes=axes)[...] = grad
    return whole


@operator(view=True, linear=True)
def windows(input: Array, *, axis: int, size: int, step: int) -> Array:
    every = sliding_window_view(input, size, axis, writeable=input.flags.writeable)
    return every[(slice(None),) * axis + (slice(None, None, step),)]


@windows.define_backward
def _windows_backward(grad: Array, *, axis: int, size: int, step: int, shapes: tuple[Shape]) -> Array:
    whole = np.zeros(shapes[0], grad.dtype)
    parts = windows.forward(whole, axis=axis, size=size, step=step)
    # Windows overlap, but no run of `step` places within them does.
    for start in range(0, size, step):
        parts[..., start : start + step] += grad[..., start : start + step]
    return whole

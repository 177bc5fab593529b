"""Checks of arguments that several families of operators share. `name` is the function to blame."""

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np

from specnn_runtime._native import Array

Sizes = int | Sequence[int]

_PLACEHOLDERS = {np.dtype(kind): np.empty(0, kind) for kind in (np.float32, np.float64)}


def require_broadcastable(name: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape that `shapes` broadcast to."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise RuntimeError(f"{name}: shapes {listed} must match, or be 1, at each trailing axis") from None


def require_float(name: str, array: Array) -> None:
    """Require one of the two dtypes that kernels compute in."""
    if array.dtype not in _PLACEHOLDERS:
        raise NotImplementedError(f"{name}: expected floating-point input, got {array.dtype}")


def placeholder_for(name: str, array: Array) -> Array:
    """Do `require_float`, and return the empty vector that kernels take in place of an absent array."""
    require_float(name, array)
    return _PLACEHOLDERS[array.dtype]


def type_name(value: object) -> str:
    """Name a value's type in a message. torch's classes share our names, so they get their package's too."""
    kind = type(value)
    return f"torch.{kind.__name__}" if is_from_torch(value) else kind.__name__


def is_from_torch(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "torch"


def integer(name: str, argument: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name}: {argument} must be an int, got {value!r}")
    return index(value)


def number(name: str, argument: str, value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name}: {argument} must be a number, got {value!r}")
    return float(value)


def integers(name: str, argument: str, value: Any) -> tuple[int, ...]:
    """Return an int, or a sequence or an array of them, as a tuple."""
    if not isinstance(value, tuple | list) and not getattr(value, "ndim", 0):
        value = (value,)
    return tuple([item if type(item) is int else integer(name, argument, item) for item in value])


def per_axis(name: str, argument: str, value: Any, axes: int, least: int) -> tuple[int, ...]:
    """Return one int for each axis, from `least` to the largest that 32 bits hold. One value serves all."""
    sizes = integers(name, argument, value)
    if len(sizes) == 1:
        sizes *= axes
    if len(sizes) != axes:
        raise RuntimeError(f"{name}: {argument} must be one int or {axes}, got {value!r}")
    if min(sizes) < least or max(sizes) >= 2**31:
        raise RuntimeError(f"{name}: {argument} must be from {least} to 2**31 - 1, got {value!r}")
    return sizes


def window_strides(name: str, stride: Any, kernel: tuple[int, ...]) -> tuple[int, ...]:
    """Return a pooling's strides, which are the kernel's sizes if None or empty."""
    if stride is None or (isinstance(stride, tuple | list) and not stride):
        return kernel
    return per_axis(name, "stride", stride, len(kernel), 1)


def companion(
    name: str, argument: str, array: Array | None, shape: tuple[int, ...], placeholder: Array
) -> Array:
    """Check a weight or a statistic against its shape and the input's dtype; None becomes `placeholder`."""
    if array is None:
        return placeholder
    if array.shape != shape:
        raise RuntimeError(f"{name}: expected {argument} of shape {list(shape)}, got {list(array.shape)}")
    if array.dtype != placeholder.dtype:
        raise RuntimeError(
            f"{name}: expected {argument} in the input's {placeholder.dtype}, got {array.dtype}"
        )
    return array

"""Describing a strided array to a kernel: as flat memory, and a step in elements for each axis."""

import math
from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np

from specnn_runtime._native import Array

Shape = tuple[int, ...]


def broadcast_steps(shape: Shape, own: Shape, strides: Shape | None = None, itemsize: int = 1) -> Shape:
    """Return the steps of an array of shape `own` along the axes of `shape`. No strides means contiguous."""
    strides = strides or tuple(math.prod(own[axis + 1 :]) * itemsize for axis in range(len(own)))
    steps = (stride // itemsize if size > 1 else 0 for size, stride in zip(own, strides, strict=True))
    return (0,) * (len(shape) - len(own)) + tuple(steps)


def merged_axes(axes: Iterable[Shape]) -> list[Shape]:
    """Drop axes of size 1 and join those that follow each other in every array. An axis is (size, *steps)."""
    merged: list[Shape] = []
    for size, *steps in axes:
        if size != 1:
            follows = merged and merged[-1][1:] == tuple(size * step for step in steps)
            merged.append((size * merged.pop()[0] if follows else size, *steps))
    return merged


def span_of(shape: Shape, steps: Shape) -> int:
    """Return the number of elements from an array's first to its last. No step is negative."""
    return 1 + sum((size - 1) * step for size, step in zip(shape, steps, strict=True))


def memory_of(array: Array, span: int) -> Array:
    """Return the flat memory that an array spans, flagged as writable like every array of a kernel."""
    if array.flags.carray:
        return array.ravel()
    interface = {
        "shape": (span,),
        "typestr": array.dtype.str,
        "data": (array.ctypes.data, False),
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))

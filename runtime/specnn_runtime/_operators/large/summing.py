"""Sums over axes."""

import math

import numpy as np

from specnn_runtime._kernels import sums as kernels
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.large import is_large


def partly_summed(array: Array, axes: tuple[int, ...]) -> Array:
    """Return an array of the same rank with the same sum over `axes`; a large one comes back far smaller."""
    axes = tuple(axis for axis in axes if array.shape[axis] > 1)
    if not (axes and is_large(array) and array.flags.carray):
        return array
    # The kernels take the last group of neighbouring axes as one.
    first = last = max(axes)
    while first and (first - 1 in axes or array.shape[first - 1] == 1):
        first -= 1
    before, after = array.shape[:first], array.shape[last + 1 :]
    planes, length, width = math.prod(before), math.prod(array.shape[first : last + 1]), math.prod(after)
    if width == 1:
        partials = empty((planes, math.ceil(length / kernels.RUN)), array.dtype)
        launch(kernels.sum_runs, partials.size, array.reshape(planes, length), partials, work=array.size)
    else:
        partials = empty((planes, math.ceil(length / kernels.DEPTH), width), array.dtype)
        items = partials.size // width * math.ceil(width / kernels.WIDTH)
        launch(kernels.sum_stacks, items, array.reshape(planes, length, width), partials, work=array.size)
    return np.reshape(partials, before + (1,) * (last - first) + partials.shape[1:2] + after)

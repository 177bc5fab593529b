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
        partials = _run_sums(array.reshape(planes, length), np.empty(0, array.dtype))
    else:
        partials = empty((planes, math.ceil(length / kernels.DEPTH), width), array.dtype)
        items = partials.size // width * math.ceil(width / kernels.WIDTH)
        launch(kernels.sum_stacks, items, array.reshape(planes, length, width), partials, work=array.size)
    return np.reshape(partials, before + (1,) * (last - first) + partials.shape[1:2] + after)


def summed_products(left: Array, right: Array) -> Array:
    """Return the sum of `left * right` over the last axis. Large contiguous products are never stored."""
    alike = left.shape == right.shape and left.dtype == right.dtype
    if alike and is_large(left) and left.flags.carray and right.flags.carray:
        terms = _run_sums(left.reshape(-1, left.shape[-1]), right.ravel()).reshape(*left.shape[:-1], -1)
    else:
        terms = np.multiply(left, right, order="C")
    return np.asarray(terms.sum(-1))


def _run_sums(rows: Array, factors: Array) -> Array:
    partials = empty((len(rows), math.ceil(rows.shape[1] / kernels.RUN)), rows.dtype)
    launch(kernels.sum_runs, partials.size, rows, factors, partials, work=rows.size)
    return partials

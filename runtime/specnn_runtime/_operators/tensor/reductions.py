"""Reductions over `axes`, and scans along one `axis`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator, operator
from specnn_runtime._operators.formula.arithmetic import multiply, subtract
from specnn_runtime._operators.large import is_large
from specnn_runtime._operators.large.summing import summed_products
from specnn_runtime._operators.tensor.gradients import total

Axes = tuple[int, ...]
Shapes = tuple[tuple[int, ...], ...]

# Filling this many elements takes less time than making a broadcast view.
_QUICKLY_FILLED = 4096


def _count(shape: tuple[int, ...], axes: Axes) -> int:
    return math.prod([shape[axis] for axis in axes])


def _aligned(reduced: Array, shape: tuple[int, ...], axes: Axes) -> Array:
    """Give a reduced array its axes back, so that it broadcasts against the input."""
    return reduced.reshape([1 if axis in axes else length for axis, length in enumerate(shape)])


def _finished(aligned: Array, axes: Axes, keepdim: bool) -> Array:
    return np.asarray(aligned if keepdim else aligned.squeeze(axes), order="C")


def _mean(input: Array, axes: Axes, keepdim: bool) -> Array:
    sums = total(input, axes, keepdim)
    return sums / (input.size // sums.size if sums.size else 1)


def _squares(input: Array, axes: Axes, keepdim: bool) -> Array:
    if is_large(input) and axes == (input.ndim - 1,):
        return _finished(summed_products(input, input)[..., None], axes, keepdim)
    return total(np.asarray(multiply(input, input)), axes, keepdim)


@operator(strided=True)
def sum(input: Array, *, axes: Axes, keepdim: bool) -> Array:
    return total(input, axes, keepdim)


@sum.define_backward
def _sum_backward(grad: Array, *, axes: Axes, shapes: Shapes) -> Array:
    if grad.size == 1 and math.prod(shapes[0]) <= _QUICKLY_FILLED:
        return np.full(shapes[0], grad.item(), grad.dtype)
    return np.broadcast_to(_aligned(grad, shapes[0], axes), shapes[0])


@operator(strided=True)
def mean(input: Array, *, axes: Axes, keepdim: bool) -> Array:
    return _mean(input, axes, keepdim)


@mean.define_backward
def _mean_backward(grad: Array, *, axes: Axes, shapes: Shapes) -> Array:
    return _sum_backward(grad / _count(shapes[0], axes), axes=axes, shapes=shapes)


def _reduction(name: str, function: np.ufunc, backward: Callable[..., Array] | None = None) -> Operator:
    def forward(input: Array, *, axes: Axes, keepdim: bool) -> Array:
        return np.asarray(function.reduce(input, axes, keepdims=keepdim), order="C")

    forward.__name__ = name
    op = operator(strided=True, complex="holomorphic")(forward)
    if backward is not None:
        op.define_backward(backward)
    return op


def _extreme_backward(grad: Array, input: Array, output: Array, *, axes: Axes) -> Array:
    winners = ((input == _aligned(output, input.shape, axes)) | np.isnan(input)).astype(grad.dtype)
    return winners * (_aligned(grad, input.shape, axes) / winners.sum(axes, keepdims=True))


def _prod_backward(grad: Array, input: Array, *, axes: Axes) -> Array:
    # The product of the other elements, without dividing by zero.
    is_zero = input == 0
    nonzero = np.where(is_zero, 1, input)
    other_zeros = is_zero.sum(axes, keepdims=True) - is_zero
    others = np.where(other_zeros > 0, 0, nonzero.prod(axes, keepdims=True) / nonzero)
    return _aligned(grad, input.shape, axes) * others


amax = _reduction("amax", np.maximum, _extreme_backward)
amin = _reduction("amin", np.minimum, _extreme_backward)
prod = _reduction("prod", np.multiply, _prod_backward)
any = _reduction("any", np.logical_or)
all = _reduction("all", np.logical_and)


@operator(strided=True)
def var(input: Array, *, axes: Axes, keepdim: bool, correction: float, root: bool) -> Array:
    """The variance, or with `root` the standard deviation."""
    centred = np.asarray(subtract(input, _mean(input, axes, True)))
    variance = _squares(centred, axes, keepdim) / max(_count(input.shape, axes) - correction, 0)
    return np.sqrt(variance) if root else variance


@var.define_backward
def _var_backward(
    grad: Array, input: Array, output: Array, *, axes: Axes, correction: float, root: bool
) -> Array:
    scale = np.where(output == 0, 0, grad / output) if root else 2 * grad
    scale = scale / max(_count(input.shape, axes) - correction, 0)
    return multiply(_aligned(scale, input.shape, axes), subtract(input, _mean(input, axes, True)))


@operator(strided=True, complex="holomorphic")
def logsumexp(input: Array, *, axes: Axes, keepdim: bool) -> Array:
    peak = input.real.max(axes, keepdims=True, initial=-np.inf)
    peak = np.where(np.isinf(peak), 0, peak)
    return _finished(np.log(total(np.asarray(np.exp(input - peak)), axes, True)) + peak, axes, keepdim)


@logsumexp.define_backward
def _logsumexp_backward(grad: Array, input: Array, output: Array, *, axes: Axes) -> Array:
    return _aligned(grad, input.shape, axes) * np.exp(input - _aligned(output, input.shape, axes))


@operator(strided=True)
def norm(input: Array, *, axes: Axes, keepdim: bool, p: float) -> Array:
    """The p-norm, for finite p other than 0."""
    if p == 2:
        return np.sqrt(_squares(input, axes, keepdim))
    return total(np.asarray(np.abs(input) ** p), axes, keepdim) ** (1 / p)


@norm.define_backward
def _norm_backward(grad: Array, input: Array, output: Array, *, axes: Axes, p: float) -> Array:
    scale = _aligned(np.where(output == 0, 0, grad / output ** (p - 1)), input.shape, axes)
    slope = input if p == 2 else np.where(input == 0, 0, np.sign(input) * np.abs(input) ** (p - 1))
    return multiply(scale, slope)


def _scan(function: np.ufunc, input: Array, axis: int) -> Array:
    # A running float32 total drifts.
    dtype = np.promote_types(input.dtype, np.float64) if input.dtype.kind in "fc" else input.dtype
    running = function.accumulate(np.atleast_1d(input), axis, dtype)
    return np.asarray(running, input.dtype, order="C").reshape(input.shape)


@operator(strided=True, linear=True)
def cumsum(input: Array, *, axis: int) -> Array:
    return _scan(np.add, input, axis)


@cumsum.define_backward
def _cumsum_backward(grad: Any, *, axis: int) -> Array:
    return np.flip(_scan(np.add, np.flip(grad, axis), axis), axis) if grad.ndim else grad


@operator(strided=True, complex="holomorphic")
def cumprod(input: Array, *, axis: int) -> Array:
    return _scan(np.multiply, input, axis)


@cumprod.define_backward
def _cumprod_backward(grad: Array, input: Array, output: Array, *, axis: int) -> Array:
    # Before a line's first zero we may divide; at it, redo the product without it; after it, nothing counts.
    zeros_so_far = _scan(np.add, np.asarray(input == 0, np.int64), axis)
    first_zero = (input == 0) & (zeros_so_far == 1)
    without_zero = _scan(np.multiply, np.where(first_zero, 1, input), axis)
    before = np.where(zeros_so_far == 0, _cumsum_backward(grad * output, axis=axis) / input, 0)
    return np.where(first_zero, _cumsum_backward(grad * without_zero, axis=axis), before)

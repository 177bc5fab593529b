"""Integrals and derivatives of sampled functions, and the running logsumexp."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.operands import (
    Dims,
    Operand,
    axes_of,
    axis_of,
    floating,
    numpy_keywords,
    rounded_once,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _neighbours(tensor: Tensor, axis: int, reach: int = 1) -> tuple[Tensor, Tensor]:
    """Return every slice that has another `reach` after it, and those others."""
    count = max(tensor.shape[axis] - reach, 0)
    return tensor.narrow(axis, 0, count), tensor.narrow(axis, tensor.shape[axis] - count, count)


def _steps(name: str, points: Tensor, values: Tensor, axis: int) -> Tensor:
    """Return the distances between `points`, lined up with `values`. A vector lies along `axis`."""
    points = as_operand(points, f"{name}: the coordinates")
    if points.ndim == 1:
        if len(points) != values.shape[axis]:
            raise RuntimeError(f"{name}: expected {values.shape[axis]} coordinates, got {len(points)}")
        points = points.view(-1, *[1] * (values.ndim - axis - 1))
    before, after = _neighbours(points.view((1,) * (values.ndim - points.ndim) + points.shape), axis)
    return after - before


def _trapezoids(name: str, y: Tensor, x: Tensor | None, dx: Operand | None, dim: int) -> Tensor:
    if x is not None and dx is not None:
        raise TypeError(f"{name}: give either x or dx, not both")
    y = as_operand(y, "y")
    if y.dtype is dtypes.bool or not y.ndim:
        raise RuntimeError(f"{name}: expected numbers along an axis, got {y.dtype} of shape {list(y.shape)}")
    axis = axis_of(dim, y.ndim)
    before, after = _neighbours(floating(y), axis)
    widths = _steps(name, x, y, axis) if x is not None else 1 if dx is None else dx
    return (before + after) * widths / 2


@rounded_once
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Operand | None = None, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoidal rule, with samples at `x` or `dx` apart."""
    return _trapezoids("trapezoid", y, x, dx, dim).sum(axis_of(dim, y.ndim))


@rounded_once
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Operand | None = None, dim: int = -1
) -> Tensor:
    """Return `trapezoid` up to each sample but the first."""
    return _trapezoids("cumulative_trapezoid", y, x, dx, dim).cumsum(axis_of(dim, y.ndim))


def _slopes_along(values: Tensor, spacing: Any, axis: int, edge_order: int) -> Tensor:
    if values.shape[axis] <= edge_order:
        raise RuntimeError(
            f"gradient: dim {axis} needs more than {edge_order} samples, got {values.shape[axis]}"
        )
    before, after = _neighbours(values, axis)
    if isinstance(spacing, Tensor) and spacing.ndim:
        steps = _steps("gradient", spacing, values, axis)
        left, right = _neighbours(steps, axis)
        share: Any = left / (left + right)
    else:
        steps, share = spacing, 0.5
    chords = (after - before) / steps
    before, after = _neighbours(chords, axis)
    inner = before + (after - before) * share
    ends = [chords.narrow(axis, end, 1) for end in (0, -1)]
    if edge_order == 2:
        # A parabola's slope is linear, and equals a chord's halfway along it.
        ends = [2 * chord - inner.narrow(axis, end, 1) for chord, end in zip(ends, (0, -1), strict=True)]
    return cat([ends[0], inner, ends[1]], axis)


@rounded_once
def gradient(
    input: Tensor,
    *,
    spacing: Operand | Sequence[Operand] | None = None,
    dim: Dims = None,
    edge_order: int = 1,
) -> tuple[Tensor, ...]:
    """Estimate the slope along each of `dim`. For each, `spacing` has a distance or the coordinates."""
    values = floating(input)
    axes = axes_of(dim, values.ndim)
    spacings = (
        spacing if isinstance(spacing, tuple | list) else [1 if spacing is None else spacing] * len(axes)
    )
    if edge_order not in (1, 2) or len(spacings) != len(axes):
        raise RuntimeError(
            f"gradient: expected edge_order 1 or 2 and {len(axes)} spacings, "
            f"got {edge_order} and {len(spacings)}"
        )
    return tuple(_slopes_along(values, *pair, edge_order) for pair in zip(spacings, axes, strict=True))


@operator(strided=True)
def running_logsumexp(input: Array, *, axis: int) -> Array:
    if input.dtype.kind != "c":
        return np.asarray(np.logaddexp.accumulate(input, axis, np.float64), input.dtype, order="C")
    output = np.array(input, order="C")
    totals = np.moveaxis(output, axis, 0)
    for place in range(1, len(totals)):
        low, high = np.sort(totals[place - 1 : place + 1], 0)
        totals[place] = high + np.where(low.real == -np.inf, 0, np.log1p(np.exp(low - high)))
    return output


@running_logsumexp.define_derivative
def _running_logsumexp(grad: Tensor, input: Tensor, output: Tensor, *, axis: int) -> Tensor:
    # Each place gathers the later gradients, over doubling distances. No exponent is ever positive.
    output = output.masked_fill(output == -np.inf, dtypes.finfo(output.dtype).min)
    reach = 1
    while reach < output.shape[axis]:
        (earlier, later), (own, further) = _neighbours(output, axis, reach), _neighbours(grad, axis, reach)
        grad = cat([own + (earlier - later).exp().conj() * further, grad.narrow(axis, -reach, reach)], axis)
        reach *= 2
    return grad * (input - output).exp().conj()


@numpy_keywords
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """Return `log(cumsum(exp(input)))` along `dim`, without overflow."""
    input = floating(input)
    axis = axis_of(dim, input.ndim)
    return dispatch(running_logsumexp, input, axis=axis) if input.ndim else input.clone()

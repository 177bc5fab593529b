"""Counting values in bins. The counts have no gradient."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.tensor.creation import linspace
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.tensor import Tensor, as_operand

Span = Sequence[float] | None


class Histogram(NamedTuple):
    """The weight in each bin, and the bins' edges: a tensor, or from `histogramdd` one for each axis."""

    hist: Tensor
    bin_edges: Any


def _limits(values: Array, span: Span, margin: float) -> tuple[float, float]:
    """Return `span`, or else that of the values. One without width gets a `margin` on both sides."""
    low, high = map(float, span or ((values.min(), values.max()) if values.size else (0, 0)))
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"a histogram needs a finite range in rising order, got [{low}, {high}]")
    return (low - margin, high + margin) if low == high else (low, high)


def _checked(name: str, input: Tensor, bins: Sequence[Any]) -> Tensor:
    input = as_operand(input)
    if not input.is_floating_point():
        raise NotImplementedError(f"{name}: expected a floating-point tensor, got {input.dtype}")
    for one in bins:
        if one.ndim != 1 or len(one) < 2 if isinstance(one, Tensor) else one < 1:
            raise RuntimeError(f"{name}: bins must be a positive count or a vector of edges, got {one}")
    return input


@operator()
def equal_bin_counts(input: Array, *, bins: int, span: Span) -> Array:
    low, high = _limits(input, span, 1)
    inside = input[(input >= low) & (input <= high)]
    places = ((inside - low) * bins / (high - low)).astype(np.int64)
    return np.bincount(np.minimum(places, bins - 1), minlength=bins).astype(input.dtype)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count the elements in equal bins from `min` to `max`, or if those are equal, over all the values."""
    span = None if min == max else (min, max)
    return dispatch(equal_bin_counts, _checked("histc", input, [bins]), bins=bins, span=span)


@operator(strided=True)
def equal_bin_edges(values: Array, *, bins: int, span: Span) -> Array:
    low, high = _limits(values if values.size else np.arange(2), span, 0.5)
    return linspace.forward(start=low, end=high, steps=bins + 1, dtype=values.dtype)


@operator(strided=True)
def bin_weights(points: Array, weight: Array | None, *edges: Array, density: bool) -> Array:
    if any((np.diff(one) < 0).any() for one in edges):
        raise RuntimeError("histogram: the edges of the bins must rise")
    return np.asarray(np.histogramdd(points, edges, None, density, weight)[0], points.dtype, order="C")


def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Span = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Count points, whose coordinates lie along the last axis. `range` has two limits for each coordinate."""
    shape = as_operand(input).shape
    each: Any = [bins] * math.prod(shape[-1:]) if isinstance(bins, int) else bins
    if len(shape) < 2 or len(each) != shape[-1] or (range is not None and len(range) != 2 * shape[-1]):
        raise RuntimeError(f"histogramdd: bins and range do not fit points of shape {list(shape)}")
    if weight is not None and as_operand(weight, "weight").shape != shape[:-1]:
        raise RuntimeError(f"histogram: expected a weight for each point, got shape {list(weight.shape)}")
    points = _checked("histogram", input, each).flatten(0, -2)
    edges = tuple(
        one.detach().clone()
        if isinstance(one, Tensor)
        else dispatch(
            equal_bin_edges, points[:, axis], bins=one, span=range and range[2 * axis : 2 * axis + 2]
        )
        for axis, one in enumerate(each)
    )
    weights = None if weight is None else weight.reshape(-1)
    return Histogram(dispatch(bin_weights, points, weights, *edges, density=density), edges)


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Span = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Count the elements in so many equal bins, or between the given edges. The last bin includes its end."""
    each: Any = [bins]
    weights = None if weight is None else weight.reshape(-1)
    counts, (edges,) = histogramdd(as_operand(input).reshape(-1, 1), each, range, weights, density)
    return Histogram(counts, edges)

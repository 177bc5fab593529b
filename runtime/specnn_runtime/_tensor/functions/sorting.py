"""Extremes, orders and searches."""

import builtins
from typing import Any, NamedTuple, overload

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.tensor import sorting as ops
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions import binary, reductions
from specnn_runtime._tensor.functions.operands import (
    Operand,
    axis_of,
    cast,
    comparable,
    numpy_keywords,
    owning,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand


class ValuesAndIndices(NamedTuple):
    """Chosen values, and where along the axis they were."""

    values: Tensor
    indices: Tensor


def _arg_extreme(input: Tensor, dim: int | None, keepdim: bool, largest: bool) -> Tensor:
    input = as_operand(input)
    axis = None if dim is None else axis_of(dim, input.ndim)
    reductions.require_order("argmax" if largest else "argmin", input)
    reductions.require_elements("argmax" if largest else "argmin", input, [] if dim is None else dim)
    return dispatch(
        ops.arg_extreme, input, axis=axis if input.ndim else None, keepdim=keepdim, largest=largest
    )


@numpy_keywords
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the position of the first largest value along `dim`, or in the flattened tensor."""
    return _arg_extreme(input, dim, keepdim, True)


@numpy_keywords
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the position of the first smallest value along `dim`, or in the flattened tensor."""
    return _arg_extreme(input, dim, keepdim, False)


def picked(input: Tensor, dim: int, indices: Tensor, keepdim: bool = True) -> ValuesAndIndices:
    values = as_operand(input).gather(dim, indices)
    return (
        ValuesAndIndices(values, indices)
        if keepdim
        else ValuesAndIndices(owning(values.squeeze(dim)), owning(indices.squeeze(dim)))
    )


def _extreme(input: Tensor, dim: Any, keepdim: bool, other: Any, largest: bool) -> Any:
    if isinstance(dim, Tensor | np.ndarray):
        other = dim
    if other is not None:
        return (binary.maximum if largest else binary.minimum)(input, other)
    if dim is None:
        return (reductions.amax if largest else reductions.amin)(input, (), keepdim)
    return picked(input, dim, _arg_extreme(input, dim, True, largest), keepdim)


@overload
def max(input: Tensor, other: Tensor = ...) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@numpy_keywords  # type: ignore[misc]
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Return the largest value; the largest along `dim`, with their indices; or the larger of two tensors."""
    return _extreme(input, dim, keepdim, other, True)


@overload
def min(input: Tensor, other: Tensor = ...) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@numpy_keywords  # type: ignore[misc]
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Return the smallest value; the smallest along `dim`, with indices; or the smaller of two tensors."""
    return _extreme(input, dim, keepdim, other, False)


def _positions(op: Operator, input: Tensor, dim: int, **settings: Any) -> Tensor:
    input = as_operand(input)
    axis = axis_of(dim, input.ndim)
    reductions.require_order(op.name, input)
    if input.ndim == 0:
        return dispatch(op, input.view(1), axis=0, **settings).view(())
    return dispatch(op, input, axis=axis, **settings)


def _length(input: Tensor, dim: int) -> int:
    return (as_operand(input).shape or (1,))[axis_of(dim, input.ndim)]


@numpy_keywords
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """Return the positions that sort along `dim`. The order is always stable."""
    return _positions(ops.argsort, input, dim, descending=descending)


@numpy_keywords
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> ValuesAndIndices:
    """Sort along `dim`, with NaN as the largest value. The order is always stable."""
    return picked(input, dim, argsort(input, dim, descending))


@numpy_keywords
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> ValuesAndIndices:
    """Return the `k` largest or smallest values along `dim`. They always come sorted."""
    if not 0 <= k <= _length(input, dim):
        raise RuntimeError(f"topk: k must be from 0 to {_length(input, dim)}, got {k}")
    return picked(input, dim, _positions(ops.arg_topk, input, dim, k=int(k), largest=largest))


@numpy_keywords
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the `k`-th smallest value along `dim`, counting from 1."""
    if not 1 <= k <= _length(input, dim):
        raise RuntimeError(f"kthvalue: k must be from 1 to {_length(input, dim)}, got {k}")
    order = argsort(input, dim)
    return picked(input, dim, order.narrow(dim, k - 1, 1).contiguous() if order.ndim else order, keepdim)


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@numpy_keywords
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the lower median of everything, or along `dim` with its indices. NaN propagates."""
    input = as_operand(input)
    if dim is None:
        return median(input.reshape(-1), 0).values if input.numel() else input.new_full((), np.nan)
    reductions.require_elements("median", input, dim)
    middle = kthvalue(input, (_length(input, dim) + 1) // 2, dim, True).indices
    missing = input.isnan()
    return picked(
        input, dim, binary.where(missing.any(dim, True), argmax(missing, dim, True), middle), keepdim
    )


def cummax(input: Tensor, dim: int) -> ValuesAndIndices:
    """Return the running maximum along `dim`."""
    return picked(input, dim, _positions(ops.arg_running_extreme, input, dim, largest=True))


def cummin(input: Tensor, dim: int) -> ValuesAndIndices:
    """Return the running minimum along `dim`."""
    return picked(input, dim, _positions(ops.arg_running_extreme, input, dim, largest=False))


def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each of `input` would go in the last axis of `sorted_sequence`."""
    if side not in (None, "right") and (side != "left" or right):
        raise RuntimeError(f"searchsorted: side must be 'left' or 'right' and agree with right, got {side!r}")
    if sorter is not None:
        sorted_sequence = as_operand(sorted_sequence).gather(-1, sorter)
    found = dispatch(ops.searchsorted, *comparable(sorted_sequence, input), right=right or side == "right")
    return cast(found, np.dtype(np.int32)) if out_int32 else found


def bucketize(input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """Return which of the buckets between `boundaries` each element falls in."""
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct values or slices, always sorted, then their inverse and counts if asked for."""
    as_operand(input)._read_out("unique()")
    values, inverse, counts = dispatch(
        ops.unique, input, axis=None if dim is None else axis_of(dim, input.ndim)
    )
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (values, *extras) if extras else values


def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Return which of `elements` occur in `test_elements`. `assume_unique` changes nothing."""
    return dispatch(ops.isin, *comparable(elements, test_elements), invert=invert)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Return how often each integer from 0 up occurs, or the sum of its `weights`."""
    input = as_operand(input)
    values = input._read_out("bincount()")
    if values.ndim != 1 or values.dtype.kind not in "iu" or values.min(initial=0) < 0:
        raise RuntimeError("bincount: input must have one axis, of integers that are not negative")
    input = input.long()
    if weights is None:
        weights = input.new_ones(len(input))
    elif (weights := as_operand(weights, "weights"))._array.dtype != np.float32:
        weights = weights.double()
    length = builtins.max(minlength, int(values.max()) + 1 if values.size else 0)
    return weights.new_zeros(length).index_add(0, input, weights)

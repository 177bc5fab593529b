"""Writes through flat positions, and reductions into chosen slices."""

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import axis_of, overwritten, owning
from specnn_runtime._tensor.tensor import Tensor, as_operand

_REDUCTIONS = ("mean", "prod", "amax", "amin")


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Return a copy of `input` with `source` written, or added, at these flat positions."""
    input, index, source = as_operand(input), as_operand(index, "index"), as_operand(source, "source")
    if index.numel() != source.numel() or index._array.dtype != np.int64:
        raise IndexError(
            f"put: expected an int64 index for each of {source.numel()} values, "
            f"got {index.numel()} in {index.dtype}"
        )
    flat = input.reshape(-1).index_put([index.reshape(-1)], source.reshape(-1), accumulate)
    return owning(flat.view(input.shape))


def put_(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Do `put` in place."""
    return overwritten(self, put(self, index, source, accumulate))


def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Combine the slices of `source` that `index` sends to one place: by mean, prod, amax or amin."""
    input, index, source = as_operand(input), as_operand(index, "index"), as_operand(source, "source")
    if reduce not in _REDUCTIONS:
        raise RuntimeError(f"index_reduce: reduce must be one of {_REDUCTIONS}, got {reduce!r}")
    axis = axis_of(dim, input.ndim)
    expected = [*input.shape[:axis], index.numel(), *input.shape[axis + 1 :]]
    if index.ndim > 1 or list(source.shape or (1,)) != expected:
        raise RuntimeError(
            f"index_reduce: expected a vector of indices and a source of shape {expected}, "
            f"got shapes {list(index.shape)} and {list(source.shape)}"
        )
    places = index.reshape(-1, *[1] * (input.ndim - axis - 1)).expand(expected)
    return input.scatter_reduce(axis, places, source, reduce, include_self=include_self)


def index_reduce_(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Do `index_reduce` in place."""
    return overwritten(
        self, index_reduce(self.clone(), dim, index, source, reduce, include_self=include_self)
    )


@operator(strided=True)
def first_nonzeros(input: Array, *, count: int, filler: int) -> Array:
    found, output = np.argwhere(input)[:count], np.full((count, input.ndim), filler, np.int64)
    output[: len(found)] = found
    return output


def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """Return exactly `size` rows of `nonzero`, making up those that are lacking of `fill_value`."""
    if size < 0:
        raise RuntimeError(f"nonzero_static: size must not be negative, got {size}")
    return dispatch(first_nonzeros, input, count=size, filler=fill_value)

"""Functions that read or write chosen elements."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, overload

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.kinds import is_floating, is_inexact
from specnn_runtime._operators.tensor import indexing as ops
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.functions import creation, shapes
from specnn_runtime._tensor.functions.operands import (
    BOOL,
    NUMBERS,
    Number,
    Operand,
    axis_of,
    fill_value,
    named,
    numpy_keywords,
    overwritten,
    owning,
    rounded_once,
)
from specnn_runtime._tensor.functions.promotion import as_mask
from specnn_runtime._tensor.functions.reductions import require_order
from specnn_runtime._tensor.tensor import Tensor, as_operand

_Rest = ParamSpec("_Rest")
_REDUCTIONS = ("sum", "mean", "prod", "amax", "amin")


def _integer_index(name: str, index: Tensor) -> Tensor:
    index = as_operand(index, f"{name}: index")
    if index._array.dtype.kind != "i" and index._array.size:
        raise RuntimeError(f"{name}: index must hold int32 or int64, got {index.dtype}")
    return index if index._array.size else index.long()


def _like(name: str, input: Tensor, source: Tensor) -> Tensor:
    source = as_operand(source, f"{name}: the source")
    if source._array.dtype != as_operand(input)._array.dtype:
        raise RuntimeError(
            f"{name}: the source must have the dtype of input, {input.dtype}, got {source.dtype}"
        )
    return source


def _require_not_negative(index: Array, name: str) -> None:
    if index.min(initial=0) < 0:
        raise IndexError(f"{name}: index must not be negative, got {index.min()}")


def _slices(name: str, input: Tensor, dim: int, index: Tensor) -> list[Tensor | None]:
    """Return the indices that pick whole slices along `dim`."""
    index = _integer_index(name, index)
    if index.ndim > 1:
        raise IndexError(f"{name}: index must have at most one axis, got shape {list(index.shape)}")
    if name != "index_fill":
        check_values(_require_not_negative, index, name)
    return [*[None] * axis_of(dim, as_operand(input).ndim), shapes.atleast_1d(index)]


@numpy_keywords
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return the slices along `dim` that `index` lists."""
    indices = _slices("index_select", input, dim, index)
    if not input.ndim:
        return owning(dispatch(ops.index, shapes.atleast_1d(input), *indices).view(()))
    return dispatch(ops.index, input, *indices)


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """Do `input[indices] = values`, or add them, counting repeated indices each time."""
    chosen = [
        index if index._array.dtype == BOOL else _integer_index("index_put", index) for index in indices
    ]
    return dispatch(
        ops.index_put, input, _like("index_put", input, values), *chosen, accumulate=accumulate, into=input
    )


def _put_slices(name: str, input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    indices, source = _slices(name, input, dim, index), _like(name, input, source)
    if not input.ndim:
        _put_slices(name, input.view(1), dim, index, source.reshape(-1))
        return input
    expected = list(input.shape)
    expected[dim] = index.numel()
    if list(source.shape) != expected:
        raise RuntimeError(f"{name}: expected a source of shape {expected}, got {list(source.shape)}")
    return dispatch(ops.index_put, input, source, *indices, accumulate=name == "index_add", into=input)


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
    """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
    return _put_slices("index_add", input, dim, index, source if alpha == 1 else source * alpha)


def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Write each slice of `source` to the slice along `dim` that `index` names."""
    return _put_slices("index_copy", input, dim, index, source)


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Fill the slices along `dim` that `index` lists."""
    # Through a mask, a place that is named twice counts once in the gradient of `value`.
    *before, places = _slices("index_fill", input, dim, index)
    mask = input.new_zeros(input.shape[len(before)] if input.ndim else 1, dtype=dtypes.bool)
    mask = dispatch(ops.index_put, mask, np.array(True), places, accumulate=False)
    return input.masked_fill_(
        mask.view([-1, *[1] * (input.ndim - len(before) - 1)] if input.ndim else ()), value
    )


@numpy_keywords
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Return, for each position in `index`, the element of `input` with that index along `dim`."""
    if sparse_grad:
        raise NotImplementedError("gather: specnn has no sparse tensors; pass sparse_grad=False")
    input, index = as_operand(input), _integer_index("gather", index)
    if input.ndim == 0 or index.ndim == 0:
        return gather(shapes.atleast_1d(input), dim, shapes.atleast_1d(index)).view(index.shape)
    return dispatch(ops.gather, input, index, axis=axis_of(dim, input.ndim))


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """Like `gather`, but broadcasting the other axes; without `dim`, both are flattened."""
    if dim is None:
        return gather(shapes.reshape(input, -1), 0, shapes.reshape(indices, -1))
    axis = axis_of(dim, input.ndim)
    rest = shapes.broadcast_shapes(*((*t.shape[:axis], 1, *t.shape[axis + 1 :]) for t in (input, indices)))
    shape = (*rest[:axis], -1, *rest[axis + 1 :])
    indices = indices.where(indices >= 0, indices + input.shape[axis])
    return gather(shapes.expand(input, shape), axis, shapes.expand(indices, shape))


def take(input: Tensor, index: Tensor) -> Tensor:
    """Return the elements at these positions of the flattened tensor."""
    return dispatch(ops.index, shapes.reshape(input, -1), _integer_index("take", index))


def _scatter_source(name: str, input: Tensor, index: Tensor, src: Operand | None) -> tuple[Tensor, Tensor]:
    """Return the part of `src` that `index` covers, and `index`."""
    index = shapes.atleast_1d(_integer_index(name, index))
    if isinstance(src, NUMBERS):
        return as_operand(fill_value(name, src, input._array.dtype)), index
    src = shapes.atleast_1d(_like(name, input, src))  # type: ignore[arg-type]
    if src.ndim != index.ndim:
        raise IndexError(f"{name}: src must have the {index.ndim} axes of index, got {src.ndim}")
    if any(mine < needed for mine, needed in zip(src.shape, index.shape, strict=True)):
        raise RuntimeError(
            f"{name}: src of shape {list(src.shape)} does not cover index, of shape {list(index.shape)}"
        )
    return src if src.shape == index.shape else src[tuple(map(slice, index.shape))], index


def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    """Write each element of `src`, or one value, to the place that `index` gives it along `dim`."""
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError(f"scatter: reduce must be None, 'add' or 'multiply', got {reduce!r}")
    if src is not None and value is not None:
        raise TypeError("scatter: give either src or value, not both")
    inputs = _scatter_source("scatter", input, index, value if src is None else src)
    target = shapes.atleast_1d(input)
    if reduce == "multiply":
        dispatch(ops.scatter_product, target, *inputs, axis=axis_of(dim, input.ndim), into=target)
        return input
    dispatch(
        ops.scatter, target, *inputs, axis=axis_of(dim, input.ndim), accumulate=bool(reduce), into=target
    )
    return input


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Add each element of `src` to the place that `index` gives it along `dim`."""
    return scatter_(input, dim, index, src, reduce="add")


def _limits(input: Tensor) -> tuple[Number, Number]:
    dtype = input._array.dtype
    if is_floating(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@rounded_once
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Combine the elements of `src` that `index` sends to one place: by sum, mean, prod, amax or amin."""
    if reduce not in _REDUCTIONS:
        raise RuntimeError(f"scatter_reduce: reduce must be one of {_REDUCTIONS}, got {reduce!r}")
    input = as_operand(input)
    if not input.ndim:
        return scatter_reduce(input.view(1), dim, index, src, reduce, include_self=include_self).view(())
    src, index = _scatter_source("scatter_reduce", input, index, src)
    axis = axis_of(dim, input.ndim)
    if reduce == "prod":
        start = input if include_self else scatter(input, dim, index, 1)
        return dispatch(ops.scatter_product, start, src, index, axis=axis)
    if reduce in ("amax", "amin"):
        require_order("scatter_reduce", input)
        largest = reduce == "amax"
        start = input if include_self else scatter(input, dim, index, _limits(input)[not largest])
        return dispatch(ops.scatter_extreme, start, src, index, axis=axis, largest=largest)
    sums = scatter_add(input if include_self else scatter(input, dim, index, 0), dim, index, src)
    if reduce == "sum":
        return sums
    counts = creation.full_like(input, include_self, dtype=dtypes.int64)
    counts = scatter_(counts, dim, index, 1, reduce="add").clamp(min=1)
    return sums / counts if is_inexact(sums._array.dtype) else (sums // counts).to(sums.dtype)


def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Do `scatter_reduce` in place."""
    return overwritten(
        input, scatter_reduce(input.clone(), dim, index, src, reduce, include_self=include_self).clone()
    )


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return the elements where `mask` holds, along one axis."""
    input, mask = shapes.broadcast_tensors(as_operand(input), as_mask("masked_select", mask))
    return input[mask]


def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Write the first elements of `source`, in order, to the places where `mask` holds."""
    mask = as_mask("masked_scatter", mask).expand(input.shape)
    input[mask] = _like("masked_scatter", input, source).reshape(-1).narrow(0, 0, int(mask.sum()))
    return input


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Return a copy of `input`, broadcast with `mask`, after `masked_scatter_`."""
    return masked_scatter_(shapes.broadcast_tensors(as_operand(input), mask)[0].clone(), mask, source)


def _on_a_copy(
    in_place: Callable[Concatenate[Tensor, _Rest], Tensor],
) -> Callable[Concatenate[Tensor, _Rest], Tensor]:
    @functools.wraps(in_place)
    def function(input: Tensor, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        return in_place(as_operand(input).clone(), *args, **kwargs)

    return named(function, in_place.__name__[:-1], f"Return a copy of `input` after `{in_place.__name__}`.")


index_put = _on_a_copy(index_put_)
index_add = _on_a_copy(index_add_)
index_copy = _on_a_copy(index_copy_)
index_fill = _on_a_copy(index_fill_)
scatter = _on_a_copy(scatter_)
scatter_add = _on_a_copy(scatter_add_)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Return the positions of the nonzero elements: a row for each, or a tensor for each axis."""
    as_operand(input)._read_out("nonzero()")
    return (
        dispatch(ops.nonzero, shapes.atleast_1d(input)).unbind(1)
        if as_tuple
        else dispatch(ops.nonzero, input)
    )

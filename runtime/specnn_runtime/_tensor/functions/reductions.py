"""Sums, statistics, norms and scans."""

import math
from typing import Any

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._operators.tensor import reductions as ops
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import (
    INT64,
    Dims,
    axes_of,
    axis_of,
    cast,
    floating,
    numpy_keywords,
    overwritten,
    rounded_once,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _reduce(op: Operator, input: Tensor, dim: Dims, keepdim: bool, **settings: Any) -> Tensor:
    axes = axes_of(dim, as_operand(input)._array.ndim)
    return dispatch(op, input, axes=axes, keepdim=bool(keepdim), **settings)


def _accumulable(input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """Convert to `dtype`; without one, integers and booleans count in int64."""
    input = as_operand(input)
    if dtype is not None:
        return cast(input, dtypes.numpy_dtype(dtype))
    return input if is_inexact(input._array.dtype) else cast(input, INT64)


def _inexact(name: str, input: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    input = as_operand(input) if dtype is None else _accumulable(input, dtype)
    if not is_inexact(input._array.dtype):
        raise RuntimeError(f"{name}: expected a floating-point tensor, got {input.dtype}")
    return input


def require_order(name: str, input: Tensor) -> None:
    """Raise for complex numbers, which NumPy would order by their real parts."""
    if as_operand(input)._array.dtype.kind == "c":
        raise NotImplementedError(f"{name}: complex numbers have no order")


def require_elements(name: str, input: Tensor, dim: Dims) -> None:
    """Raise if a reduction that has no identity would run over nothing."""
    shape = as_operand(input)._array.shape
    if 0 in shape and 0 in [shape[axis] for axis in axes_of(dim, len(shape))]:
        error = RuntimeError if dim is None or dim == () else IndexError
        raise error(f"{name}: cannot reduce over an empty axis; got shape {list(shape)} and dim={dim}")


@numpy_keywords
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the sum over `dim`, or of everything."""
    return _reduce(ops.sum, _accumulable(input, dtype), dim, keepdim)


@numpy_keywords
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the sum of the elements that are not NaN."""
    input = as_operand(input)
    return sum(input.masked_fill(input.isnan(), 0), dim, keepdim, dtype=dtype)


@numpy_keywords
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the mean over `dim`, or of everything."""
    return _reduce(ops.mean, _inexact("mean", input, dtype), dim, keepdim)


@numpy_keywords
@rounded_once
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the mean of the elements that are not NaN."""
    input = _inexact("nanmean", input, dtype)
    return nansum(input, dim, keepdim) / sum(~input.isnan(), dim, keepdim)


@numpy_keywords
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the product over `dim`, or of everything."""
    input = _accumulable(input, dtype)
    return cast(_reduce(ops.prod, input, dim, keepdim), input._array.dtype)


@numpy_keywords
def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """Return the largest value over `dim`. Ties share the gradient."""
    require_order("amax", input)
    require_elements("amax", input, dim)
    return _reduce(ops.amax, input, dim, keepdim)


@numpy_keywords
def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """Return the smallest value over `dim`. Ties share the gradient."""
    require_order("amin", input)
    require_elements("amin", input, dim)
    return _reduce(ops.amin, input, dim, keepdim)


def _truth(op: Operator, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """As in torch, an empty `dim` reduces nothing here, and uint8 stays uint8."""
    input = as_operand(input)
    truth = input != 0 if dim in ((), []) else _reduce(op, input, dim, keepdim)
    return truth.byte() if input.dtype is dtypes.uint8 else truth


@numpy_keywords
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Return whether some element over `dim` is nonzero."""
    return _truth(ops.any, input, dim, keepdim)


@numpy_keywords
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Return whether every element over `dim` is nonzero."""
    return _truth(ops.all, input, dim, keepdim)


@numpy_keywords
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """Return how many elements over `dim` are nonzero."""
    return sum(as_operand(input) != 0, dim)


def _dispersion(
    name: str, input: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: float | None
) -> Tensor:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError(f"{name}: give either unbiased or correction, not both")
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    if as_operand(input).is_complex():
        variance = var(input.real, dim, None, keepdim, correction=correction)
        variance = variance + var(input.imag, dim, None, keepdim, correction=correction)
        return variance.sqrt() if name == "std" else variance
    return _reduce(ops.var, _inexact(name, input), dim, keepdim, correction=correction, root=name == "std")


@numpy_keywords
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Return the variance over `dim`, dividing by the count less `correction` (by default 1)."""
    return _dispersion("var", input, dim, unbiased, keepdim, correction)


@numpy_keywords
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Return the square root of `var`."""
    return _dispersion("std", input, dim, unbiased, keepdim, correction)


@numpy_keywords
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Return `var` and `mean`."""
    centre = mean(input, None if isinstance(dim, bool) else dim, keepdim)
    return _dispersion("var", input, dim, unbiased, keepdim, correction), centre


@numpy_keywords
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Return `std` and `mean`."""
    centre = mean(input, None if isinstance(dim, bool) else dim, keepdim)
    return _dispersion("std", input, dim, unbiased, keepdim, correction), centre


@numpy_keywords
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """Return `log(sum(exp(input)))` over `dim`, without overflow."""
    return _reduce(ops.logsumexp, floating(input), dim, keepdim)


@numpy_keywords
def vector_norm(
    x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """Return the norm of order `ord` over `dim`, or of everything."""
    x = _inexact("norm", x, dtype)
    x = x.abs() if x.is_complex() else x
    if math.isinf(ord):
        return (amax if ord > 0 else amin)(x.abs(), dim, keepdim)
    if ord == 0:
        return sum(x != 0, dim, keepdim, dtype=x.dtype)
    return _reduce(ops.norm, x, dim, keepdim, p=float(ord))


@rounded_once
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is above `maxnorm`."""
    if as_operand(input).ndim < 2 or p <= 0 or maxnorm < 0:
        raise RuntimeError(
            f"renorm: expected 2 or more axes, p > 0 and maxnorm >= 0, got {input.ndim}, {p} and {maxnorm}"
        )
    norms = vector_norm(input, p, [a for a in range(input.ndim) if a != axis_of(dim, input.ndim)], True)
    return (maxnorm / (norms + 1e-7)).masked_fill(norms <= maxnorm, 1) * input


def renorm_(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Apply `renorm` in place."""
    return overwritten(input, renorm(input.clone(), p, dim, maxnorm))


@rounded_once
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the p-norm of `input - other`."""
    return vector_norm(as_operand(input) - other, p)


@rounded_once
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str | None = None) -> Tensor:
    """Return the p-norm distance between each row of `x1` and each of `x2`, exactly in every mode."""
    x1, x2 = as_operand(x1, "x1"), as_operand(x2, "x2")
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError(
            f"cdist: expected rows of one length, got shapes {list(x1.shape)} and {list(x2.shape)}"
        )
    return vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)


@numpy_keywords
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return the running sum along `dim`."""
    return dispatch(ops.cumsum, _accumulable(input, dtype), axis=axis_of(dim, input.ndim))


def cumsum_(input: Tensor, dim: int) -> Tensor:
    """Replace the elements with their running sum along `dim`."""
    return overwritten(input, cumsum(input, dim))


@numpy_keywords
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return the running product along `dim`."""
    return dispatch(ops.cumprod, _accumulable(input, dtype), axis=axis_of(dim, input.ndim))


def cumprod_(input: Tensor, dim: int) -> Tensor:
    """Replace the elements with their running product along `dim`."""
    return overwritten(input, cumprod(input.clone(), dim))


def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's diagonal."""
    if as_operand(input).ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, got shape {list(input.shape)}")
    return sum(input.diagonal())

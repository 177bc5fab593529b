"""Summaries of values that are built on sorting and counting."""

from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import Dims, axes_of, axis_of, numpy_keywords
from specnn_runtime._tensor.functions.reductions import require_elements
from specnn_runtime._tensor.functions.sorting import ValuesAndIndices, picked
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap

_INTERPOLATIONS = ("linear", "lower", "higher", "nearest", "midpoint")


class Extremes(NamedTuple):
    """The smallest and the largest values."""

    min: Tensor
    max: Tensor


@numpy_keywords
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Extremes:
    """Return the smallest and the largest value, of everything or along `dim`."""
    input, dims = as_operand(input), () if dim is None else dim
    return Extremes(input.amin(dims, keepdim), input.amax(dims, keepdim))


@numpy_keywords
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Return the value below which a share `q` lies. Several shares give a new first axis. NaN propagates."""
    return _quantile(as_operand(input), q, dim, keepdim, interpolation, skips_nan=False)


@numpy_keywords
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile(as_operand(input), q, dim, keepdim, interpolation, skips_nan=True)


def _quantile(
    input: Tensor, q: float | Tensor, dim: int | None, keepdim: bool, interpolation: str, skips_nan: bool
) -> Tensor:
    if not input.is_floating_point() or not input.numel() or interpolation not in _INTERPOLATIONS:
        raise RuntimeError(
            f"quantile: expected some floats and an interpolation in {_INTERPOLATIONS}, "
            f"got {input.dtype} {list(input.shape)} and {interpolation!r}"
        )
    shares = (
        input.new_tensor(q) if isinstance(q, int | float | np.number) else as_operand(q, "q").to(input.dtype)
    )
    if shares.ndim > 1 or not ((shares >= 0) & (shares <= 1)).all():
        raise RuntimeError(f"quantile: q must be a number or a vector from 0 to 1, got {q}")
    if dim is None or not input.ndim:
        rows = input.reshape(*[1] * (input.ndim * keepdim), -1)
    else:
        axis = axis_of(dim, input.ndim)
        rows = input.unsqueeze(-1).transpose(axis, -1)
        rows = rows if keepdim else rows.squeeze(axis)
    last, missing = rows.shape[-1] - 1, rows.isnan().sum(-1, True)
    if skips_nan:
        ranks = shares.view(-1) * (last - missing).clamp(min=0)
    else:
        ranks = (shares.view(-1) * last).masked_fill(missing > 0, last)
    if whole := {"lower": ranks.floor, "higher": ranks.ceil, "nearest": ranks.round}.get(interpolation):
        ranks = whole()
    ordered = rows.sort(-1).values
    result = ordered.gather(-1, ranks.floor().long())
    if not whole:
        above = ordered.gather(-1, ranks.ceil().long())
        result = result.lerp(above, ranks.frac() if interpolation == "linear" else 0.5)
    return result.movedim(-1, 0).contiguous() if shares.ndim else result.squeeze(-1)


@numpy_keywords
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the `median` of the elements that are not NaN."""
    input = as_operand(input)
    if dim is None:
        return nanmedian(input.reshape(-1), 0).values if input.numel() else input.new_full((), np.nan)
    require_elements("nanmedian", input, dim)
    middle = ((~input.isnan()).sum(dim, True) - 1).clamp(min=0) // 2
    return picked(input, dim, input.argsort(dim).gather(dim, middle), keepdim)


def msort(input: Tensor) -> Tensor:
    """Sort along the first axis."""
    return as_operand(input).sort(0).values


@operator(strided=True)
def combined_bits(input: Array, *, axes: tuple[int, ...], keepdim: bool) -> Array:
    bits = input.astype(np.float64 if input.dtype.kind == "f" else np.int64).view(np.uint64)
    combine: Any = np.bitwise_xor.reduce
    return np.asarray(combine(bits, axes, keepdims=keepdim), order="C")


def hash_tensor(input: Tensor, dim: Dims = (), *, keepdim: bool = False, mode: int = 0) -> Tensor:
    """Return the exclusive or of the elements' bits over `dim`, once they are widened to 64."""
    if mode != 0 or as_operand(input).is_complex():
        raise RuntimeError(f"hash_tensor: expected real numbers and mode 0, got {input.dtype} and {mode}")
    require_elements("hash_tensor", input, dim)
    return dispatch(combined_bits, input, axes=axes_of(dim, input.ndim), keepdim=keepdim)


@numpy_keywords
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the most frequent value along `dim`, the smallest of several, and where it last occurs."""
    input = as_operand(input)
    require_elements("mode", input, dim)
    if not input.ndim:
        return input.max(dim)
    ordered, order = input.movedim(dim, -1).sort(-1)
    places = wrap(np.arange(ordered.shape[-1]))
    run_starts = (places * (ordered != ordered.roll(1, -1))).cummax(-1).values
    indices = order.gather(-1, (places - run_starts).argmax(-1, True)).movedim(-1, dim).contiguous()
    values = input.gather(dim, indices)
    return ValuesAndIndices(*(t if keepdim else t.squeeze(dim) for t in (values, indices)))


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Keep the first of each run of equal values or slices, with their inverse and counts if asked for."""
    input = as_operand(input)
    source, axis = (input.reshape(-1), 0) if dim is None else (input, axis_of(dim, input.ndim))
    slices = np.moveaxis(source._read_out("unique_consecutive()"), axis, 0)
    is_first = np.ones(len(slices), bool)
    is_first[1:] = (slices[1:] != slices[:-1]).any(tuple(range(1, slices.ndim)))
    starts, inverse = np.flatnonzero(is_first), is_first.cumsum() - 1
    values = source.detach().index_select(axis, wrap(starts))
    extras = [inverse.reshape(input.shape) if dim is None else inverse] * return_inverse
    extras += [np.diff(starts, append=len(slices))] * return_counts
    return (values, *map(wrap, extras)) if extras else values

"""Summaries of values that are built on sorting and counting."""

from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._tensor.functions.operands import axis_of, numpy_keywords
from specnn_runtime._tensor.functions.reductions import require_elements
from specnn_runtime._tensor.functions.sorting import ValuesAndIndices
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
    input = as_operand(input)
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
    last = rows.shape[-1] - 1
    ranks = (shares.view(-1) * last).masked_fill(rows.isnan().any(-1, True), last)
    if whole := {"lower": ranks.floor, "higher": ranks.ceil, "nearest": ranks.round}.get(interpolation):
        ranks = whole()
    ordered = rows.sort(-1).values
    result = ordered.gather(-1, ranks.floor().long())
    if not whole:
        above = ordered.gather(-1, ranks.ceil().long())
        result = result.lerp(above, ranks.frac() if interpolation == "linear" else 0.5)
    return result.movedim(-1, 0).contiguous() if shares.ndim else result.squeeze(-1)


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

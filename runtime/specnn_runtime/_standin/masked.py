"""`torch.masked`: reductions over the elements where a mask is true."""

from typing import Any

from specnn_runtime._tensor.functions.creation import ones_like
from specnn_runtime._tensor.tensor import Tensor


def sum(
    input: Tensor, dim: Any = None, *, keepdim: bool = False, dtype: Any = None, mask: Tensor | None = None
) -> Tensor:
    kept = input if mask is None else input.masked_fill(mask.logical_not(), 0)
    return kept.sum(dim, keepdim=keepdim, dtype=dtype)


def _count(input: Tensor, dim: Any, keepdim: bool, mask: Tensor | None) -> Tensor:
    return sum(ones_like(input).long(), dim, keepdim=keepdim, mask=mask)


def mean(
    input: Tensor, dim: Any = None, *, keepdim: bool = False, dtype: Any = None, mask: Tensor | None = None
) -> Tensor:
    return sum(input, dim, keepdim=keepdim, dtype=dtype, mask=mask) / _count(input, dim, keepdim, mask)


def var(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    *,
    correction: float = 1,
    keepdim: bool = False,
    mask: Tensor | None = None,
) -> Tensor:
    deviations = input - mean(input, dim, keepdim=True, mask=mask)
    freedom = _count(input, dim, keepdim, mask) - (correction if unbiased is None else int(unbiased))
    return sum(deviations.square(), dim, keepdim=keepdim, mask=mask) / freedom.clamp(min=0)


def std(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return var(input, *args, **kwargs).sqrt()

"""Limiting the size of gradients."""

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from specnn_runtime._kernels.optimizers import BLOCK, sum_squares
from specnn_runtime._native import Array, dense, launch
from specnn_runtime._operators.large.copying import widened
from specnn_runtime._tensor import Tensor, no_grad, numpy_dtype
from specnn_runtime._tensor.dtypes import promoted


def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Return the norm of all the tensors' elements together. `foreach` makes no difference."""
    arrays, order = [tensor._array for tensor in _listed(tensors)], float(norm_type)
    with np.errstate(all="ignore"):
        norms = [_norm(array, order) for array in arrays if array.size]
        dtype = reduce(promoted, {array.real.dtype for array in arrays}) if arrays else numpy_dtype()
        total = np.array(np.linalg.norm(norms, order) if norms else 0, dtype)
    if error_if_nonfinite and not np.isfinite(total):
        raise RuntimeError(f"the total norm of order {order} is {total}, so the gradients cannot be clipped")
    return Tensor._wrap(total)


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is `total_norm` down to `max_norm`."""
    factor = float(max_norm) / (float(total_norm) + 1e-6)
    if not factor >= 1:
        for gradient in _gradients(parameters):
            gradient.mul_(factor)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`, and return the norm before."""
    parameters = _listed(parameters)
    total = get_total_norm(_gradients(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


@no_grad()
def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp every element of the gradients to `clip_value` either side of zero."""
    for gradient in _gradients(parameters):
        gradient.clamp_(-float(clip_value), float(clip_value))


def _listed(tensors: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameter.grad for parameter in _listed(parameters) if parameter.grad is not None]


def _norm(array: Array, order: float) -> float:
    array = np.abs(array) if array.dtype.kind == "c" else widened(array)
    if array.dtype.kind != "f":
        raise RuntimeError(f"get_total_norm: expected floating-point tensors, got {array.dtype}")
    if order != 2:
        return float(np.linalg.norm(array.ravel(), order))
    totals = np.empty(-(-array.size // BLOCK))
    launch(sum_squares, totals.size, dense(array).ravel(), totals, work=array.size)
    return math.sqrt(totals.sum())

"""Small functions that distributions share. Those that torch has keep its names."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from specnn_runtime._tensor import Tensor, as_operand, enable_grad, get_default_dtype
from specnn_runtime._tensor.dtypes import finfo
from specnn_runtime._tensor.functions.creation import tensor, tril_indices
from specnn_runtime._tensor.functions.sampling import randn
from specnn_runtime._tensor.functions.shapes import broadcast_tensors

euler_constant = float(np.euler_gamma)
LOG_TWO_PI = math.log(2 * math.pi)


class lazy_property(cached_property[Any]):
    """Computed on first use and kept. It records gradients even if that use does not."""

    def __init__(self, wrapped: Any) -> None:
        super().__init__(enable_grad()(wrapped))


def as_tensors(*values: Any) -> list[Tensor]:
    """Numbers become tensors, in the dtype of the first floating-point tensor among `values`."""
    given = [as_operand(value) if isinstance(value, np.ndarray) else value for value in values]
    floats = (value.dtype for value in given if isinstance(value, Tensor) and value.is_floating_point())
    dtype = next(floats, get_default_dtype())
    for value in given:
        if not isinstance(value, Tensor | int | float | np.number):
            raise ValueError(f"a distribution's parameter must be a Tensor or a number, got {value!r}")
    return [value if isinstance(value, Tensor) else tensor(value, dtype=dtype) for value in given]


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Return tensors and numbers as tensors of one shape."""
    return tuple(broadcast_tensors(*as_tensors(*values)))


def _standard_normal(shape: Sequence[int], dtype: Any, device: Any = None) -> Tensor:
    return randn(size=shape, dtype=dtype)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities one epsilon away from 0 and 1."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Log odds, or else log probabilities along the last axis, as probabilities."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of `logits_to_probs`, which stays finite."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The lower triangle, row after row."""
    rows, columns = tril_indices(mat.shape[-1], mat.shape[-1], diag)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`."""
    size = triangle_side(vec.shape[-1]) - diag
    rows, columns = tril_indices(size, size, diag)
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    matrix[..., rows, columns] = vec
    return matrix


def triangle_side(count: int) -> int:
    side = (math.isqrt(8 * count + 1) - 1) // 2
    if side * (side + 1) != 2 * count:
        raise ValueError(f"{count} values do not fill a triangle")
    return side


def softplus(value: Tensor) -> Tensor:
    return value.logaddexp(value.new_zeros(()))


def log_beta(first: Tensor, second: Tensor) -> Tensor:
    return first.lgamma() + second.lgamma() - (first + second).lgamma()


def diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(0, -2, -1)


def constant(like: Tensor, value: float) -> Tensor:
    return like.new_full(like.shape, value)


def inside_unit_interval(value: Tensor) -> Tensor:
    """The nearest numbers whose logarithm, and whose complement's, are finite."""
    limits = finfo(value.dtype)
    return value.clamp(limits.tiny, 1 - limits.eps)

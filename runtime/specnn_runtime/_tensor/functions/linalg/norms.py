"""Norms of matrices, and the functions that choose between those and the norms of vectors."""

import math
from collections.abc import Sequence

from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.linalg.matrices import as_matrices
from specnn_runtime._tensor.functions.linalg.singular import svdvals
from specnn_runtime._tensor.functions.linalg.solving import inv_ex
from specnn_runtime._tensor.functions.operands import Dims, axes_of, numpy_keywords, owning, rounded_once
from specnn_runtime._tensor.functions.reductions import vector_norm
from specnn_runtime._tensor.tensor import Tensor, as_operand

Order = float | str
_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


@numpy_keywords
@rounded_once
def matrix_norm(
    A: Tensor,
    ord: Order = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return the Frobenius norm, the nuclear norm, or the operator norm of order 1, 2 or infinity.

    A negative order takes the smallest sum or singular value in place of the largest.
    """
    A = as_matrices("linalg.matrix_norm", A if dtype is None else as_operand(A).to(dtype))
    axes = axes_of(dim, A.ndim)
    if len(axes) != 2 or ord not in _ORDERS:
        raise RuntimeError(
            f"linalg.matrix_norm: expected two dims and an ord in {_ORDERS}, got {dim} and {ord!r}"
        )
    if ord == "fro":
        return vector_norm(A, 2, axes, keepdim)
    matrices = A.movedim(axes, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(matrices)
    else:
        sizes = vector_norm(matrices, 1, -2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or (ord > 0 and not sizes.shape[-1]):
        result = sizes.sum(-1)
    else:
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    kept = [1 if axis in axes else length for axis, length in enumerate(A.shape)]
    return owning(result.view(kept)) if keepdim else result


@numpy_keywords
def linalg_norm(
    A: Tensor,
    ord: Order | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return a vector norm over one axis, a matrix norm over two, or without `ord` the 2-norm over any."""
    axes = axes_of(dim, as_operand(A).ndim)
    if ord is None or (len(axes) < 2 and ord != "nuc"):
        return norm(A, ord, dim, keepdim, dtype=dtype)
    return matrix_norm(A, ord, axes, keepdim, dtype=dtype)


def norm(
    input: Tensor,
    p: Order | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return the p-norm over `dim`, or of everything. "fro" is 2, and "nuc" sums singular values."""
    if p == "nuc":
        return matrix_norm(input, p, axes_of(dim, as_operand(input).ndim), keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', got {p!r}")
    return vector_norm(input, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype=dtype)


@rounded_once
def cond(A: Tensor, p: Order | None = None) -> Tensor:
    """Return the norm of each matrix times that of its inverse, by default in the 2-norm."""
    A = as_matrices("linalg.cond", A, square=p not in (None, 2, -2))
    if not A.numel():
        return A.real.sum((-2, -1))
    if p is None or p in (2, -2):
        values = svdvals(A)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    inverse, info = inv_ex(A)
    singular = info != 0
    product = matrix_norm(A, p) * matrix_norm(inverse.masked_fill(singular[..., None, None], 0), p)
    return product.masked_fill(singular, math.inf)

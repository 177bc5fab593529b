"""The singular value decomposition, exact and estimated."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import LinAlgError, lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.linalg.eigen import gaps, require_no_phase
from specnn_runtime._tensor.functions.linalg.matrices import (
    as_matrices,
    diagonal,
    in_c_order,
)
from specnn_runtime._tensor.functions.linalg.orthogonal import qr
from specnn_runtime._tensor.functions.operands import owning
from specnn_runtime._tensor.functions.sampling import randn
from specnn_runtime._tensor.tensor import Tensor


class SVD(NamedTuple):
    """The factors of `U @ diag(S) @ Vh`. The singular values fall."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class USV(NamedTuple):
    """The factors of `U @ diag(S) @ V.mH`."""

    U: Tensor
    S: Tensor
    V: Tensor


def finite(input: Array) -> Array:
    # LAPACK may never return from an infinity.
    if not np.isfinite(input).all():
        raise LinAlgError("linalg.svd: the matrix holds NaN or infinity")
    return input


@operator(outputs=("left", "values", "right"), strided=True)
def singular_factors(input: Array, *, full: bool) -> tuple[Array, ...]:
    return in_c_order(lapack(np.linalg.svd, finite(input), full))


@singular_factors.define_derivative
def _singular_factors(
    grad_left: Tensor | None,
    grad_values: Tensor | None,
    grad_right: Tensor | None,
    left: Tensor,
    values: Tensor,
    right: Tensor,
) -> Tensor:
    # Vectors beyond the singular values are arbitrary, and as in torch their gradient is dropped.
    count, row, column = values.shape[-1], values.unsqueeze(-2), values.unsqueeze(-1)
    left, right = left[..., :count], right[..., :count, :]
    zero = left.new_zeros(count, count)
    result = (left * (0 if grad_values is None else grad_values.unsqueeze(-2))) @ right
    if grad_left is None and grad_right is None:
        return result
    on_left = zero if grad_left is None else left.mH @ grad_left[..., :count]
    on_right = zero if grad_right is None else right @ grad_right[..., :count, :].mH
    require_no_phase("linalg.svd", on_left + on_right)
    left_turn, right_turn = on_left - on_left.mH, on_right - on_right.mH
    inner = (left_turn * row + column * right_turn) / gaps(values * values)
    if left.is_complex() and grad_left is not None and grad_right is not None:
        inner = inner + (diagonal(left_turn) / (2 * values)).diag_embed()
    result = result + left @ inner @ right
    if grad_left is not None and left.shape[-2] > count:
        result = result + ((grad_left[..., :count] - left @ on_left) / row) @ right
    if grad_right is not None and right.shape[-1] > count:
        result = result + left @ ((grad_right[..., :count, :] - on_right.mH @ right) / column)
    return result


@operator(strided=True)
def singular_values(input: Array) -> Array:
    return np.asarray(lapack(np.linalg.svdvals, finite(input)), order="C")


@singular_values.define_derivative
def _singular_values(grad: Tensor, input: Tensor) -> Tensor:
    return _singular_factors(None, grad, None, *svd(input, False))


def _require_no_driver(driver: str | None) -> None:
    if driver is not None:
        raise RuntimeError(f"linalg.svd: driver chooses among GPU methods and must be None, got {driver!r}")


def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> SVD:
    """Return the singular value decomposition. With `full_matrices`, U and Vh are square."""
    _require_no_driver(driver)
    return SVD(*dispatch(singular_factors, as_matrices("linalg.svd", A), full=bool(full_matrices)))


def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """Return the singular values, largest first."""
    _require_no_driver(driver)
    return dispatch(singular_values, as_matrices("linalg.svdvals", A))


def svd_some(input: Tensor, some: bool = True, compute_uv: bool = True) -> USV:
    """The older spelling of `linalg.svd`, which returns V and not its adjoint."""
    if compute_uv:
        left, values, right = svd(input, not some)
        return USV(left, values, owning(right.mH))
    values = svdvals(input)
    left, right = (input.new_zeros(*input.shape[:-2], side, side) for side in input.shape[-2:])
    return USV(left, values, right)


def svd_lowrank(A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None) -> USV:
    """Estimate the `q` leading singular triples of `A - M` from random projections (Halko et al., 2009)."""
    A = as_matrices("svd_lowrank", A if M is None else A - M)
    basis = qr(A @ randn(A.shape[-1], 6 if q is None else q, dtype=A.dtype, device=A.device)).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(A @ qr(A.mH @ basis).Q).Q
    left, values, right = svd_some(basis.mH @ A)
    return USV(basis @ left, values, right)


def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> USV:
    """Estimate the `q` principal directions of the rows of `A`, which are the columns of V."""
    A = as_matrices("pca_lowrank", A)
    most = min(A.shape[-2:])
    if niter < 0 or not 0 <= (q or 0) <= most:
        raise ValueError(f"pca_lowrank: expected q from 0 to {most} and niter >= 0, got {q} and {niter}")
    return svd_lowrank(A, min(6, most) if q is None else q, niter, A.mean(-2, True) if center else None)

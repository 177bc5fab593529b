"""The singular value decomposition, and what rests on it: ranks, pseudoinverses and least squares."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import LinAlgError, lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.functions.linalg.eigen import eigvalsh, gaps, require_no_phase
from specnn_runtime._tensor.functions.linalg.matrices import (
    are_vectors,
    as_matrices,
    as_right_side,
    diagonal,
    in_c_order,
)
from specnn_runtime._tensor.functions.linalg.orthogonal import qr
from specnn_runtime._tensor.functions.operands import owning, rounded_once
from specnn_runtime._tensor.functions.sampling import randn
from specnn_runtime._tensor.tensor import Tensor, as_operand

Tolerance = float | Tensor | None
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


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


class LeastSquares(NamedTuple):
    """A fit. As in torch, whatever the chosen driver would not compute is empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _finite(input: Array) -> Array:
    # LAPACK may never return from an infinity.
    if not np.isfinite(input).all():
        raise LinAlgError("linalg.svd: the matrix holds NaN or infinity")
    return input


@operator(outputs=("left", "values", "right"), strided=True)
def singular_factors(input: Array, *, full: bool) -> tuple[Array, ...]:
    return in_c_order(lapack(np.linalg.svd, _finite(input), full))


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
    return np.asarray(lapack(np.linalg.svdvals, _finite(input)), order="C")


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


def _tolerances(A: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    """Return both tolerances with a last axis of 1. An absolute one switches off the default relative one."""

    def as_tensor(value: Tolerance) -> Tensor:
        given = value if isinstance(value, Tensor) else A.new_tensor(value or 0.0, dtype=dtypes.float64)
        return given.detach().unsqueeze(-1)

    absolute = as_tensor(atol)
    if rtol is None:
        return absolute, (absolute <= 0).double() * (dtypes.finfo(A.dtype).eps * max(A.shape[-2:]))
    return absolute, as_tensor(rtol)


@operator(strided=True)
def significant(values: Array, absolute: Array, relative: Array) -> Array:
    return values > np.maximum(absolute, relative * values.max(-1, keepdims=True, initial=0))


def matrix_rank(
    A: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """Count the singular values above `atol`, and above `rtol` times the largest."""
    A = as_matrices("linalg.matrix_rank", A).detach()
    values = eigvalsh(A).abs() if hermitian else svdvals(A)
    tolerances = _tolerances(A, atol, rtol) if tol is None else _tolerances(A, tol, 0.0)
    return dispatch(significant, values, *tolerances).sum(-1)


@operator(strided=True)
def pseudoinverse(input: Array, absolute: Array, relative: Array, *, hermitian: bool) -> Array:
    def pinv(matrices: Array) -> Array:
        left, values, right = np.linalg.svd(matrices, False, hermitian=hermitian)
        inverted = np.where(significant.forward(values, absolute, relative), 1 / values, 0)
        return (right.mT.conj() * inverted[..., None, :]) @ left.mT.conj()

    return np.asarray(lapack(pinv, _finite(input)), order="C")


@pseudoinverse.define_derivative
def _pseudoinverse(grad: Tensor, input: Tensor, output: Tensor) -> Tensor:
    # Golub and Pereyra's formula, bracketed so that no product has the longer side twice.
    if input.shape[-2] < input.shape[-1]:
        return _pseudoinverse(grad.mH, input.mH, output.mH).mH
    gram, turned = output @ output.mH, grad @ output.mH
    beyond_columns = (grad.mH - input @ turned.mH) @ gram
    beyond_rows = output.mH @ (turned.mH - turned.mH @ (output @ input))
    return beyond_columns + beyond_rows - output.mH @ turned


def pinv(
    A: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """Return the pseudoinverse, taking singular values that `matrix_rank` would not count as zero."""
    A = as_matrices("linalg.pinv", A, square=hermitian)
    tolerances = [
        bound.to(A.dtype.to_real()) for bound in _tolerances(A, atol, rtol if rcond is None else rcond)
    ]
    return dispatch(pseudoinverse, A, *tolerances, hermitian=hermitian)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The older spelling of `linalg.pinv`."""
    return pinv(input, rcond)


def _require_full_rank(ranks: Array, full: int) -> None:
    if (ranks < full).any():
        raise LinAlgError("linalg.lstsq: driver 'gels' needs matrices of full rank; use 'gelsd'")


@rounded_once
def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> LeastSquares:
    """Return the shortest X that minimises the norm of `A X - B`. Every driver is done by SVD."""
    A, driver = as_matrices("linalg.lstsq", A), (driver or "gelsy").lower()
    if driver not in _DRIVERS:
        raise RuntimeError(f"linalg.lstsq: driver must be one of {_DRIVERS}, got {driver!r}")
    vectors = are_vectors(A, B)
    B = as_right_side("linalg.lstsq", A, as_operand(B).unsqueeze(-1) if vectors else B)
    if driver == "gels" or (rcond is not None and rcond < 0):
        rcond = 0.0 if driver == "gels" else dtypes.finfo(A.dtype).eps
    solution, values = pinv(A, rcond) @ B, svdvals(A.detach())
    rank = dispatch(significant, values, *_tolerances(A, None, rcond)).sum(-1)
    rows, columns = A.shape[-2:]
    if driver == "gels":
        check_values(_require_full_rank, rank, min(rows, columns))
    residuals = values.new_empty(0)
    if rows > columns and driver != "gelsy" and (driver == "gels" or (rank == columns).all()):
        misses = A @ solution - B
        residuals = (misses * misses.conj()).real.sum(-2)
    return LeastSquares(
        owning(solution.squeeze(-1)) if vectors else solution,
        residuals,
        rank.new_empty(0) if driver == "gels" else rank,
        values if driver in ("gelsd", "gelss") else values.new_empty(0),
    )

"""Ranks, pseudoinverses and least squares, all by the singular value decomposition."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import LinAlgError, lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.autocast import autocast
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.functions.linalg.eigen import eigvalsh
from specnn_runtime._tensor.functions.linalg.matrices import (
    are_vectors,
    as_matrices,
    as_right_side,
)
from specnn_runtime._tensor.functions.linalg.singular import finite, svdvals
from specnn_runtime._tensor.functions.operands import owning, rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand

Tolerance = float | Tensor | None
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


class LeastSquares(NamedTuple):
    """A fit. As in torch, whatever the chosen driver would not compute is empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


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

    return np.asarray(lapack(pinv, finite(input)), order="C")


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


@autocast("cpu", enabled=False)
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

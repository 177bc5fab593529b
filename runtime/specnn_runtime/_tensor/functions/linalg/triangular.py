"""Triangular systems, and the Cholesky factorisation."""

import bisect
from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.linalg.matrices import (
    as_matrices,
    as_right_side,
    each_alone,
    identity_like,
    require_success,
)
from specnn_runtime._tensor.functions.operands import owning, rounded_once
from specnn_runtime._tensor.tensor import Tensor

# NumPy has only a general solver, which takes cubic time. So it gets blocks of at most this side.
_BLOCK = 64


class FactorAndInfo(NamedTuple):
    """Cholesky factors, and for each 0 or the order of the first minor that is not positive definite."""

    L: Tensor
    info: Tensor


class SolutionAndCoefficient(NamedTuple):
    """The solutions, and a copy of the matrices."""

    solution: Tensor
    cloned_coefficient: Tensor


def _back_substituted(upper: Array, side: Array) -> Array:
    if upper.shape[-1] <= _BLOCK:
        return each_alone(np.linalg.solve, len, upper, side)[0]
    half = upper.shape[-1] // 2
    last = _back_substituted(upper[..., half:, half:], side[..., half:, :])
    first = _back_substituted(upper[..., :half, :half], side[..., :half, :] - upper[..., :half, half:] @ last)
    return np.concatenate([first, last], -2)


@operator(strided=True)
def triangular_solution(matrix: Array, side: Array, *, upper: bool, unit: bool) -> Array:
    # Reversing the equations and the unknowns makes a lower triangle an upper one, which needs no pivoting.
    order = slice(None, None, 1 if upper else -1)
    triangle = np.triu(matrix[..., order, order])
    if unit:
        np.einsum("...ii->...i", triangle)[...] = 1
    return np.asarray(lapack(_back_substituted, triangle, side[..., order, :])[..., order, :], order="C")


@triangular_solution.define_derivative
def _triangular_solution(
    grad: Tensor, matrix: Tensor, output: Tensor, *, upper: bool, unit: bool, needs: tuple[bool, ...]
) -> tuple[Tensor | None, Tensor]:
    by_side = dispatch(triangular_solution, matrix.mH, grad, upper=not upper, unit=unit)
    if not needs[0]:
        return None, by_side
    whole = -by_side @ output.mH
    return whole.triu(int(unit)) if upper else whole.tril(-int(unit)), by_side


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Do `solve` with one triangle of `A`. A zero on its diagonal gives NaN."""
    A = as_matrices("linalg.solve_triangular", A, square=True)
    B = as_right_side("linalg.solve_triangular", A, B, left)
    if left:
        return dispatch(triangular_solution, A, B, upper=upper, unit=unitriangular)
    return owning(dispatch(triangular_solution, A.mT, B.mT, upper=not upper, unit=unitriangular).mT)


def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> SolutionAndCoefficient:
    """The older spelling of `linalg.solve_triangular`."""
    A = as_matrices("triangular_solve", A, square=True)
    result = solve_triangular(
        A.mT if transpose else A, b, upper=upper != transpose, unitriangular=unitriangular
    )
    return SolutionAndCoefficient(result, A.expand(*result.shape[:-2], -1, -1).clone())


def _factor(matrices: Array) -> Array:
    lower = np.linalg.cholesky(matrices)
    # Some builds of LAPACK let NaN through.
    if np.isnan(lower.diagonal(0, -2, -1)).any():
        raise np.linalg.LinAlgError
    return lower


def _indefinite_minor(matrix: Array) -> int:
    def fails(order: int) -> bool:
        return bool(each_alone(_factor, len, matrix[:order, :order])[1])

    return bisect.bisect_left(range(len(matrix)), True, key=fails)


@operator(outputs=("lower", "info"), strided=True)
def cholesky_factor(input: Array) -> tuple[Array, Array]:
    return each_alone(_factor, _indefinite_minor, input)


@cholesky_factor.define_derivative
def _cholesky_factor(grad: Tensor, grad_info: None, lower: Tensor) -> Tensor:
    inner = (lower.mH @ grad).tril()
    inner = (inner + inner.tril(-1).mH) / 2
    return solve_triangular(lower, solve_triangular(lower.mH, inner, upper=True), upper=False, left=False)


def cholesky_ex(A: Tensor, *, upper: bool = False, check_errors: bool = False) -> FactorAndInfo:
    """Do `cholesky`, but give NaN for matrices that are not positive definite, and say which those are."""
    A = as_matrices("linalg.cholesky", A, square=True)
    factor, info = dispatch(cholesky_factor, A.mT if upper else A)
    if check_errors:
        require_success("linalg.cholesky", info, "not positive-definite")
    return FactorAndInfo(owning(factor.mT) if upper else factor, info)


def cholesky(A: Tensor, upper: bool = False) -> Tensor:
    """Return the lower triangle L with `A = L @ L.mH`, or with `upper`, its adjoint."""
    return cholesky_ex(A, upper=upper, check_errors=True).L


@operator(strided=True)
def cholesky_solution(lower: Array, side: Array) -> Array:
    halfway = triangular_solution.forward(lower, side, upper=False, unit=False)
    return triangular_solution.forward(lower.mT.conj(), halfway, upper=True, unit=False)


@cholesky_solution.define_derivative
def _cholesky_solution(
    grad: Tensor, lower: Tensor, output: Tensor, *, needs: tuple[bool, ...]
) -> tuple[Tensor | None, Tensor]:
    by_side = dispatch(cholesky_solution, lower, grad)
    if not needs[0]:
        return None, by_side
    # As in torch, this is the gradient through `lower @ lower.mH`, so it fills both triangles.
    outer = by_side @ output.mH
    return -(outer + outer.mH) @ lower, by_side


@rounded_once
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Return the X of `A X = input`, where `input2` is the Cholesky factor of A."""
    factor = as_matrices("cholesky_solve", input2, square=True)
    side = as_right_side("cholesky_solve", factor, input)
    return dispatch(cholesky_solution, factor.mH if upper else factor, side)


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input`."""
    factor = as_matrices("cholesky_inverse", input, square=True)
    return cholesky_solve(identity_like(factor), factor, upper)

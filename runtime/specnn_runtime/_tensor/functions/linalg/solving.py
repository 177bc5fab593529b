"""Inverses, determinants, and square systems of equations."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.linalg.matrices import (
    are_vectors,
    as_matrices,
    as_right_side,
    each_alone,
    identity_like,
    require_success,
    scaled,
)
from specnn_runtime._tensor.functions.operands import owning, rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand


class InverseAndInfo(NamedTuple):
    """Inverses, and for each 0 or the order from which the matrix is singular."""

    inverse: Tensor
    info: Tensor


class ResultAndInfo(NamedTuple):
    """Solutions, and for each matrix 0 or the order from which it is singular."""

    result: Tensor
    info: Tensor


class SignAndLogarithm(NamedTuple):
    """A determinant, as `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


def _dependent_column(matrix: Array) -> int:
    """Return the first column, counting from 1, that those before it span."""

    def is_deficient(count: int) -> bool:
        columns = matrix[:, :count]
        return not np.isfinite(columns).all() or bool(np.linalg.matrix_rank(columns) < count)

    return bisect.bisect_left(range(len(matrix)), True, key=is_deficient)


@operator(outputs=("output", "info"), strided=True)
def inverse(input: Array) -> tuple[Array, Array]:
    return each_alone(np.linalg.inv, _dependent_column, input)


@inverse.define_derivative
def _inverse(grad: Tensor, grad_info: None, output: Tensor) -> Tensor:
    return -output.mH @ grad @ output.mH


def inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    """Return the inverses, which are NaN for singular matrices, and which those are."""
    result = InverseAndInfo(*dispatch(inverse, as_matrices("linalg.inv", A, square=True)))
    if check_errors:
        require_success("linalg.inv", result.info)
    return result


def inv(A: Tensor) -> Tensor:
    """Return the inverse of each matrix."""
    return inv_ex(A, check_errors=True).inverse


@operator(outputs=("output", "info"), strided=True)
def solution(matrix: Array, side: Array) -> tuple[Array, Array]:
    return each_alone(np.linalg.solve, _dependent_column, matrix, side)


@solution.define_derivative
def _solution(
    grad: Tensor, grad_info: None, matrix: Tensor, output: Tensor, *, needs: tuple[bool, ...]
) -> tuple[Tensor | None, Tensor]:
    by_side = dispatch(solution, matrix.mH, grad)[0]
    return -by_side @ output.mH if needs[0] else None, by_side


def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> ResultAndInfo:
    """Do `solve`, but give NaN for singular matrices, and say which those are."""
    A = as_matrices("linalg.solve", A, square=True)
    vectors = are_vectors(A, B)
    if vectors and not left:
        raise RuntimeError("linalg.solve: with left=False, B must hold matrices; use B.unsqueeze(-2)")
    B = as_right_side("linalg.solve", A, as_operand(B).unsqueeze(-1) if vectors else B, left)
    result, info = dispatch(solution, A, B) if left else dispatch(solution, A.mT, B.mT)
    if check_errors:
        require_success("linalg.solve", info)
    return ResultAndInfo(owning(result.squeeze(-1) if vectors else result if left else result.mT), info)


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Return the X of `A X = B`, or unless `left`, of `X A = B`. B may hold vectors."""
    return solve_ex(A, B, left=left, check_errors=True).result


@operator(strided=True)
def determinant(input: Array) -> Array:
    return lapack(np.linalg.det, input)


@determinant.define_derivative
def _determinant(grad: Tensor, input: Tensor) -> Tensor:
    return scaled(grad, dispatch(adjugate, input).mH)


@operator(strided=True)
def adjugate(input: Array) -> Array:
    """The determinant times the inverse, which a singular matrix has too."""
    inverses, info = inverse.forward(input)
    output: Array = lapack(np.linalg.det, input)[..., None, None] * inverses
    if info.any():
        left, values, right = lapack(np.linalg.svd, input[info != 0])
        others = np.where(np.eye(values.shape[-1], dtype=bool), 1, values[..., None, :]).prod(-1)
        turn = np.linalg.det(left @ right)[..., None, None]
        output[info != 0] = turn * (right.mT.conj() * others[..., None, :]) @ left.mT.conj()
    return output


@adjugate.define_derivative
def _adjugate(grad: Tensor, input: Tensor, output: Tensor) -> Tensor:
    inverses, info = dispatch(inverse, input)
    require_success("the second derivative of linalg.det", info)
    return scaled((grad * output.conj()).sum((-2, -1)), inverses.mH) - output.mH @ grad @ inverses.mH


def det(A: Tensor) -> Tensor:
    """Return the determinant of each matrix."""
    return dispatch(determinant, as_matrices("linalg.det", A, square=True))


@operator(outputs=("sign", "logarithm"), strided=True)
def log_determinant(input: Array) -> tuple[Array, Array]:
    sign, logarithm = lapack(np.linalg.slogdet, input)
    return np.asarray(sign), np.asarray(logarithm)


@log_determinant.define_derivative
def _log_determinant(
    grad_sign: Tensor | None, grad_logarithm: Tensor | None, input: Tensor, sign: Tensor
) -> Tensor:
    weight = sign.new_zeros(()) if grad_logarithm is None else grad_logarithm
    if grad_sign is not None and sign.is_complex():
        weight = weight + 1j * (grad_sign * sign.conj()).imag
    return scaled(weight, inv_ex(input).inverse.mH)


def slogdet(A: Tensor) -> SignAndLogarithm:
    """Return the sign of each determinant, and the logarithm of its magnitude."""
    return SignAndLogarithm(*dispatch(log_determinant, as_matrices("linalg.slogdet", A, square=True)))


def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of each determinant, which is NaN for a negative one."""
    sign, logarithm = slogdet(input)
    return sign.log() + logarithm if sign.is_complex() else logarithm.masked_fill(sign < 0, math.nan)


@rounded_once
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Multiply each matrix by itself `n` times, or its inverse if `n` is negative."""
    factor = as_operand(input)
    if factor.ndim < 2 or factor.shape[-1] != factor.shape[-2]:
        raise RuntimeError(f"linalg.matrix_power: expected square matrices, got shape {list(factor.shape)}")
    if n == 0:
        return factor.clone().copy_(identity_like(factor))
    result = factor = inv(factor) if n < 0 else factor.clone()
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ factor if bit == "1" else result @ result
    return result


def _as_square(name: str, tensor: Tensor, split: int) -> Tensor:
    rows, columns = math.prod(tensor.shape[:split]), math.prod(tensor.shape[split:])
    if rows != columns:
        raise RuntimeError(f"{name}: shape {list(tensor.shape)} is no square matrix when cut at axis {split}")
    return tensor.reshape(rows, columns)


def tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    """Return the inverse of `A` under `tensordot` over `ind` axes."""
    if ind <= 0:
        raise RuntimeError(f"linalg.tensorinv: ind must be positive, got {ind}")
    return inv(_as_square("linalg.tensorinv", as_operand(A), ind)).reshape(A.shape[ind:] + A.shape[:ind])


def tensorsolve(A: Tensor, B: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """Return the X of `tensordot(A, X, X.ndim) = B`, after moving the axes `dims` of `A` to its end."""
    A, B = as_operand(A), as_operand(B, "B")
    if dims:
        A = A.movedim(dims, [*range(-len(dims), 0)])
    return solve(_as_square("linalg.tensorsolve", A, B.ndim), B.reshape(-1)).reshape(A.shape[B.ndim :])

"""The LU and LDL factorisations, whose factors and pivots only SciPy hands out."""

from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.optional import scipy_module
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.creation import eye
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.linalg.matrices import (
    as_matrices,
    as_right_side,
    identity_like,
    refuse_gradient,
    require_success,
)
from specnn_runtime._tensor.functions.linalg.triangular import solve_triangular
from specnn_runtime._tensor.functions.operands import owning, rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand


class PackedLU(NamedTuple):
    """Both triangles in one matrix, and the row that each row was swapped with, counting from 1."""

    LU: Tensor
    pivots: Tensor


class PackedLUAndInfo(NamedTuple):
    """A `PackedLU`, and for each matrix 0 or the order of its first zero pivot."""

    LU: Tensor
    pivots: Tensor
    info: Tensor


class PLU(NamedTuple):
    """A permutation, a lower triangle with ones on its diagonal, and an upper triangle."""

    P: Tensor
    L: Tensor
    U: Tensor


class PackedLDL(NamedTuple):
    """The factors and pivots of a symmetric or Hermitian matrix, as LAPACK packs them."""

    LD: Tensor
    pivots: Tensor


class PackedLDLAndInfo(NamedTuple):
    """A `PackedLDL`, and for each matrix 0 or the order of its first zero pivot."""

    LD: Tensor
    pivots: Tensor
    info: Tensor


def _routine(function: str, name: str, matrices: Array) -> Any:
    return scipy_module("linalg", function).get_lapack_funcs(name, (matrices,))


def _factored(routine: Any, input: Array, **options: Any) -> tuple[Array, Array, Array]:
    batch = input.shape[:-2]
    packed, info = np.empty(input.shape, input.dtype), np.zeros(batch, np.int32)
    pivots = np.empty((*batch, min(input.shape[-2:])), np.int32)
    for place in np.ndindex(batch) if input.size else ():
        packed[place], pivots[place], info[place] = lapack(routine, input[place], **options)
    return packed, pivots, info


@operator(outputs=("packed", "pivots", "info"), strided=True)
def lu_factors(input: Array) -> tuple[Array, Array, Array]:
    packed, pivots, info = _factored(_routine("linalg.lu_factor", "getrf", input), input)
    return packed, pivots + 1, info


@operator(strided=True)
def pivoted_rows(pivots: Array, *, count: int) -> Array:
    """For each row of `L @ U`, the row of the matrix that it is."""
    if pivots.dtype != np.int32 or not 1 <= pivots.min(initial=1) <= pivots.max(initial=1) <= max(count, 1):
        raise RuntimeError(f"pivots must be int32 from 1 to {count}, as linalg.lu_factor returns them")
    rows = np.tile(np.arange(count), (*pivots.shape[:-1], 1))
    for step in range(pivots.shape[-1]):
        other = pivots[..., step : step + 1] - 1
        swapped = np.take_along_axis(rows, other, -1)
        np.put_along_axis(rows, other, rows[..., step : step + 1].copy(), -1)
        rows[..., step : step + 1] = swapped
    return rows


def _row_order(name: str, packed: Tensor, pivots: Tensor) -> Tensor:
    expected = [*packed.shape[:-2], min(packed.shape[-2:])]
    if list(as_operand(pivots, "pivots").shape) != expected:
        raise RuntimeError(f"{name}: expected pivots of shape {expected}, got {list(pivots.shape)}")
    return dispatch(pivoted_rows, pivots, count=packed.shape[-2])


def _taken(matrices: Tensor, rows: Tensor) -> Tensor:
    batch = np.broadcast_shapes(matrices.shape[:-2], rows.shape[:-1])
    shape = (*batch, *matrices.shape[-2:])
    return matrices.expand(shape).gather(-2, rows.unsqueeze(-1).expand(shape))


@lu_factors.define_derivative
def _lu_factors(grad: Tensor, grad_pivots: None, grad_info: None, packed: Tensor, pivots: Tensor) -> Tensor:
    side = min(packed.shape[-2:])
    square = packed[..., :side, :side]

    def through_lower(values: Tensor) -> Tensor:
        return solve_triangular(square.mH, values, upper=True, unitriangular=True)

    def through_upper(values: Tensor) -> Tensor:
        return solve_triangular(square.mH, values, upper=False, left=False)

    # What lies beside or below the leading square is a triangular solve with that square's factors.
    beside, below = through_lower(grad[..., :side, side:]), through_upper(grad[..., side:, :side])
    by_lower = grad[..., :side, :side] - beside @ packed[..., :side, side:].mH
    by_upper = grad[..., :side, :side] - packed[..., side:, :side].mH @ below
    lower = square.tril(-1) + identity_like(square)
    inner = through_lower(
        through_upper((lower.mH @ by_lower).tril(-1) + (by_upper @ square.triu().mH).triu())
    )
    whole = cat([inner, beside], -1) if packed.shape[-1] > side else cat([inner, below], -2)
    return _taken(whole, _row_order("linalg.lu_factor", packed, pivots).argsort())


def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> PackedLUAndInfo:
    """Do `lu_factor`, but accept singular matrices, and say which those are."""
    if not pivot:
        raise RuntimeError("linalg.lu_factor: pivot=False is not implemented")
    result = PackedLUAndInfo(*dispatch(lu_factors, as_matrices("linalg.lu_factor", A)))
    if check_errors:
        require_success("linalg.lu_factor", result.info)
    return result


def lu_factor(A: Tensor, *, pivot: bool = True) -> PackedLU:
    """Return the LU factorisation with row swaps, packed for `lu_solve`."""
    return PackedLU(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


def packed_lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """The older spelling of `linalg.lu_factor`."""
    return lu_factor_ex(A, pivot=pivot)[: 2 + get_infos]


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> PLU:
    """Unpack what `linalg.lu_factor` returns. What is not asked for is empty."""
    packed = as_matrices("lu_unpack", LU_data)
    rows, side = packed.shape[-2], min(packed.shape[-2:])
    permutation, lower, upper = (packed.new_empty(0) for _ in range(3))
    if unpack_pivots:
        identity = eye(rows, dtype=packed.dtype, device=packed.device)
        permutation = identity[_row_order("lu_unpack", packed, LU_pivots).argsort()]
    if unpack_data:
        lower = packed[..., :side].tril(-1) + identity_like(packed[..., :side])
        upper = packed[..., :side, :].triu()
    return PLU(permutation, lower, upper)


def lu(A: Tensor, *, pivot: bool = True) -> PLU:
    """Return the factors of `A = P @ L @ U`."""
    return lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2])


@rounded_once
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    """Do `solve` with the matrix, or its adjoint, that `lu_factor` made `LU` and `pivots` of."""
    LU = as_matrices("linalg.lu_solve", LU, square=True)
    B = as_right_side("linalg.lu_solve", LU, B, left)
    if not left:
        return owning(lu_solve(LU, pivots, B.mH, adjoint=not adjoint).mH)
    rows = _row_order("linalg.lu_solve", LU, pivots)
    if adjoint:
        halfway = solve_triangular(LU.mH, B, upper=False)
        return _taken(solve_triangular(LU.mH, halfway, upper=True, unitriangular=True), rows.argsort())
    halfway = solve_triangular(LU, _taken(B, rows), upper=False, unitriangular=True)
    return solve_triangular(LU, halfway, upper=True)


def packed_lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """The older spelling of `linalg.lu_solve`."""
    return lu_solve(LU_data, LU_pivots, b)


def _symmetry(matrices: Array, hermitian: bool) -> str:
    return "he" if hermitian and matrices.dtype.kind == "c" else "sy"


@operator(outputs=("packed", "pivots", "info"), strided=True)
def ldl_factors(input: Array, *, hermitian: bool) -> tuple[Array, Array, Array]:
    routine = _routine("linalg.ldl_factor", f"{_symmetry(input, hermitian)}trf", input)
    return _factored(routine, np.tril(input), lower=True)


@operator(strided=True)
def ldl_solution(packed: Array, pivots: Array, side: Array, *, hermitian: bool) -> Array:
    # LAPACK follows the pivots without looking. Negative ones come in pairs.
    paired = pivots < 0
    unpaired = (paired.cumsum(-1) % 2 == 1) & np.append(~paired[..., 1:], np.ones_like(paired[..., :1]), -1)
    if ((pivots == 0) | (abs(pivots) > packed.shape[-1]) | unpaired).any():
        raise RuntimeError("linalg.ldl_solve: pivots must be as linalg.ldl_factor returns them")
    routine = _routine("linalg.ldl_solve", f"{_symmetry(packed, hermitian)}trs", packed)
    batch = np.broadcast_shapes(packed.shape[:-2], side.shape[:-2])
    output = np.array(np.broadcast_to(side, batch + side.shape[-2:]), order="C")
    packed = np.broadcast_to(packed, batch + packed.shape[-2:])
    pivots = np.broadcast_to(pivots, packed.shape[:-1])
    for place in np.ndindex(batch) if output.size else ():
        output[place] = lapack(routine, packed[place], pivots[place], output[place], lower=True)[0]
    return output


refuse_gradient(ldl_factors, "use linalg.lu_factor")
refuse_gradient(ldl_solution, "use linalg.solve")


def ldl_factor_ex(A: Tensor, *, hermitian: bool = False, check_errors: bool = False) -> PackedLDLAndInfo:
    """Do `ldl_factor`, but accept singular matrices, and say which those are."""
    A = as_matrices("linalg.ldl_factor", A, square=True)
    result = PackedLDLAndInfo(*dispatch(ldl_factors, A, hermitian=hermitian))
    if check_errors:
        require_success("linalg.ldl_factor", result.info)
    return result


def ldl_factor(A: Tensor, *, hermitian: bool = False) -> PackedLDL:
    """Factorise symmetric or Hermitian matrices, which may be indefinite, for `ldl_solve`."""
    return PackedLDL(*ldl_factor_ex(A, hermitian=hermitian, check_errors=True)[:2])


def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """Do `solve` with the matrix that `ldl_factor` made `LD` and `pivots` of."""
    LD = as_matrices("linalg.ldl_solve", LD, square=True)
    if as_operand(pivots, "pivots").shape != LD.shape[:-1]:
        raise RuntimeError(
            f"linalg.ldl_solve: expected pivots of shape {list(LD.shape[:-1])}, got {list(pivots.shape)}"
        )
    return dispatch(ldl_solution, LD, pivots, as_right_side("linalg.ldl_solve", LD, B), hermitian=hermitian)

"""The QR factorisation, and products of Householder reflections."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.autocast import autocast
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.creation import zeros_like
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.linalg.matrices import (
    as_matrices,
    diagonal,
    identity_like,
    in_c_order,
    refuse_gradient,
)
from specnn_runtime._tensor.functions.linalg.triangular import solve_triangular
from specnn_runtime._tensor.functions.operands import rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand


class QR(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


class Reflections(NamedTuple):
    """R with the Householder vectors below it, and their scales."""

    a: Tensor
    tau: Tensor


@operator(outputs=("basis", "upper"), strided=True)
def qr_factors(input: Array, *, complete: bool) -> tuple[Array, ...]:
    return in_c_order(lapack(np.linalg.qr, input, "complete" if complete else "reduced"))


@qr_factors.define_derivative
def _qr_factors(grad_basis: Tensor | None, grad_upper: Tensor | None, basis: Tensor, upper: Tensor) -> Tensor:
    side = upper.shape[-2]
    if side > upper.shape[-1]:
        raise RuntimeError("linalg.qr: mode 'complete' has no gradient for tall matrices; use 'reduced'")
    grad_upper = zeros_like(upper) if grad_upper is None else grad_upper
    square, beside, grad_beside = upper[..., :side], upper[..., side:], grad_upper[..., side:]
    # The columns beside the leading square of R are those of the input times `basis.mH`.
    by_basis = basis @ (beside @ grad_beside.mH)
    by_basis = by_basis if grad_basis is None else by_basis + grad_basis
    inner = grad_upper[..., :side] @ square.mH - basis.mH @ by_basis
    inner = inner.triu(1) + inner.triu(1).mH + diagonal(inner).real.diag_embed()
    leading = solve_triangular(square.mH, by_basis + basis @ inner, upper=False, left=False)
    return cat([leading, basis @ grad_beside], -1)


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Return the factors of `A = Q @ R`. Q is square in mode "complete", and empty in mode "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', got {mode!r}")
    basis, upper = dispatch(qr_factors, as_matrices("linalg.qr", A), complete=mode == "complete")
    return QR(basis.new_empty(0) if mode == "r" else basis, upper)


def qr_some(input: Tensor, some: bool = True) -> QR:
    """The older spelling of `linalg.qr`."""
    return qr(input, "reduced" if some else "complete")


@operator(outputs=("packed", "scales"), strided=True)
def householder_factors(input: Array) -> tuple[Array, ...]:
    packed, scales = lapack(np.linalg.qr, input, "raw")
    return in_c_order((packed.mT, scales))


refuse_gradient(householder_factors, "use linalg.qr")


def geqrf(input: Tensor) -> Reflections:
    """Return the QR factorisation as LAPACK packs it, for `linalg.householder_product` and `ormqr`."""
    return Reflections(*dispatch(householder_factors, as_matrices("geqrf", input)))


def _reflected(name: str, packed: Tensor, scales: Tensor, other: Tensor, adjoint: bool) -> Tensor:
    """Multiply `other` from the left by the product of the reflections, or by its adjoint."""
    scales = as_operand(scales, "tau")
    if not scales.ndim or scales.shape[:-1] != packed.shape[:-2] or scales.shape[-1] > min(packed.shape[-2:]):
        raise RuntimeError(
            f"{name}: tau of shape {list(scales.shape)} does not fit vectors of shape {list(packed.shape)}"
        )
    count = scales.shape[-1]
    vectors = packed[..., :count].tril(-1) + identity_like(packed[..., :count])
    # The product is `I - V T V.mH`, where T is upper triangular and solves this system.
    coupling = scales.unsqueeze(-1) * (vectors.mH @ vectors)
    triangle = solve_triangular(coupling, scales.diag_embed(), upper=True, unitriangular=True)
    return other - vectors @ ((triangle.mH if adjoint else triangle) @ (vectors.mH @ other))


@autocast("cpu", enabled=False)
@rounded_once
def householder_product(A: Tensor, tau: Tensor) -> Tensor:
    """Return the first columns of the product of the reflections below the diagonal of `A`."""
    A = as_matrices("linalg.householder_product", A)
    if A.shape[-2] < A.shape[-1]:
        raise RuntimeError(f"linalg.householder_product: A must not be wide, got shape {list(A.shape)}")
    return _reflected("linalg.householder_product", A, tau, identity_like(A), False)


@autocast("cpu", enabled=False)
@rounded_once
def ormqr(input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """Multiply `other` by the Q that `geqrf` packed, or by its adjoint."""
    input, other = as_matrices("ormqr", input), as_matrices("ormqr", other)
    if left:
        return _reflected("ormqr", input, tau, other, transpose)
    return _reflected("ormqr", input, tau, other.mH, not transpose).mH.contiguous()

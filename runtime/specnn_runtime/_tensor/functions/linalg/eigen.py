"""Eigenvalues and eigenvectors."""

from typing import NamedTuple

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.functions.linalg.matrices import as_matrices, diagonal, identity_like, in_c_order
from specnn_runtime._tensor.functions.linalg.solving import solve
from specnn_runtime._tensor.tensor import Tensor


class Eigenpairs(NamedTuple):
    """Eigenvalues, and eigenvectors of length 1 as columns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def gaps(values: Tensor) -> Tensor:
    """Return `values[j] - values[i]` at `[i, j]`, but 1 on the diagonal."""
    differences = values.unsqueeze(-2) - values.unsqueeze(-1)
    return differences + identity_like(differences)


def _raise_if_turning(turns: Array, name: str) -> None:
    if (abs(turns.imag) > 1e-2).any():
        raise RuntimeError(
            f"{name}: complex vectors are defined only up to a phase, and the loss depends on that phase"
        )


def require_no_phase(name: str, projected: Tensor) -> None:
    """Raise if a gradient, projected on the vectors that it is for, would turn them in the complex plane."""
    if projected.is_complex():
        check_values(_raise_if_turning, diagonal(projected), name)


@operator(outputs=("values", "vectors"), strided=True)
def hermitian_eigenpairs(input: Array, *, triangle: str) -> tuple[Array, ...]:
    return in_c_order(lapack(np.linalg.eigh, input, triangle))


@hermitian_eigenpairs.define_derivative
def _hermitian_eigenpairs(
    grad_values: Tensor | None, grad_vectors: Tensor | None, values: Tensor, vectors: Tensor
) -> Tensor:
    result = vectors.new_zeros(()) if grad_values is None else vectors * grad_values.unsqueeze(-2)
    if grad_vectors is not None:
        projected = vectors.mH @ grad_vectors
        require_no_phase("linalg.eigh", projected)
        turn = (projected - projected.mH) / (2 * gaps(values))
        result = result + vectors @ (turn.triu(1) + turn.tril(-1))
    return result @ vectors.mH


@operator(strided=True)
def hermitian_eigenvalues(input: Array, *, triangle: str) -> Array:
    return np.asarray(lapack(np.linalg.eigvalsh, input, triangle), order="C")


@hermitian_eigenvalues.define_derivative
def _hermitian_eigenvalues(grad: Tensor, input: Tensor, *, triangle: str) -> Tensor:
    return _hermitian_eigenpairs(grad, None, *eigh(input, triangle))


def _triangle(name: str, letter: str) -> str:
    if letter not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{name}: UPLO must be 'L' or 'U', got {letter!r}")
    return letter.upper()


def eigh(A: Tensor, UPLO: str = "L") -> Eigenpairs:
    """Decompose symmetric or Hermitian matrices, reading one triangle. The eigenvalues rise."""
    A = as_matrices("linalg.eigh", A, square=True)
    return Eigenpairs(*dispatch(hermitian_eigenpairs, A, triangle=_triangle("linalg.eigh", UPLO)))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """Return the eigenvalues of `eigh`."""
    A = as_matrices("linalg.eigvalsh", A, square=True)
    return dispatch(hermitian_eigenvalues, A, triangle=_triangle("linalg.eigvalsh", UPLO))


def _as_complex(array: Array) -> Array:
    return np.asarray(array, np.promote_types(array.dtype, np.complex64), order="C")


@operator(outputs=("values", "vectors"), strided=True)
def eigenpairs(input: Array) -> tuple[Array, ...]:
    return tuple(map(_as_complex, lapack(np.linalg.eig, input)))


@eigenpairs.define_derivative
def _eigenpairs(
    grad_values: Tensor | None, grad_vectors: Tensor | None, values: Tensor, vectors: Tensor
) -> Tensor:
    inner = vectors.new_zeros(()) if grad_values is None else grad_values.diag_embed()
    if grad_vectors is not None:
        projected = vectors.mH @ grad_vectors
        require_no_phase("linalg.eig", projected)
        # The vectors keep their length, so the part of the gradient along each is dropped.
        projected = projected - vectors.mH @ (vectors * diagonal(projected).real.unsqueeze(-2))
        turn = projected / gaps(values).conj()
        inner = inner + turn.triu(1) + turn.tril(-1)
    return solve(vectors.mH, inner @ vectors.mH)


@operator(strided=True)
def eigenvalues(input: Array) -> Array:
    return _as_complex(lapack(np.linalg.eigvals, input))


def eig(A: Tensor) -> Eigenpairs:
    """Decompose square matrices. The results are complex, and in no set order."""
    return Eigenpairs(*dispatch(eigenpairs, as_matrices("linalg.eig", A, square=True)))


def eigvals(A: Tensor) -> Tensor:
    """Return the eigenvalues of `eig`."""
    A = as_matrices("linalg.eigvals", A, square=True)
    # The gradient needs the vectors, and a second run might find them in another order.
    return eig(A).eigenvalues if A.requires_grad else dispatch(eigenvalues, A)

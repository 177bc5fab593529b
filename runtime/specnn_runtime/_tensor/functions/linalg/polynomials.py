"""The exponential of a matrix, and matrices of powers."""

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import lapack
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.optional import scipy_module
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.creation import zeros_like
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.linalg.matrices import as_matrices
from specnn_runtime._tensor.functions.operands import rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand


@operator(strided=True)
def exponential(input: Array) -> Array:
    return np.asarray(lapack(scipy_module("linalg", "matrix_exp").expm, input), input.dtype, order="C")


@exponential.define_derivative
def _exponential(grad: Tensor, input: Tensor) -> Tensor:
    # The exponential of [[A, E], [0, A]] has the derivative along E in its corner.
    side, adjoint = input.shape[-1], input.mH
    blocks = cat([cat([adjoint, grad], -1), cat([zeros_like(adjoint), adjoint], -1)], -2)
    return dispatch(exponential, blocks)[..., :side, side:]


def matrix_exp(input: Tensor) -> Tensor:
    """Return the exponential of each matrix."""
    return dispatch(exponential, as_matrices("matrix_exp", input, square=True))


@rounded_once
def linalg_vander(x: Tensor, N: int | None = None) -> Tensor:
    """Return the first `N` powers of each element, from the 0th up, along a new last axis."""
    x = as_operand(x) if as_operand(x).ndim else as_operand(x).view(1)
    count = x.shape[-1] if N is None else N
    if count < 0:
        raise RuntimeError(f"vander: N must not be negative, got {N}")
    factors = cat(
        [x.new_ones(*x.shape, min(count, 1)), x.unsqueeze(-1).expand(*x.shape, max(count - 1, 0))], -1
    )
    return factors.cumprod(-1)


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return the Vandermonde matrix of a vector, by default with the highest power first."""
    if as_operand(x).ndim != 1:
        raise RuntimeError(f"vander: expected a vector, got shape {list(x.shape)}")
    return linalg_vander(x, N) if increasing else linalg_vander(x, N).flip(-1)

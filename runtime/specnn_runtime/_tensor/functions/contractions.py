"""Products that are spelled with `matmul` and broadcasting."""

import functools
from collections.abc import Sequence

from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.operands import Number, overwritten, owning, rounded_once
from specnn_runtime._tensor.functions.products import blended, bmm, dot, outer, tensordot
from specnn_runtime._tensor.tensor import Tensor, as_operand


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return the dot product of two vectors, conjugating the first."""
    return dot(as_operand(input).conj(), other)


@rounded_once
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """Return the dot products of the vectors along `dim`, conjugating those of `x`."""
    return (as_operand(x).conj() * y).sum(dim)


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last axis of both tensors, for all pairs of their other positions."""
    input, other = as_operand(input), as_operand(other, "other")
    if not input.ndim or not other.ndim:
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(f"inner: the last axes of {list(input.shape)} and {list(other.shape)} differ")
    return tensordot(input, other, ([-1], [-1]))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
    input, other = as_operand(input), as_operand(other, "other")
    ndim = max(input.ndim, other.ndim)
    coarse, fine = ((1,) * (ndim - tensor.ndim) + tensor.shape for tensor in (input, other))
    blocks = input.reshape([n for length in coarse for n in (length, 1)])
    product = blocks * other.reshape([n for length in fine for n in (1, length)])
    return owning(product.reshape([many * length for many, length in zip(coarse, fine, strict=True)]))


@rounded_once
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * outer(vec1, vec2)`."""
    product = outer(vec1, vec2)
    input = as_operand(input).expand(product.shape)
    if input.dtype is product.dtype is dtypes.bool:
        alpha, beta = bool(alpha), bool(beta)
    # With beta 0 the input is not read, so its NaNs do not spread.
    kept = input.new_zeros(input.shape) if beta == 0 else input if beta == 1 else input * beta
    return kept + (product if alpha == 1 else product * alpha)


def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Do `addr` in place."""
    return overwritten(input, addr(input, vec1, vec2, beta=beta, alpha=alpha))


@rounded_once
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input` plus `alpha` times the sum of the products of two batches of matrices."""
    products = bmm(batch1, batch2)
    return blended("addbmm", input, products.sum(0, dtype=products.dtype), beta, alpha)


def addbmm_(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Do `addbmm` in place."""
    return overwritten(input, addbmm(input, batch1, batch2, beta=beta, alpha=alpha))


@rounded_once
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. The first and the last may be vectors."""
    chain = [as_operand(tensor, "each of tensors") for tensor in tensors]
    ends_fit = len(chain) > 1 and {chain[0].ndim, chain[-1].ndim} <= {1, 2}
    if not ends_fit or any(matrix.ndim != 2 for matrix in chain[1:-1]):
        shapes = [list(tensor.shape) for tensor in chain]
        raise RuntimeError(f"linalg.multi_dot: expected two or more matrices, got shapes {shapes}")
    sides = [chain[0].shape[0] if chain[0].ndim == 2 else 1, *(matrix.shape[0] for matrix in chain[1:])]
    sides.append(chain[-1].shape[1] if chain[-1].ndim == 2 else 1)

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the multiplications that `chain[start:stop]` needs, and where to cut it for that."""
        costs = (
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + sides[start] * sides[cut] * sides[stop], cut)
            for cut in range(start + 1, stop)
        )
        return min(costs, default=(0, stop))

    def product(start: int, stop: int) -> Tensor:
        cut = cheapest(start, stop)[1]
        return chain[start] if cut == stop else product(start, cut) @ product(cut, stop)

    return product(0, len(chain))


def chain_matmul(*matrices: Tensor) -> Tensor:
    """The older spelling of `linalg.multi_dot`."""
    return as_operand(matrices[0]).clone() if len(matrices) == 1 else multi_dot(matrices)

"""What the factorisations share: checks of their arguments, and small pieces of their derivatives."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.blas import LinAlgError, lapack
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._tensor.dispatching import check_values
from specnn_runtime._tensor.functions.creation import eye
from specnn_runtime._tensor.tensor import Tensor, as_operand


def as_matrices(name: str, value: Tensor, *, square: bool = False) -> Tensor:
    """Return `value`, which must be a batch of floating-point or complex matrices."""
    tensor = as_operand(value, f"{name}: the matrix")
    if tensor.ndim < 2 or (square and tensor.shape[-1] != tensor.shape[-2]):
        raise RuntimeError(f"{name}: expected {'square ' * square}matrices, got shape {list(tensor.shape)}")
    if not is_inexact(tensor._array.dtype):
        raise RuntimeError(f"{name}: expected floating-point or complex matrices, got {tensor.dtype}")
    return tensor


def as_right_side(name: str, matrices: Tensor, value: Tensor, left: bool = True) -> Tensor:
    """Return `value` as the B of `A X = B`, or unless `left`, of `X A = B`."""
    side = as_matrices(name, value)
    if side.dtype is not matrices.dtype:
        raise RuntimeError(f"{name}: expected one dtype, got {matrices.dtype} and {side.dtype}")
    batches = zip(matrices.shape[-3::-1], side.shape[-3::-1], strict=False)
    axis = -2 if left else -1
    if side.shape[axis] != matrices.shape[axis] or any(
        1 not in pair and len({*pair}) > 1 for pair in batches
    ):
        raise RuntimeError(
            f"{name}: A of shape {list(matrices.shape)} and B of shape {list(side.shape)} "
            f"do not fit {'A X' if left else 'X A'} = B"
        )
    return side


def are_vectors(matrices: Tensor, side: Tensor) -> bool:
    """Whether a right-hand side is one vector, or one for each matrix."""
    return as_operand(side, "B").ndim == 1 or side.shape == matrices.shape[:-1]


def in_c_order(arrays: Iterable[Array]) -> tuple[Array, ...]:
    return tuple([np.asarray(array, order="C") for array in arrays])


def each_alone(
    function: Callable[..., Array], failing_order: Callable[[Array], int], *batches: Array
) -> tuple[Array, Array]:
    """Apply a NumPy function whose result is shaped like its last argument, and which may fail.

    Where it does, the result is NaN and `info`, the second array, holds the matrix's `failing_order`.
    """
    info = np.zeros(batches[0].shape[:-2], np.int32)
    try:
        return np.asarray(lapack(function, *batches), order="C"), info
    except LinAlgError:
        shape = np.broadcast_shapes(*(batch.shape[:-2] for batch in batches))
    result = np.full(shape + batches[-1].shape[-2:], np.nan, batches[0].dtype)
    owners = np.broadcast_to(np.arange(info.size).reshape(info.shape), shape)
    expanded = [np.broadcast_to(batch, shape + batch.shape[-2:]) for batch in batches]
    for place in np.ndindex(shape):
        try:
            result[place] = lapack(function, *(batch[place] for batch in expanded))
        except LinAlgError:
            info.flat[owners[place]] = lapack(failing_order, expanded[0][place])
    return result, info


def _raise_failure(info: Array, name: str, fault: str) -> None:
    if info.any():
        place = tuple(np.argwhere(info)[0].tolist())
        which = f"matrix {list(place)} of the batch" if place else "the matrix"
        raise LinAlgError(f"{name}: {which} is {fault}, from order {info[place]} on")


def require_success(name: str, info: Tensor, fault: str = "singular") -> None:
    check_values(_raise_failure, info, name, fault)


def refuse_gradient(op: Operator, advice: str) -> None:
    """Have backward raise, where leaving the outputs without a gradient would go unnoticed."""

    def rule(*gradients: Any) -> None:
        raise NotImplementedError(f"{op.name}: there is no gradient; {advice}")

    op.define_backward(rule)


def identity_like(matrices: Tensor) -> Tensor:
    return eye(*matrices.shape[-2:], dtype=matrices.dtype, device=matrices.device)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return a view of each matrix's diagonal."""
    return as_operand(A).diagonal(offset, dim1, dim2)


def scaled(numbers: Tensor, matrices: Tensor) -> Tensor:
    """Multiply each matrix by its own number."""
    return numbers[..., None, None] * matrices

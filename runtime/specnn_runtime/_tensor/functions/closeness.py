"""Comparing whole tensors, their values up to a tolerance, and their dtypes."""

from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.operands import Operand, common_dtype, promote, rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand


def result_type(tensor1: Operand, tensor2: Operand) -> dtypes.dtype:
    """Return the dtype of arithmetic between these two tensors or numbers."""
    return dtypes.dtype_of(common_dtype((tensor1, tensor2)))


@rounded_once
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Return where `|input - other| <= atol + rtol * |other|`."""
    input, other = as_operand(input).detach(), as_operand(other, "other").detach()
    if input.dtype is not other.dtype:
        raise RuntimeError(f"isclose: expected tensors of one dtype, got {input.dtype} and {other.dtype}")
    first, second = promote(input, other, to_float=True)
    gap = (first - second).abs()
    close = (input == other) | (gap.isfinite() & (gap <= atol + rtol * second.abs()))
    return close | (input.isnan() & other.isnan()) if equal_nan else close


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Return whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether two tensors have the same shape and values."""
    return as_operand(input).shape == as_operand(other, "other").shape and bool(
        as_operand(input).eq(other).all()
    )

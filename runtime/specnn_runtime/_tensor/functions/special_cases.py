"""What the Python expressions in `specs/functions` need, beyond other pointwise functions."""

from typing import Any, NamedTuple, TypeGuard

import numpy as np

from specnn_runtime._operators.kinds import float_limits, is_floating
from specnn_runtime._operators.tensor import complex_numbers
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import NUMBERS, common_dtype
from specnn_runtime._tensor.tensor import Tensor, as_operand


class MantissaAndExponent(NamedTuple):
    mantissa: Tensor
    exponent: Tensor


def kind(*operands: Any) -> str:
    """NumPy's letter for the common dtype: "b", "u" or "i" for whole numbers, and "c" for complex ones."""
    if len(operands) == 1 and not isinstance(operands[0], NUMBERS):
        return as_operand(operands[0])._array.dtype.kind
    return common_dtype(operands).kind


def is_power(input: Any, exponent: Any, power: int) -> TypeGuard[Tensor]:
    """Whether `input` is a float tensor, and `exponent` is this very number."""
    is_number = type(exponent) in (int, float) and exponent == power
    return is_number and isinstance(input, Tensor) and is_floating(input._array.dtype)


def lower_bound(input: Any, bound: Any) -> Any:
    """A bound beyond what an integer dtype holds limits nothing."""
    dtype = as_operand(input)._array.dtype
    return max(bound, np.iinfo(dtype).min) if dtype.kind in "iu" and type(bound) is int else bound


def upper_bound(input: Any, bound: Any) -> Any:
    dtype = as_operand(input)._array.dtype
    return min(bound, np.iinfo(dtype).max) if dtype.kind in "iu" and type(bound) is int else bound


def or_limit(number: float | None, sign: int, input: Tensor) -> float:
    """Return `number`, or else the most extreme value of that sign that `input` can hold."""
    return sign * float(float_limits(as_operand(input)._array.dtype).max) if number is None else number


def magnitude(input: Tensor) -> Tensor:
    return dispatch(complex_numbers.magnitude, input)

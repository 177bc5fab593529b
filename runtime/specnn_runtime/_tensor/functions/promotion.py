"""How pointwise functions bring their operands to one dtype. A spec names one of these as its `promotion`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.kinds import FLOAT32, is_half, is_inexact
from specnn_runtime._tensor.dispatching import check_values
from specnn_runtime._tensor.dtypes import promoted
from specnn_runtime._tensor.functions.operands import (
    BOOL,
    NUMBERS,
    Operand,
    cast,
    common_dtype,
    comparable,
    constant,
    fill_value,
    promote,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap

Rule: TypeAlias = Callable[..., Sequence[Any]]

_FLOAT64 = np.dtype(np.float64)


def _quick_on_floats(rule: Rule) -> Rule:
    """Skip `rule` in the commonest call by far: a float tensor, and another like it or a modest number."""

    @functools.wraps(rule)
    def promoted_pair(first: Any, second: Any, *rest: Any) -> Sequence[Any]:
        if isinstance(first, Tensor) and not rest:
            dtype = first._array.dtype
            if isinstance(second, Tensor):
                if second._array.dtype is dtype and (dtype is FLOAT32 or dtype.kind in "fV"):
                    return first, second
            elif type(second) in (float, int) and -1e38 < second < 1e38 and dtype.char in "fd":
                return first, wrap(np.array(second, dtype))
        return rule(first, second, *rest)

    return promoted_pair


@_quick_on_floats
def common(*operands: Any) -> Sequence[Any]:
    """torch's promotion. A number that an integer dtype cannot hold is an error."""
    return promote(*operands)


@_quick_on_floats
def wrapping(*operands: Any) -> Sequence[Any]:
    """As `common`, but such a number wraps around."""
    return promote(*operands, wraps=True)


@_quick_on_floats
def floats(*operands: Any) -> Sequence[Any]:
    """As `common`, but integers and booleans become the default dtype."""
    return promote(*operands, to_float=True)


@_quick_on_floats
def comparing(*operands: Any) -> Sequence[Any]:
    """A dtype that holds every operand."""
    return comparable(*operands)


def doubles(*operands: Any) -> Sequence[Any]:
    """float64 or complex128."""
    dtype = promoted(common_dtype(operands), _FLOAT64)
    return [
        wrap(constant(value, dtype)) if isinstance(value, NUMBERS) else cast(as_operand(value), dtype)
        for value in operands
    ]


def counting(input: Any) -> Sequence[Any]:
    """Booleans become int64."""
    input = as_operand(input)
    return (input.long() if input._array.dtype.kind == "b" else input,)


@_quick_on_floats
def subtracting(input: Any, other: Any) -> Sequence[Any]:
    """As `wrapping`, without booleans."""
    if BOOL in (common_dtype([input]), common_dtype([other])):
        raise RuntimeError("sub: booleans cannot be subtracted; use ~ to invert a mask, or ^")
    return promote(input, other, wraps=True)


def dividing(input: Any, other: Any) -> Sequence[Any]:
    """As `common`, and an integer divisor must not be zero."""
    dividend, divisor = common(input, other)
    if not is_inexact(divisor._array.dtype) and dividend._array.size:
        check_values(_require_nonzero, divisor)
    return dividend, divisor


def _require_nonzero(divisor: Array) -> None:
    if not divisor.all():
        raise RuntimeError("ZeroDivisionError: integer division by zero")


def choosing(input: Any, condition: Any, other: Any) -> Sequence[Any]:
    """As `common`, around a mask."""
    mask = as_mask("where", condition)
    input, other = common(input, other)
    return input, mask, other


def filling(input: Any, mask: Any, value: Any) -> Sequence[Any]:
    """A mask, and a single value that takes the tensor's dtype."""
    return (
        input,
        as_mask("masked_fill", mask),
        fill_value("masked_fill", value, as_operand(input)._array.dtype),
    )


def as_mask(name: str, mask: Tensor) -> Tensor:
    """Return `mask`, provided that it holds booleans."""
    mask = as_operand(mask, f"{name}: the mask")
    if mask._array.dtype != BOOL:
        raise RuntimeError(f"{name}: expected a mask of specnn.bool, got {mask.dtype}")
    return mask


def with_numbers(operands: Sequence[Any], *numbers: Operand) -> list[Any]:
    """Append numbers, such as a factor, that have no say in the dtype."""
    dtype = FLOAT32 if is_half(dtype := operands[0]._array.dtype) else dtype
    appended = [*operands]
    for number in numbers:
        if isinstance(number, NUMBERS):
            if isinstance(number, complex) and dtype.kind != "c":
                raise RuntimeError(f"value {number} cannot be converted to {dtype}")
            appended.append(wrap(constant(number, dtype)))
            appended[-1]._wrapped_number = True
        else:
            appended.append(cast(as_operand(number, "a factor that is not a number"), dtype))
    return appended

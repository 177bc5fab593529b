"""Functions of two elements beyond plain arithmetic: comparisons, logic, remainders and selection."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.tensor import arithmetic as ops
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import (
    BOOL,
    Operand,
    common_dtype,
    comparable,
    fill_value,
    named,
    promote,
    rounded_once,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand

_as_floats = functools.partial(promote, to_float=True)
_wrapping = functools.partial(promote, wraps=True)


def _both(
    op: Operator, what: str, prepare: Callable[..., Sequence[Any]] = promote
) -> tuple[Callable[[Operand, Operand], Tensor], Callable[[Tensor, Operand], Tensor]]:
    def function(input: Operand, other: Operand) -> Tensor:
        return dispatch(op, *prepare(input, other))

    def in_place(input: Tensor, other: Operand) -> Tensor:
        return dispatch(op, *prepare(input, other), into=input)

    return (
        named(function, op.name, f"Return {what}, element by element."),
        named(in_place, f"{op.name}_", f"Replace each element with {what}."),
    )


eq, eq_ = _both(ops.eq, "`input == other`", comparable)
ne, ne_ = _both(ops.ne, "`input != other`", comparable)
lt, lt_ = _both(ops.lt, "`input < other`", comparable)
le, le_ = _both(ops.le, "`input <= other`", comparable)
gt, gt_ = _both(ops.gt, "`input > other`", comparable)
ge, ge_ = _both(ops.ge, "`input >= other`", comparable)
logical_and, logical_and_ = _both(ops.logical_and, "whether both are nonzero", comparable)
logical_or, logical_or_ = _both(ops.logical_or, "whether either is nonzero", comparable)
logical_xor, logical_xor_ = _both(ops.logical_xor, "whether exactly one is nonzero", comparable)
bitwise_and, bitwise_and_ = _both(ops.bitwise_and, "`input & other`", _wrapping)
bitwise_or, bitwise_or_ = _both(ops.bitwise_or, "`input | other`", _wrapping)
bitwise_xor, bitwise_xor_ = _both(ops.bitwise_xor, "`input ^ other`", _wrapping)
bitwise_left_shift, bitwise_left_shift_ = _both(ops.bitwise_left_shift, "`input << other`")
bitwise_right_shift, bitwise_right_shift_ = _both(ops.bitwise_right_shift, "`input >> other`")
floor_divide, floor_divide_ = _both(ops.floor_divide, "`input // other`")
remainder, remainder_ = _both(ops.remainder, "the remainder that has the sign of `other`")
fmod, fmod_ = _both(ops.fmod, "the remainder that has the sign of `input`")
atan2, atan2_ = _both(ops.atan2, "the angle of the point (`other`, `input`)", _as_floats)
hypot, hypot_ = _both(ops.hypot, "`sqrt(input**2 + other**2)`", _as_floats)
xlogy, xlogy_ = _both(ops.xlogy, "`input * log(other)`, or 0 where `input` is 0", _as_floats)
logaddexp = _both(ops.logaddexp, "`log(exp(input) + exp(other))`", _as_floats)[0]
maximum = _both(ops.maximum, "the larger of the two")[0]
minimum = _both(ops.minimum, "the smaller of the two")[0]


def result_type(tensor1: Operand, tensor2: Operand) -> dtypes.dtype:
    """Return the dtype of arithmetic between these two tensors or numbers."""
    return dtypes.dtype_of(common_dtype((tensor1, tensor2)))


def as_mask(name: str, mask: Tensor) -> Tensor:
    """Return `mask`, provided that it holds booleans."""
    mask = as_operand(mask, f"{name}: the mask")
    if mask._array.dtype != BOOL:
        raise RuntimeError(f"{name}: expected a mask of specnn.bool, got {mask.dtype}")
    return mask


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """Choose `input` where `condition` holds and `other` elsewhere; alone, return where it holds."""
    if input is None and other is None:
        return as_operand(condition).nonzero(as_tuple=True)
    return dispatch(ops.where, as_mask("where", condition), *promote(input, other))


def tensor_where(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """Keep this tensor's elements where `condition` holds, and take `other`'s elsewhere."""
    return where(condition, self, other)


def _filled(input: Tensor, mask: Tensor, value: Operand, into: Tensor | None) -> Tensor:
    filler = fill_value("masked_fill", value, as_operand(input)._array.dtype)
    return dispatch(ops.where, as_mask("masked_fill", mask), filler, input, into=into)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Return `input` with `value` wherever `mask` holds."""
    return _filled(input, mask, value, None)


def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Write `value` wherever `mask` holds."""
    return _filled(input, mask, value, input)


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
    return as_operand(input).shape == as_operand(other, "other").shape and bool(eq(input, other).all())

"""Broadcasting arithmetic, with torch's type promotion."""

from typing import Any

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._operators.tensor import arithmetic as ops
from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import (
    NUMBERS,
    Number,
    Operand,
    promote,
    rounded_once,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand

_ROUNDED_DIVISIONS = {"floor": ops.floor_divide, "trunc": ops.trunc_divide}


def _sum(op: Operator, input: Operand, other: Operand, alpha: Number, into: Tensor | None) -> Tensor:
    input, other = promote(input, other, wraps=True)
    if alpha != 1:
        if isinstance(alpha, float) and not is_inexact(as_operand(input)._array.dtype):
            raise RuntimeError(f"{op.name}: alpha must be an integer for integer tensors, got {alpha}")
        other = mul(other, alpha)
    return dispatch(op, input, other, into=into)


def add(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return _sum(ops.add, input, other, alpha, None)


def add_(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Add `alpha * other` in place."""
    return _sum(ops.add, input, other, alpha, input)


def sub(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Return `input - alpha * other`."""
    _refuse_booleans(input, other)
    return _sum(ops.sub, input, other, alpha, None)


def sub_(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Subtract `alpha * other` in place."""
    _refuse_booleans(input, other)
    return _sum(ops.sub, input, other, alpha, input)


def _refuse_booleans(*operands: Any) -> None:
    for operand in operands:
        if (
            isinstance(operand, bool)
            if isinstance(operand, NUMBERS)
            else as_operand(operand)._array.dtype == np.bool_
        ):
            raise RuntimeError("sub: booleans cannot be subtracted; use ~ to invert a mask, or ^")


def _product(input: Operand, other: Operand, into: Tensor | None) -> Tensor:
    left, right = promote(input, other, wraps=True)
    if not right.requires_grad:
        return dispatch(ops.mul_constant, left, right, into=into)
    if not left.requires_grad:
        return dispatch(ops.mul_constant, right, left, into=into)
    return dispatch(ops.mul, left, right, into=into)


def mul(input: Operand, other: Operand) -> Tensor:
    """Return `input * other`."""
    return _product(input, other, None)


def mul_(input: Tensor, other: Operand) -> Tensor:
    """Multiply by `other` in place."""
    return _product(input, other, input)


def _quotient(input: Operand, other: Operand, rounding_mode: str | None, into: Tensor | None) -> Tensor:
    if rounding_mode is None:
        left, right = promote(input, other, to_float=True)
        return dispatch(ops.div if right.requires_grad else ops.div_constant, left, right, into=into)
    if rounding_mode not in _ROUNDED_DIVISIONS:
        raise RuntimeError(f"div: rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}")
    return dispatch(_ROUNDED_DIVISIONS[rounding_mode], *promote(input, other), into=into)


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Return `input / other`, rounded if `rounding_mode` is "floor" or "trunc"."""
    return _quotient(input, other, rounding_mode, None)


def div_(input: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Divide by `other` in place."""
    return _quotient(input, other, rounding_mode, input)


def _power(input: Operand, exponent: Operand, into: Tensor | None) -> Tensor:
    base, power = promote(input, exponent)
    if isinstance(exponent, int) and exponent < 0 and not is_inexact(base._array.dtype):
        raise RuntimeError(f"pow: integers cannot be raised to a negative integer power, got {exponent}")
    return dispatch(ops.pow, base, power, into=into)


def pow(input: Operand, exponent: Operand) -> Tensor:
    """Return `input ** exponent`."""
    return _power(input, exponent, None)


def pow_(input: Tensor, exponent: Operand) -> Tensor:
    """Raise to `exponent` in place."""
    return _power(input, exponent, input)


@rounded_once
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """Return `input + value * tensor1 * tensor2`."""
    input, tensor1, tensor2 = promote(input, tensor1, tensor2, wraps=True)
    return add(input, mul(mul(tensor1, value if is_inexact(input._array.dtype) else int(value)), tensor2))


def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """Add `value * tensor1 * tensor2` in place."""
    return dispatch(copies.assign, addcmul(input, tensor1, tensor2, value=value), into=input)


@rounded_once
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """Return `input + value * tensor1 / tensor2`."""
    input, tensor1, tensor2 = promote(input, tensor1, tensor2, to_float=True)
    return add(input, div(mul(tensor1, value), tensor2))


def addcdiv_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """Add `value * tensor1 / tensor2` in place."""
    return dispatch(copies.assign, addcdiv(input, tensor1, tensor2, value=value), into=input)


@rounded_once
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """Return `input + weight * (end - input)`."""
    return add(input, mul(sub(end, input), weight))


def lerp_(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """Move the fraction `weight` of the way to `end`, in place."""
    return dispatch(copies.assign, lerp(input, end, weight), into=input)


def _clamped(input: Tensor, low: Operand | None, high: Operand | None, into: Tensor | None) -> Tensor:
    if low is None and high is None:
        raise RuntimeError("clamp: at least one of min and max must be given")
    if (dtype := as_operand(input)._array.dtype).kind in "iu":
        # A bound beyond what the dtype holds limits nothing.
        low = max(low, np.iinfo(dtype).min) if type(low) is int else low
        high = min(high, np.iinfo(dtype).max) if type(high) is int else high
    value, *bounds = promote(input, *(bound for bound in (low, high) if bound is not None))
    return dispatch(
        ops.clamp, value, None if low is None else bounds[0], None if high is None else bounds[-1], into=into
    )


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Return `input` limited to the range from `min` to `max`."""
    return _clamped(input, min, max, None)


def clamp_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit to the range from `min` to `max`, in place."""
    return _clamped(input, min, max, input)


def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """Return `input` raised to at least `min`."""
    return clamp(input, min)


def clamp_min_(input: Tensor, min: Operand) -> Tensor:
    """Raise to at least `min`, in place."""
    return clamp_(input, min)


def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """Return `input` lowered to at most `max`."""
    return clamp(input, None, max)


def clamp_max_(input: Tensor, max: Operand) -> Tensor:
    """Lower to at most `max`, in place."""
    return clamp_(input, None, max)

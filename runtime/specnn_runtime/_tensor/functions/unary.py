"""Functions of one element, with their in-place forms."""

import math
from collections.abc import Callable

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import float_limits, is_floating
from specnn_runtime._operators.tensor import unary as ops
from specnn_runtime._operators.tensor.complex_numbers import magnitude
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import floating, named, overwritten, rounded_once
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _both(
    op: Operator, what: str, prepare: Callable[[Tensor], Tensor] = floating
) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
    def function(input: Tensor) -> Tensor:
        return dispatch(op, prepare(input))

    def in_place(input: Tensor) -> Tensor:
        return dispatch(op, prepare(input), into=input)

    return (
        named(function, op.name, f"Return {what}, for each element x."),
        named(in_place, f"{op.name}_", f"Replace each element x with {what}."),
    )


def _integral(input: Tensor) -> Tensor:
    if as_operand(input).is_floating_point():
        raise TypeError(f"bitwise_not: expected integers or booleans, got {input.dtype}")
    return input


def _numeric(input: Tensor) -> Tensor:
    input = as_operand(input)
    return input.long() if input._array.dtype.kind == "b" else input


def _test(op: Operator, what: str) -> Callable[[Tensor], Tensor]:
    return _both(op, what, as_operand)[0]


neg, neg_ = _both(ops.neg, "-x", as_operand)
_real_abs, abs_ = _both(ops.abs_, "|x|", as_operand)
sign, sign_ = _both(ops.sign, "the sign of x: -1, 0 or 1", as_operand)
floor, floor_ = _both(ops.floor, "x rounded down", as_operand)
ceil, ceil_ = _both(ops.ceil, "x rounded up", as_operand)
trunc, trunc_ = _both(ops.trunc, "x rounded towards zero", as_operand)
frac, frac_ = _both(ops.frac, "x - trunc(x)", as_operand)
relu, relu_ = _both(ops.relu, "max(x, 0)", as_operand)
square, square_ = _both(ops.square, "x * x", _numeric)
sqrt, sqrt_ = _both(ops.sqrt, "the square root of x")
rsqrt, rsqrt_ = _both(ops.rsqrt, "1 / sqrt(x)")
reciprocal, reciprocal_ = _both(ops.reciprocal, "1 / x")
exp, exp_ = _both(ops.exp, "e ** x")
exp2, exp2_ = _both(ops.exp2, "2 ** x")
expm1, expm1_ = _both(ops.expm1, "exp(x) - 1")
log, log_ = _both(ops.log, "the natural logarithm of x")
log2, log2_ = _both(ops.log2, "the base-2 logarithm of x")
log10, log10_ = _both(ops.log10, "the base-10 logarithm of x")
log1p, log1p_ = _both(ops.log1p, "log(1 + x)")
sin, sin_ = _both(ops.sin, "the sine of x")
cos, cos_ = _both(ops.cos, "the cosine of x")
tan, tan_ = _both(ops.tan, "the tangent of x")
asin, asin_ = _both(ops.asin, "the inverse sine of x")
acos, acos_ = _both(ops.acos, "the inverse cosine of x")
atan, atan_ = _both(ops.atan, "the inverse tangent of x")
sinh, sinh_ = _both(ops.sinh, "the hyperbolic sine of x")
cosh, cosh_ = _both(ops.cosh, "the hyperbolic cosine of x")
tanh, tanh_ = _both(ops.tanh, "the hyperbolic tangent of x")
asinh, asinh_ = _both(ops.asinh, "the inverse hyperbolic sine of x")
acosh, acosh_ = _both(ops.acosh, "the inverse hyperbolic cosine of x")
atanh, atanh_ = _both(ops.atanh, "the inverse hyperbolic tangent of x")
sigmoid, sigmoid_ = _both(ops.sigmoid, "1 / (1 + exp(-x))")
erf, erf_ = _both(ops.erf, "the error function of x")
erfc, erfc_ = _both(ops.erfc, "1 - erf(x)")
erfinv, erfinv_ = _both(ops.erfinv, "the inverse error function of x")
logical_not, logical_not_ = _both(ops.logical_not, "whether x is zero", as_operand)
bitwise_not, bitwise_not_ = _both(ops.bitwise_not, "~x", _integral)
isnan = _test(ops.isnan, "whether x is NaN")
isinf = _test(ops.isinf, "whether x is infinite")
isfinite = _test(ops.isfinite, "whether x is neither infinite nor NaN")
isposinf = _test(ops.isposinf, "whether x is positive infinity")
isneginf = _test(ops.isneginf, "whether x is negative infinity")


def abs(input: Tensor) -> Tensor:
    """Return |x|, for each element x."""
    return dispatch(magnitude, input) if as_operand(input).is_complex() else _real_abs(input)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Return each element rounded to `decimals` places, halves to even."""
    if decimals == 0:
        return dispatch(ops.round_, input)
    return round(as_operand(input) * 10.0**decimals) / 10.0**decimals


def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round in place to `decimals` places, halves to even."""
    return overwritten(input, round(input, decimals=decimals))


@rounded_once
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """Return `log(x / (1 - x))`, with x first kept `eps` away from 0 and 1."""
    input = floating(input) if eps is None else floating(input).clamp(eps, 1 - eps)
    return log(input / (1 - input))


@rounded_once
def sinc(input: Tensor) -> Tensor:
    """Return `sin(pi * x) / (pi * x)`, and 1 where x is 0."""
    at_zero = floating(input) == 0
    angle = floating(input).masked_fill(at_zero, 1) * math.pi
    return (sin(angle) / angle).masked_fill(at_zero, 1)


def deg2rad(input: Tensor) -> Tensor:
    """Turn degrees into radians."""
    return as_operand(input) * (math.pi / 180)


def rad2deg(input: Tensor) -> Tensor:
    """Turn radians into degrees."""
    return as_operand(input) * (180 / math.pi)


def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities; the latter by default with the dtype's limits."""
    input = as_operand(input)
    if not is_floating(input._array.dtype):
        return input.clone()
    largest = float(float_limits(input._array.dtype).max)
    return (
        input.masked_fill(isnan(input), nan or 0.0)
        .masked_fill(isposinf(input), largest if posinf is None else posinf)
        .masked_fill(isneginf(input), -largest if neginf is None else neginf)
    )


def nan_to_num_(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities in place."""
    return overwritten(input, nan_to_num(input, nan, posinf, neginf))

"""Transcendental functions on vectors.

float32 runs the polynomials below, which are minimax fits on the reduced range, lowest power first.
float64 calls the C library lane by lane.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from numba.core import cgutils, types

from specnn_runtime._native.vector.arithmetic import BINARY, define, lanewise
from specnn_runtime._native.vector.emit import Lanes

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_SMALLEST_NORMAL = 2.0**-126
_EXP_UNDERFLOW, _EXP_OVERFLOW = -87.33, 88.72283
_SQRT_HALF_BITS = 0x3F3504F3
_LARGEST_REDUCIBLE_ANGLE = 1e5
_LARGEST_MULTIPLIED_POWER = 16

_EXPM1_OVER_X = (1.0, 0.499999982, 0.166665436, 0.0416671992, 0.0083665201, 0.00138825809)
_X_COTH_HALF_X = (2.0, 0.166666168, -0.00276590201)
_LOG1P_TAIL = (
    -0.499999916,
    0.333339514,
    -0.25001763,
    0.199620246,
    -0.165702634,
    0.149182632,
    -0.143096215,
    0.0873672142,
)
_SIN_TAIL = (-0.166666604, 0.0083330874, -0.000198110503, 2.60878203e-06)
_TANH_ABOVE = (1.0, 0.133810251, 0.00349558756, 2.06090743e-05, 1.33546523e-08)
_TANH_BELOW = (1.0, 0.467143407, 0.0258769799, 0.000328563395, 7.77655415e-07)
_ERF_ABOVE = (1.12837915, 0.187900124, 0.0524800185, 0.00367403154, 0.000285676593, 2.1082561e-06)
_ERF_BELOW = (1.0, 0.499855023, 0.113129955, 0.0147850961, 0.00114552447, 3.87317633e-05)


def _library_for_float64(name: str) -> Callable[[Callable[..., Lanes]], Callable[..., Lanes]]:
    def decorate(for_float32: Callable[..., Lanes]) -> Callable[..., Lanes]:
        @wraps(for_float32)
        def emit(x: Lanes, *rest: Lanes) -> Lanes:
            return for_float32(x, *rest) if x.type.dtype == types.float32 else x.library(name, *rest)

        return emit

    return decorate


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """Split `exp(x)` into `2**n * (1 + fraction)`, and return `n` at the place of a float's exponent."""
    rounder = 1.5 * 2**_MANTISSA_BITS  # adding it leaves the nearest integer in the low bits
    shifted = x * (1 / math.log(2)) + rounder
    n = shifted - rounder
    rest = n * -_LN2_LOW + (n * -_LN2_HIGH + x)
    return shifted.reinterpreted(types.int32) << _MANTISSA_BITS, rest * _polynomial(rest, _EXPM1_OVER_X)


@_library_for_float64("exp")
def _exp(x: Lanes) -> Lanes:
    """e to the power `x`. A float32 result too small to be a normal number is 0: subnormals are slow."""
    exponent, fraction = _exp_parts(x)
    scaled = ((fraction + 1).reinterpreted(types.int32) + exponent).reinterpreted(types.float32)
    return (x < _EXP_UNDERFLOW).select(0, (x <= _EXP_OVERFLOW).select(scaled, x * math.inf))


@_library_for_float64("expm1")
def _expm1(x: Lanes) -> Lanes:
    """`exp(x) - 1`, accurate near zero."""
    return (abs(x) < 0.34).select(x * _polynomial(x, _EXPM1_OVER_X), _exp(x) - 1)


@_library_for_float64("log")
def _log(x: Lanes) -> Lanes:
    """The natural logarithm."""
    tiny = x < _SMALLEST_NORMAL
    bits = tiny.select(x * 2.0**_MANTISSA_BITS, x).reinterpreted(types.int32)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    near_zero = (bits - (exponent << _MANTISSA_BITS)).reinterpreted(types.float32) - 1
    n = tiny.select(exponent - _MANTISSA_BITS, exponent).converted(types.float32)
    tail = near_zero * near_zero * _polynomial(near_zero, _LOG1P_TAIL) + n * _LN2_LOW
    regular = n * _LN2_HIGH + (near_zero + tail)
    return (x > 0).select((x < math.inf).select(regular, x), (x == 0).select(-math.inf, x.like(math.nan)))


@_library_for_float64("log1p")
def _log1p(x: Lanes) -> Lanes:
    """`log(1 + x)`, accurate near zero."""
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return _log(rounded) + (lost == lost).select(lost, 0)


def _saturating(x: Lanes, above: Sequence[float], below: Sequence[float], limit: float) -> Lanes:
    """An odd rational function that reaches 1 at `limit` and never passes it."""
    size, square = abs(x), x * x
    ratio = size * _polynomial(square, above) / _polynomial(square, below)
    return ((size > limit) | (ratio > 1)).select(1, ratio).intrinsic("copysign", x)


@_library_for_float64("tanh")
def _tanh(x: Lanes) -> Lanes:
    """The hyperbolic tangent."""
    return _saturating(x, _TANH_ABOVE, _TANH_BELOW, 9.0)


@_library_for_float64("erf")
def _erf(x: Lanes) -> Lanes:
    """The error function."""
    return _saturating(x, _ERF_ABOVE, _ERF_BELOW, 3.85)


def _sigmoid(x: Lanes) -> Lanes:
    """`1 / (1 + exp(-x))`."""
    if x.type.dtype != types.float32:
        return 1 / (_exp(-x) + 1)
    # Beyond these the result is 1 or 0, and the power of two below would leave a float's range.
    x = (x > 87).select(87, x)
    x = (x < -88.8).select(-88.8, x)
    rounder = 1.5 * 2**_MANTISSA_BITS + (_EXPONENT_BIAS - 1)
    shifted = x * (-1 / math.log(2)) + rounder
    n = shifted - rounder
    rest = n * _LN2_LOW + (n * _LN2_HIGH + x)
    half_power = (shifted.reinterpreted(types.int32) << _MANTISSA_BITS).reinterpreted(types.float32)
    # exp(-rest) is (even - rest) / (even + rest), whose division merges with the sigmoid's own.
    even = _polynomial(rest * rest, _X_COTH_HALF_X)
    # Both sides of it are halved, so that the divisor overflows only where exp(-x) does.
    above = (even + rest) * 0.5
    return above / (half_power * (even - rest) + above)


def _wave(x: Lanes, name: str, phase: float) -> Lanes:
    """`sin(x + phase * pi)`. The angle is reduced in float64; huge ones go to the C library."""
    wide = x.converted(types.float64)
    rounder = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
    shifted = (wide * (1 / math.pi) + phase if phase else wide * (1 / math.pi)) + rounder
    half_turns = shifted - rounder
    angle = (wide - (half_turns - phase) * math.pi).converted(types.float32)
    square = angle * angle
    sine = angle * square * _polynomial(square, _SIN_TAIL) + angle
    flipped = sine.reinterpreted(types.int32) ^ (
        shifted.reinterpreted(types.int64).converted(types.int32) << 31
    )
    result = cgutils.alloca_once_value(x.builder, flipped.reinterpreted(types.float32).value)
    is_huge = abs(x) >= _LARGEST_REDUCIBLE_ANGLE
    with x.builder.if_then(is_huge.any(), likely=False):
        x.builder.store(is_huge.select(x.library(name), x.holding(x.builder.load(result))).value, result)
    return x.holding(x.builder.load(result))


@_library_for_float64("sin")
def _sin(x: Lanes) -> Lanes:
    """The sine."""
    return _wave(x, "sin", 0.0)


@_library_for_float64("cos")
def _cos(x: Lanes) -> Lanes:
    """The cosine."""
    return _wave(x, "cos", 0.5)


@_library_for_float64("pow")
def _general_power(x: Lanes, y: Lanes) -> Lanes:
    size = _exp(y * _log(abs(x)))
    half = y * 0.5
    whole, even = y.intrinsic("floor") == y, half.intrinsic("floor") == half
    signed = (whole & ~even).select(size.intrinsic("copysign", x), size)
    defined = ((x < 0) & (x > -math.inf) & ~whole).select(math.nan, signed)
    return ((y == 0) | (x == 1) | ((x == -1) & even)).select(1, defined)


def power(x: Lanes, y: Lanes) -> Lanes:
    """`x ** y`. A small whole constant `y` takes multiplications, and a half takes a square root."""
    exponent = y.constant
    if exponent in (0.5, -0.5):
        return x.intrinsic("sqrt") if exponent > 0 else 1 / x.intrinsic("sqrt")
    if exponent is None or not 0 < abs(exponent) <= _LARGEST_MULTIPLIED_POWER or exponent % 1:
        return _general_power(x, y)
    product = x
    for bit in f"{int(abs(exponent)):b}"[1:]:
        product = product * product * x if bit == "1" else product * product
    return product if exponent > 0 else 1 / product


def _exposed(emit: Callable[[Lanes], Lanes]) -> Callable[[Any], Any]:
    emit.__name__ = emit.__qualname__ = emit.__name__.lstrip("_")
    return lanewise(floats=True)(emit)


exp, expm1, log, log1p = map(_exposed, (_exp, _expm1, _log, _log1p))
tanh, erf, sigmoid, sin, cos = map(_exposed, (_tanh, _erf, _sigmoid, _sin, _cos))
for _target in (operator.pow, operator.ipow):
    define(_target, power, *BINARY, floats=True)

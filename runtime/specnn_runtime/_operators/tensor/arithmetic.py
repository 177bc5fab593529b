"""Broadcasting arithmetic. The operands of an operator arrive in one dtype, in any layout."""

from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._native import vector
from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator, operator
from specnn_runtime._operators.large import formulas
from specnn_runtime._operators.large.formulas import threaded

Needs = tuple[bool, ...]
Gradients = tuple[Array | None, ...]

# NumPy would order complex numbers by their real parts.
_ORDERING = frozenset({"lt", "le", "gt", "ge", "maximum", "minimum", "clamp"})

_by_divisor = threaded(lambda grad, input, other: -grad * (input / other / other))
_cube = threaded(lambda input: input * input * input)
_by_squared = threaded(lambda grad, input: grad * 2 * input)
_by_cubed = threaded(lambda grad, input: grad * 3 * (input * input))
_maximum = threaded(np.maximum, lambda input, other: vector.maximum(input, other))
_minimum = threaded(np.minimum, lambda input, other: vector.minimum(input, other))
_where = threaded(np.where, lambda condition, input, other: vector.where(condition != 0, input, other))
_between = threaded(
    lambda grad, input, low, high: np.where((input >= low) & (input <= high), grad, 0),
    lambda grad, input, low, high: vector.where((input >= low) & (input <= high), grad, 0),
)


def require_broadcastable(name: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape that `shapes` broadcast to."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise RuntimeError(f"{name}: shapes {listed} must match, or be 1, at each trailing axis") from None


def _apply(name: str, function: Callable[..., Any], input: Array, other: Array, out: Array | None) -> Array:
    if name in _ORDERING and input.dtype.kind == "c":
        raise NotImplementedError(f"{name}: complex numbers have no order")
    try:
        if isinstance(function, np.ufunc):
            return function(input, other, out=out, order="C")
        return function(input, other, out=out)
    except ValueError:
        require_broadcastable(name, input.shape, other.shape)
        raise
    except TypeError:
        raise NotImplementedError(f"{name}: not defined for tensors of {input.dtype}") from None


@operator(strided=True)
def add(input: Array, other: Array, *, out: Array | None) -> Array:
    return _apply("add", formulas.add, input, other, out)


@add.define_backward
def _add_backward(grad: Array) -> Gradients:
    return grad, grad


@operator(strided=True)
def sub(input: Array, other: Array, *, out: Array | None) -> Array:
    return _apply("sub", formulas.subtract, input, other, out)


@sub.define_backward
def _sub_backward(grad: Array, *, needs: Needs) -> Gradients:
    return grad, formulas.negative(grad) if needs[1] else None


@operator(strided=True, complex="holomorphic")
def mul(input: Array, other: Array, *, out: Array | None) -> Array:
    return _apply("mul", formulas.multiply, input, other, out)


@mul.define_backward
def _mul_backward(grad: Array, input: Array, other: Array, *, needs: Needs) -> Gradients:
    return formulas.multiply(grad, other) if needs[0] else None, formulas.multiply(grad, input) if needs[
        1
    ] else None


@operator(strided=True, complex="holomorphic")
def div(input: Array, other: Array, *, out: Array | None) -> Array:
    return _apply("div", formulas.divide, input, other, out)


@div.define_backward
def _div_backward(grad: Array, input: Array, other: Array, *, needs: Needs) -> Gradients:
    return formulas.divide(grad, other) if needs[0] else None, _by_divisor(grad, input, other) if needs[
        1
    ] else None


# When `other` needs no gradient, backward does not need `input`, which may then be freed or overwritten.
@operator(strided=True, complex="holomorphic")
def mul_constant(input: Array, other: Array, *, out: Array | None) -> Array:
    return mul.forward(input, other, out=out)


@mul_constant.define_backward
def _mul_constant_backward(grad: Array, other: Array) -> Array:
    return mul.forward(grad, other, out=None)


@operator(strided=True, complex="holomorphic")
def div_constant(input: Array, other: Array, *, out: Array | None) -> Array:
    return div.forward(input, other, out=out)


@div_constant.define_backward
def _div_constant_backward(grad: Array, other: Array) -> Array:
    return div.forward(grad, other, out=None)


@operator(strided=True, complex="holomorphic")
def pow(input: Array, other: Array, *, out: Array | None) -> Array:
    if input.dtype.kind == "i" and (other < 0).any():
        # NumPy refuses negative integer powers, which truncate to zero unless the base is 1 or -1.
        return _apply("pow", np.power, input, np.abs(other), None) * ((other >= 0) | (np.abs(input) == 1))
    if other.ndim == 0 and input.dtype.kind == "f":
        return _constant_power(input, float(other), out)
    return _apply("pow", np.power, input, other, out)


def _constant_power(input: Array, exponent: float, out: Array | None) -> Array:
    # NumPy has no shortcut for the cube, and its general power is slow for negative bases.
    if exponent == 3:
        return _cube(input, out=out)
    if exponent == 2:
        return formulas.multiply(input, input, out=out)
    return np.power(input, exponent, out=out, order="C")


@pow.define_backward
def _pow_backward(grad: Array, input: Array, other: Array, *, needs: Needs) -> Gradients:
    by_base = by_exponent = None
    if needs[0] and other.ndim == 0 and other in (2, 3):
        by_base = (_by_squared if other == 2 else _by_cubed)(grad, input)
    elif needs[0]:
        by_base = grad * other * pow.forward(input, np.asarray(other - 1), out=None)
        if not other.all():
            by_base = np.where(other == 0, 0, by_base)
    if needs[1]:
        by_exponent = grad * np.where((input == 0) & (other >= 0), 0, input**other * np.log(input))
    return by_base, by_exponent


def _binary(
    name: str, function: Callable[..., Any], backward: Callable[..., Gradients] | None = None
) -> Operator:
    def forward(input: Array, other: Array) -> Array:
        return _apply(name, function, input, other, None)

    forward.__name__ = name
    op = operator(strided=True)(forward)
    if backward is not None:
        op.define_backward(backward)
    return op


def _shared_on_ties(grad: Array, input: Array, other: Array, loses: np.ufunc) -> Gradients:
    share = np.where(input == other, grad / 2, grad)
    return np.where(loses(input, other), 0, share), np.where(loses(other, input), 0, share)


def _dividing(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(input: Array, other: Array, out: Array | None) -> Array:
        if other.dtype.kind != "f" and input.size and not other.all():
            raise RuntimeError("ZeroDivisionError: integer division by zero")
        return function(input, other, out=out, order="C")

    return checked


def _truncated_quotient(input: Array, other: Array, **layout: Any) -> Array:
    if input.dtype.kind == "f":
        return np.trunc(input / other, **layout)
    return np.floor_divide(input - np.fmod(input, other), other, **layout)


def _flat(grad: Array) -> Gradients:
    return np.zeros_like(grad), np.zeros_like(grad)


maximum = _binary(
    "maximum", _maximum, lambda grad, input, other: _shared_on_ties(grad, input, other, np.less)
)
minimum = _binary(
    "minimum", _minimum, lambda grad, input, other: _shared_on_ties(grad, input, other, np.greater)
)
floor_divide = _binary("floor_divide", _dividing(np.floor_divide), _flat)
trunc_divide = _binary("trunc_divide", _dividing(_truncated_quotient), _flat)
remainder = _binary(
    "remainder", _dividing(np.remainder), lambda grad, input, other: (grad, -grad * (input // other))
)
fmod = _binary("fmod", _dividing(np.fmod), lambda grad, input, other: (grad, -grad * np.trunc(input / other)))
atan2 = _binary(
    "atan2",
    np.arctan2,
    lambda grad, input, other: (grad * other / (input**2 + other**2), -grad * input / (input**2 + other**2)),
)
hypot = _binary(
    "hypot",
    np.hypot,
    lambda grad, input, other: (grad * input / np.hypot(input, other), grad * other / np.hypot(input, other)),
)
logaddexp = _binary(
    "logaddexp",
    np.logaddexp,
    lambda grad, input, other: (grad / (1 + np.exp(other - input)), grad / (1 + np.exp(input - other))),
)
xlogy = _binary(
    "xlogy",
    lambda x, y, out: np.multiply(x, np.where((x == 0) & (y == y), 0, np.log(y)), out=out, order="C"),
    lambda grad, input, other: (
        np.where((input == 0) & (other <= 0), 0, grad * np.log(other)),
        grad * input / other,
    ),
)

eq = _binary("eq", np.equal)
ne = _binary("ne", np.not_equal)
lt = _binary("lt", np.less)
le = _binary("le", np.less_equal)
gt = _binary("gt", np.greater)
ge = _binary("ge", np.greater_equal)
logical_and = _binary("logical_and", np.logical_and)
logical_or = _binary("logical_or", np.logical_or)
logical_xor = _binary("logical_xor", np.logical_xor)
bitwise_and = _binary("bitwise_and", np.bitwise_and)
bitwise_or = _binary("bitwise_or", np.bitwise_or)
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor)
bitwise_left_shift = _binary("bitwise_left_shift", np.left_shift)
bitwise_right_shift = _binary("bitwise_right_shift", np.right_shift)


@operator(strided=True)
def where(condition: Array, input: Array, other: Array) -> Array:
    require_broadcastable("where", condition.shape, input.shape, other.shape)
    return _where(condition, input, other)


@where.define_backward
def _where_backward(grad: Array, condition: Array, *, needs: Needs) -> Gradients:
    zero = np.zeros((), grad.dtype)
    return (
        None,
        _where(condition, grad, zero) if needs[1] else None,
        _where(condition, zero, grad) if needs[2] else None,
    )


@operator(strided=True)
def clamp(input: Array, low: Array | None, high: Array | None) -> Array:
    if low is not None:
        input = np.asarray(_apply("clamp", _maximum, input, low, None))
    return input if high is None else _apply("clamp", _minimum, input, high, None)


@clamp.define_backward
def _clamp_backward(
    grad: Array, input: Array, low: Array | None, high: Array | None, *, needs: Needs
) -> Gradients:
    floor = np.full((), -np.inf, grad.dtype) if low is None else low
    ceiling = np.full((), np.inf, grad.dtype) if high is None else high
    return (
        _between(grad, input, floor, ceiling),
        np.where((input < floor) & np.less(floor, ceiling), grad, 0) if needs[1] else None,
        np.where((input > ceiling) | np.less(ceiling, floor), grad, 0) if needs[2] else None,
    )

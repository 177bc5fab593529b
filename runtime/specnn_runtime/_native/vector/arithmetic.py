"""Operators and simple functions on vectors. A scalar operand takes the vector's dtype, never the reverse."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from numba.core import types

from specnn_runtime._native.vector.emit import Lanes, as_lanes
from specnn_runtime._native.vector.types import VectorType, accepts, compiled_only, register, vector_like

_SCALARS = (types.Number, types.Boolean)


def _common_type(operands: Sequence[Any], lanes: int, floats: bool) -> VectorType:
    vectors = [operand.dtype for operand in operands if isinstance(operand, VectorType)]
    scalars = [types.unliteral(operand) for operand in operands if not isinstance(operand, VectorType)]
    numbers = [dtype for dtype in vectors if dtype != types.boolean]
    dtype = max(
        numbers or vectors + scalars, key=lambda d: (isinstance(d, types.Float), getattr(d, "bitwidth", 1))
    )
    floats = floats or any(isinstance(scalar, types.Float) for scalar in scalars)
    # Numbers chosen or scaled by a mask alone have no dtype to follow: take the float that fills a register.
    if lanes > 1 and not numbers and dtype != types.boolean:
        return VectorType(_register_float(lanes), lanes)
    return VectorType(types.float64 if floats and not isinstance(dtype, types.Float) else dtype, lanes)


def _register_float(lanes: int) -> Any:
    return types.float32 if vector_like(types.float32).lanes == lanes else types.float64


def define(
    target: Any,
    emit: Callable[..., Lanes],
    *patterns: tuple[Any, ...],
    floats: bool = False,
    gives_mask: bool = False,
    conditions: int = 0,
) -> None:
    """Define `target` lane by lane, on operands brought to one type. The first `conditions` are masks."""

    def working_type(args: Sequence[Any]) -> VectorType | None:
        widths = {arg.lanes for arg in args if isinstance(arg, VectorType)}
        fits = len(widths) <= 1 and all(isinstance(arg, (VectorType, *_SCALARS)) for arg in args)
        # Python's own operators already have their meaning on scalars.
        if not fits or (patterns and not widths) or not accepts(emit, *args):
            return None
        return _common_type(args[conditions:], max(widths, default=1), floats)

    def result_type(*args: Any) -> Any:
        working = working_type(args)
        if working is None:
            return None
        result = working.of(types.boolean) if gives_mask else working
        return result if result.lanes > 1 else result.dtype

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        working = working_type(signature.args)
        assert working is not None
        wanted = [working.of(types.boolean)] * conditions + [working] * (len(values) - conditions)
        operands = zip(values, signature.args, wanted, strict=True)
        result = emit(*(as_lanes(context, builder, *operand) for operand in operands))
        return result.value if working.lanes > 1 else result.lane(0)

    register(target, result_type, lower, *patterns)


def lanewise(
    *, floats: bool = False, conditions: int = 0
) -> Callable[[Callable[..., Lanes]], Callable[..., Any]]:
    """Turn a formula over `Lanes` into a function that compiled code calls on vectors or scalars."""

    def decorate(emit: Callable[..., Lanes]) -> Callable[..., Any]:
        function = compiled_only(emit)
        define(function, emit, floats=floats, conditions=conditions)
        return function

    return decorate


BINARY = [(VectorType, VectorType)] + [p for s in _SCALARS for p in ((VectorType, s), (s, VectorType))]

for _name in ("add", "sub", "mul", "truediv", "and", "or", "xor", "lshift", "rshift"):
    _emit = getattr(operator, f"__{_name}__")
    for _target in (_emit, getattr(operator, f"__i{_name}__")):
        define(_target, _emit, *BINARY, floats=_name == "truediv")
for _emit in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
    define(_emit, _emit, *BINARY, gives_mask=True)
for _emit in (operator.neg, operator.invert, abs):
    define(_emit, _emit, (VectorType,))


@lanewise(conditions=1)
def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Choose lane by lane. Both sides are computed."""
    return condition.select(if_true, if_false)


@lanewise()
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger of each pair, or NaN if either is. A constant `b` makes it one instruction."""
    return ((b > a) | (b != b)).select(b, a)


@lanewise()
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller of each pair, or NaN if either is. A constant `b` makes it one instruction."""
    return ((b < a) | (b != b)).select(b, a)


@lanewise()
def clamp(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """Limit `x` to `low`, then to `high`. NaN in `x` stays."""
    raised = (low > x).select(low, x)
    return (high < raised).select(high, raised)


@lanewise()
def sign(x: Lanes) -> Lanes:
    """1, -1, or 0 for zero and NaN."""
    return (x > 0).select(1, (x < 0).select(-1, x.like(0)))


@lanewise(floats=True)
def copysign(magnitude: Lanes, source: Lanes) -> Lanes:
    """`magnitude` with the sign of `source`."""
    return magnitude.intrinsic("copysign", source)


@lanewise(floats=True)
def floor(x: Lanes) -> Lanes:
    """Round down."""
    return x.intrinsic("floor")


@lanewise(floats=True)
def sqrt(x: Lanes) -> Lanes:
    """The correctly rounded square root."""
    return x.intrinsic("sqrt")

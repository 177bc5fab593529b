"""Functions of one element, each given by its name, its value and its gradient."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._kernels import error_functions
from specnn_runtime._native import Kernel, helper, launch, vector
from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator, operator
from specnn_runtime._operators.formula.helpers import elementwise
from specnn_runtime._operators.large.formulas import threaded

_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)
_SCALAR_COST = 32  # Roughly, of one scalar library call beside one element of a vector loop.
# The value on vectors of each operator that has one, which `freeze` can fuse into a product.
FORMULAS: dict[Operator, Callable[..., Any]] = {}


def _unary(
    name: str,
    function: Callable[..., Any],
    backward: Callable[..., Any] | None = None,
    formulas: tuple[Callable[..., Any], Callable[..., Any] | None] | None = None,
) -> Operator:
    """`formulas` are the value and the gradient on vectors, for large arrays. None reuses `backward`."""
    compute = threaded(function, formulas[0]) if formulas else None

    def forward(input: Array, *, out: Array | None) -> Array:
        try:
            if compute:
                return compute(input, out=out)
            if isinstance(function, np.ufunc):
                return function(input, out=out if backward else None, order="C")
            return np.asarray(function(input), order="C")
        except TypeError:
            raise NotImplementedError(f"{name}: not defined for tensors of {input.dtype}") from None

    forward.__name__ = name
    op = operator(strided=True, complex=None if name == "abs" else "holomorphic")(forward)
    if formulas:
        FORMULAS[op] = formulas[0]
    if backward is not None:
        op.define_backward(backward)
        if formulas:
            op.backward = threaded(backward, formulas[1])
    return op


def _flat(grad: Array) -> Array:
    return np.zeros_like(grad)


def _sign(input: Array) -> Array:
    return input.copy() if input.dtype.kind == "b" else (input > 0).astype(input.dtype) - (input < 0)


@helper
def _erf_value(input: Any) -> Any:
    return vector.erf(input)


def _erf(input: Array) -> Array:
    wide = np.array(input, np.promote_types(input.dtype, np.float32), copy=None, order="C")
    return _erf_kernel.forward(wide, out=None).astype(input.dtype, copy=False)


def _compiled(loop: Kernel) -> Callable[[Array], Array]:
    """For functions that NumPy lacks and that have no vector form."""

    def function(input: Array) -> Array:
        wide = np.require(input, np.promote_types(input.dtype, np.float32), ["C", "A", "W"])
        out = np.empty(wide.shape, wide.dtype)
        launch(loop, wide.size, wide.reshape(-1), out.reshape(-1), work=wide.size * _SCALAR_COST)
        return out.astype(input.dtype, copy=False)

    return function


_erf_kernel = elementwise("erf", _erf_value, {})

neg = _unary("neg", np.negative, lambda grad: -grad, (lambda x: -x, None))
abs_ = _unary(
    "abs",
    np.abs,
    lambda grad, input: grad * _sign(input),
    (lambda x: abs(x), lambda grad, x: grad * vector.sign(x)),
)
sign = _unary("sign", _sign, _flat)
floor = _unary("floor", np.floor, _flat)
ceil = _unary("ceil", np.ceil, _flat)
trunc = _unary("trunc", np.trunc, _flat)
round_ = _unary("round", lambda x: np.rint(x) if x.dtype.kind == "f" else x.copy(), _flat)
frac = _unary("frac", lambda x: x - np.trunc(x), lambda grad: grad)
relu = _unary(
    "relu",
    lambda x: np.maximum(x, 0),
    lambda grad, output: np.where(output <= 0, 0, grad),
    (lambda x: vector.maximum(x, 0), lambda grad, y: vector.where(y <= 0, 0, grad)),
)
square = _unary("square", np.square, lambda grad, input: grad * 2 * input, (lambda x: x * x, None))
sqrt = _unary("sqrt", np.sqrt, lambda grad, output: grad / (2 * output), (lambda x: vector.sqrt(x), None))
rsqrt = _unary(
    "rsqrt",
    lambda x: 1 / np.sqrt(x),
    lambda grad, output: -0.5 * grad * output * output * output,
    (lambda x: 1 / vector.sqrt(x), None),
)
reciprocal = _unary(
    "reciprocal", np.reciprocal, lambda grad, output: -grad * output * output, (lambda x: 1 / x, None)
)
exp = _unary("exp", np.exp, lambda grad, output: grad * output, (lambda x: vector.exp(x), None))
exp2 = _unary("exp2", np.exp2, lambda grad, output: grad * output * math.log(2))
expm1 = _unary("expm1", np.expm1, lambda grad, output: grad * (output + 1), (lambda x: vector.expm1(x), None))
log = _unary("log", np.log, lambda grad, input: grad / input, (lambda x: vector.log(x), None))
log2 = _unary("log2", np.log2, lambda grad, input: grad / (input * math.log(2)))
log10 = _unary("log10", np.log10, lambda grad, input: grad / (input * math.log(10)))
log1p = _unary("log1p", np.log1p, lambda grad, input: grad / (input + 1), (lambda x: vector.log1p(x), None))
sin = _unary(
    "sin",
    np.sin,
    lambda grad, input: grad * np.cos(input),
    (lambda x: vector.sin(x), lambda grad, x: grad * vector.cos(x)),
)
cos = _unary(
    "cos",
    np.cos,
    lambda grad, input: -grad * np.sin(input),
    (lambda x: vector.cos(x), lambda grad, x: -grad * vector.sin(x)),
)
tan = _unary("tan", np.tan, lambda grad, output: grad * (1 + output * output))
asin = _unary("asin", np.arcsin, lambda grad, input: grad / np.sqrt(1 - input * input))
acos = _unary("acos", np.arccos, lambda grad, input: -grad / np.sqrt(1 - input * input))
atan = _unary("atan", np.arctan, lambda grad, input: grad / (1 + input * input))
sinh = _unary("sinh", np.sinh, lambda grad, input: grad * np.cosh(input))
cosh = _unary("cosh", np.cosh, lambda grad, input: grad * np.sinh(input))
tanh = _unary(
    "tanh", np.tanh, lambda grad, output: grad * (1 - output * output), (lambda x: vector.tanh(x), None)
)
asinh = _unary("asinh", np.arcsinh, lambda grad, input: grad / np.sqrt(input * input + 1))
acosh = _unary("acosh", np.arccosh, lambda grad, input: grad / np.sqrt(input * input - 1))
atanh = _unary("atanh", np.arctanh, lambda grad, input: grad / (1 - input * input))
sigmoid = _unary(
    "sigmoid",
    lambda x: 1 / (1 + np.exp(-x)),
    lambda grad, output: grad * output * (1 - output),
    (lambda x: vector.sigmoid(x), None),
)
erf = _unary(
    "erf",
    _erf,
    lambda grad, input: grad * _TWO_OVER_ROOT_PI * np.exp(-input * input),
    (lambda x: vector.erf(x), lambda grad, x: grad * _TWO_OVER_ROOT_PI * vector.exp(-x * x)),
)
erfc = _unary(
    "erfc",
    _compiled(error_functions.erfc),
    lambda grad, input: grad * -_TWO_OVER_ROOT_PI * np.exp(-input * input),
)
erfinv = _unary(
    "erfinv",
    _compiled(error_functions.erfinv),
    lambda grad, output: grad / _TWO_OVER_ROOT_PI * np.exp(output * output),
)

isnan = _unary("isnan", np.isnan)
isinf = _unary("isinf", np.isinf)
isfinite = _unary("isfinite", np.isfinite)
isposinf = _unary("isposinf", np.isposinf)
isneginf = _unary("isneginf", np.isneginf)
logical_not = _unary("logical_not", np.logical_not)
bitwise_not = _unary("bitwise_not", np.invert)

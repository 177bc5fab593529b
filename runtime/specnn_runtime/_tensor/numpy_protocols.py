"""What NumPy's functions do when they are given tensors."""

from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._tensor.tensor import Tensor, as_operand

# By the ufunc behind one of an array's operators: the method of a tensor on its right.
_REFLECTED = {
    "add": "__radd__", "subtract": "__rsub__", "multiply": "__rmul__", "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__", "remainder": "__rmod__", "power": "__rpow__", "matmul": "__rmatmul__",
    "bitwise_and": "__rand__", "bitwise_or": "__ror__", "bitwise_xor": "__rxor__",
    "left_shift": "__rlshift__", "right_shift": "__rrshift__", "equal": "__eq__", "not_equal": "__ne__",
    "less": "__gt__", "less_equal": "__ge__", "greater": "__lt__", "greater_equal": "__le__",
}  # fmt: skip
# NumPy would call a tensor's method or attribute of such a name, which takes other arguments.
_ON_ARRAYS = frozenset(
    {np.sum, np.prod, np.mean, np.std, np.var, np.max, np.min, np.amax, np.amin, np.all, np.any}
    | {np.size, np.flip, np.moveaxis}
)


def to_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    return np.array(self.numpy(), dtype, copy=copy)


def _plain(value: Any) -> Any:
    return value.numpy() if isinstance(value, Tensor) else value


def _called_on_arrays(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return function(*map(_plain, args), **{name: _plain(value) for name, value in keywords.items()})


def array_function(self: Tensor, function: Any, types: Any, args: Any, keywords: dict[str, Any]) -> Any:
    if function in _ON_ARRAYS:
        return _called_on_arrays(function, args, keywords)
    return getattr(function, "_implementation", function)(*args, **keywords)


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
    """Give NumPy's functions our arrays, so that `array += tensor` writes to the array.

    `array + tensor` arrives here too, and goes on to the tensor's own operator.
    """
    if any(isinstance(target, Tensor) for target in keywords.get("out", ())):
        return NotImplemented
    is_operator = method == "__call__" and not keywords and ufunc.__name__ in _REFLECTED
    if is_operator and not isinstance(inputs[0], Tensor):
        result = getattr(self, _REFLECTED[ufunc.__name__])(inputs[0])
        if result is not NotImplemented:
            return result
    result = _called_on_arrays(getattr(ufunc, method), inputs, keywords)
    wrap = getattr(self, "__array_wrap__", None)
    if wrap is None or result is None or "out" in keywords:
        return result
    return tuple(map(wrap, result)) if type(result) is tuple else wrap(result)


def _array_wrap(self: Tensor, array: Any, context: Any = None, return_scalar: bool = False) -> Tensor:
    return as_operand(np.asarray(array))


def answer_with_tensors() -> None:
    """From now on, let `np.exp(tensor)` and its like return tensors, as in torch, and not arrays."""
    Tensor.__array_wrap__ = _array_wrap  # type: ignore[attr-defined]

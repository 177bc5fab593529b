"""Pointwise functions that leave NumPy for the elementwise engine on large float32 arrays.

float64 stays, because NumPy's vector maths beats the C library that kernels call for it.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from specnn_runtime._native import Array, helper
from specnn_runtime._operators import large
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.elementwise import elementwise
from specnn_runtime._operators.large.copying import contiguous

_FLOAT = np.dtype(np.float32)


def threaded(
    name: str, plain: Callable[..., Any], formula: Callable[..., Any] | None = None
) -> Callable[..., Array]:
    """Return `function(*arrays, out=None)`, whose result is contiguous. A ufunc fills `out`; others may not.

    `plain` is for arrays and `formula` for vectors; one function of plain arithmetic serves as both.
    `formula` sees a boolean array as numbers.
    """
    is_ufunc = isinstance(plain, np.ufunc)

    @cache
    def engine() -> Operator:
        value = formula or plain
        return elementwise(name, helper(value), {}, inputs=inspect.getargs(value.__code__).args)

    def function(*arrays: Array, out: Array | None = None) -> Array:
        for array in arrays:
            if array.size >= large.LARGE and (prepared := _prepared(arrays, out)):
                return engine().forward(*prepared, out=out)
        return plain(*arrays, out=out, order="C") if is_ufunc else np.asarray(plain(*arrays), order="C")

    return function


def _prepared(arrays: tuple[Array, ...], out: Array | None) -> Sequence[Array] | None:
    """Return the arrays as the engine takes them, or None if they are for NumPy."""
    if out is not None and not (out.flags.carray and out.dtype == _FLOAT):
        return None
    floats, ready = False, True
    for array in arrays:
        if array.dtype == _FLOAT:
            floats = True
        elif array.dtype != np.bool_:
            return None
        if out is not None and array is not out and np.may_share_memory(array, out):
            return None
        ready = ready and array.flags.carray
    if not floats:
        return None
    return arrays if ready else _laid_out(arrays)


def _laid_out(arrays: tuple[Array, ...]) -> list[Array]:
    """Make the arrays contiguous. An expanded one shrinks back, if another array keeps the shape."""
    kept = [array.shape for array in arrays if array.flags.c_contiguous]
    return [
        array if array.flags.carray else contiguous(_unexpanded(array) if array.shape in kept else array)
        for array in map(np.asarray, arrays)
    ]


def _unexpanded(array: Array) -> Array:
    if array.flags.c_contiguous:
        return array
    return array[tuple([slice(None) if step else slice(1) for step in array.strides])]


add = threaded("add", np.add, lambda input, other: input + other)
subtract = threaded("sub", np.subtract, lambda input, other: input - other)
multiply = threaded("mul", np.multiply, lambda input, other: input * other)
divide = threaded("div", np.divide, lambda input, other: input / other)
negative = threaded("neg", np.negative, lambda input: -input)

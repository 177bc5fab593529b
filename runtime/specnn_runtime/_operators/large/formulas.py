"""Pointwise functions that leave NumPy for the elementwise engine on large float32 arrays.

float64 stays, because NumPy's vector maths beats the C library that kernels call for it.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels.elementwise import Formula, Grid, Signature, forward_kernel, grid_for
from specnn_runtime._kernels.layouts import Shape, broadcast_steps, memory_of, span_of
from specnn_runtime._native import Array, Kernel, empty, helper, launch
from specnn_runtime._operators import large
from specnn_runtime._operators.large.copying import contiguous

_FLOAT = np.dtype(np.float32)


class _Plan(NamedTuple):
    shape: Shape
    grid: Grid | None  # None until the arrays are contiguous floats
    spans: tuple[int, ...]


def threaded(plain: Callable[..., Any], formula: Callable[..., Any] | None = None) -> Callable[..., Array]:
    """Return `function(*arrays, out=None)`, whose result is contiguous. A ufunc fills `out`; others may not.

    `plain` is for arrays and `formula` for vectors; one function of plain arithmetic serves as both.
    `formula` sees a boolean array as numbers.
    """
    is_ufunc = isinstance(plain, np.ufunc)

    @cache
    def kernel(count: int) -> Kernel:
        return forward_kernel(
            Formula(helper(formula or plain), (*range(count),)), Signature(count, 0, count > 1)
        )

    def function(*arrays: Array, out: Array | None = None) -> Array:
        for array in arrays:
            if array.size >= large.LARGE:
                if (result := _run(kernel(len(arrays)), arrays, out)) is not None:
                    return result
                break
        return plain(*arrays, out=out, order="C") if is_ufunc else np.asarray(plain(*arrays), order="C")

    return function


def _run(kernel: Kernel, arrays: Sequence[Array], out: Array | None) -> Array | None:
    """Return None if the arrays are for NumPy, which also reports what is wrong with them."""
    layouts = []
    for array in arrays:
        if not array.flags.aligned or (
            out is not None and array is not out and np.may_share_memory(array, out)
        ):
            return None
        layouts.append((array.shape, array.strides, array.dtype))
    plan = _plan(*layouts)
    if plan is None or (
        out is not None and not (out.flags.carray and (out.shape, out.dtype) == (plan.shape, _FLOAT))
    ):
        return None
    if plan.grid is None:
        return _run(kernel, [contiguous(np.asarray(array, _FLOAT)) for array in arrays], out)
    if out is None:
        out = empty(plan.shape, _FLOAT)
    launch(
        kernel,
        plan.grid.items,
        plan.grid.table,
        out.ravel(),
        *map(memory_of, arrays, plan.spans),
        work=out.size,
    )
    return out


@lru_cache(maxsize=1024)
def _plan(*layouts: tuple[Shape, Shape, np.dtype[Any]]) -> _Plan | None:
    dtypes = {dtype for _, _, dtype in layouts}
    if _FLOAT not in dtypes or not dtypes <= {_FLOAT, np.dtype(np.bool_)}:
        return None
    try:
        shape = np.broadcast_shapes(*(own for own, _, _ in layouts))
    except ValueError:
        return None
    steps = [broadcast_steps(shape, own, strides, dtype.itemsize) for own, strides, dtype in layouts]
    packed = [broadcast_steps(shape, own) for own, _, _ in layouts]
    if 0 in shape or grid_for(shape, packed) is None:
        return None
    readable = steps == packed or (len(layouts) > 1 and min(map(min, steps)) >= 0)
    grid = grid_for(shape, steps) if readable and len(dtypes) == 1 else None
    return _Plan(shape, grid, tuple(span_of(shape, own) for own in steps))


add = threaded(np.add, lambda input, other: input + other)
subtract = threaded(np.subtract, lambda input, other: input - other)
multiply = threaded(np.multiply, lambda input, other: input * other)
divide = threaded(np.divide, lambda input, other: input / other)
negative = threaded(np.negative, lambda input: -input)

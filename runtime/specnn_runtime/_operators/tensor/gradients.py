"""What the tensor operators share with the backward pass."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.kinds import is_half
from specnn_runtime._operators.large import is_large
from specnn_runtime._operators.large.copying import converted, widened
from specnn_runtime._operators.large.summing import partly_summed

# NumPy sums pairwise only along the innermost axis. Past this many terms in a plain running sum,
# float32 loses digits that torch keeps.
_LONG_RUNNING_SUM = 1024


@dataclass(slots=True)
class Patch:
    """A gradient that is zero outside a basic index, so that n slices cost one full array and not n."""

    index: tuple[Any, ...]
    values: Array


def total(array: Array, axes: tuple[int, ...], keepdims: bool = False) -> Array:
    """Return the sum over `axes`, contiguous and in the array's own dtype."""
    if is_half(array.dtype):
        return converted(total(widened(array), axes, keepdims), array.dtype)
    reduce: Any = np.add.reduce
    if is_large(array):
        array = partly_summed(array, axes)
    if len(axes) == array.ndim and array.flags.c_contiguous:
        return np.asarray(reduce(array, None, array.dtype, keepdims=keepdims))
    if axes == (array.ndim - 1,) and array.flags.c_contiguous:
        return reduce(array, -1, array.dtype, None, keepdims)
    running = list(axes)
    if array.flags.c_contiguous:
        innermost = array.ndim - 1
        while innermost in running:
            running.remove(innermost)
            innermost -= 1
    long = math.prod([array.shape[axis] for axis in running]) > _LONG_RUNNING_SUM
    dtype = np.promote_types(array.dtype, np.float64) if long and array.dtype.kind in "fc" else array.dtype
    result = reduce(array, axes, dtype, keepdims=keepdims)
    return np.asarray(result, array.dtype, order="C")


def sum_to_shape(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Undo the broadcasting of an input of `shape`."""
    added = gradient.ndim - len(shape)
    stretched = [added + axis for axis, length in enumerate(shape) if length == 1]
    return total(gradient, (*range(added), *stretched)).reshape(shape)

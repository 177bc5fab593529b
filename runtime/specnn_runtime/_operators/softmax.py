"""Softmax and its logarithm along one axis."""

from math import prod

import numpy as np

from specnn_runtime._kernels import softmax as kernels
from specnn_runtime._native import Array, Kernel, dense, empty, launch
from specnn_runtime._operators.arguments import require_float
from specnn_runtime._operators.contract import operator

_WORK_PER_ELEMENT = 3
# So few columns leave most lanes idle, and turning them into rows is worth two copies.
_FEW_COLUMNS = 4


def _along(axis: int, rows: Kernel, columns: Kernel, logarithm: bool, *arrays: Array) -> Array:
    shape = arrays[0].shape
    outer, inner = prod(shape[:axis]), prod(shape[axis + 1 :])
    if 1 < inner <= _FEW_COLUMNS and shape[axis] >= 8 * inner:
        turned = [dense(np.moveaxis(array, axis, -1)) for array in arrays]
        return dense(np.moveaxis(_along(len(shape) - 1, rows, columns, logarithm, *turned), -1, axis))
    out = empty(shape, arrays[0].dtype)
    if out.size:
        if inner == 1:
            kernel, items, folded = rows, outer, [outer, -1]
        else:
            kernel, items, folded = columns, outer * -(-inner // kernels.STRIP), [outer, -1, inner]
        operands = [array.reshape(folded) for array in (*arrays, out)]
        launch(kernel, items, *operands, logarithm, work=_WORK_PER_ELEMENT * out.size)
    return out


@operator()
def softmax(input: Array, *, axis: int, logarithm: bool = False) -> Array:
    """`axis` is counted from the front."""
    require_float("log_softmax" if logarithm else "softmax", input)
    return _along(axis, kernels.softmax_rows, kernels.softmax_columns, logarithm, input)


@softmax.define_backward
def _softmax_backward(grad: Array, output: Array, *, axis: int, logarithm: bool) -> Array:
    return _along(
        axis, kernels.softmax_rows_backward, kernels.softmax_columns_backward, logarithm, output, grad
    )

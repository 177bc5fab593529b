"""Softmax and its logarithm along one axis."""

from math import prod

from specnn_runtime._kernels import softmax as kernels
from specnn_runtime._native import Array, Kernel, empty, launch
from specnn_runtime._operators.arguments import nothing_like
from specnn_runtime._operators.contract import operator

_WORK_PER_ELEMENT = 3


def _along(axis: int, rows: Kernel, columns: Kernel, *arrays: Array) -> Array:
    shape = arrays[0].shape
    out = empty(shape, arrays[0].dtype)
    if out.size:
        outer, inner = prod(shape[:axis]), prod(shape[axis + 1 :])
        if inner == 1:
            kernel, items, folded = rows, outer, [outer, -1]
        else:
            kernel, items, folded = columns, outer * -(-inner // kernels.STRIP), [outer, -1, inner]
        launch(kernel, items, *[a.reshape(folded) for a in (*arrays, out)], work=_WORK_PER_ELEMENT * out.size)
    return out


@operator()
def softmax(input: Array, *, axis: int, logarithm: bool = False) -> Array:
    """`axis` is counted from the front."""
    nothing_like("log_softmax" if logarithm else "softmax", input)
    return _along(axis, kernels.softmax_rows(logarithm), kernels.softmax_columns(logarithm), input)


@softmax.define_backward
def _softmax_backward(grad: Array, output: Array, *, axis: int, logarithm: bool) -> Array:
    rows, columns = kernels.softmax_rows_backward(logarithm), kernels.softmax_columns_backward(logarithm)
    return _along(axis, rows, columns, output, grad)

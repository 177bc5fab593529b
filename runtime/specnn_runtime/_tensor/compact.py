"""Operators on weights that `freeze` has stored in 8 or 16 bits.

A product, an embedding or a 1x1 convolution becomes an operator that has the weight as a setting. Any other
gets a copy of the values. So a tracer never sees such a weight.
"""

from typing import Any

import numpy as np

from specnn_runtime._kernels.matrix.compact.storage import CompactMatrix
from specnn_runtime._operators import compact
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.convolution import convolution, layout_of
from specnn_runtime._operators.embedding import embedding
from specnn_runtime._operators.kinds import FLOAT32, NumpyDtype
from specnn_runtime._operators.matmul import linear, matmul
from specnn_runtime._operators.tensor.copies import convert
from specnn_runtime._tensor.compact_array import CompactArray
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.precision import Dispatch
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap


def is_compact(value: Any) -> bool:
    return isinstance(value, Tensor) and type(value._array) is CompactArray


def run_on_compact(
    dispatch: Dispatch, op: Operator, inputs: tuple[Any, ...], into: Any, settings: dict[str, Any]
) -> Any:
    """Dispatch an operator of whose tensors some are compact."""
    written = [value for name, value in zip(op.inputs, inputs, strict=False) if name in op.mutates]
    _refuse(op, [into, *written], "cannot be written to; change the original model and freeze it again")
    recorded = [value for value in inputs if state.grad_enabled and getattr(value, "requires_grad", False)]
    if op.backward is not None:
        _refuse(op, recorded, "cannot have a gradient; train the original model")
    if op.view:
        array = inputs[0]._array
        return wrap(array.viewed(op.forward(array.outline, **settings)))
    if op in _ROUTES and into is None and not recorded and not is_compact(inputs[0]):
        result = _ROUTES[op](dispatch, *inputs, **settings) if is_compact(inputs[1]) else None
        if result is not None:
            return result
    plain = [wrap(value._array.values()) if is_compact(value) else value for value in inputs]
    return dispatch(op, *plain, into=into, **settings)


def _refuse(op: Operator, values: list[Any], why: str) -> None:
    for value in filter(is_compact, values):
        raise RuntimeError(
            f"{op.name}: a weight that freeze has stored as {value._array.matrix.format} {why}"
        )


def _cast(dispatch: Dispatch, value: Any, dtype: NumpyDtype) -> Any:
    return value if value is None or value._array.dtype == dtype else dispatch(convert, value, dtype=dtype)


def _product(
    dispatch: Dispatch, input: Any, matrix: CompactMatrix | None, dtype: NumpyDtype, bias: Any
) -> Any:
    """Return None for arguments that do not fit, and so leave it to the plain operator to say why."""
    input, bias = (as_operand(value) if isinstance(value, np.ndarray) else value for value in (input, bias))
    if matrix is None or not isinstance(input, Tensor) or not isinstance(bias, Tensor | None):
        return None
    if (input._array.shape[-1:], input._array.dtype) != (matrix.shape[1:], dtype):
        return None
    if bias is not None and (bias._array.shape, bias._array.dtype) != (matrix.shape[:1], dtype):
        return None
    input, bias = _cast(dispatch, input, FLOAT32), _cast(dispatch, bias, FLOAT32)
    return _cast(dispatch, dispatch(compact.linear, input, bias, weight=matrix), dtype)


def _linear(dispatch: Dispatch, input: Any, weight: Any, bias: Any) -> Any:
    return _product(dispatch, input, weight._array.as_matrix(), weight._array.dtype, bias)


def _matmul(dispatch: Dispatch, input: Any, weight: Any) -> Any:
    return _product(dispatch, input, weight._array.as_matrix(is_transposed=True), weight._array.dtype, None)


def _embedding(dispatch: Dispatch, input: Any, weight: Any, **for_gradients: Any) -> Any:
    table = weight._array.as_matrix()
    return table and _cast(dispatch, dispatch(compact.embedding, input, table=table), weight._array.dtype)


def _convolution(
    dispatch: Dispatch, input: Any, weight: Any, bias: Any, exact: bool = False, **geometry: Any
) -> Any:
    """A window of one pixel is a linear layer over the channels. A plan drops both transpositions."""
    input, array, dims = as_operand(input), weight._array, geometry["dims"]
    layout = layout_of(input._array.shape, array.shape, **geometry)
    if layout.transposed or layout.groups > 1 or any(w.size > 1 or w.padding for w in layout.windows):
        return None
    pixels = input[(..., *(slice(None, None, window.stride) for window in layout.windows))]
    matrix = array.viewed(array.outline[(..., *[0] * dims)]).as_matrix()
    result = _product(dispatch, pixels.movedim(-1 - dims, -1), matrix, array.dtype, bias)
    return None if result is None else result.movedim(-1, -1 - dims).contiguous()


_ROUTES: dict[Operator, Any] = {
    linear: _linear,
    matmul: _matmul,
    embedding: _embedding,
    convolution: _convolution,
}

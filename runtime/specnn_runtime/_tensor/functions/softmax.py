"""Softmax and its logarithm."""

from specnn_runtime._operators import softmax as operators
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import axis_of, cast
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _normalised(input: Tensor, dim: int, dtype: dtypes.dtype | None, logarithm: bool) -> Tensor:
    tensor = as_operand(input) if dtype is None else cast(as_operand(input), dtypes.numpy_dtype(dtype))
    return dispatch(operators.softmax, tensor, axis=axis_of(dim, tensor._array.ndim), logarithm=logarithm)


def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return `exp(input)`, scaled to sum to 1 along `dim`. The input is first converted to `dtype`."""
    return _normalised(input, dim, dtype, logarithm=False)


def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """Return the logarithm of `softmax`, accurate even where that is too small to represent."""
    return _normalised(input, dim, dtype, logarithm=True)

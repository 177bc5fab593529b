"""Half precision: an operator computes in float32, and its results are rounded once."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import FLOAT32, NumpyDtype, is_floating, is_half
from specnn_runtime._operators.large.copying import converted
from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor.dtypes import promoted
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap

# `dispatch` calls this module, and passes itself along.
Dispatch = Callable[..., Any]

# An operator with such an input gives its result the precision of its first float, as a norm with float32
# weights does in torch.
_AUXILIARY = frozenset({"weight", "running_mean", "mask"})
# What autocast runs in its own dtype, and the endings of the names of what it runs in float32.
AUTOCAST_LOWERS = frozenset({"matmul", "linear", "convolution", "attention", "self_attention", "prelu"})
_AUTOCAST_RAISES = ("loss", "margin", "cross_entropy", "with_logits", "kl_div", "prod")


def holds(value: Any, test: Callable[[NumpyDtype], bool]) -> bool:
    """Whether `value` is a tensor or an array whose dtype passes `test`."""
    if isinstance(value, Tensor):
        return test(value._array.dtype)
    return isinstance(value, np.ndarray) and test(value.dtype)


def result_dtype(values: Iterable[Any]) -> NumpyDtype:
    """Promote the floats among `values`. Those without axes count only if all are so, and numbers never."""
    floats = [as_operand(value) for value in values if holds(value, is_floating)]
    counted = [t for t in floats if t._array.ndim] or [t for t in floats if not t._wrapped_number] or floats
    return functools.reduce(promoted, [tensor._array.dtype for tensor in counted])


def _cast(dispatch: Dispatch, value: Any, dtype: NumpyDtype) -> Tensor:
    tensor = as_operand(value)
    if state.tracer is not None or (state.grad_enabled and tensor.requires_grad):
        return dispatch(copies.convert, tensor, dtype=dtype)
    return wrap(converted(tensor._array, dtype))


def needs_float32(op: Operator, inputs: tuple[Any, ...]) -> bool:
    return not op.takes_half and any(holds(value, is_half) for value in inputs)


def run_in_float32(
    dispatch: Dispatch, op: Operator, inputs: tuple[Any, ...], into: Tensor | None, settings: dict[str, Any]
) -> Any:
    """Dispatch an operator of whose inputs some are in half precision."""
    wide = [_cast(dispatch, value, FLOAT32) if holds(value, is_half) else value for value in inputs]
    # Or autocast would narrow them again.
    autocast, state.autocast = state.autocast, None
    try:
        result = dispatch(op, *wide, into=into, **settings)
    finally:
        state.autocast = autocast
    for name, value, updated in zip(op.inputs, inputs, wide, strict=False):
        if name in op.mutates and updated is not value and updated._version:
            target = as_operand(value).detach()
            dispatch(copies.overwrite, target, updated.detach(), into=target)
    if _AUXILIARY.isdisjoint(op.inputs):
        dtype = result_dtype(inputs)
    else:
        dtype = result_dtype([next(value for value in inputs if holds(value, is_floating))])
    if (
        "dtype" in settings
        or not is_half(dtype)
        or (autocast is not None and op.name.endswith(_AUTOCAST_RAISES))
    ):
        return result

    def rounded(output: Any) -> Any:
        is_wide = output is not None and output is not into and output._array.dtype == FLOAT32
        return _cast(dispatch, output, dtype) if is_wide else output

    return tuple(map(rounded, result)) if type(result) is tuple else rounded(result)


def autocast_inputs(dispatch: Dispatch, inputs: tuple[Any, ...], dtype: NumpyDtype) -> tuple[Any, ...]:
    """Return the floats among `inputs` in `dtype`, apart from float64."""

    def is_other_float(own: NumpyDtype) -> bool:
        return is_floating(own) and own.itemsize <= 4 and own != dtype

    return tuple(
        [_cast(dispatch, value, dtype) if holds(value, is_other_float) else value for value in inputs]
    )

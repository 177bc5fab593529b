"""Half precision: an operator computes in float32, and its results are rounded once."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from specnn_runtime._kernels.half import is_readable
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import FLOAT32, NumpyDtype, is_floating, is_half
from specnn_runtime._operators.large.copying import WORTH_CONVERTING, converted, widened, widened_as_laid_out
from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor.dtypes import promoted
from specnn_runtime._tensor.modes import quiet, state
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap
from specnn_runtime._tensor.withheld import MetaArray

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
    return _common([as_operand(value) for value in values if holds(value, is_floating)])


def _common(floats: list[Tensor]) -> NumpyDtype:
    counted = [t for t in floats if t._array.ndim] or [t for t in floats if not t._wrapped_number] or floats
    return functools.reduce(promoted, [tensor._array.dtype for tensor in counted])


def _is_watched(tensor: Tensor) -> bool:
    """Whether a conversion must go through dispatch, for a tracer, for backward or for lack of values."""
    is_real = isinstance(tensor._array, np.ndarray)
    return state.tracer is not None or not is_real or (state.grad_enabled and tensor.requires_grad)


def _cast(dispatch: Dispatch, tensor: Tensor, dtype: NumpyDtype) -> Tensor:
    if _is_watched(tensor):
        return dispatch(copies.convert, tensor, dtype=dtype)
    return wrap(quiet().run(converted, tensor._array, dtype))


def needs_float32(op: Operator, inputs: tuple[Any, ...]) -> bool:
    return not op.takes_half and any(holds(value, is_half) for value in inputs)


def run_in_float32(
    dispatch: Dispatch, op: Operator, inputs: tuple[Any, ...], into: Tensor | None, settings: dict[str, Any]
) -> Any:
    """Dispatch an operator of whose inputs some are in half precision."""
    if into is None and not op.mutates and "dtype" not in settings and (arrays := _plain_arrays(inputs)):
        return _run_unwatched(dispatch, op, arrays, settings)
    floats = [as_operand(value) for value in inputs if holds(value, is_floating)]
    dtype = _common(floats) if _AUXILIARY.isdisjoint(op.inputs) else floats[0]._array.dtype
    if "dtype" in settings or (state.autocast is not None and op.name.endswith(_AUTOCAST_RAISES)):
        dtype = FLOAT32
    if into is None and is_readable(dtype) and _may_skip_dispatch(inputs):
        output = op.forward_in_half([value._array for value in inputs], dtype, settings)
        if output is not None:
            return wrap(output)
    wide = [_widened(dispatch, op, as_operand(value)) if holds(value, is_half) else value for value in inputs]
    # Or autocast would narrow them again.
    autocast, state.autocast = state.autocast, None
    try:
        result = dispatch(op, *wide, into=into, **settings)
    finally:
        state.autocast = autocast
    if op.mutates:
        _write_back(dispatch, op, inputs, wide)
    if dtype.itemsize >= 4:
        return result
    if type(result) is tuple:
        return tuple([_rounded(dispatch, output, into, dtype) for output in result])
    return _rounded(dispatch, result, into, dtype)


def _plain_arrays(inputs: tuple[Any, ...]) -> list[Any] | None:
    """Return the arrays of the usual call: nothing follows it, and its floats with axes are all alike."""
    if state.tracer is not None or state.autocast is not None or not isinstance(inputs[0], Tensor):
        return None
    first, recording = inputs[0]._array, state.grad_enabled
    dtype = first.dtype
    if dtype.itemsize != 2 or not first.ndim or not is_readable(dtype):
        return None
    arrays: list[Any] = []
    for value in inputs:
        if value is None:
            arrays.append(None)
            continue
        if not isinstance(value, Tensor) or (recording and value.requires_grad):
            return None
        array = value._array
        own = array.dtype
        is_alike = own is dtype or own.kind == "b" or (own is FLOAT32 and not array.ndim)
        if not is_alike or type(array) is MetaArray:
            return None
        arrays.append(array)
    return arrays


def _run_unwatched(dispatch: Dispatch, op: Operator, arrays: list[Any], settings: dict[str, Any]) -> Any:
    dtype = arrays[0].dtype
    is_large, is_uniform, is_complete = False, True, True
    for array in arrays:
        if array is None:
            is_uniform = is_complete = False
        else:
            is_large = is_large or array.size >= WORTH_CONVERTING
            is_uniform = is_uniform and array.dtype is dtype
    if is_uniform and not is_large and op.rounds_once:
        return wrap(quiet().run(op.forward, *arrays))
    if is_large and is_complete and (output := op.forward_in_half(arrays, dtype, settings)) is not None:
        return wrap(output)
    widen = widened_as_laid_out if op.strided else widened
    wide = [a if a is None else wrap(widen(a) if a.dtype is dtype else a) for a in arrays]
    result = dispatch(op, *wide, **settings)
    if type(result) is tuple:
        return tuple([_rounded(dispatch, output, None, dtype) for output in result])
    is_wide = result._array.dtype == FLOAT32
    return wrap(quiet().run(converted, result._array, dtype)) if is_wide else result


def _may_skip_dispatch(inputs: tuple[Any, ...]) -> bool:
    """Whether nothing follows this call, and it is large enough to be worth compiling for."""
    is_large = False
    for value in inputs:
        if not isinstance(value, Tensor) or _is_watched(value):
            return False
        is_large = is_large or value._array.size >= WORTH_CONVERTING
    return is_large


def _widened(dispatch: Dispatch, op: Operator, tensor: Tensor) -> Tensor:
    if op.strided and not _is_watched(tensor):
        return wrap(widened_as_laid_out(tensor._array))
    return _cast(dispatch, tensor, FLOAT32)


def _write_back(dispatch: Dispatch, op: Operator, inputs: tuple[Any, ...], wide: list[Any]) -> None:
    for name, value, updated in zip(op.inputs, inputs, wide, strict=False):
        if name in op.mutates and updated is not value and updated._version:
            target = as_operand(value).detach()
            dispatch(copies.overwrite, target, updated.detach(), into=target)


def _rounded(
    dispatch: Dispatch, output: Tensor | None, into: Tensor | None, dtype: NumpyDtype
) -> Tensor | None:
    if output is None or output is into or output._array.dtype != FLOAT32:
        return output
    return _cast(dispatch, output, dtype)


def autocast_inputs(dispatch: Dispatch, inputs: tuple[Any, ...], dtype: NumpyDtype) -> tuple[Any, ...]:
    """Return the floats among `inputs` in `dtype`, apart from float64."""

    def is_other_float(own: NumpyDtype) -> bool:
        return is_floating(own) and own.itemsize <= 4 and own != dtype

    return tuple(
        [
            _cast(dispatch, as_operand(value), dtype) if holds(value, is_other_float) else value
            for value in inputs
        ]
    )

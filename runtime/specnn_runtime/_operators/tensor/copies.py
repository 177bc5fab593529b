"""Operators that move values without computing any."""

from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array, empty
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.large.copying import WORTH_CONVERTING, copy_to


@operator(strided=True, takes_half=True)
def convert(input: Array, *, dtype: np.dtype[Any]) -> Array:
    """Copy to a contiguous array of `dtype`: this is `clone`, `contiguous` and `to`."""
    if input.size < WORTH_CONVERTING and input.dtype.kind != "c":
        return input.astype(dtype, "C")
    output = empty(input.shape, dtype)
    copy_to(output, input)
    return output


@convert.define_backward
def _convert_backward(grad: Array) -> Array:
    return grad


@operator(strided=True, linear=True, takes_half=True)
def overwrite(input: Array, source: Array, *, out: Array | None) -> Array:
    """Return `source` in the shape and dtype of `input`: this is `copy_` and `fill_`."""
    output = empty(input.shape, input.dtype) if out is None else out
    try:
        copy_to(output, source)
    except ValueError:
        raise RuntimeError(
            f"cannot write values of shape {list(source.shape)} to a tensor of shape {list(input.shape)}"
        ) from None
    return output


@overwrite.define_backward
def _overwrite_backward(grad: Array, *, needs: tuple[bool, ...], shapes: Any) -> tuple[Array | None, Array]:
    leading = (1,) * (len(shapes[1]) - grad.ndim)
    return np.zeros_like(grad) if needs[0] else None, grad.reshape(leading + grad.shape)


@operator(strided=True, linear=True, takes_half=True)
def assign(result: Array) -> Array:
    """With `into`, store a result by the rules for writing in place: it is not broadcast or truncated."""
    return result


@assign.define_backward
def _assign_backward(grad: Array) -> Array:
    return grad


@operator(view=True)
def detach(input: Array) -> Array:
    return input.view()

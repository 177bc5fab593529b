"""Operators between complex numbers and their parts."""

from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array, dense
from specnn_runtime._operators.contract import operator


@operator(view=True, linear=True)
def view_as_real(input: Array) -> Array:
    return input[..., None].view(input.real.dtype)


@view_as_real.define_backward
def _view_as_real_backward(grad: Array) -> Array:
    return view_as_complex.forward(dense(grad))


@operator(view=True, linear=True)
def view_as_complex(input: Array) -> Array:
    if input.dtype.char not in "fd" or input.shape[-1:] != (2,):
        raise RuntimeError(
            f"view_as_complex: expected float32 or float64 with a last axis of 2, "
            f"got {input.dtype} of shape {list(input.shape)}"
        )
    if input.size and input.strides[-1] != input.itemsize:
        raise RuntimeError("view_as_complex: the last axis must have stride 1; use contiguous()")
    return input.view(np.promote_types(input.dtype, np.complex64))[..., 0]


@view_as_complex.define_backward
def _view_as_complex_backward(grad: Array) -> Array:
    return view_as_real.forward(grad)


@operator(strided=True, linear=True)
def conjugate(input: Array) -> Array:
    return np.conjugate(input, order="C")


@conjugate.define_backward
def _conjugate_backward(grad: Array) -> Array:
    return conjugate.forward(grad)


@operator(strided=True, complex="conjugates")
def magnitude(input: Array) -> Array:
    return np.abs(input, order="C")


@magnitude.define_backward
def _magnitude_backward(grad: Array, input: Array, output: Array) -> Array:
    return input * np.where(output == 0, 0, grad / output)


@magnitude.define_derivative
def _magnitude_derivative(grad: Any, input: Any) -> Any:
    return grad * input.sgn()

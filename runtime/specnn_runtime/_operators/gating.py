"""The gated linear unit."""

import math

from specnn_runtime._kernels import gating as kernels
from specnn_runtime._native import Array, Kernel, empty, launch
from specnn_runtime._operators.arguments import integer, require_float
from specnn_runtime._operators.contract import operator


@operator()
def glu(input: Array, *, dim: int) -> Array:
    require_float("glu", input)
    if input.ndim == 0:
        raise RuntimeError("glu: input must have an axis to halve, got a tensor without axes")
    if not -input.ndim <= integer("glu", "dim", dim) < input.ndim:
        raise IndexError(f"glu: dim must be from {-input.ndim} to {input.ndim - 1}, got {dim}")
    shape = list(input.shape)
    shape[dim], odd = divmod(shape[dim], 2)
    if odd:
        raise RuntimeError(f"glu: axis {dim} must have an even size, got shape {list(input.shape)}")
    output = empty(shape, input.dtype)
    _launch(kernels.gate, dim, input, output)
    return output


@glu.define_backward
def _glu_backward(grad: Array, input: Array, *, dim: int) -> Array:
    gradient = empty(input.shape, input.dtype)
    _launch(kernels.gate_backward, dim, input, grad, gradient)
    return gradient


def _launch(kernel: Kernel, dim: int, input: Array, *others: Array) -> None:
    width = math.prod(input.shape[dim:]) // 2
    items = math.prod(input.shape[:dim]) * math.ceil(width / kernels.PIECE)
    launch(kernel, items, width, *[array.ravel() for array in (input, *others)], work=input.size)

"""Operators that lay their inputs' elements out anew."""

import numpy as np

from specnn_runtime._native.memory import Array, empty
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.large import LARGE, is_large
from specnn_runtime._operators.large.copying import copy_to

Shape = tuple[int, ...]


@operator(strided=True, takes_half=True)
def cat(*inputs: Array, axis: int) -> Array:
    size = 0
    for array in inputs:
        size += array.size
    if size < LARGE:
        try:
            return np.ascontiguousarray(np.concatenate(inputs, axis))
        except ValueError:
            pass  # The shapes are wrong, and the loop below says how.
    first = inputs[0].shape
    before, after = first[:axis], first[axis + 1 :]
    length = 0
    for position, array in enumerate(inputs):
        shape = array.shape
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise RuntimeError(
                f"cat: shapes must match except along dim {axis}; tensor 0 has {list(first)} "
                f"and tensor {position} has {list(shape)}"
            )
        length += shape[axis]
    output = empty((*before, length, *after), inputs[0].dtype)
    if not is_large(output):
        return np.concatenate(inputs, axis, out=output)
    start = 0
    for array in inputs:
        copy_to(output[(slice(None),) * axis + (slice(start, start + array.shape[axis]),)], array)
        start += array.shape[axis]
    return output


@cat.define_backward
def _cat_backward(grad: Array, *, axis: int, shapes: tuple[Shape, ...]) -> list[Array]:
    return np.split(grad, np.cumsum([shape[axis] for shape in shapes[:-1]], dtype=np.int64), axis)


@operator(strided=True, takes_half=True)
def stack(*inputs: Array, axis: int) -> Array:
    first = inputs[0].shape
    for position, array in enumerate(inputs):
        if array.shape != first:
            raise RuntimeError(
                f"stack: shapes must match; tensor 0 has {list(first)} "
                f"and tensor {position} has {list(array.shape)}"
            )
    shape = (*first[:axis], 1, *first[axis:])
    return cat.forward(*[array.reshape(shape) for array in inputs], axis=axis)


@stack.define_backward
def _stack_backward(grad: Array, *, axis: int) -> list[Array]:
    return list(np.moveaxis(grad, axis, 0))


@operator(strided=True, linear=True, takes_half=True)
def flip(input: Array, *, axes: Shape) -> Array:
    return np.array(np.flip(input, axes), order="C")


@flip.define_backward
def _flip_backward(grad: Array, *, axes: Shape) -> Array:
    return np.flip(grad, axes)


@operator(linear=True, takes_half=True)
def roll(input: Array, *, shifts: Shape, axes: Shape) -> Array:
    return np.roll(input, shifts, axes)


@roll.define_backward
def _roll_backward(grad: Array, *, shifts: Shape, axes: Shape) -> Array:
    return np.roll(grad, [-shift for shift in shifts], axes)


@operator(linear=True)
def triangle(input: Array, *, upper: bool, diagonal: int) -> Array:
    return (np.triu if upper else np.tril)(input, diagonal)


@triangle.define_backward
def _triangle_backward(grad: Array, *, upper: bool, diagonal: int) -> Array:
    return triangle.forward(grad, upper=upper, diagonal=diagonal)

"""Rules for matrix products and convolutions, whose gradients are products and convolutions again."""

import math
from typing import Any

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.convolution import convolution
from specnn_runtime._operators.matmul import linear, matmul
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.tensor import Tensor

Needs = tuple[bool, ...]
Gradients = tuple[Tensor | None, ...]
Shape = tuple[int, ...]


def _as_rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


@matmul.define_derivative
def _matmul(grad: Tensor, left: Tensor, right: Tensor, *, needs: Needs) -> Gradients:
    first, second = left.conj(), right.conj()
    if right.ndim == 1:
        second, grad = second.unsqueeze(-1), grad.unsqueeze(-1)
    if left.ndim == 1:
        first, grad = first.unsqueeze(0), grad.unsqueeze(-2)
    by_left = by_right = None
    if needs[0]:
        by_left = grad @ second.mT
    if needs[1]:
        by_right = _as_rows(first).mT @ _as_rows(grad) if second.ndim == 2 else first.mT @ grad
        by_right = by_right.squeeze(-1) if right.ndim == 1 else by_right
    return by_left, by_right


@linear.define_derivative
def _linear(grad: Tensor, input: Tensor, weight: Tensor, *, needs: Needs) -> Gradients:
    by_input = grad @ weight.conj() if needs[0] else None
    return by_input, _as_rows(grad).mT @ _as_rows(input.conj()) if needs[1] else None, grad


@operator()
def convolution_input_gradient(grad: Array, weight: Array, *, shape: Shape, settings: Any) -> Array:
    return _part_of_backward(0, grad, np.empty(shape, grad.dtype), weight, settings)


@operator()
def convolution_weight_gradient(grad: Array, input: Array, *, shape: Shape, settings: Any) -> Array:
    return _part_of_backward(1, grad, input, np.empty(shape, grad.dtype), settings)


def _part_of_backward(position: int, grad: Array, input: Array, weight: Array, settings: Any) -> Array:
    assert convolution.backward is not None
    needs, shapes = (position == 0, position == 1, False), (input.shape, weight.shape, None)
    return convolution.backward(grad, input, weight, needs=needs, shapes=shapes, **settings)[position]


def _by_input(grad: Tensor, input: Tensor, weight: Tensor, settings: Any) -> Tensor:
    return dispatch(convolution_input_gradient, grad, weight, shape=input.shape, settings=settings)


def _by_weight(grad: Tensor, input: Tensor, weight: Tensor, settings: Any) -> Tensor:
    return dispatch(convolution_weight_gradient, grad, input, shape=weight.shape, settings=settings)


@convolution.define_derivative
def _convolution(
    grad: Tensor,
    input: Tensor,
    weight: Tensor,
    *,
    dims: int,
    transposed: bool,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: int,
    needs: Needs,
    shapes: Any,
) -> Gradients:
    settings = {"stride": stride, "padding": padding, "output_padding": output_padding, "dilation": dilation}
    settings |= {"dims": dims, "transposed": transposed, "groups": groups}
    by_bias = None
    if needs[2]:
        channels = grad.ndim - dims - 1
        others = [axis for axis in range(grad.ndim) if axis != channels]
        by_bias = grad.sum(others) if grad.shape[channels] else grad.new_zeros(shapes[2])
    return (
        _by_input(grad, input, weight, settings) if needs[0] else None,
        _by_weight(grad, input, weight, settings) if needs[1] else None,
        by_bias,
    )


@convolution_input_gradient.define_derivative
def _input_gradient(
    as_input: Tensor, grad: Tensor, weight: Tensor, *, settings: Any, needs: Needs
) -> Gradients:
    return (
        dispatch(convolution, as_input, weight, None, **settings) if needs[0] else None,
        _by_weight(grad, as_input, weight, settings) if needs[1] else None,
    )


@convolution_weight_gradient.define_derivative
def _weight_gradient(
    as_weight: Tensor, grad: Tensor, input: Tensor, *, settings: Any, needs: Needs
) -> Gradients:
    return (
        dispatch(convolution, input, as_weight, None, **settings) if needs[0] else None,
        _by_input(grad, input, as_weight, settings) if needs[1] else None,
    )

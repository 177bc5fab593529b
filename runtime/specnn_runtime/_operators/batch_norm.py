"""Batch normalisation: one operator for the batch's own statistics, and one for the running ones."""

import math

import numpy as np

from specnn_runtime._kernels import batch_norm as kernels
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators import batch_norm_columns as columns
from specnn_runtime._operators.arguments import companion, number, placeholder_for
from specnn_runtime._operators.contract import operator

Gradients = tuple[Array | None, Array | None, Array | None]


def as_planes(array: Array) -> Array:
    """View (batch, channel, any axes...) as (batch, channel, length)."""
    shape = array.shape
    return array.reshape(shape[0], shape[1], math.prod(shape[2:]))


def channel_arrays(
    name: str,
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None = None,
    running_var: Array | None = None,
) -> tuple[Array, Array, Array, Array]:
    """Check the arrays that hold one value for each channel, and return them as kernels take them."""
    placeholder, channels = placeholder_for(name, input), input.shape[1:2]
    if not channels:
        error = IndexError if weight is None and bias is None and running_mean is None else RuntimeError
        raise error(f"{name}: expected input with a batch and a channel axis, got {list(input.shape)}")
    if (running_mean is None) != (running_var is None):
        raise ValueError(f"{name}: expected both of running_mean and running_var or neither, got one")
    return (
        companion(name, "weight", weight, channels, placeholder),
        companion(name, "bias", bias, channels, placeholder),
        companion(name, "running_mean", running_mean, channels, placeholder),
        companion(name, "running_var", running_var, channels, placeholder),
    )


@operator(extras=("statistics",), mutates=("running_mean", "running_var"))
def batch_norm_training(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    *,
    momentum: float,
    eps: float,
    out: Array | None = None,
) -> tuple[Array, Array]:
    """Normalise with the batch's mean and variance, and move the running ones towards them."""
    name = "batch_norm"
    momentum, eps = number(name, "momentum", momentum), number(name, "eps", eps)
    if eps <= 0:
        raise ValueError(f"{name}: eps must be positive in training, got {eps}")
    arrays = channel_arrays(name, input, weight, bias, running_mean, running_var)
    x = as_planes(input)
    if x.shape[0] * x.shape[2] == 1:
        raise ValueError(
            f"{name}: training needs more than 1 value per channel, got input {list(input.shape)}"
        )
    if out is None:
        out = empty(input.shape, input.dtype)
    statistics = np.empty((x.shape[1], 2))
    args = (out.reshape(-1), eps, statistics, momentum)
    if columns.suits(x):
        columns.train(x, arrays, *args)
    elif x.size:
        launch(kernels.train_channels, x.shape[1], x, *arrays, *args, work=x.size)
    return out, statistics


@operator()
def batch_norm_inference(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    *,
    eps: float,
    name: str = "batch_norm",
    out: Array | None = None,
) -> Array:
    """Normalise with the running mean and variance."""
    if running_mean is None or running_var is None:
        raise RuntimeError(f"{name}: outside training running_mean and running_var are needed, got None")
    if (eps := number(name, "eps", eps)) < 0:
        raise ValueError(f"{name}: eps must not be negative, got {eps}")
    arrays = channel_arrays(name, input, weight, bias, running_mean, running_var)
    x = as_planes(input)
    if out is None:
        out = empty(input.shape, input.dtype)
    if columns.suits(x):
        columns.infer(x, arrays, out.reshape(-1), eps)
    elif x.size:
        launch(kernels.infer_planes, len(x) * x.shape[1], x, *arrays, out.reshape(-1), eps, work=x.size)
    return out


def _backward(
    grad: Array,
    input: Array,
    weight: Array | None,
    statistics: Array,
    eps: float,
    training: bool,
    needs: tuple[bool, ...],
) -> Gradients:
    placeholder, x = placeholder_for("batch_norm", input), as_planes(input)
    out = empty(input.shape, input.dtype) if needs[0] else placeholder
    sums = np.zeros((2, x.shape[1]), input.dtype)
    args = (
        x,
        placeholder if weight is None else weight,
        statistics,
        out.reshape(-1),
        sums,
        float(eps),
        training,
    )
    if columns.suits(x):
        columns.backward(grad, *args)
    elif x.size:
        launch(kernels.backward_channels, x.shape[1], grad.reshape(x.shape), *args, work=x.size)
    return out if needs[0] else None, sums[0] if needs[1] else None, sums[1] if needs[2] else None


@batch_norm_training.define_backward
def _training_backward(
    grad: Array, input: Array, weight: Array | None, statistics: Array, *, eps: float, needs: tuple[bool, ...]
) -> Gradients:
    return _backward(grad, input, weight, statistics, eps, True, needs)


@batch_norm_inference.define_backward
def _inference_backward(
    grad: Array,
    input: Array,
    weight: Array | None,
    running_mean: Array,
    running_var: Array,
    *,
    eps: float,
    name: str,
    needs: tuple[bool, ...],
) -> Gradients:
    if needs[3] or needs[4]:
        raise RuntimeError(f"{name}: running_mean and running_var have no gradient, but one requires it")
    statistics = np.empty((len(running_mean), 2))
    statistics[:, 0], statistics[:, 1] = running_mean, running_var
    return _backward(grad, input, weight, statistics, eps, False, needs)

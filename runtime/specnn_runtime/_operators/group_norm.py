"""Group normalisation, and instance normalisation, in which every channel is a group."""

import numpy as np

from specnn_runtime._kernels.group_norm import backward_groups, normalize_groups
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import integer, number, placeholder_for
from specnn_runtime._operators.batch_norm import Gradients, as_planes, channel_arrays
from specnn_runtime._operators.contract import operator


def _forward(input: Array, weight: Array, bias: Array, groups: int, eps: float) -> tuple[Array, Array]:
    x, out = as_planes(input), empty(input.shape, input.dtype)
    statistics = np.empty((len(x) * groups if x.size else 0, 2))
    if x.size:
        args = (x, weight, bias, out.reshape(-1), statistics, x.shape[1] // groups, eps)
        launch(normalize_groups, len(statistics), *args, work=x.size)
    return out, statistics


def _backward(
    grad: Array, input: Array, weight: Array | None, statistics: Array, *, eps: float, needs: tuple[bool, ...]
) -> Gradients:
    placeholder, x = placeholder_for("group_norm", input), as_planes(input)
    batch, channels, _ = x.shape
    out = empty(input.shape, input.dtype) if needs[0] else placeholder
    if not x.size and not any(needs[1:]):
        return out, None, None
    sums = np.zeros((2, batch * channels))
    if x.size:
        args = (
            grad.reshape(x.shape),
            x,
            placeholder if weight is None else weight,
            statistics,
            out.reshape(-1),
        )
        size = batch * channels // len(statistics)
        launch(backward_groups, len(statistics), *args, sums, size, float(eps), work=x.size)
    totals = sums.reshape(2, batch, channels).sum(1).astype(input.dtype)
    return out if needs[0] else None, totals[0] if needs[1] else None, totals[1] if needs[2] else None


@operator(extras=("statistics",))
def group_norm(
    input: Array, weight: Array | None, bias: Array | None, *, num_groups: int, eps: float
) -> tuple[Array, Array]:
    """Normalise each sample's channels in `num_groups` equal groups."""
    name, shape = "group_norm", list(input.shape)
    groups = integer(name, "num_groups", num_groups)
    if input.ndim < 2:
        raise RuntimeError(f"{name}: expected input with a batch and a channel axis, got {shape}")
    if groups < 1:
        error = RuntimeError if groups else ZeroDivisionError
        raise error(f"{name}: num_groups must be positive, got {groups}")
    if input.size == groups == shape[0] * shape[1]:
        raise ValueError(
            f"{name}: expected more than 1 value per group, got input {shape} in {groups} groups"
        )
    if shape[1] % groups:
        raise RuntimeError(f"{name}: expected channels divisible by num_groups={groups}, got input {shape}")
    weight, bias, _, _ = channel_arrays(name, input, weight, bias)
    return _forward(input, weight, bias, groups, number(name, "eps", eps))


@operator(extras=("statistics",), mutates=("running_mean", "running_var"))
def instance_norm(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    *,
    momentum: float,
    eps: float,
) -> tuple[Array, Array]:
    """Normalise each plane by itself, and move the running statistics towards the batch's average."""
    name = "instance_norm"
    if all(size == 1 for size in input.shape[2:]):
        raise ValueError(f"{name}: expected more than 1 spatial element, got input {list(input.shape)}")
    weight, bias, running_mean, running_var = channel_arrays(
        name, input, weight, bias, running_mean, running_var
    )
    momentum = number(name, "momentum", momentum)
    out, statistics = _forward(input, weight, bias, input.shape[1], number(name, "eps", eps))
    if running_mean.size and input.size:
        length = input.size // len(statistics)
        mean, variance = statistics.reshape(len(input), -1, 2).mean(0).T
        running_mean[:] = momentum * mean + (1 - momentum) * running_mean
        running_var[:] = momentum * variance * length / (length - 1) + (1 - momentum) * running_var
    return out, statistics


group_norm.define_backward(_backward)
instance_norm.define_backward(_backward)

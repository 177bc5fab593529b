"""Batch normalisation of a batch that is spread over the ranks of the process group."""

import math

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.arguments import number
from specnn_runtime._operators.batch_norm import (
    Gradients,
    as_planes,
    batch_norm_inference,
    batch_norm_training,
    channel_arrays,
)
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.formula.arithmetic import on_arrays
from specnn_runtime._operators.ranks import ranks_of

_NAME = "SyncBatchNorm"
_scaled_and_added = on_arrays(lambda grad, scale, rest: grad * scale + rest)


@operator(extras=("statistics", "count"), mutates=("running_mean", "running_var"))
def sync_batch_norm(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    *,
    momentum: float,
    eps: float,
) -> tuple[Array, Array, int]:
    """Normalise with the mean and variance of all ranks' batches, which may differ in size or be empty."""
    channel_arrays(_NAME, input, weight, bias, running_mean, running_var)
    momentum, eps = number(_NAME, "momentum", momentum), number(_NAME, "eps", eps)
    if eps <= 0:
        raise ValueError(f"{_NAME}: eps must be positive in training, got {eps}")
    counts, means, variances = ranks_of(_NAME).all_gather(_NAME, _moments(input)).swapaxes(0, 1)
    count = int(counts.sum(0).max(initial=0))
    if count == 1:
        raise ValueError(f"{_NAME}: training needs more than 1 value per channel over all ranks")
    shares = counts / max(count, 1)
    mean = (shares * means).sum(0)
    variance = (shares * (variances + (means - mean) ** 2)).sum(0)
    if running_mean is not None and running_var is not None and count:
        running_mean += momentum * (mean - running_mean)
        running_var += momentum * (variance * count / (count - 1) - running_var)
    statistics = np.stack([mean, variance])
    return _affine(input, mean, _scale(weight, variance, eps), 0 if bias is None else bias), statistics, count


@sync_batch_norm.define_backward
def _backward(
    grad: Array,
    input: Array,
    weight: Array | None,
    statistics: Array,
    count: int,
    *,
    eps: float,
    needs: tuple[bool, ...],
) -> Gradients:
    """The weight and the bias get this rank's part of their gradients, like any other parameter."""
    assert batch_norm_inference.backward is not None
    mean, variance = statistics
    _, by_weight, by_bias = batch_norm_inference.backward(
        grad, input, weight, mean, variance, eps=eps, name=_NAME, needs=(False, True, True, False, False)
    )
    by_input = None
    if needs[0]:
        sums = np.array([by_weight, by_bias], np.float64)
        ranks_of(_NAME).all_reduce(f"{_NAME}'s backward", sums)
        scale = _scale(weight, variance, eps)
        slope, offset = -scale * sums / max(count, 1)
        rest = as_planes(_affine(input, mean, slope / np.sqrt(variance + eps), offset))
        by_input = _scaled_and_added(as_planes(grad), scale.astype(grad.dtype)[:, None], rest, out=rest)
        by_input = by_input.reshape(input.shape)
    return by_input, by_weight if needs[1] else None, by_bias if needs[2] else None


def _moments(input: Array) -> Array:
    """Return three rows: each channel's count, mean and biased variance on this rank."""
    moments = np.zeros((3, input.shape[1]))
    moments[0] = count = len(input) * math.prod(input.shape[2:])
    if count == 1:
        moments[1] = input.ravel()
    elif count:
        moments[1:] = batch_norm_training.forward(input, None, None, None, None, momentum=0.0, eps=1.0)[1].T
    return moments


def _scale(weight: Array | None, variance: Array, eps: float) -> Array:
    return (1 if weight is None else weight) / np.sqrt(variance + eps)


def _affine(input: Array, mean: Array, scale: Array, shift: Array | float) -> Array:
    """Return `(input - mean) * scale + shift`. What rounding takes from the mean moves into the shift."""
    center = mean.astype(input.dtype)
    terms = np.array([scale, shift + (center - mean) * scale, center, np.ones_like(mean)], input.dtype)
    return batch_norm_inference.forward(input, *terms, eps=0.0)

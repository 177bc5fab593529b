"""Batch normalisation of (batch, channel, length) arrays.

These kernels finish one channel at a time, so that the pass that writes finds it in the cache.
`batch_norm_columns` serves a `length` that would leave vectors mostly empty.
"""

from specnn_runtime._kernels.moments import (
    AHEAD,
    backward_terms,
    centred_sums,
    element_or,
    forward_terms,
    inverse_deviation,
    map_gradient_run,
    map_run,
    moments,
    rounded,
)
from specnn_runtime._native import Array, helper, kernel


@helper
def update_running(
    running_mean: Array, running_var: Array, statistics: Array, channel: int, count: int, momentum: float
) -> None:
    if running_mean.size:
        unbiased = statistics[channel, 1] * (count / (count - 1))
        running_mean[channel] = momentum * statistics[channel, 0] + (1 - momentum) * running_mean[channel]
        running_var[channel] = momentum * unbiased + (1 - momentum) * running_var[channel]


@kernel
def train_channels(
    start: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    out: Array,
    eps: float,
    statistics: Array,
    momentum: float,
) -> None:
    batch, channels, length = x.shape
    for channel in range(start, stop):
        mean, variance = moments(x, out, channel * length, batch, channels * length, length, True)
        statistics[channel, 0], statistics[channel, 1] = mean, variance
        update_running(running_mean, running_var, statistics, channel, batch * length, momentum)
        terms = forward_terms(x, weight, bias, channel, mean, inverse_deviation(variance, eps))
        for sample in range(batch):
            map_run(x, out, (sample * channels + channel) * length, length, terms, length)


@helper
def inference_terms(
    weight: Array, bias: Array, mean: Array, variance: Array, channel: int, eps: float
) -> tuple[float, float, float]:
    scale = inverse_deviation(variance[channel], eps) * element_or(weight, channel, 1.0)
    return mean[channel] + 0.0, scale, element_or(bias, channel, 0.0)


@kernel
def infer_planes(
    start: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    running_mean: Array,
    running_var: Array,
    out: Array,
    eps: float,
) -> None:
    _, channels, length = x.shape
    channel = start % channels
    for plane in range(start, stop):
        terms = inference_terms(weight, bias, running_mean, running_var, channel, eps)
        map_run(x, out, plane * length, length, terms, AHEAD)
        channel = channel + 1 if channel + 1 < channels else 0


@helper
def gradient_terms(
    x: Array,
    weight: Array,
    statistics: Array,
    sums: Array,
    channel: int,
    total: float,
    product: float,
    eps: float,
    training: bool,
) -> tuple[float, float, float, float]:
    """Store the gradients of one channel's weight and bias, and return the terms of the input's."""
    mean, inverse = statistics[channel, 0], inverse_deviation(statistics[channel, 1], eps)
    center, gain = rounded(x, mean), element_or(weight, channel, 1.0)
    product -= (mean - center) * total
    sums[0, channel], sums[1, channel] = product * inverse, total
    slope = offset = 0.0
    if training:
        count = x.shape[0] * x.shape[2]
        slope, offset = backward_terms(total * gain, product * gain, mean - center, inverse, count)
    return gain * inverse, center, slope, offset


@kernel
def backward_channels(
    start: int,
    stop: int,
    grad: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    out: Array,
    sums: Array,
    eps: float,
    training: bool,
) -> None:
    batch, channels, length = x.shape
    for channel in range(start, stop):
        mean = statistics[channel, 0]
        total, product = centred_sums(
            grad, 0.0, x, mean, out, channel * length, batch, channels * length, length
        )
        terms = gradient_terms(x, weight, statistics, sums, channel, total, product, eps, training)
        for sample in range(batch if out.size else 0):
            map_gradient_run(grad, x, out, (sample * channels + channel) * length, length, terms, length)

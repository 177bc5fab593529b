"""Group normalisation of (batch, channel, length) arrays. An item is `size` channels of one sample."""

from specnn_runtime._kernels.moments import (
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
from specnn_runtime._native import Array, kernel


@kernel
def normalize_groups(
    start: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    out: Array,
    statistics: Array,
    size: int,
    eps: float,
) -> None:
    _, channels, length = x.shape
    for group in range(start, stop):
        mean, variance = moments(x, out, group * size * length, 1, 0, size * length, True)
        statistics[group, 0], statistics[group, 1] = mean, variance
        inverse, low = inverse_deviation(variance, eps), group * size % channels
        for i in range(size):
            terms = forward_terms(x, weight, bias, low + i, mean, inverse)
            map_run(x, out, (group * size + i) * length, length, terms, size * length)


@kernel
def backward_groups(
    start: int,
    stop: int,
    grad: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    out: Array,
    sums: Array,
    size: int,
    eps: float,
) -> None:
    """`sums` gets each plane's share of the gradients of the weight and of the bias."""
    _, channels, length = x.shape
    for group in range(start, stop):
        mean, inverse = statistics[group, 0], inverse_deviation(statistics[group, 1], eps)
        center, low = rounded(x, mean), group * size % channels
        group_total = group_product = 0.0
        for i in range(size):
            plane, gain = group * size + i, element_or(weight, low + i, 1.0)
            total, product = centred_sums(grad, 0.0, x, center, out, plane * length, 1, 0, length)
            product -= (mean - center) * total
            sums[0, plane], sums[1, plane] = product * inverse, total
            group_total += total * gain
            group_product += product * gain
        slope, offset = backward_terms(group_total, group_product, mean - center, inverse, size * length)
        for i in range(size if out.size else 0):
            terms = element_or(weight, low + i, 1.0) * inverse, center, slope, offset
            map_gradient_run(grad, x, out, (group * size + i) * length, length, terms, size * length)

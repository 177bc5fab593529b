"""LayerNorm of a sum. Each row is normalised while the sum is still in the L1 cache."""

from specnn_runtime._kernels.moments import inverse_deviation, moments, rounded
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, store


@kernel
def normalize_sums(
    start: int, stop: int, x: Array, other: Array, weight: Array, bias: Array, out: Array, eps: float
) -> None:
    width = x.shape[1]
    for at in range(start * width, stop * width, width):
        for i in range(0, width, lanes(x)):
            store(out, at + i, load(x, at + i, width - i) + load(other, at + i, width - i), width - i)
        mean, variance = moments(out, out, at, 1, 0, width, True)
        center, inverse = rounded(x, mean), inverse_deviation(variance, eps)
        for i in range(0, width, lanes(x)):
            value = (load(out, at + i, width - i) - center) * inverse + (center - mean) * inverse
            store(out, at + i, value * load(weight, i, width - i) + load(bias, i, width - i), width - i)

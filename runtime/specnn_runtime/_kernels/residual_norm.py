"""LayerNorm of a sum. Each row is normalised while the sum is still in the L1 cache."""

from specnn_runtime._kernels.layer_norm import normalize_row
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, store


@kernel
def normalize_sums(
    start: int, stop: int, x: Array, other: Array, weight: Array, bias: Array, out: Array, eps: float
) -> None:
    width = out.shape[1]
    for row in range(start, stop):
        for at in range(row * width, (row + 1) * width, lanes(x)):
            left = (row + 1) * width - at
            store(out, at, load(x, at, left) + load(other, at, left), left)
        normalize_row(out, row, weight, bias, out, eps, True)

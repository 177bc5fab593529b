"""Local response normalisation across neighbouring channels."""

from collections.abc import Callable

import numpy as np

from specnn_runtime._kernels import local_response_norm as kernels
from specnn_runtime._native import Array, Kernel, empty, get_num_threads, launch
from specnn_runtime._operators.arguments import integer, number, require_float
from specnn_runtime._operators.batch_norm import as_planes
from specnn_runtime._operators.contract import operator

_NAME = "local_response_norm"
_WIDEST_STRIP = 512
_WIDEST_VECTOR = 16 * kernels.REGISTERS
_SMALLEST_SAFE_BASE = 1e-30


def _power(dtype: np.dtype, neighbours: kernels.Neighbourhood) -> kernels.Power:
    """Choose the cheapest way to raise that is right for every base that the settings allow."""
    if dtype != np.float32 or not (
        neighbours.k >= _SMALLEST_SAFE_BASE and neighbours.gain >= 0 and neighbours.exponent
    ):
        return kernels.any_power
    return kernels.three_quarters_power if neighbours.exponent == -0.75 else kernels.positive_power


def _run(
    direction: Callable[[kernels.Power], Kernel],
    arrays: list[Array],
    size: int,
    alpha: float,
    beta: float,
    k: float,
) -> Array:
    out, planes = empty(arrays[0].shape, arrays[0].dtype), [as_planes(array) for array in arrays]
    batch, channels, length = planes[0].shape
    if out.size:
        below, above = min(size // 2, channels - 1), min((size - 1) // 2, channels - 1)
        neighbours = kernels.Neighbourhood(below, above, alpha / size, k, -beta)
        # Equal strips of whole vectors, and as many as there are threads even in a batch of one.
        strips, share = -(-length // _WIDEST_STRIP), -(-get_num_threads() // batch)
        strips = -(-strips // share) * share
        tile = -(-length // (strips * _WIDEST_VECTOR)) * _WIDEST_VECTOR
        kernel = direction(_power(out.dtype, neighbours))
        launch(
            kernel, batch * -(-length // tile), *planes, out.reshape(-1), tile, neighbours, work=4 * out.size
        )
    return out


@operator()
def local_response_norm(input: Array, *, size: int, alpha: float, beta: float, k: float) -> Array:
    """Divide by `(k + alpha * the mean square of size neighbouring channels) ** beta`."""
    if input.ndim < 3:
        raise ValueError(f"{_NAME}: expected input with 3 or more axes, got {list(input.shape)}")
    if not input.size:
        return input.copy()
    size = integer(_NAME, "size", size)
    if not 0 < size < 2**31:
        raise RuntimeError(f"{_NAME}: size must be from 1 to 2**31 - 1, got {size}")
    if input.dtype == np.int64:
        input = input.astype(np.float32)
    require_float(_NAME, input)
    settings = number(_NAME, "alpha", alpha), number(_NAME, "beta", beta), number(_NAME, "k", k)
    return _run(kernels.forward, [input], size, *settings)


@local_response_norm.define_backward
def _backward(grad: Array, input: Array, *, size: int, alpha: float, beta: float, k: float) -> Array:
    return _run(kernels.backward, [grad, input], int(size), float(alpha), float(beta), float(k))

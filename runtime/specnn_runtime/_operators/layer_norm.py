"""Layer and RMS normalisation over the last axes."""

import math

import numpy as np

from specnn_runtime._kernels.layer_norm import backward_rows, normalize_rows
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import (
    Sizes,
    companion,
    integers,
    number,
    placeholder_for,
)
from specnn_runtime._operators.contract import operator

# Backward sums the parameters' gradients in blocks of rows that do not depend on the number of threads.
_MOST_BLOCKS = 32
_FEWEST_ROWS = 32
_WIDEST_VECTOR = 32

_UNRECORDED = np.empty((0, 2))


def _forward(
    name: str,
    input: Array,
    weight: Array | None,
    bias: Array | None,
    normalized_shape: Sizes,
    eps: float,
    recording: bool,
    centre: bool,
) -> tuple[Array, Array]:
    shape = integers(name, "normalized_shape", normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        only_too_few_axes = len(shape) > input.ndim and (weight is None or weight.shape == shape)
        error = ValueError if only_too_few_axes and not centre else RuntimeError
        raise error(
            f"{name}: expected normalized_shape to be the last axes of the input {list(input.shape)}, "
            f"got {list(shape)}"
        )
    placeholder = placeholder_for(name, input)
    weight = companion(name, "weight", weight, shape, placeholder).reshape(-1)
    bias = companion(name, "bias", bias, shape, placeholder).reshape(-1)
    eps, out = number(name, "eps", eps), empty(input.shape, input.dtype)
    if not input.size:
        return out, _UNRECORDED
    x = input.reshape(-1, math.prod(shape))
    statistics = np.empty((len(x), 2)) if recording else _UNRECORDED
    launch(normalize_rows, len(x), x, weight, bias, out.reshape(-1), statistics, eps, centre, work=x.size)
    return out, statistics


def _backward(
    grad: Array,
    input: Array,
    weight: Array | None,
    statistics: Array,
    normalized_shape: Sizes,
    eps: float,
    needs: tuple[bool, ...],
    centre: bool,
) -> tuple[Array | None, ...]:
    placeholder, shape = (
        placeholder_for("layer_norm", input),
        integers("layer_norm", "shape", normalized_shape),
    )
    rows, width = len(statistics), math.prod(shape)
    block = max(min(_FEWEST_ROWS, (rows + 1) // 2), -(-rows // _MOST_BLOCKS), 1)
    pitch = -(-width // _WIDEST_VECTOR) * _WIDEST_VECTOR if any(needs[1:]) else 0
    out = empty(input.shape, input.dtype) if needs[0] else placeholder
    sums = empty((-(-rows // block), 2, pitch), input.dtype)
    sums.fill(0)
    arrays = (
        grad.reshape(rows, width),
        input.reshape(rows, width),
        placeholder if weight is None else weight.ravel(),
    )
    args = (*arrays, statistics, out.reshape(-1), sums, block, float(eps), centre)
    launch(backward_rows, len(sums), *args, work=input.size)
    totals = sums.sum(0)
    parameters = [totals[i, :width].reshape(shape) if need else None for i, need in enumerate(needs[1:])]
    return out if needs[0] else None, *parameters


@operator(extras=("statistics",))
def layer_norm(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    *,
    normalized_shape: Sizes,
    eps: float,
    recording: bool = True,
) -> tuple[Array, Array]:
    """Give the last axes a mean of 0 and a variance of 1, then scale and shift each element."""
    return _forward("layer_norm", input, weight, bias, normalized_shape, eps, recording, True)


@layer_norm.define_backward
def _layer_norm_backward(
    grad: Array,
    input: Array,
    weight: Array | None,
    statistics: Array,
    *,
    normalized_shape: Sizes,
    eps: float,
    needs: tuple[bool, ...],
) -> tuple[Array | None, ...]:
    return _backward(grad, input, weight, statistics, normalized_shape, eps, needs, True)


def _rms_terms(input: Array, weight: Array | None, eps: float | None) -> tuple[Array | None, float]:
    """Return the weight in the input's dtype, and eps, which defaults to that dtype's own."""
    dtype = placeholder_for("rms_norm", input).dtype
    eps = float(np.finfo(dtype).eps) if eps is None else eps
    return None if weight is None else weight.astype(dtype, copy=False), eps


@operator(extras=("statistics",))
def rms_norm(
    input: Array, weight: Array | None, *, normalized_shape: Sizes, eps: float | None, recording: bool = True
) -> tuple[Array, Array]:
    """Divide the last axes by their root mean square, then scale each element."""
    weight, eps = _rms_terms(input, weight, eps)
    return _forward("rms_norm", input, weight, None, normalized_shape, eps, recording, False)


@rms_norm.define_backward
def _rms_norm_backward(
    grad: Array,
    input: Array,
    weight: Array | None,
    statistics: Array,
    *,
    normalized_shape: Sizes,
    eps: float | None,
    needs: tuple[bool, ...],
) -> tuple[Array | None, ...]:
    weight, eps = _rms_terms(input, weight, eps)
    return _backward(grad, input, weight, statistics, normalized_shape, eps, needs, False)

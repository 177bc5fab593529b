"""Dropout of elements or of whole channels, plain or in the form that suits SELU."""

import math

from specnn_runtime._kernels.dropout import BLOCK, Outcomes, drop_elements, drop_planes
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import number, require_float
from specnn_runtime._operators.contract import operator

# SELU tends to minus this, and alpha dropout puts it in the place of what it drops.
_SATURATION = 1.7580993408473766
# Adding it changes no number, not even a zero's sign.
_NO_OFFSET = -0.0


def outcomes_of(p: float, alpha: bool) -> Outcomes:
    threshold = min(round(p * 2**32), 2**32 - 1)
    if p == 1:
        return Outcomes(threshold, 0.0, _NO_OFFSET, _NO_OFFSET)
    if not alpha:
        return Outcomes(threshold, 1 / (1 - p), _NO_OFFSET, _NO_OFFSET)
    # The affine map that brings the mean back to 0 and the variance to 1.
    scale = 1 / math.sqrt((1 - p) * (1 + p * _SATURATION**2))
    return Outcomes(threshold, scale, scale * _SATURATION * p, scale * _SATURATION * (p - 1))


def _drop(x: Array, out: Array | None, outcomes: Outcomes, mask_axes: int | None, seed: int) -> Array:
    if out is None:
        out = empty(x.shape, x.dtype)
    length = 1 if mask_axes is None else math.prod(x.shape[mask_axes:])
    args = (x.reshape(-1), out.reshape(-1), seed, outcomes)
    if length > 1:
        launch(drop_planes, x.size // length, *args, length, work=x.size)
    else:
        launch(drop_elements, -(-x.size // BLOCK), *args, work=x.size)
    return out


@operator()
def dropout(
    input: Array,
    *,
    p: float,
    seed: int,
    mask_axes: int | None = None,
    alpha: bool = False,
    out: Array | None = None,
) -> Array:
    """Drop with probability `p`. The mask varies along the first `mask_axes` axes, or along all of them."""
    p = number("dropout", "p", p)
    if not 0 <= p <= 1:
        raise RuntimeError(f"dropout: p must be from 0 to 1, got {p}")
    if mask_axes is not None and input.ndim < mask_axes and p < 1:
        raise RuntimeError(
            f"dropout: dropping channels needs {mask_axes} or more axes, got {list(input.shape)}"
        )
    if p == 1 and input.dtype.kind != "f":
        return input * input.dtype.type(0)
    if input.dtype.kind != "f":
        raise RuntimeError(f"dropout: expected floating-point input, got {input.dtype}")
    require_float("dropout", input)
    return _drop(input, out, outcomes_of(p, alpha), mask_axes, seed)


@dropout.define_backward
def _dropout_backward(grad: Array, *, p: float, seed: int, mask_axes: int | None, alpha: bool) -> Array:
    threshold, scale, _, _ = outcomes_of(float(p), alpha)
    return _drop(grad, None, Outcomes(threshold, scale, _NO_OFFSET, _NO_OFFSET), mask_axes, seed)

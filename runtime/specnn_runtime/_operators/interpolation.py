"""Resizing the spatial axes. Each mode is a rule for the weights along one axis.

Positions are rounded to the input's dtype as torch rounds them, so that both pick the same pixels.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.arguments import require_float
from specnn_runtime._operators.axis_maps import (
    AxisMap,
    Terms,
    apply_maps,
    axis_map,
    carry_back,
    picking,
    spans,
    unchanged,
)
from specnn_runtime._operators.contract import operator

# Up to this height plus width, torch's nearest mode disregards a scale that keeps or doubles an axis.
_SMALL_IMAGE = 128


def _triangle(distance: Array) -> Array:
    return np.maximum(1 - distance, 0)


def _cubic(distance: Array, overshoot: float) -> Array:
    near = ((overshoot + 2) * distance - (overshoot + 3)) * distance * distance + 1
    far = overshoot * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def _lanczos(distance: Array) -> Array:
    return np.where(distance < 3, np.sinc(distance) * np.sinc(distance / 3), 0)


# For antialiasing: each mode's filter, and the distance at which it ends.
_FILTERS: dict[str, tuple[Callable[[Array], Array], int]] = {
    "bilinear": (_triangle, 1),
    "bicubic": (partial(_cubic, overshoot=-0.5), 2),
    "lanczos": (_lanczos, 3),
}


def _nearest(inputs: int, outputs: int, step: float, offset: float) -> Terms:
    positions = ((np.arange(outputs) + offset) * step).astype(np.float32)
    return picking(np.minimum(positions.astype(np.int64), inputs - 1))


def _interpolating(inputs: int, outputs: int, step: float, dtype: Any, corners: bool, cubic: bool) -> Terms:
    numbers = np.arange(outputs)
    positions = (numbers * step if corners else (numbers + 0.5) * step - 0.5).astype(dtype)
    if not cubic:
        positions = np.maximum(positions, 0)
    below = np.minimum(np.floor(positions).astype(np.int64), inputs - 1)[:, None]
    neighbours = np.arange(-1, 3) if cubic else np.arange(2)
    distances = abs(np.clip(positions[:, None] - below, 0, 1) - neighbours)
    weights = _cubic(distances, -0.75) if cubic else _triangle(distances)
    return (
        numbers.repeat(neighbours.size),
        np.clip(below + neighbours, 0, inputs - 1).ravel(),
        weights.ravel(),
    )


def _filtering(inputs: int, outputs: int, step: float, dtype: Any, mode: str) -> Terms:
    weigh, radius = _FILTERS[mode]
    stretch = max(step, 1)
    centres = ((np.arange(outputs) + 0.5) * step).astype(dtype)
    begins = np.maximum((centres - radius * stretch + 0.5).astype(np.int64), 0)
    ends = np.minimum((centres + radius * stretch + 0.5).astype(np.int64), inputs)
    targets, sources = spans(begins, np.maximum(begins, ends))
    weights = weigh(abs(sources + 0.5 - centres[targets]) / stretch)
    totals = np.bincount(targets, weights)[targets]
    return targets, sources, weights / np.where(totals == 0, 1, totals)


def _map(
    inputs: int, outputs: int, scale: float | None, dtype: Any, mode: str, corners: bool, antialias: bool
) -> AxisMap:
    if corners:
        step = (inputs - 1) / (outputs - 1) if outputs > 1 else 0.0
    else:
        step = 1 / scale if scale else inputs / outputs
    if mode in ("nearest", "nearest-exact"):
        offset = 0.0 if mode == "nearest" else 0.5
        return axis_map(_nearest, inputs, outputs, dtype, float(np.float32(step)), offset)
    if inputs == outputs and (mode != "bicubic" or antialias):
        return axis_map(unchanged, inputs, outputs, dtype)
    step = float(dtype.type(step))
    if antialias:
        return axis_map(_filtering, inputs, outputs, dtype, step, dtype, mode)
    return axis_map(_interpolating, inputs, outputs, dtype, step, dtype, corners, mode == "bicubic")


def _require_positive(x: Array, size: tuple[int, ...]) -> None:
    if min(x.shape[1:] + size) < 1:
        raise RuntimeError(
            f"interpolate: channels and sizes must be positive, got {list(x.shape)} and size {list(size)}"
        )


@operator(extras=("maps",), linear=True)
def interpolate(
    input: Array,
    *,
    size: tuple[int, ...],
    scales: tuple[float | None, ...],
    mode: str,
    align_corners: bool,
    antialias: bool,
) -> tuple[Array, list[AxisMap]]:
    """Resize the axes after the first two. A scale, where given, places the samples instead of the size."""
    is_bytes = input.dtype == np.uint8
    x = input.astype(np.float32) if is_bytes else input
    require_float("interpolate", x)
    _require_positive(x, size)
    out, maps = allocate("interpolate", x.shape[:2] + size, x.dtype), []
    if mode == "nearest" and len(size) == 2 and sum(size) <= _SMALL_IMAGE:
        pairs = zip(x.shape[2:], size, scales, strict=True)
        scales = tuple([None if after in (before, 2 * before) else scale for before, after, scale in pairs])
    if out.size:
        axes = zip(x.shape[2:], size, scales, strict=True)
        maps = [_map(*axis, x.dtype, mode, align_corners, antialias) for axis in axes]
        apply_maps(maps, x, out)
    return out.round().clip(0, 255).astype(np.uint8) if is_bytes else out, maps


@interpolate.define_backward
def _interpolate_backward(grad: Array, maps: list[AxisMap], *, shapes: Any) -> Array:
    return carry_back(maps, grad, shapes[0])


def _in_fixed_point(inputs: int, outputs: int, *rule: Any) -> Terms:
    """Round a map's weights to as many binary places, up to 22, as keep the largest within an int16."""
    starts, sources, weights, _ = _map(inputs, outputs, *rule).taps
    # Neighbours beyond an edge are the edge's pixel, which has one weight.
    pairs, places = np.unique(
        np.arange(outputs).repeat(np.diff(starts)) * inputs + sources, return_inverse=True
    )
    weights = np.bincount(places, weights)
    unit = 2.0 ** next((bits for bits in range(22) if 0.5 + weights.max() * 2 ** (bits + 1) >= 2**15), 22)
    return pairs // inputs, pairs % inputs, np.trunc(weights * unit + np.copysign(0.5, weights)) / unit


@operator()
def interpolate_bytes(
    input: Array,
    *,
    size: tuple[int, ...],
    scales: tuple[float | None, ...],
    mode: str,
    align_corners: bool,
    antialias: bool,
) -> Array:
    """Blend uint8 images to torch's very bytes: in fixed point, across and then down, rounding each time."""
    _require_positive(input, size)
    x, exact = input.astype(np.float64), np.dtype(np.float64)
    for axis in (1, 0):
        before, after = x.shape[2 + axis], size[axis]
        if before != after:
            maps = [axis_map(unchanged, length, length, exact) for length in x.shape[2:]]
            rule = scales[axis], exact, mode, align_corners, antialias
            maps[axis] = axis_map(_in_fixed_point, before, after, exact, *rule)
            out = allocate("interpolate", (*x.shape[:2], *(one.outputs for one in maps)), exact)
            x = np.floor(apply_maps(maps, x, out) + 0.5).clip(0, 255) if out.size else out
    return x.astype(np.uint8)

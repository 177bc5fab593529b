"""Pooling to a chosen size: adaptive averages and maxima, and fractional maxima."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from specnn_runtime._kernels.rows import mean_rows, mean_rows_backward
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.arguments import Sizes, integers, per_axis, require_float
from specnn_runtime._operators.axis_maps import AxisMap, Terms, apply_maps, axis_map, carry_back, spans
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.max_pool import (
    Windows,
    backward_with_indices,
    listed_maxima,
    regular_maxima,
    require_planes,
)

OutputSize = int | Sequence[int | None]


def _output(name: str, input: Array, dims: int, output_size: OutputSize, nonempty: int) -> Array:
    """Check the input and allocate the output. A None in `output_size` keeps that axis as it is."""
    listed = list(output_size) if isinstance(output_size, tuple | list) else [output_size] * dims
    if dims > 1 and isinstance(output_size, tuple | list) and input.ndim <= dims:
        raise ValueError(f"{name}: expected input of at least {dims + 1} axes, got {list(input.shape)}")
    require_planes(name, input.shape, dims, nonempty=nonempty)
    filled = [size if n is None else n for n, size in zip(listed, input.shape[-dims:], strict=False)]
    counts = integers(name, "output_size", filled)
    if len(listed) != dims or min(counts) < 0:
        raise RuntimeError(f"{name}: output_size must be one or {dims} sizes from 0 up, got {output_size!r}")
    require_float(name, input)
    return allocate(name, input.shape[:-dims] + counts, input.dtype)


def _adaptive_bounds(size: int, count: int) -> tuple[Array, Array]:
    edges = np.arange(count + 1) * size
    return edges[:-1] // count, -(-edges[1:] // count)


def _averaging(size: int, count: int) -> Terms:
    begins, ends = _adaptive_bounds(size, count)
    targets, sources = spans(begins, ends)
    return targets, sources, 1 / (ends - begins)[targets]


def _averaging_maps(shape: tuple[int, ...], pooled: Array, dims: int) -> list[AxisMap]:
    axes = zip(shape[-dims:], pooled.shape[-dims:], strict=True)
    return [axis_map(_averaging, size, count, pooled.dtype) for size, count in axes if pooled.size]


@operator(linear=True)
def adaptive_avg_pool(input: Array, *, dims: int, output_size: OutputSize) -> Array:
    out = _output(f"adaptive_avg_pool{dims}d", input, dims, output_size, dims)
    if not out.size:
        return out
    if prod(out.shape[-dims:]) > 1:
        return apply_maps(_averaging_maps(input.shape, out, dims), input, out)
    launch(mean_rows, out.size, input.reshape(out.size, -1), out.reshape(-1), work=input.size)
    return out


@adaptive_avg_pool.define_backward
def _adaptive_avg_pool_backward(grad: Array, *, dims: int, shapes: Any) -> Array:
    if not grad.size or prod(grad.shape[-dims:]) > 1:
        return carry_back(_averaging_maps(shapes[0], grad, dims), grad, shapes[0])
    out = empty(shapes[0], grad.dtype)
    launch(mean_rows_backward, grad.size, grad.reshape(-1), out.reshape(grad.size, -1), work=out.size)
    return out


@operator(outputs=("output", "indices"))
def adaptive_max_pool(input: Array, *, dims: int, output_size: OutputSize) -> tuple[Array, Array]:
    name = f"adaptive_max_pool{dims}d"
    out = _output(name, input, dims, output_size, max(dims, input.ndim - 1))
    indices, counts = allocate(name, out.shape, np.int64), out.shape[-dims:]
    axes = list(zip(input.shape[-dims:], counts, strict=True))
    if not out.size:
        return out, indices
    if any(size % count for size, count in axes):
        listed_maxima(input, [np.stack(_adaptive_bounds(*axis), 1) for axis in axes], out, indices)
    else:
        kernel = tuple([size // count for size, count in axes])
        regular_maxima(input, Windows(kernel, kernel, (0,) * dims, (1,) * dims, counts), out, indices)
    return out, indices


def _fractional_bounds(size: int, kernel: int, count: int, samples: Array) -> Array:
    """Space windows evenly, and round their starts down after a random shift of each volume's own."""
    spacing = samples.dtype.type(size - kernel) / max(count - 1, 1)
    starts = ((np.arange(count, dtype=samples.dtype) + samples[:, None]) * spacing).astype(np.int64)
    starts = (starts - starts[:, :1]).clip(0, size - kernel)
    starts[:, -1] = size - kernel
    return np.stack([starts, starts + kernel], -1)


@operator(outputs=("output", "indices"))
def fractional_max_pool(
    input: Array, samples: Array, *, dims: int, kernel_size: Sizes, output_size: Sizes
) -> tuple[Array, Array]:
    """`samples` holds a number from 0 to 1 for each item of the batch, channel and pooled axis."""
    name = f"fractional_max_pool{dims}d"
    kernel = per_axis(name, "kernel_size", kernel_size, dims, 1)
    out = _output(name, input, dims, output_size, max(dims, input.ndim - 1))
    axes = list(zip(input.shape[-dims:], kernel, out.shape[-dims:], strict=True))
    if any(count + width - 1 > size - (dims == 3) for size, width, count in axes):
        raise RuntimeError(
            f"{name}: kernel_size {kernel} is too large to pool input {list(input.shape)} to {output_size}"
        )
    wanted = (prod(input.shape[: -dims - 1]), input.shape[-dims - 1], dims)
    if samples.dtype != input.dtype or samples.shape[1:] != wanted[1:] or len(samples) < wanted[0]:
        raise RuntimeError(
            f"{name}: _random_samples must be {input.dtype} of shape {list(wanted)}, "
            f"got {samples.dtype} of shape {list(samples.shape)}"
        )
    indices = empty(out.shape, np.int64)
    if out.size:
        shifts = samples[: wanted[0]].reshape(-1, dims).T[:: -1 if dims == 2 else 1]  # 2D has width first
        bounds = [_fractional_bounds(*axis, shift) for axis, shift in zip(axes, shifts, strict=True)]
        listed_maxima(input, bounds, out, indices)
    return out, indices


adaptive_max_pool.define_backward(backward_with_indices)
fractional_max_pool.define_backward(backward_with_indices)

"""Max pooling over one, two or three axes, with regular or listed windows, and its partial inverse."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels import max_pool as kernels
from specnn_runtime._kernels.rows import as_bits
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.arguments import (
    Sizes,
    integers,
    per_axis,
    require_float,
    window_strides,
)
from specnn_runtime._operators.avg_pool import pooled_size
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.remembering import remembered

# Widths and strides of the windows that networks use most. Each gets a kernel of its own.
_UNROLLED = ((2, 2), (3, 2), (4, 4))
# With fewer windows to a row, gathering their elements is slower than visiting them one by one.
_WORTH_GATHERING = 4
# Visiting this many elements takes less time than searching the lanes of a vector.
_TINY_WINDOW = 4


class Windows(NamedTuple):
    """Regular windows. Each field has one value for each pooled axis."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    counts: tuple[int, ...]


def require_planes(name: str, shape: tuple[int, ...], dims: int, *, nonempty: int) -> None:
    """Require channels and `dims` axes, perhaps in a batch. The last `nonempty` axes must have elements."""
    if len(shape) - dims not in (1, 2) or 0 in shape[-nonempty:]:
        raise RuntimeError(
            f"{name}: expected {dims + 1}D or {dims + 2}D input whose last {nonempty} axes are not empty, "
            f"got {list(shape)}"
        )


def _three(values: tuple[int, ...], filler: int = 1) -> tuple[int, ...]:
    return (filler,) * (3 - len(values)) + values


def _volumes(array: Array, dims: int) -> Array:
    return array.reshape(-1, *_three(array.shape[-dims:]))


def _in_vectors(x: Array, dims: int, dilation: tuple[int, ...]) -> bool:
    return x.dtype.kind == "f" and max(dilation, default=1) == 1 and prod(x.shape[-dims:]) < 2**29


def listed_maxima(
    x: Array, bounds: Sequence[Array], out: Array, indices: Array, dilation: tuple[int, ...] = ()
) -> None:
    """For each pooled axis, `bounds` has the starts and ends of the windows: ([volumes,] windows, 2)."""
    dims = len(bounds)
    whole = np.broadcast_to((0, 1), (*bounds[0].shape[:-2], 3 - dims, 2))
    table = np.ascontiguousarray(np.concatenate([whole, *bounds], -2))
    arrays = (*[_volumes(array, dims) for array in (x, out, indices)], table.reshape(-1, *table.shape[-2:]))
    rows, work = out.size // out.shape[-1], 4 * x.size
    if _in_vectors(x, dims, dilation) and prod(axis.flat[1] - axis.flat[0] for axis in bounds) > _TINY_WINDOW:
        launch(kernels.window_maximum, rows, *arrays, work=work)
    else:
        launch(kernels.listed_maximum, rows, *arrays, _three(dilation), work=work)


def _regular_bounds(size: int, kernel: int, stride: int, padding: int, dilation: int, count: int) -> Array:
    starts = np.arange(count) * stride - padding
    ends = np.minimum(starts + (kernel - 1) * dilation + 1, size)
    return np.stack([np.where(starts < 0, starts % dilation, starts), ends], 1)


def regular_maxima(x: Array, windows: Windows, out: Array, indices: Array | None) -> None:
    kernel, stride, padding, dilation, counts = windows
    dims, floats = len(kernel), x.dtype.kind == "f"
    sizes, in_vectors = x.shape[-dims:], _in_vectors(x, dims, dilation)
    if in_vectors and kernel == sizes and not any(padding):
        # The whole volume is one window, and one row.
        places = empty(out.shape, np.int64) if indices is None else indices
        arrays = [array.reshape(out.size, 1, 1, -1) for array in (x, out, places)]
        whole = np.array([[(0, 1), (0, 1), (0, prod(sizes))]])
        launch(kernels.window_maximum, out.size, *arrays, whole, work=x.size)
    elif (
        in_vectors and kernel[-1] <= 2 * sizes[-1] + 1 and (stride[-1] <= 2 or counts[-1] >= _WORTH_GATHERING)
    ):
        located = np.empty(0, np.int32) if indices is None else indices
        fixed = (kernel[-1], stride[-1]) if (kernel[-1], stride[-1]) in _UNROLLED else (0, 0)
        arguments = (_volumes(x, dims), _volumes(out, dims), located.reshape(-1))
        geometry = (_three(kernel), _three(stride), _three(padding, 0))
        sliding = kernels.sliding_maximum(*fixed, indices is not None)
        launch(sliding, out.size // counts[-1], *arguments, *geometry, work=x.size + out.size)
    else:
        out[...] = -np.inf if floats else np.iinfo(x.dtype).min
        bounds = [_regular_bounds(*axis) for axis in zip(sizes, *windows, strict=True)]
        listed_maxima(x, bounds, out, empty(out.shape, np.int64) if indices is None else indices, dilation)


@remembered
def _windows(
    shape: tuple[int, ...],
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Windows:
    name = f"max_pool{dims}d"
    kernel = per_axis(name, "kernel_size", kernel_size, dims, 1)
    strides = window_strides(name, stride, kernel)
    pads, gaps = per_axis(name, "padding", padding, dims, 0), per_axis(name, "dilation", dilation, dims, 1)
    require_planes(name, shape, dims, nonempty=dims + 1)
    counts = []
    for size, width, step, pad, gap in zip(shape[-dims:], kernel, strides, pads, gaps, strict=True):
        if 2 * pad > width:
            raise RuntimeError(f"{name}: padding must be at most half of kernel_size {kernel}, got {pads}")
        counts.append(pooled_size(size, (width - 1) * gap + 1, step, pad, ceil_mode))
    if min(counts) < 1:
        raise RuntimeError(
            f"{name}: kernel_size {kernel} with dilation {gaps} does not fit in input {list(shape)}"
        )
    return Windows(kernel, strides, pads, gaps, tuple(counts))


def _pool(input: Array, index_type: Any, dims: int, *options: Any) -> tuple[Array, Array | None]:
    windows = _windows(input.shape, dims, *options)
    if input.dtype.kind not in "iu":
        require_float(f"max_pool{dims}d", input)
    out = empty(input.shape[:-dims] + windows.counts, input.dtype)
    indices = None if index_type is None else empty(out.shape, index_type)
    if out.size:
        regular_maxima(input, windows, out, indices)
    return out, indices


def _by_plane(arrays: Sequence[Array], dims: int) -> list[Array]:
    return [array.reshape(prod(array.shape[:-dims]), prod(array.shape[-dims:])) for array in arrays]


def route_back(grad: Array, indices: Array, shape: tuple[int, ...], dims: int) -> Array:
    """Return the gradient of an input of `shape`: each window's goes to its maximum."""
    out = empty(shape, grad.dtype)
    planes = _by_plane((grad, indices, out), dims)
    launch(kernels.scatter_rows, len(planes[0]), *planes, True, work=out.size + 4 * grad.size)
    return out


@operator(extras=("indices",))
def max_pool(
    input: Array,
    *,
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    recording: bool,
) -> tuple[Array, Array | None]:
    """Maxima are located only for backward, and then in half the memory where that is enough."""
    index_type = None if not recording else np.int32 if input.size < 2**31 else np.int64
    return _pool(input, index_type, dims, kernel_size, stride, padding, dilation, ceil_mode)


@max_pool.define_backward
def _max_pool_backward(grad: Array, indices: Array, *, dims: int, shapes: Any) -> Array:
    return route_back(grad, indices, shapes[0], dims)


@operator(outputs=("output", "indices"))
def max_pool_with_indices(
    input: Array,
    *,
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> tuple[Array, Array | None]:
    return _pool(input, np.int64, dims, kernel_size, stride, padding, dilation, ceil_mode)


@max_pool_with_indices.define_backward
def backward_with_indices(grad: Array, _: None, indices: Array, *, dims: int, shapes: Any) -> Array:
    return route_back(grad, indices, shapes[0], dims)


def _unpooled_sizes(
    name: str, sizes: tuple[int, ...], kernel_size: Sizes, stride: Sizes | None, padding: Sizes, wanted: Any
) -> tuple[int, ...]:
    dims = len(sizes)
    kernel = per_axis(name, "kernel_size", kernel_size, dims, 1)
    strides = kernel if stride is None else per_axis(name, "stride", stride, dims, 1)
    axes = zip(sizes, kernel, strides, per_axis(name, "padding", padding, dims, 0), strict=True)
    usual = tuple([(size - 1) * step + width - 2 * pad for size, width, step, pad in axes])
    wanted = usual if wanted is None else integers(name, "output_size", wanted)
    chosen = wanted[2:] if len(wanted) == dims + 2 else wanted
    if len(chosen) != dims or any(
        abs(a - b) >= step for a, b, step in zip(chosen, usual, strides, strict=True)
    ):
        raise ValueError(f"{name}: output_size must be within a stride of {list(usual)}, got {list(wanted)}")
    if min(chosen) < 0:
        raise ValueError(f"{name}: the output's sizes must not be negative, got {list(chosen)}")
    return chosen


@operator()
def max_unpool(
    input: Array,
    indices: Array,
    *,
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Array:
    name = f"max_unpool{dims}d"
    require_planes(name, input.shape, dims, nonempty=max(dims, input.ndim - 1))
    sizes = _unpooled_sizes(name, input.shape[-dims:], kernel_size, stride, padding, output_size)
    if indices.dtype != np.int64 or indices.shape != input.shape:
        raise RuntimeError(
            f"{name}: indices must be int64 of shape {list(input.shape)}, "
            f"got {indices.dtype} of shape {list(indices.shape)}"
        )
    require_float(name, input)
    out = allocate(name, input.shape[:-dims] + sizes, input.dtype)
    if indices.size and as_bits(indices).max() >= prod(sizes):
        raise RuntimeError(
            f"{name}: indices must lie in [0, {prod(sizes)}), got {indices.min()} to {indices.max()}"
        )
    planes = _by_plane((input, indices, out), dims)
    launch(kernels.scatter_rows, len(planes[0]), *planes, False, work=out.size + 4 * input.size)
    return out


@max_unpool.define_backward
def _max_unpool_backward(grad: Array, indices: Array, *, dims: int) -> Array:
    out = empty(indices.shape, grad.dtype)
    planes = _by_plane((grad, indices, out), dims)
    launch(kernels.gather_rows, len(planes[0]), *planes, work=4 * out.size)
    return out

"""Average pooling over one, two or three axes."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels import box_sums as kernels
from specnn_runtime._kernels import flat_sums
from specnn_runtime._kernels.block_sums import spread_blocks, sum_blocks
from specnn_runtime._kernels.plane_sums import sum_planes
from specnn_runtime._kernels.rows import mean_rows, mean_rows_backward
from specnn_runtime._native import Array, Kernel, empty, launch
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._operators.arguments import (
    Sizes,
    integer,
    per_axis,
    require_float,
    window_strides,
)
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.remembering import remembered

_TILE_ELEMENTS = 1024
_WIDEST_VECTOR = 16
# Windows up to this wide slide over rows that are padded with zeros; wider ones are clipped instead.
_MOST_TAPS = 64
# The most elements in planes that are transposed: at the strides that rows are tuned for, and at others.
_SMALL_PLANE, _SMALL_STRIDED_PLANE = 1024, 4096
_FLAT_PLANE = 6144
# Narrower rows leave so many lanes idle that transposing is faster.
_NARROW_ROW = 8
# Below this many elements, a masked store costs more than writing them one by one.
_WORTH_REPEATING = 5


class _Axis(NamedTuple):
    size: int
    kernel: int
    stride: int
    padding: int
    pooled: int

    def in_pairs(self) -> bool:
        return (self.kernel, self.stride, self.padding, self.size % 2) == (2, 2, 0, 0)

    def centred(self) -> bool:
        return (self.kernel, self.stride) == (
            2 * self.padding + 1,
            1,
        ) and self.padding <= flat_sums.FARTHEST_TAP

    def windows(self) -> Array:
        """Return where each window starts and ends, padding included."""
        starts = np.arange(self.pooled) * self.stride - self.padding
        return np.stack([starts, np.minimum(starts + self.kernel, self.size + self.padding)])

    def covering(self, positions: Array) -> Array:
        """Return the range of windows, existing or not, that hold each position."""
        shifted = positions + self.padding
        return np.stack([shifted - self.kernel, shifted]) // self.stride + 1

    def ranges(self, spreading: bool) -> Array:
        if spreading:
            return self.covering(np.arange(self.size)).clip(0, self.pooled)
        return self.windows().clip(0, self.size)

    def sizes(self, spreading: bool) -> tuple[int, int]:
        """Return the sizes of the source and of the target."""
        return (self.pooled, self.size) if spreading else (self.size, self.pooled)

    def counts(self, include_padding: bool) -> Array:
        low, high = self.windows() if include_padding else self.ranges(False)
        return high - low


class _Pooling(NamedTuple):
    """Always three axes: missing ones have size 1."""

    axes: tuple[_Axis, ...]
    include_padding: bool
    divisor: int | None

    def weights(self) -> tuple[Array, Array]:
        """Return the two factors of a window's weight: one for its depth and height, one for its column."""
        depths, heights, columns = (
            np.ones(axis.pooled) if self.divisor else 1 / axis.counts(self.include_padding)
            for axis in self.axes
        )
        return np.outer(depths, heights).ravel() / (self.divisor or 1), columns


class _Plan(NamedTuple):
    """A kernel takes the source and the target in these shapes, and then the tables."""

    kernel: Kernel
    items: int
    source_shape: tuple[int, ...]
    target_shape: tuple[int, ...]
    tables: tuple[Any, ...]


def pooled_size(size: int, extent: int, stride: int, padding: int, ceil_mode: bool) -> int:
    """Count the windows on one axis. In `ceil_mode` the last may overhang, but not start in the padding."""
    count = (size + 2 * padding - extent + (stride - 1 if ceil_mode else 0)) // stride + 1
    return count - 1 if ceil_mode and (count - 1) * stride >= size + padding else count


@remembered
def _pooling(
    shape: tuple[int, ...],
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> _Pooling:
    name = f"avg_pool{dims}d"
    kernel = per_axis(name, "kernel_size", kernel_size, dims, 1)
    strides = window_strides(name, stride, kernel)
    pads = per_axis(name, "padding", padding, dims, 0)
    if divisor_override is not None and not integer(name, "divisor_override", divisor_override):
        raise RuntimeError(f"{name}: divisor_override must not be 0")
    if len(shape) - dims not in (1, 2) or 0 in shape[-dims - 1 :]:
        error = IndexError if dims == 2 and len(shape) < 3 else RuntimeError
        raise error(
            f"{name}: expected {dims + 1}D or {dims + 2}D input in which only the batch may be empty, "
            f"got {list(shape)}"
        )
    axes = [_Axis(1, 1, 1, 0, 1)] * (3 - dims)
    for size, extent, step, pad in zip(shape[-dims:], kernel, strides, pads, strict=True):
        if 2 * pad > extent:
            raise RuntimeError(f"{name}: padding must be at most half of kernel_size {kernel}, got {pads}")
        axes.append(_Axis(size, extent, step, pad, pooled_size(size, extent, step, pad, ceil_mode)))
        if axes[-1].pooled < 1 or (dims == 3 and size < extent):
            raise RuntimeError(f"{name}: kernel_size {kernel} does not fit in the input {list(shape)}")
    return _Pooling(tuple(axes), bool(count_include_pad), divisor_override)


def _across(axis: _Axis, spreading: bool) -> tuple[kernels.Across, kernels.Tiling, Array]:
    """Choose how to sum along the last axis, and lay out the buffer for it."""
    source, _ = axis.sizes(spreading)
    if axis.stride > 2 or axis.kernel > _MOST_TAPS:
        rows = max(1, _TILE_ELEMENTS // axis.size)
        if spreading and axis.kernel == axis.stride >= _WORTH_REPEATING:
            return kernels.repeat, kernels.Tiling(rows, source, 0, 0), axis.ranges(False)
        return kernels.pick, kernels.Tiling(rows, source, 0, 0), axis.ranges(spreading)
    ranges = axis.covering(np.arange(2))
    margin = -int(ranges[0, 0]) if spreading else axis.padding
    pitch = -(-(margin + source + axis.kernel) // _WIDEST_VECTOR) * _WIDEST_VECTOR
    across = kernels.slide if axis.stride == 1 else kernels.double if spreading else kernels.halve
    rows = max(1, _TILE_ELEMENTS // max(pitch, axis.size))
    return across, kernels.Tiling(rows, pitch, margin, axis.kernel), ranges + margin


def _by_rows(pooling: _Pooling, planes: int, dtype: np.dtype, spreading: bool) -> _Plan:
    depth, height, width = pooling.axes
    across, tiling, column_ranges = _across(width, spreading)
    depths, heights = depth.ranges(spreading).T, height.ranges(spreading).T
    row_ranges = np.hstack([depths.repeat(len(heights), 0), np.tile(heights, (len(depths), 1))])
    row_weights, column_weights = (weights.astype(dtype) for weights in pooling.weights())
    weights = column_weights, np.ones(width.size, dtype) if spreading else column_weights
    tables = np.ascontiguousarray(row_ranges), row_weights, np.ascontiguousarray(column_ranges.T), *weights
    source = (planes, *[axis.sizes(spreading)[0] for axis in pooling.axes])
    target = (planes, len(row_ranges), width.sizes(spreading)[1])
    tiles = -(-planes * len(row_ranges) // tiling.rows)
    return _Plan(kernels.sum_rows(across, spreading), tiles, source, target, (*tables, tiling))


def _by_transposing(pooling: _Pooling, planes: int, dtype: np.dtype, spreading: bool) -> _Plan:
    shape = [axis.sizes(spreading)[0] for axis in pooling.axes]
    stages, ranges, room = [], np.empty((0, 2), np.int64), math.prod(shape)
    for number in (2, 1, 0) if spreading else (0, 1, 2):
        axis = pooling.axes[number]
        if (axis.kernel, axis.stride) != (1, 1):
            outside, inside = math.prod(shape[:number]), math.prod(shape[number + 1 :])
            stages.append((*axis.sizes(spreading), outside, inside, len(ranges)))
            ranges = np.vstack([ranges, axis.ranges(spreading).T])
            shape[number] = axis.sizes(spreading)[1]
            room = max(room, math.prod(shape))
    weights = np.outer(*pooling.weights()).ravel().astype(dtype)
    sides = (weights, weights[:0]) if spreading else (weights[:0], weights)
    tables = np.array(stages, np.int64).reshape(-1, 5), np.ascontiguousarray(ranges), *sides, room
    items = -(-planes * dtype.itemsize // VECTOR_BYTES)
    return _Plan(sum_planes, items, (planes, -1), (planes, -1), tables)


def _by_flat_taps(pooling: _Pooling, planes: int, dtype: np.dtype, spreading: bool) -> _Plan:
    depth, height, width = pooling.axes
    size, planes = height.size * width.size, planes * depth.size
    past = (0, -size % flat_sums.GRAIN)
    columns = np.pad(np.arange(size) % width.size, past, constant_values=flat_sums.PAST_THE_PLANE)
    weights = np.pad(np.outer(*pooling.weights()).ravel()[:size], past).astype(dtype)
    tables = columns.astype(np.uint8), weights, width.size, height.padding, width.padding
    return _Plan(flat_sums.sum_flat(spreading), planes, (planes, size), (planes, size), tables)


def _by_blocks(pooling: _Pooling, planes: int, dtype: np.dtype, spreading: bool) -> _Plan:
    depth, height, width = pooling.axes
    source, target = ((-1, size) for size in width.sizes(spreading))
    kernel = spread_blocks if spreading else sum_blocks
    return _Plan(kernel, planes * depth.size * height.pooled, source, target, (1 / (pooling.divisor or 4),))


@lru_cache(maxsize=64)
def _plan(pooling: _Pooling, elements: int, dtype: np.dtype, spreading: bool) -> _Plan:
    """Choose the fastest kernel that suits the windows, for an unpooled side of so many elements."""
    depth, height, width = pooling.axes
    area, planar = height.size * width.size, depth.kernel == depth.stride == 1
    planes = elements // (depth.size * area)
    small = depth.size * area <= (_SMALL_PLANE if width.stride <= 2 else _SMALL_STRIDED_PLANE)
    if not pooling.divisor and all(
        (axis.kernel, axis.padding, axis.pooled) == (axis.size, 0, 1) for axis in pooling.axes
    ):
        if spreading:
            return _Plan(mean_rows_backward, planes, (planes,), (planes, -1), ())
        return _Plan(mean_rows, planes, (planes, -1), (planes,), ())
    if planar and height.in_pairs() and width.in_pairs() and width.size >= _NARROW_ROW:
        method = _by_blocks
    elif (
        planar
        and height.centred()
        and width.centred()
        and width.size <= flat_sums.WIDEST
        and flat_sums.GRAIN // 2 <= area <= _FLAT_PLANE
    ):
        method = _by_flat_taps
    else:
        method = _by_transposing if small and 2 * planes * dtype.itemsize >= VECTOR_BYTES else _by_rows
    return method(pooling, planes, dtype, spreading)


def _sum_boxes(source: Array, shape: tuple[int, ...], pooling: _Pooling, spreading: bool) -> Array:
    target = empty(shape, source.dtype)
    if target.size:
        plan = _plan(pooling, (target if spreading else source).size, source.dtype, spreading)
        arrays = source.reshape(plan.source_shape), target.reshape(plan.target_shape)
        launch(plan.kernel, plan.items, *arrays, *plan.tables, work=source.size + target.size)
    return target


def _integer_averages(input: Array, shape: tuple[int, ...], pooling: _Pooling, dims: int) -> Array:
    """Divide exact sums, rounding towards zero."""
    sums = _sum_boxes(input, shape, pooling._replace(divisor=1), False)
    counts = np.ix_(*[axis.counts(pooling.include_padding) for axis in pooling.axes[-dims:]])
    divisor = pooling.divisor or math.prod(counts)
    return (sums - np.fmod(sums, divisor)) // divisor


@operator(linear=True)
def avg_pool(
    input: Array,
    *,
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Array:
    """Average windows over the last `dims` axes."""
    pooling = _pooling(
        input.shape, dims, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )
    shape = (*input.shape[:-dims], *[axis.pooled for axis in pooling.axes[-dims:]])
    if input.dtype == np.int64:
        return _integer_averages(input, shape, pooling, dims)
    require_float(f"avg_pool{dims}d", input)
    return _sum_boxes(input, shape, pooling, False)


@avg_pool.define_backward
def _backward(
    grad: Array,
    *,
    dims: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
    shapes: tuple[tuple[int, ...]],
) -> Array:
    pooling = _pooling(
        shapes[0], dims, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )
    return _sum_boxes(grad, shapes[0], pooling, True)

"""Copies of arrays in any layout."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels import copies as kernels
from specnn_runtime._kernels import half
from specnn_runtime._kernels.layouts import broadcast_steps, memory_of, merged_axes, span_of
from specnn_runtime._kernels.rows import as_bits
from specnn_runtime._native import Array, Kernel, dense, empty, launch
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.kinds import FLOAT32, is_half
from specnn_runtime._operators.large import LARGE, is_large

_TILE = 8192
_TRANSPOSED_SIDE = 64
# Below this many adjacent elements, a block that is transposed in registers is mostly empty.
_WORTH_TRANSPOSING = 4
# NumPy converts 16-bit floats one at a time, so a kernel repays its launch early.
WORTH_CONVERTING = 2048
# bfloat16 is a shift away from float32, which takes NumPy a third of the time.
_WORTH_CONVERTING_BFLOAT16 = 8192


class _Plan(NamedTuple):
    kernel: Kernel
    items: int
    tiling: tuple[Array, int, int]
    spans: tuple[int, int]


def copy_to(target: Array, source: Array) -> None:
    """Do `target[...] = source`. A real target takes the real part."""
    if source.dtype != target.dtype:
        _convert_to(target, source)
    elif (
        is_large(target)
        and target.flags.behaved
        and target.itemsize in target.strides
        and source.flags.aligned
        and not np.may_share_memory(target, source)
        and (plan := _plan(target.shape, target.strides, source.shape, source.strides, target.itemsize))
    ):
        memory = map(memory_of, (source, target), plan.spans)
        launch(plan.kernel, plan.items, *plan.tiling, *memory, work=target.size)
    else:
        target[...] = source


def copy_launch(target: Array, source: Array) -> Launch | None:
    """Return the launch, if there is one, that copies between separate, aligned arrays of one dtype."""
    if target.itemsize > 8:
        return None
    plan = _plan(target.shape, target.strides, source.shape, source.strides, target.itemsize)
    if plan is None:
        return None
    memory = map(memory_of, map(as_bits, (source, target)), plan.spans)
    return Launch(plan.kernel, plan.items, *plan.tiling, *memory, work=target.size)


def _convert_to(target: Array, source: Array) -> None:
    is_plain = (
        source.shape == target.shape and target.flags.carray and not np.may_share_memory(target, source)
    )
    if not (is_plain and _convert_by_kernel(target, source)):
        target[...] = source.real if source.dtype.kind == "c" and target.dtype.kind not in "bc" else source


def _convert_by_kernel(target: Array, source: Array) -> bool:
    """Fill a contiguous target of the source's shape, or return False if that is better left to NumPy."""
    size = target.size
    if size < WORTH_CONVERTING:
        return False
    if target.dtype == FLOAT32 and half.is_readable(source.dtype):
        kernel, source = half.widen, half.half_bits(source)
    elif source.dtype == FLOAT32 and half.is_readable(target.dtype):
        kernel, target = half.narrow, half.half_bits(target)
    else:
        return False
    source = source if source.flags.carray else contiguous(source)
    launch(kernel, -(-size // half.BLOCK), source.ravel(), target.ravel(), work=size)
    return True


def converted(array: Array, dtype: np.dtype[Any]) -> Array:
    """Return `array` in `dtype`: itself, or else a contiguous copy."""
    if array.dtype == dtype:
        return array
    if array.dtype.kind == "c" and dtype.kind not in "bc":
        array = array.real
    is_bfloat16 = array.dtype.char == "E" or dtype.char == "E"
    if array.size < (_WORTH_CONVERTING_BFLOAT16 if is_bfloat16 else WORTH_CONVERTING):
        return array.astype(dtype, order="C")
    copy = empty(array.shape, dtype)
    if not _convert_by_kernel(copy, array):
        copy[...] = array
    return copy


def widened(array: Array) -> Array:
    """Return half-precision floats in float32, and anything else as it is."""
    return converted(array, FLOAT32) if is_half(array.dtype) else array


def widened_as_laid_out(array: Array) -> Array:
    """Return floats in float32, with their axes in the same order in memory, which spares a transposition."""
    if array.size < WORTH_CONVERTING:
        return array.astype(FLOAT32, "K", copy=False)
    if array.flags.c_contiguous:
        return converted(array, FLOAT32)
    order = sorted(range(array.ndim), key=array.strides.__getitem__, reverse=True)
    return converted(array.transpose(order), FLOAT32).transpose(
        [order.index(axis) for axis in range(array.ndim)]
    )


def copied(array: Array) -> Array:
    """Return a contiguous copy."""
    copy = empty(array.shape, array.dtype)
    copy_to(copy, array)
    return copy


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return zeros. Large ones reuse memory, which is quicker than having the system clear new pages."""
    if math.prod(shape) < LARGE:
        return np.zeros(shape, dtype)
    array = empty(shape, dtype)
    copy_to(array, np.zeros((), dtype))
    return array


def contiguous(array: Array) -> Array:
    """Return what `dense` does, sooner."""
    return copied(array) if is_large(array) and not array.flags.c_contiguous else dense(array)


@lru_cache(maxsize=1024)
def _plan(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    source_shape: tuple[int, ...],
    source_strides: tuple[int, ...],
    itemsize: int,
) -> _Plan | None:
    """Return None for what is left to NumPy: bad shapes and reversed axes."""
    added = len(shape) - len(source_shape)
    if added < 0 or any(own not in (1, size) for own, size in zip(source_shape, shape[added:], strict=True)):
        return None
    reads = broadcast_steps(shape, source_shape, source_strides, itemsize)
    writes = broadcast_steps(shape, shape, strides, itemsize)
    axes = merged_axes(sorted(zip(shape, reads, writes, strict=True), key=lambda axis: -axis[2]))
    if min(reads + writes, default=0) < 0:
        return None
    if not axes or axes[-1][2] != 1:  # Each element is then a row.
        axes.append((1, 1, 1))
    adjacent = [axis for axis in axes[:-1] if axis[1] == 1 and axis[0] >= _WORTH_TRANSPOSING]
    if axes[-1][1] > 1 and adjacent:
        axes.remove(adjacent[0])
        axes.insert(-1, adjacent[0])
        kernel, height = kernels.copy_transposed, min(axes[-2][0], _TRANSPOSED_SIDE)
        width = _TRANSPOSED_SIDE * (_TRANSPOSED_SIDE // height)
    else:
        axes = [(1, 0, 0), *axes]
        kernel, width = kernels.copy_rows, min(axes[-1][0], _TILE)
        height = _TILE // width
    *planes, rows, columns = (size for size, _, _ in axes)
    items = math.prod(planes) * math.ceil(rows / height) * math.ceil(columns / width)
    return _Plan(
        kernel,
        items,
        (np.array(axes, np.int64), height, width),
        (span_of(shape, reads), span_of(shape, writes)),
    )

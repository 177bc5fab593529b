"""Operators that find positions. Values are then gathered from them, which gives the gradients."""

from functools import reduce
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator

_WORTH_PACKING = 256
# Comparing with so many values one by one beats the table that NumPy would make.
_FEW = 8


def _order_of_packed(rows: Array, descending: bool) -> Array:
    """Sort integers that hold a value's rank above its position. Only unstable sorts are vectorised."""
    # Adding 0 makes the two zeros one.
    bits = np.where(np.isnan(rows), np.float32(np.nan), rows + np.float32(0)).view(np.int32)
    ranks = bits ^ (bits >> 31 & 0x7FFFFFFF)
    packed = (~ranks if descending else ranks).astype(np.int64, order="C")
    packed <<= 32
    packed |= np.arange(rows.shape[-1])
    packed.sort(-1)
    packed &= 0xFFFFFFFF
    return packed


def _positions(array: Array) -> Array:
    return np.asarray(array, np.int64, order="C")


@operator(strided=True)
def arg_extreme(input: Array, *, axis: int | None, keepdim: bool, largest: bool) -> Array:
    find: Any = input.argmax if largest else input.argmin
    return _positions(find(axis, keepdims=keepdim))


@operator(strided=True)
def argsort(input: Array, *, axis: int, descending: bool) -> Array:
    """A stable order in which NaN is the largest value."""
    if input.dtype == np.float32 and _WORTH_PACKING <= input.shape[axis] < 2**32:
        return _positions(np.moveaxis(_order_of_packed(np.moveaxis(input, axis, -1), descending), -1, axis))
    if not descending:
        return _positions(input.argsort(axis, kind="stable"))
    # Reversing before and after keeps ties in their first order.
    return _positions(
        input.shape[axis] - 1 - np.flip(np.flip(input, axis).argsort(axis, kind="stable"), axis)
    )


@operator(strided=True)
def arg_topk(input: Array, *, axis: int, k: int, largest: bool) -> Array:
    length = input.shape[axis]
    wanted = range(length - k, length) if largest else range(k)
    split = input.argpartition(wanted[0 if largest else -1], axis) if k else np.zeros(input.shape, np.int64)
    chosen = np.sort(split.take(np.array(wanted, np.int64), axis), axis)
    order = argsort.forward(np.take_along_axis(input, chosen, axis), axis=axis, descending=largest)
    return _positions(np.take_along_axis(chosen, order, axis))


@operator(strided=True)
def arg_running_extreme(input: Array, *, axis: int, largest: bool) -> Array:
    running = (np.maximum if largest else np.minimum).accumulate(input, axis)
    places: Array = np.indices(input.shape, sparse=True)[axis]
    return _positions(np.maximum.accumulate(np.where((input == running) | (input != input), places, 0), axis))


@operator()
def searchsorted(sorted_sequence: Array, input: Array, *, right: bool) -> Array:
    if sorted_sequence.ndim == 0 or (
        sorted_sequence.ndim > 1 and sorted_sequence.shape[:-1] != input.shape[:-1]
    ):
        raise RuntimeError(
            f"searchsorted: sorted_sequence of shape {list(sorted_sequence.shape)} must have one axis, "
            f"or match input, of shape {list(input.shape)}, in all but the last"
        )
    found = np.empty(input.shape, np.int64)
    for row in np.ndindex(sorted_sequence.shape[:-1]):
        found[row] = np.searchsorted(sorted_sequence[row], input[row], "right" if right else "left")
    return found


@operator(outputs=("values", "inverse", "counts"), strided=True)
def unique(input: Array, *, axis: int | None) -> tuple[Array, Array, Array]:
    values, inverse, counts = np.unique(
        input, return_inverse=True, return_counts=True, axis=axis, equal_nan=False
    )
    return np.asarray(values, order="C"), _positions(inverse), _positions(counts)


@operator(strided=True)
def isin(elements: Array, test_elements: Array, *, invert: bool) -> Array:
    if not 0 < test_elements.size <= _FEW:
        return np.isin(elements, test_elements, invert=invert)
    found = reduce(np.logical_or, (elements == one for one in test_elements.flat))
    return np.asarray(~found if invert else found, order="C")


@operator(strided=True)
def repeated_positions(repeats: Array) -> Array:
    if (repeats < 0).any():
        raise RuntimeError(f"repeat_interleave: repeats must not be negative, got {repeats.min()}")
    return np.arange(repeats.size, dtype=np.int64).repeat(repeats)

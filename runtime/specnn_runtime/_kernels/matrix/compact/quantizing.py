"""Rounding weights to int8, and a product's left operand to words or to bytes.

With words, a filter's whole sum stays in one int32. It fits, by the Cauchy-Schwarz inequality, because scales
are chosen to keep the 2-norm of a row's integers under 2**15, and that of a filter's, multipliers
included, under 2**16. That leaves a row an error of a few parts in ten thousand, whatever its outliers.

A row that holds a NaN or an infinity gets that as its scale. The integer for an infinity is its sign.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numba.core import types

from specnn_runtime._kernels.matrix.compact.storage import BLOCK, LINE, CompactMatrix, from_rows
from specnn_runtime._kernels.matrix.multiply import blocks_of
from specnn_runtime._native import Array, helper, kernel, launch
from specnn_runtime._native.vector import Vector, convert, lanes, load, splat, sum_lanes, where
from specnn_runtime._native.vector import sign as sign_of
from specnn_runtime._native.vector.emit import Lanes, call
from specnn_runtime._native.vector.primitive import Argument, no_result, primitive
from specnn_runtime._native.vector.types import VectorType

_BLOCK_OF_FLOATS = VectorType(types.float32, BLOCK)
# The least norm or magnitude that a scale is made for, so that scales and their inverses are normal numbers.
_TINY = 1e-32


@primitive(lambda array, at, count: _BLOCK_OF_FLOATS)
def _load_block(array: Argument, at: Argument, count: Argument) -> Lanes:
    return replace(array.memory, vector=_BLOCK_OF_FLOATS).load_first(at.integer, count.integer)


@primitive(lambda block: types.float32)
def _magnitude(block: Argument) -> Any:
    """The largest absolute value, or NaN. Their bits are ordered so, and integers are quicker to compare."""
    bits, builder = abs(block.lanes).reinterpreted(types.int32), block.builder
    largest = call(builder, "llvm.vector.reduce.smax", bits.type.llvm.element, [bits.value], [bits.type.llvm])
    return builder.bitcast(largest, _BLOCK_OF_FLOATS.llvm.element)


@primitive(lambda floats: floats.of(types.int32))
def _rounded(floats: Argument) -> Lanes:
    return floats.lanes.intrinsic("rint").converted(types.int32)


@primitive(no_result)
def _store_block(array: Argument, at: Argument, integers: Argument) -> None:
    """Store bytes in order, or words with each four as 0, 2, 1, 3: the pairs that a tile widens together."""
    order = (0, 2, 1, 3) if array.type.dtype == types.int16 else (0, 1, 2, 3)
    narrow = integers.lanes.converted(array.type.dtype)
    array.memory.store(at.integer, narrow.shuffle(None, [k - k % 4 + order[k % 4] for k in range(BLOCK)]))


@helper
def _norm(source: Array, at: int, count: int) -> float:
    """In float64, where no square of a float32 overflows."""
    n = lanes(source)
    low = high = convert(splat(source, 0), 0.0)
    for k in range(0, count, 2 * n):
        one, other = load(source, at + k, count - k), load(source, at + k + n, count - k - n)
        low += convert(one, low) * convert(one, low)
        high += convert(other, low) * convert(other, low)
    return math.sqrt(sum_lanes(low + high))


@helper
def _integers(block: Vector, inverse: Any) -> Vector:
    scaled = block * inverse
    return _rounded(scaled if inverse > 0 else where(scaled == scaled, 0, sign_of(block)))


@helper
def _checked(scale: Any, source: Array, at: int, count: int) -> Any:
    """Several infinities may cancel each other, which no sum of integers would show."""
    infinities = 0
    for k in range(count if scale == np.inf else 0):
        infinities += abs(source[at + k]) == np.inf
    return np.nan if infinities > 1 else scale


def row_pitch(depth: int, in_words: bool) -> int:
    """The length of a rounded row, in units of four bytes.

    A row of words ends with its scale. One of bytes ends with a scale and a correction for each block.
    """
    blocks = blocks_of(depth, BLOCK)
    nbytes = 2 * BLOCK * blocks + 4 if in_words else (BLOCK + 8) * blocks
    return blocks_of(nbytes, LINE) * LINE // 4


@kernel
def round_to_words(start: int, stop: int, source: Array, out: Array, depth: int, pitch: int) -> None:
    """An item is a row."""
    words, padded = out.view(np.int16), -(-depth // BLOCK) * BLOCK
    limit = 2**15 - 2 - 0.5 * math.sqrt(depth)  # which leaves room for rounding
    for row in range(start, stop):
        norm = _norm(source, row * depth, depth)
        scale = (_TINY if norm < _TINY else norm) / limit
        for k in range(0, depth, BLOCK):
            block = _load_block(source, row * depth + k, depth - k)
            _store_block(words, 2 * row * pitch + k, _integers(block, 1 / scale))
        out[row * pitch + padded // 2] = _checked(scale, source, row * depth, depth)


@kernel
def round_to_bytes(start: int, stop: int, source: Array, out: Array, depth: int, pitch: int) -> None:
    """An item is a row. A block's correction undoes, in its sums, that weights are stored 128 higher."""
    numbers, corrections, blocks = out.view(np.int8), out.view(np.int32), -(-depth // BLOCK)
    for row in range(start, stop):
        for index in range(blocks):
            at, count = row * depth + index * BLOCK, min(BLOCK, depth - index * BLOCK)
            block = _load_block(source, at, count)
            largest = _magnitude(block)
            scale = (np.float32(_TINY) if largest < _TINY else largest) * np.float32(1 / 127)
            integers, to = (
                _integers(block, np.float32(1) / scale),
                row * pitch + blocks * BLOCK // 4 + 2 * index,
            )
            _store_block(numbers, 4 * row * pitch + index * BLOCK, integers)
            out[to], corrections[to + 1] = _checked(scale, source, at, count), -128 * sum_lanes(integers)


@kernel
def _round_filters(
    start: int, stop: int, weights: Array, numbers: Array, multipliers: Array, scales: Array
) -> None:
    depth, blocks = weights.shape[1], multipliers.shape[1]
    # Rounding adds to the norm half a unit for each weight, and at most 0.5 * sqrt(BLOCK) / 127 of itself.
    limit = (2**16 - 2 - 0.5 * math.sqrt(depth)) / 1.025
    for row in range(start, stop):
        scale = max(_norm(weights, row * depth, depth), _TINY) / limit
        for k in range(0, depth, BLOCK):
            scale = max(scale, _magnitude(_load_block(weights, row * depth + k, depth - k)) / (127 * 255))
        scales[row, 0] = scale
        for index in range(blocks):
            block = _load_block(weights, row * depth + index * BLOCK, depth - index * BLOCK)
            multiplier = min(max(1, math.ceil(_magnitude(block) / (127 * scale))), 255)
            multipliers[row, index] = multiplier
            _store_block(
                numbers, (row * blocks + index) * BLOCK, _rounded(block * (1 / (multiplier * scale)))
            )


def in_int8(weights: Array) -> CompactMatrix:
    """Round a contiguous matrix of finite float32."""
    filters, depth = weights.shape
    blocks = blocks_of(depth, BLOCK)
    numbers, multipliers = np.empty((filters, blocks * BLOCK), np.int8), np.empty((filters, blocks), np.uint8)
    parts = numbers, multipliers, np.empty((filters, 1), np.float32)
    launch(_round_filters, filters, weights, *parts, work=weights.size)
    return from_rows("int8", (filters, depth), *parts)

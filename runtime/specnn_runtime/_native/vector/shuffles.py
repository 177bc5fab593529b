"""Making vectors, and moving values between their lanes."""

from collections.abc import Callable
from typing import Any

from numba.core import types

from specnn_runtime._native.vector.arithmetic import maximum, minimum
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import (
    INT64,
    Argument,
    first_lanes,
    lane_numbers_of,
    like_first,
    no_result,
    primitive,
)
from specnn_runtime._native.vector.types import vector_like


@primitive(lambda like: types.int64)
def lanes(like: Argument) -> Any:
    """The number of lanes in a vector of `like`'s dtype. It is a compile-time constant."""
    return INT64(vector_like(like.type).lanes)


@primitive(like_first)
def splat(like: Argument, value: Argument) -> Lanes:
    """A vector of `like`'s dtype with `value` in every lane. `like` is an array, a vector or a dtype."""
    return value.lanes_of(vector_like(like.type))


@primitive(lambda like: vector_like(like).integers)
def lane_numbers(like: Argument) -> Lanes:
    """0, 1, 2 and so on, as integers as wide as `like`'s dtype."""
    return lane_numbers_of(like.builder, vector_like(like.type))


@primitive(lambda like, count: vector_like(like).of(types.boolean))
def first(like: Argument, count: Argument) -> Lanes:
    """The mask of the first `count` lanes."""
    return first_lanes(like.builder, vector_like(like.type), count.integer)


def _of_dtype(vector: Any, like: Any) -> Any:
    return vector.of(vector_like(like).dtype)


@primitive(_of_dtype)
def convert(vector: Argument, like: Argument) -> Lanes:
    """The same lanes in `like`'s dtype. Widened, they span several registers."""
    return vector.lanes.converted(vector_like(like.type).dtype)


@primitive(_of_dtype)
def reinterpret(vector: Argument, like: Argument) -> Lanes:
    """The same bits as another dtype of the same size."""
    return vector.lanes.reinterpreted(vector_like(like.type).dtype)


def _element_type(vector: Any) -> Any:
    return vector.dtype


def _folded(vector: Lanes, combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
    while (half := vector.type.lanes // 2) > 0:
        vector = combine(vector.shuffle(None, range(half)), vector.shuffle(None, range(half, 2 * half)))
    return vector.lane(0)


@primitive(_element_type)
def sum_lanes(vector: Argument) -> Any:
    """The sum of the lanes."""
    return _folded(vector.lanes, Lanes.__add__)


@primitive(_element_type)
def max_lanes(vector: Argument) -> Any:
    """The largest lane, or NaN if any is."""
    return _folded(vector.lanes, vars(maximum)["__wrapped__"])


@primitive(_element_type)
def min_lanes(vector: Argument) -> Any:
    """The smallest lane, or NaN if any is."""
    return _folded(vector.lanes, vars(minimum)["__wrapped__"])


@primitive(_element_type)
def any_lane(mask: Argument) -> Any:
    """Whether any lane of a mask is set."""
    return mask.lanes.any()


def _pair(vector: Any, other: Any) -> Any:
    return types.UniTuple(vector, 2)


@primitive(_pair)
def deinterleave(low: Argument, high: Argument) -> tuple[Lanes, ...]:
    """Split two consecutive vectors into their even-numbered and their odd-numbered elements."""
    return tuple(low.lanes.shuffle(high.lanes, range(odd, 2 * low.type.lanes, 2)) for odd in (0, 1))


def _interleaved(evens: Lanes, odds: Lanes) -> tuple[Lanes, ...]:
    count = evens.type.lanes
    order = [index // 2 + index % 2 * count for index in range(2 * count)]
    return evens.shuffle(odds, order[:count]), evens.shuffle(odds, order[count:])


@primitive(_pair)
def interleave(evens: Argument, odds: Argument) -> tuple[Lanes, ...]:
    """The inverse of `deinterleave`."""
    return _interleaved(evens.lanes, odds.lanes)


@primitive(lambda low, high, by: low if isinstance(by, types.IntegerLiteral) else None)
def shift_lanes(low: Argument, high: Argument, by: Argument) -> Lanes:
    """The vector that starts `by` lanes into two consecutive ones. A constant; negative counts back."""
    start = by.type.literal_value + (low.type.lanes if by.type.literal_value < 0 else 0)
    return low.lanes.shuffle(high.lanes, range(start, start + low.type.lanes))


@primitive(like_first)
def reverse_lanes(vector: Argument) -> Lanes:
    """The lanes from last to first."""
    return vector.lanes.shuffle(None, range(vector.type.lanes)[::-1])


def transposed(rows: list[Lanes]) -> list[Lanes]:
    half = len(rows) // 2
    for _ in range(half.bit_length()):
        rows = [row for pair in zip(rows[:half], rows[half:], strict=True) for row in _interleaved(*pair)]
    return rows


@primitive(no_result)
def transpose_block(
    source: Argument,
    source_index: Argument,
    source_step: Argument,
    target: Argument,
    target_index: Argument,
    target_step: Argument,
    rows: Argument | None = None,
    columns: Argument | None = None,
) -> None:
    """Transpose a square of `lanes` rows in registers, or only the source's first `rows` and `columns`."""
    builder, reader, writer = source.builder, source.memory, target.memory
    numbers = [INT64(number) for number in range(reader.vector.lanes)]

    def accesses(index: Argument, step: Argument, height: Argument | None, width: Argument | None) -> Any:
        mask = None if width is None else first_lanes(builder, reader.vector, width.integer)
        for number in numbers:
            row_mask = mask
            if mask is not None and height is not None:
                row_mask = mask & mask.filled(builder.icmp_signed("<", number, height.integer))
            yield builder.add(index.integer, builder.mul(step.integer, number)), row_mask

    block = [reader.load(*access) for access in accesses(source_index, source_step, rows, columns)]
    for row, (index, mask) in zip(
        transposed(block), accesses(target_index, target_step, columns, rows), strict=True
    ):
        writer.store(index, row, mask)

"""Walking along the middle axis of three, for what has no formula: running sums, positions, integers.

An item is one line, and each has at least one element.
"""

from typing import Any

from specnn_runtime._native import Array, helper, kernel

SUM, MAXIMUM, MINIMUM = range(3)


@kernel
def running_sums(start: int, stop: int, x: Array, out: Array, zero: Any) -> None:
    """The total has the type of `zero`, since one in float32 would drift."""
    for line in range(start, stop):
        (outer, inner), total = divmod(line, x.shape[2]), zero
        for at in range(x.shape[1]):
            total += x[outer, at, inner]
            out[outer, at, inner] = total


@kernel
def extreme_positions(start: int, stop: int, x: Array, out: Array, largest: bool) -> None:
    """The first NaN wins, and else the first of equals."""
    for line in range(start, stop):
        outer, inner = divmod(line, x.shape[2])
        best, position = x[outer, 0, inner], 0
        for at in range(x.shape[1]):
            value = x[outer, at, inner]
            if not (value <= best if largest else value >= best):
                best, position = value, at
                if value != value:
                    break
        out[outer, 0, inner] = position


@kernel
def reduce_integers(start: int, stop: int, x: Array, out: Array, how: int) -> None:
    for line in range(start, stop):
        outer, inner = divmod(line, x.shape[2])
        result = 0 + x[outer, 0, inner]
        for at in range(1, x.shape[1]):
            value = 0 + x[outer, at, inner]
            result = (
                result + value if how == SUM else max(result, value) if how == MAXIMUM else min(result, value)
            )
        out[outer, 0, inner] = result


@kernel
def find_truths(start: int, stop: int, x: Array, out: Array, wanted: bool) -> None:
    """A line gives `wanted` if any of its elements is that: True for `any`, and False for `all`."""
    for line in range(start, stop):
        (outer, inner), is_found = divmod(line, x.shape[2]), False
        for at in range(x.shape[1]):
            is_found |= (x[outer, at, inner] != 0) == wanted
        out[outer, 0, inner] = is_found == wanted


@helper
def _outranks(value: Any, other: Any, largest: bool) -> bool:
    """NaN is the largest value."""
    high, low = (value, other) if largest else (other, value)
    return bool(not high <= low and low == low)


@kernel
def top_positions(start: int, stop: int, x: Array, out: Array, largest: bool) -> None:
    """Keep each line of `out` in order by insertion. Of equal values, the first comes first."""
    count = out.shape[1]
    for line in range(start, stop):
        outer, inner = divmod(line, x.shape[2])
        values, best = x[outer, :, inner], out[outer, :, inner]
        for at in range(len(values)):
            place = min(at, count)
            while place and _outranks(values[at], values[best[place - 1]], largest):
                if place < count:
                    best[place] = best[place - 1]
                place -= 1
            if place < count:
                best[place] = at

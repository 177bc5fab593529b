"""Copies between a plain array and the places of another that index arrays name.

`axes` has a row for each axis of the plain array: its extent, its step in the plain array, in the indexed
one, and in each index array. `bounds` has a row for each index: the least value allowed, the size of the
axis that it names, and that axis's step. An item is a run along the last axis.
"""

from typing import Any

from specnn_runtime._native import Array, helper, kernel

MOST_INDICES = 4
_EXTENT, _PLAIN, _INDEXED, _INDICES = range(4)


@helper
def _start_of(item: int, axes: Array, column: int) -> int:
    start = 0
    for axis in range(len(axes) - 2, -1, -1):
        start += item % axes[axis, _EXTENT] * axes[axis, column]
        item //= axes[axis, _EXTENT]
    return start


@kernel
def copy_indexed(
    start: int,
    stop: int,
    axes: Array,
    bounds: Array,
    indices: Any,
    plain: Array,
    indexed: Array,
    writes_indexed: bool,
    doubt: Array,
) -> None:
    """An index that is out of bounds sets `doubt[0]`, and nothing is copied for it."""
    last = axes[-1]
    # Along an axis on which no index varies, the places are found once.
    run = last[_EXTENT]
    for n in range(len(bounds)):
        run = 1 if last[_INDICES + n] else run
    for item in range(start, stop):
        plain_start, indexed_start = _start_of(item, axes, _PLAIN), _start_of(item, axes, _INDEXED)
        for column in range(0, last[_EXTENT], run):
            at, place, count = (
                plain_start + column * last[_PLAIN],
                indexed_start + column * last[_INDEXED],
                run,
            )
            for n in range(len(bounds)):
                index = indices[n][_start_of(item, axes, _INDICES + n) + column * last[_INDICES + n]]
                if not bounds[n, 0] <= index < bounds[n, 1]:
                    doubt[0], count = 1, 0
                place += (index + bounds[n, 1] if index < 0 else index) * bounds[n, 2]
            if writes_indexed:
                _copy(plain[at:], last[_PLAIN], indexed[place:], last[_INDEXED], count)
            else:
                _copy(indexed[place:], last[_INDEXED], plain[at:], last[_PLAIN], count)


@kernel
def doubt_negatives(start: int, stop: int, indices: Array, doubt: Array) -> None:
    for at in range(start, stop):
        if indices[at] < 0:
            doubt[0] = 1


@helper
def _copy(source: Array, source_step: int, target: Array, target_step: int, count: int) -> None:
    if source_step == target_step == 1:
        for i in range(count):
            target[i] = source[i]
    else:
        for i in range(count):
            target[i * target_step] = source[i * source_step]

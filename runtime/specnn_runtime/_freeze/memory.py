"""Telling which memory an array lies in, and making other memory that is laid out the same way."""

import ctypes
import weakref
import zlib
from collections.abc import Collection, Sequence
from itertools import islice, pairwise
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from specnn_runtime._native import Array
from specnn_runtime._native.pool import aligned_block
from specnn_runtime._operators.large.copying import copy_to

_Note = TypeVar("_Note")
_word_at, _HEADER_BYTES = ctypes.c_ssize_t.from_address, object.__basicsize__
_OVERLAP_EFFORT: Any = 1000  # Enough for NumPy to see that interleaved slices do not touch.


def owner_of(array: Array) -> Array:
    """Return the array that `array` is a view of. With NumPy's stride tricks, other objects lie between."""
    base: Any = array.base
    while base is not None:
        if isinstance(base, np.ndarray):
            array = base
        base = getattr(base, "base", None)
    return array


def address_of(array: Array) -> int:
    """In NumPy's ABI it follows the object's header. Asking the array takes five times as long."""
    assert isinstance(array, np.ndarray)
    return _word_at(id(array) + _HEADER_BYTES).value


def checksum(array: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data) if array.size else 0


class MemoryMap(Generic[_Note]):
    """A note on each block of memory, found through any view of it. It keeps no memory alive."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[weakref.ref[Array], _Note]] = {}

    def __setitem__(self, array: Array, note: _Note) -> None:
        owner = owner_of(array)
        self._notes[id(owner)] = (weakref.ref(owner), note)

    def get(self, array: Array) -> _Note | None:
        owner = owner_of(array)
        entry = self._notes.get(id(owner))
        return entry[1] if entry and entry[0]() is owner else None

    def items(self) -> list[tuple[Array, _Note]]:
        return [(owner, note) for ref, note in self._notes.values() if (owner := ref()) is not None]


def overlaps(arrays: Sequence[Array], written: Collection[int]) -> bool:
    """Return whether an array at one of these places shares memory with another."""
    if not written:
        return False
    spans = sorted([(*_bounds(array), place) for place, array in enumerate(arrays) if array.size])
    if all(one[1] <= other[0] for one, other in pairwise(spans)):
        return False
    for start, (_, high, place) in enumerate(spans, 1):
        for low, _, other in islice(spans, start, None):
            if low >= high:
                break
            is_written = place in written or other in written
            if is_written and np.may_share_memory(arrays[place], arrays[other], _OVERLAP_EFFORT):
                return True
    return False


def _bounds(array: Array) -> tuple[int, int]:
    if not array.flags.c_contiguous:
        return byte_bounds(array)
    return (low := address_of(array)), low + array.nbytes


def replicas(arrays: Sequence[Array]) -> list[Array]:
    """Copy arrays to one block, with the same strides and the same distances between them."""
    lows, highs = zip(*map(byte_bounds, arrays), strict=True)
    memory = np.frombuffer(aligned_block(max(highs) - min(lows)), np.uint8)
    copies = []
    for array in arrays:
        copy = np.ndarray(array.shape, array.dtype, memory, address_of(array) - min(lows), array.strides)
        copy_to(copy, array)
        copies.append(copy)
    return copies


def replica(array: Array) -> Array:
    """Return a copy with the same strides."""
    return array.copy() if array.flags.c_contiguous else replicas([array])[0]


def overlapping_replicas(arrays: Sequence[Array]) -> list[Array]:
    """Return copies with the same strides, which share memory wherever the arrays do."""
    groups: list[list[int]] = []
    for index, array in enumerate(arrays):
        touched = [group for group in groups if any(np.may_share_memory(array, arrays[n]) for n in group)]
        groups = [group for group in groups if group not in touched]
        groups.append([index, *(n for group in touched for n in group)])
    copies: dict[int, Array] = {}
    for group in groups:
        members = [arrays[n] for n in group]
        copies.update(zip(group, replicas(members) if len(group) > 1 else map(replica, members), strict=True))
    return [copies[index] for index in range(len(arrays))]

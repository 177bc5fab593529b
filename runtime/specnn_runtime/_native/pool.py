"""Reusing the memory of large arrays.

The allocator hands such memory back to the system, and faulting it in again can take several times longer
than the layer that fills it. So a bounded amount is kept for the next array of about the same size.
"""

import ctypes
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from specnn_runtime._native.interrupts import interrupt_again
from specnn_runtime._native.locks import run_in_children

_CACHE_LINE = 64
SMALLEST, LARGEST = 64 * 2**10, 64 * 2**20
_MOST_IDLE_BYTES, _MOST_UNUSED_BYTES, _WORTH_HALVING = 256 * 2**20, 64 * 2**20, 2**20
_SIZES_PER_DOUBLING = 4
_C_LIBRARY = ctypes.pythonapi  # It also finds whatever Python itself is linked with.


def aligned_block(nbytes: int) -> memoryview:
    """Return new memory that starts on a cache line."""
    block = np.empty(nbytes + _CACHE_LINE, np.uint8).data
    start = -ctypes.addressof(ctypes.c_char.from_buffer(block)) % _CACHE_LINE
    return block[start : start + nbytes]


class _Shelf:
    """Idle blocks. Whoever finds the lock held goes without: an array can die even while it is held.

    Ctrl-C strikes after a call, so the count of bytes changes just before the call that it accounts for.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By size, with the size that was used last at the end.
        self._blocks: OrderedDict[int, list[memoryview]] = OrderedDict()
        self._bytes = 0

    def take(self, size: int) -> memoryview | None:
        if not self._lock.locked():
            with self._lock:
                if blocks := self._blocks.get(size):
                    self._bytes -= size
                    return blocks.pop()
        return None

    def put(self, block: memoryview) -> None:
        if self._lock.locked():
            return
        with self._lock:
            size = len(block)
            blocks = self._blocks.setdefault(size, [])
            self._blocks.move_to_end(size)
            self._bytes += size
            blocks.append(block)
            while self._bytes > _MOST_IDLE_BYTES:
                size, oldest = next(iter(self._blocks.items()))
                if oldest:
                    self._bytes -= size
                    del oldest[0]
                else:
                    del self._blocks[size]


class _Watcher(weakref.ref[NDArray[np.uint8]]):
    """A weak reference to an array that can be a key, as the array cannot."""

    __slots__ = ()
    __hash__ = object.__hash__


class _Pool:
    def __init__(self) -> None:
        self.shelf = _Shelf()
        self._loans: dict[object, Iterator[None]] = {}
        self._unused_halves: dict[int, int] = {}

    def borrow(self, nbytes: int) -> NDArray[np.uint8]:
        """Return `nbytes` bytes, which come back when the array and all its views are gone."""
        grain = (1 << nbytes.bit_length() - 1) // _SIZES_PER_DOUBLING
        size = -(-nbytes // grain) * grain
        block = self.shelf.take(size) or self._twice(size) or aligned_block(size)
        owner, loan = np.frombuffer(block, np.uint8, nbytes), self._loan(block, size)
        next(loan)
        self._loans[_Watcher(owner, self._loans.pop)] = loan
        return owner

    def _loan(self, block: memoryview, size: int) -> Iterator[None]:
        """Takes the block back when it is dropped.

        A callback would swallow a Ctrl-C that was waiting as it began, before it could enter a `try`.
        """
        key = id(block)
        try:
            if len(block) > size:
                self._unused_halves[key] = size
            yield
        except GeneratorExit:
            try:
                self._unused_halves.pop(key, None)
                self.shelf.put(block)
            except KeyboardInterrupt:
                interrupt_again()

    def _twice(self, size: int) -> memoryview | None:
        """A network's activations halve from stage to stage, so the last stage's blocks can serve."""
        may_waste = size + sum([*self._unused_halves.values()]) <= _MOST_UNUSED_BYTES
        return self.shelf.take(2 * size) if may_waste and size >= _WORTH_HALVING else None


_pool = _Pool()
borrow = _pool.borrow


def empty_cache() -> None:
    """Free the memory, at most 256 MiB, that is kept from large arrays for the next ones."""
    _pool.shelf = _Shelf()
    # glibc keeps freed memory that lies between live blocks, until it is asked.
    if hasattr(_C_LIBRARY, "malloc_trim"):
        _C_LIBRARY.malloc_trim(0)


def _forget_blocks() -> None:
    _pool.shelf = _Shelf()


# Another thread may have held the shelf, and writing to its blocks would copy the parent's pages.
run_in_children(_forget_blocks)

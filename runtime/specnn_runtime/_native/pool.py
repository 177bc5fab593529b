"""Reusing the memory of large arrays.

The allocator hands such memory back to the system, and faulting it in again can take several times longer
than the layer that fills it. So a bounded amount is kept for the next array of about the same size.
"""

import ctypes
import threading
import weakref

import numpy as np
from numpy.typing import NDArray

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
    """Idle blocks. Nobody waits for the lock: an array can die at any moment, even while it is held."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By size, with the size that was used last at the end.
        self._blocks: dict[int, list[memoryview]] = {}
        self._bytes = 0

    def take(self, size: int) -> memoryview | None:
        block = None
        if self._lock.acquire(False):
            if self._blocks.get(size):
                block = self._blocks[size].pop()
                self._bytes -= size
            self._lock.release()
        return block

    def put(self, block: memoryview) -> None:
        if self._lock.acquire(False):
            blocks = self._blocks[len(block)] = self._blocks.pop(len(block), [])
            blocks.append(block)
            self._bytes += len(block)
            while self._bytes > _MOST_IDLE_BYTES:
                size, oldest = next(iter(self._blocks.items()))
                if oldest:
                    self._bytes -= len(oldest.pop(0))
                else:
                    del self._blocks[size]
            self._lock.release()


class _Pool:
    def __init__(self) -> None:
        self.shelf = _Shelf()
        self._lent: dict[int, tuple[weakref.ref[NDArray[np.uint8]], memoryview]] = {}
        self._unused_halves: dict[int, int] = {}

    def borrow(self, nbytes: int) -> NDArray[np.uint8]:
        """Return at least `nbytes` bytes, which come back when the array and all its views are gone."""
        grain = (1 << nbytes.bit_length() - 1) // _SIZES_PER_DOUBLING
        size = -(-nbytes // grain) * grain
        block = self.shelf.take(size) or self._twice(size) or aligned_block(size)
        owner = np.frombuffer(block, np.uint8)
        watcher = weakref.ref(owner, self._take_back)
        self._lent[id(watcher)] = (watcher, block)
        if len(block) > size:
            self._unused_halves[id(watcher)] = size
        return owner

    def _twice(self, size: int) -> memoryview | None:
        """A network's activations halve from stage to stage, so the last stage's blocks can serve."""
        may_waste = size + sum([*self._unused_halves.values()]) <= _MOST_UNUSED_BYTES
        return self.shelf.take(2 * size) if may_waste and size >= _WORTH_HALVING else None

    def _take_back(self, watcher: object) -> None:
        self._unused_halves.pop(id(watcher), None)
        self.shelf.put(self._lent.pop(id(watcher))[1])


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

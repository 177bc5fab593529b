"""Reusing the memory of large arrays.

The allocator hands such memory back to the system, and faulting it in again can take several times longer
than the layer that fills it. So a bounded amount is kept for the next array of about the same size.
"""

import ctypes
import threading
import weakref

import numpy as np
from numpy.typing import NDArray

_CACHE_LINE = 64
SMALLEST, LARGEST = 64 * 2**10, 64 * 2**20
_MOST_IDLE_BYTES = 256 * 2**20
_SIZES_PER_DOUBLING = 4


def aligned_block(nbytes: int) -> memoryview:
    """Return new memory that starts on a cache line."""
    block = np.empty(nbytes + _CACHE_LINE, np.uint8).data
    start = -ctypes.addressof(ctypes.c_char.from_buffer(block)) % _CACHE_LINE
    return block[start : start + nbytes]


class _Pool:
    """Nobody waits for its lock: an array can die at any moment, even while its own thread holds it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By size, with the size that was used last at the end.
        self._idle: dict[int, list[memoryview]] = {}
        self._idle_bytes = 0
        self._lent: dict[int, tuple[weakref.ref[NDArray[np.uint8]], memoryview]] = {}

    def borrow(self, nbytes: int) -> NDArray[np.uint8]:
        """Return at least `nbytes` bytes, which come back when the array and all its views are gone."""
        grain = (1 << nbytes.bit_length() - 1) // _SIZES_PER_DOUBLING
        size, block = -(-nbytes // grain) * grain, None
        if self._lock.acquire(False):
            if self._idle.get(size):
                block = self._idle[size].pop()
                self._idle_bytes -= size
            self._lock.release()
        block = block or aligned_block(size)
        owner = np.frombuffer(block, np.uint8)
        watcher = weakref.ref(owner, self._take_back)
        self._lent[id(watcher)] = (watcher, block)
        return owner

    def _take_back(self, watcher: object) -> None:
        _, block = self._lent.pop(id(watcher))
        if self._lock.acquire(False):
            blocks = self._idle[len(block)] = self._idle.pop(len(block), [])
            blocks.append(block)
            self._idle_bytes += len(block)
            self._shrink_to(_MOST_IDLE_BYTES)
            self._lock.release()

    def _shrink_to(self, nbytes: int) -> None:
        while self._idle_bytes > nbytes:
            size, blocks = next(iter(self._idle.items()))
            if blocks:
                self._idle_bytes -= len(blocks.pop(0))
            else:
                del self._idle[size]

    def release(self) -> None:
        with self._lock:
            self._shrink_to(0)


_pool = _Pool()
borrow = _pool.borrow


def empty_cache() -> None:
    """Free the memory, at most 256 MiB, that is kept from large arrays for the next ones."""
    _pool.release()

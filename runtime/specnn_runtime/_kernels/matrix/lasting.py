"""Memory for packed weights. It lies on huge pages, from which a product streams a quarter faster.

Most matrices are smaller than such a page, so they are placed one after another in large mappings.
"""

import mmap
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._native.locks import hold_across_forks
from specnn_runtime._native.pool import aligned_block

_WORTH_PLACING, _WORTH_HUGE_PAGES, _MAPPING_BYTES = 64 * 2**10, 4 * 2**20, 128 * 2**20


def new_mapping(nbytes: int) -> mmap.mmap:
    """Return zeros that take no memory until they are written, on huge pages if there are many."""
    mapping = mmap.mmap(-1, max(nbytes, 1), mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # from a system without huge pages
        if nbytes >= _WORTH_HUGE_PAGES:
            mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping


class _Mappings:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._latest: Callable[[], mmap.mmap | None] = lambda: None
        self._used = 0

    def take(self, nbytes: int) -> Array:
        size = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        with self.lock:
            mapping = self._latest()
            if mapping is None or self._used + size > len(mapping):
                mapping = new_mapping(max(size, _MAPPING_BYTES))
                self._latest, self._used = weakref.ref(mapping), 0
            start, self._used = self._used, self._used + size
        array = np.frombuffer(mapping, np.uint8, nbytes, start)
        # Its neighbours may keep the mapping alive for much longer.
        weakref.finalize(array, mapping.madvise, mmap.MADV_DONTNEED, start, size).atexit = False
        return array


_mappings = _Mappings()
hold_across_forks(_mappings.lock)


def lasting_bytes(nbytes: int) -> Array:
    """Return so many zeros, which start on a cache line."""
    if nbytes >= _WORTH_PLACING and hasattr(mmap, "MADV_HUGEPAGE"):
        return _mappings.take(nbytes)
    array = np.frombuffer(aligned_block(nbytes), np.uint8)
    array[:] = 0
    return array

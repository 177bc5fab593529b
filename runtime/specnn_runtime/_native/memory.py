"""Arrays in the one form that kernels are compiled for."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from specnn_runtime._native.pool import LARGEST, SMALLEST, aligned_block, borrow
from specnn_runtime._native.recording import recorders

Array: TypeAlias = NDArray[Any]

# Below this many bytes, aligning an array costs more time than it saves.
_WORTH_ALIGNING = 16384


class _Offer(threading.local):
    array: Array | None = None


_offer = _Offer()


def offer(array: Array | None) -> None:
    """Have this thread's next large `empty` of the same size use this contiguous array's memory.

    That is how a planned arena receives the result of an operator that knows nothing of it.
    """
    _offer.array = array


def empty(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Return an uninitialised array. A large one starts on a cache line, so vectors do not straddle two."""
    if recorders and (recorder := recorders.get(threading.get_ident())):
        return recorder.empty(shape, dtype)
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    if nbytes < _WORTH_ALIGNING:
        return np.empty(shape, dtype)
    offered = _offer.array
    if offered is not None and offered.nbytes == nbytes:
        _offer.array = None
        return np.ndarray(shape, dtype, offered)
    if SMALLEST <= nbytes <= LARGEST:
        return np.ndarray(shape, dtype, borrow(int(nbytes)))
    try:
        return np.frombuffer(aligned_block(nbytes), dtype).reshape(shape)
    except (MemoryError, ValueError):
        raise RuntimeError(f"an array of shape {list(shape)} does not fit in memory") from None


def allocator(shape: Sequence[int], dtype: np.dtype[Any]) -> Callable[[], Array]:
    """Return `empty` with these arguments, for a caller that asks again and again."""
    is_small = math.prod(shape) * dtype.itemsize < _WORTH_ALIGNING
    return partial(np.empty if is_small else empty, shape, dtype)


def dense(array: Array) -> Array:
    """Return `array` as C-contiguous, aligned and in native byte order, copying only if it is not."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array if flags.writeable else _flagged_writable(array)
    copy = empty(array.shape, array.dtype.newbyteorder("="))
    copy[...] = array
    return copy


def _flagged_writable(array: Array) -> Array:
    # Numba would compile each kernel again for read-only arrays. Nothing writes through this alias.
    interface = array.__array_interface__
    interface["data"] = (interface["data"][0], False)
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))

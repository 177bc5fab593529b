"""What every checkpoint format shares: its limits, its error, and how bytes and arrays become each other."""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._native.pool import aligned_block
from specnn_runtime._operators.kinds import is_half
from specnn_runtime._tensor import Tensor, dtype, dtypes
from specnn_runtime._tensor.withheld import meta_array

MAX_DEPTH = 64
MAX_ENTRIES = 1_000_000
# The most that a file's description of its contents may take. This is safetensors' own limit.
MAX_HEADER_BYTES = 100_000_000
# A compressed archive may unpack to this many times its size, plus the allowance.
MAX_EXPANSION = 100
EXPANSION_ALLOWANCE = 64 * 2**20
_MAX_AXES = 64
# Tensors are read and written in pieces of this size, so that none is ever held twice.
_CHUNK_BYTES = 2**18
_NATIVE_ORDER = "<" if sys.byteorder == "little" else ">"
# Whether the `load` that is running widens half precision.
widening = ContextVar("widening", default=True)
# Whether it leaves the values out.
on_meta = ContextVar("on_meta", default=False)


class CheckpointError(RuntimeError, pickle.UnpicklingError):
    """A file cannot be loaded. torch raises one base class or the other, depending on the cause."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise CheckpointError(reason)


def require_shallow(depth: int) -> None:
    require(depth <= MAX_DEPTH, f"its values are nested more than {MAX_DEPTH} deep, or hold themselves")


def as_key(value: Any) -> Any:
    """Return `value` if a dictionary or a set may hold it: a plain value, or a tuple of those."""
    for part in value if isinstance(value, tuple) else (value,):
        plain = part is None or isinstance(part, str | bytes | int | float | np.generic)
        require(plain, f"a key must be a string, a number, or a tuple of those; got {type(part).__name__}")
    return value


def naturals(values: Any) -> tuple[int, ...]:
    """Return `values` if it could be a tensor's shape or strides."""
    fits = isinstance(values, tuple) and len(values) <= _MAX_AXES
    fits = fits and all(type(n) is int and 0 <= n < 2**63 for n in values)
    require(fits, "it is damaged: a tensor's offset, shape or strides are out of range")
    return values


def named_dtype(name: str) -> dtype:
    found = vars(dtypes).get(name)
    if not isinstance(found, dtype):
        raise CheckpointError(f"it holds values of type {name!r}, which specnn does not have")
    return found


def chunks(array: Array) -> Iterator[bytes]:
    """Yield an array's elements in row-major order, as little-endian bytes."""
    flags: Any = ["buffered", "external_loop", "zerosize_ok"]
    array = array.view(f"u{array.itemsize}") if array.dtype.kind == "V" else array
    stored, length = array.dtype.newbyteorder("<"), _CHUNK_BYTES // array.itemsize
    pieces: Any = np.nditer(array, flags, op_dtypes=[stored], order="C", buffersize=length)
    return (piece.tobytes() for piece in pieces)


def loaded_dtype(element: dtype) -> np.dtype[Any]:
    """Return the dtype in which stored elements arrive."""
    return _decode_elements(b"", element, _NATIVE_ORDER).dtype


def loaded_tensor(array: Array) -> Tensor:
    """Return a tensor for an array that was read, on the device that `load` was asked for."""
    return Tensor._wrap(meta_array(array.shape, array.dtype) if on_meta.get() else array)


def read_elements(read_into: Callable[[Any], int], nbytes: int, element: dtype, order: str = "<") -> Array:
    """Return the next `nbytes` of a stream as a flat array."""
    count, step = nbytes // element.itemsize, _CHUNK_BYTES // element.itemsize
    held = loaded_dtype(element)
    # Not from the pool, where a loaded state dict would lie idle once it had been copied into a model.
    array = np.frombuffer(aligned_block(count * held.itemsize), held)
    for start in range(0, count, step):
        piece = array[start : start + step]
        raw = piece.view(np.uint8)[: piece.size * element.itemsize]
        require(read_into(raw) == raw.size, "it is truncated: it ends inside a tensor")
        piece[...] = _decode_elements(raw, element, order)
    return array


def _decode_elements(raw: Any, element: dtype, order: str) -> Array:
    """Return bytes as a flat array in native order, with half precision widened unless that is off."""
    if element is dtypes.bool:
        return np.frombuffer(raw, np.uint8) != 0
    array = np.frombuffer(raw, dtypes.numpy_dtype(element))
    array = array if order == _NATIVE_ORDER else array.byteswap()
    return array.astype(np.float32) if widening.get() and is_half(array.dtype) else array

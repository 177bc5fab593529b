"""Storages: the runs of bytes that tensors are views of."""

import mmap
import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.tensor.strides import memory_of
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.compact_array import CompactArray
from specnn_runtime._tensor.graph import Clock
from specnn_runtime._tensor.placement import CPU, META, DeviceLike, usable
from specnn_runtime._tensor.sharing import is_in_shared_memory
from specnn_runtime._tensor.tensor import Tensor, wrap
from specnn_runtime._tensor.withheld import MetaArray, meta_array, refuse_meta


class _Storage:
    """A flat run of elements, of which each is a byte unless a subclass says otherwise."""

    _element = dtypes.uint8
    _memory: Array
    _clock: Clock
    device = CPU
    is_cuda = False

    @classmethod
    def _over(cls, memory: Array, like: "_Storage | None" = None) -> Self:
        storage = object.__new__(cls)
        storage._memory, storage._clock = memory, like._clock if like else [0]
        storage.device = like.device if like else CPU
        return storage

    def _as_tensor(self, array: Any) -> Tensor:
        """Return a tensor for an array on this memory. Autograd notices writes through any such."""
        array = MetaArray(array) if self.device is META else array
        tensor = wrap(array)
        tensor._shared_clock = self._clock
        return tensor

    def _elements(self) -> Tensor:
        return self._as_tensor(self._memory[: len(self) * self.element_size()].view(self._element._numpy))

    def nbytes(self) -> int:
        """Return the length in bytes."""
        return self._memory.size

    def element_size(self) -> int:
        """Return the size of one element in bytes."""
        return self._element.itemsize

    def size(self) -> int:
        """Return the number of elements."""
        return self.nbytes() // self.element_size()

    __len__ = size

    def __bool__(self) -> bool:
        return True

    def data_ptr(self) -> int:
        """Return the address of the first byte, or 0 if there is none."""
        return self._memory.ctypes.data if self.device is CPU and self._memory.size else 0

    def untyped(self) -> "UntypedStorage":
        """Return the same memory as bytes."""
        return UntypedStorage._over(self._memory, self)

    def is_shared(self) -> bool:
        """Return whether `share_memory_` made this memory."""
        return is_in_shared_memory(self._memory)

    def tolist(self) -> list[Any]:
        """Return the elements as numbers."""
        return self._elements().tolist()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __setitem__(self, key: int | slice, value: Any) -> None:
        self._elements()[key] = value

    def fill_(self, value: Any) -> Self:
        """Write `value` to every element."""
        self[:] = value
        return self

    def copy_(self, source: "_Storage", non_blocking: bool = False) -> Self:
        """Overwrite with the bytes of a storage of the same length."""
        if source.nbytes() != self.nbytes():
            raise RuntimeError(f"copy_: expected a storage of {self.nbytes()} bytes, got {source.nbytes()}")
        self.untyped()._elements().copy_(source.untyped()._elements())
        return self

    def clone(self) -> "_Storage":
        """Return a copy."""
        twin = self._elements().clone()
        return twin.untyped_storage() if isinstance(self, UntypedStorage) else twin.storage()

    def resize_(self, size: int) -> Self:
        """Raise unless `size` is the present one: the tensors on this memory could not follow."""
        if size != self.size():
            raise RuntimeError("resize_: a storage cannot be resized; use Tensor.resize_ or Tensor.set_")
        return self

    def __repr__(self) -> str:
        return f"[specnn.{type(self).__name__}(device={self.device}) of size {self.size()}]"


class UntypedStorage(_Storage):
    """A run of bytes: `UntypedStorage(size)` is uninitialised, and `UntypedStorage([1, 2])` holds those."""

    __module__ = "specnn"

    def __init__(self, size_or_bytes: Any = 0, *, device: DeviceLike = None) -> None:
        self.device, self._clock = usable(device or CPU), [0]
        if not isinstance(size_or_bytes, int | np.integer):
            self._memory = np.array(list(size_or_bytes), np.uint8)
        elif self.device is META:
            self._memory = meta_array([int(size_or_bytes)], np.uint8).outline
        else:
            self._memory = np.empty(size_or_bytes, np.uint8)

    @classmethod
    def from_file(cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0) -> Self:
        """Map the first `nbytes` of a file, to be read as it is used. If `shared`, writes reach the file."""
        descriptor = os.open(filename, os.O_RDWR | os.O_CREAT if shared else os.O_RDONLY, 0o600)
        try:
            length = os.fstat(descriptor).st_size
            if length < nbytes:
                if not shared:
                    raise RuntimeError(
                        f"from_file: {filename} has {length} bytes, and {nbytes} were asked for"
                    )
                os.ftruncate(descriptor, nbytes)
            access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
            mapping = mmap.mmap(descriptor, nbytes, access=access) if nbytes else bytearray()
        finally:
            os.close(descriptor)
        return cls._over(np.frombuffer(mapping, np.uint8))

    def __getitem__(self, key: int | slice) -> Any:
        """A slice is a storage in its own right, on the same memory."""
        if self.device is META:
            refuse_meta("indexing a storage")
        if not isinstance(key, slice):
            return int(self._memory[key])
        if key.step not in (None, 1):
            raise RuntimeError(f"a storage can be sliced only in steps of 1, got {key.step}")
        return self._over(np.frombuffer(self._memory[key].data, np.uint8))


class TypedStorage(_Storage):
    """The older kind of storage, whose elements have a dtype. `Tensor.storage()` gives one."""

    __module__ = "specnn"

    def __init__(self, *, wrap_storage: UntypedStorage, dtype: dtypes.dtype, _internal: bool = False) -> None:
        vars(self).update(vars(wrap_storage), _element=dtype)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return self._element

    def __getitem__(self, key: int) -> Any:
        return self._elements()[key].item()


def is_storage(obj: object) -> bool:
    """Return whether `obj` is a storage."""
    return isinstance(obj, _Storage)


def addressed(tensor: Tensor, how: str) -> Array:
    """Return an array that lies where the tensor does, even on the meta device."""
    array = tensor._handed_over(how)
    if type(array) is CompactArray:
        return array.pinned()
    return array.outline if type(array) is MetaArray else array


def untyped_storage(self: Tensor) -> UntypedStorage:
    """Return the bytes that this tensor and its views lie in."""
    storage = UntypedStorage._over(memory_of(addressed(self, "untyped_storage()")))
    storage.device, storage._clock = self.device, self._clock()
    return storage


def storage(self: Tensor) -> TypedStorage:
    """Return the elements that this tensor and its views lie in."""
    return TypedStorage(wrap_storage=untyped_storage(self), dtype=self.dtype)


def storage_offset(self: Tensor) -> int:
    """Return how many elements into its storage this tensor begins."""
    array = addressed(self, "storage_offset()")
    return (array.ctypes.data - memory_of(array).ctypes.data) // array.itemsize

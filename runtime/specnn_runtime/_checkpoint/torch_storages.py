"""torch's storages: the flat runs of elements that its tensors are views of."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from specnn_runtime._checkpoint.pickles import PERSISTENT, Call, Name
from specnn_runtime._checkpoint.values import as_key, loaded_dtype, named_dtype, naturals, on_meta, require
from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import Tensor, dtype, dtypes
from specnn_runtime._tensor.withheld import meta_array

# Any other dtype lies in an UntypedStorage, and is named beside it.
STORAGE_CLASSES = {name: f"{row._legacy}Storage" for name, row in dtypes.BY_NAME.items() if row._legacy}
_ELEMENTS = {name: element for element, name in STORAGE_CLASSES.items()} | {"UntypedStorage": "uint8"}


def storage_element(kind: Name) -> dtype:
    name = kind.dotted.rpartition(".")[2]
    return named_dtype(_ELEMENTS.get(name, name))


class StorageReader:
    """Makes one file's tensors. Those that shared a storage there share memory here."""

    def __init__(self, read: Callable[[str, dtype], Array]) -> None:
        self._read = read
        self._storages: dict[str, tuple[dtype, Array]] = {}

    def tensor(
        self,
        element: dtype | None,
        reference: Call,
        offset: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        requires_grad: bool = False,
        hooks: Any = None,
        flags: Any = None,
    ) -> Tensor:
        require(flags is None, "it holds a lazily negated or conjugated tensor")
        for numbers in ((offset,), shape, strides):
            naturals(numbers)
        if on_meta.get():
            held = loaded_dtype(element or storage_element(reference.arguments[1]))
            outline = meta_array(shape, held, [step * held.itemsize for step in strides])
            return Tensor._wrap(outline).requires_grad_(requires_grad)
        storage = self._storage(reference, element)
        if 0 in shape:
            return Tensor._wrap(np.empty(shape, storage.dtype)).requires_grad_(requires_grad)
        last = offset + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        require(last < storage.size, f"it is damaged: a tensor reaches element {last} of {storage.size}")
        size = storage.itemsize
        array = np.ndarray(shape, storage.dtype, storage, offset * size, [step * size for step in strides])
        return Tensor._wrap(array).requires_grad_(requires_grad)

    def _storage(self, reference: Call, element: dtype | None) -> Array:
        require(reference.function == PERSISTENT, "it is damaged: a tensor has no storage")
        _, kind, key, _device, _length, *legacy = reference.arguments
        element = element or storage_element(kind)
        if as_key(key) not in self._storages:
            self._storages[key] = element, self._read(key, element)
        stored_as, storage = self._storages[key]
        require(stored_as is element, f"one storage is read as both {stored_as} and {element}")
        if legacy and legacy[0] is not None:
            start, length = naturals(legacy[0][1:])
            return storage[start : start + length]
        return storage


class StorageFinder:
    """Gives arrays whose memory overlaps one storage, which covers them all and nothing besides."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self._spans: dict[object, list[Array]] = defaultdict(list)
        for array in sorted(filter(_is_view_of_storage, arrays), key=byte_bounds):
            spans, (start, stop) = self._spans[_grid(array)], byte_bounds(array)
            if spans and start < byte_bounds(spans[-1])[1]:
                array = spans.pop()
                start, stop = array.ctypes.data, max(stop, byte_bounds(array)[1])
            spans.append(as_strided(array, [(stop - start) // array.itemsize], [array.itemsize]))

    def locate(self, array: Array) -> tuple[Array, int, tuple[int, ...]]:
        """Return an array whose elements in row-major order are the storage, and the offset and strides."""
        if _is_view_of_storage(array):
            spans, (start, stop) = self._spans[_grid(array)], byte_bounds(array)
            after = bisect_right(spans, start, key=lambda span: span.ctypes.data)
            if after and stop <= byte_bounds(span := spans[after - 1])[1]:
                strides = tuple(stride // array.itemsize for stride in array.strides)
                return span, (start - span.ctypes.data) // array.itemsize, strides
        strides = tuple(int(np.prod(array.shape[axis + 1 :])) or 1 for axis in range(array.ndim))
        return array, 0, strides


def _is_view_of_storage(array: Array) -> bool:
    """NumPy allows strides that torch does not."""
    return array.size > 0 and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def _grid(array: Array) -> object:
    return array.dtype, array.ctypes.data % array.itemsize

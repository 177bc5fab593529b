"""What takes the place of an array whose values must not be read, or do not exist."""

import functools
import math
import mmap
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from specnn_runtime._native.memory import Array

LAYOUT = frozenset({"shape", "ndim", "size", "strides", "dtype", "itemsize", "nbytes", "flags"})
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHER = "array bool int float index len iter getitem setitem call neg abs invert eq ne lt le gt ge"
# Python looks these up on the class, so `__getattr__` does not hear of them.
_SPECIAL = [*_OTHER.split(), *(prefix + name for name in _BINARY.split() for prefix in ("", "r"))]


class Withheld:
    """Stands for a value that must not be used. Any use calls `refuse`."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        self._refuse = refuse

    def __getattr__(self, name: str) -> Any:
        self._refuse()


for _name in _SPECIAL:
    setattr(Withheld, f"__{_name}__", lambda self, *args, **keywords: self._refuse())


def refuse_meta(how: str = "reading values", error: type[Exception] = NotImplementedError) -> NoReturn:
    """Raise, since `how` needs the values of a meta tensor."""
    raise error(
        f"{how}: a tensor on the meta device has no data. Give a model real tensors with "
        "to_empty(device='cpu') or load_state_dict(assign=True)"
    )


class MetaArray(Withheld):
    """The array of a meta tensor: a layout without values.

    `outline` is a real array of that layout over addresses with no memory behind them, so that NumPy works
    out the layout of every view.
    """

    def __init__(self, outline: Array) -> None:
        super().__init__(refuse_meta)
        self.outline = outline

    def __getattr__(self, name: str) -> Any:
        return getattr(self.outline, name) if name in LAYOUT else self._refuse()

    @property
    def flags(self) -> Any:
        dense = self.outline.flags.c_contiguous
        return SimpleNamespace(c_contiguous=dense, carray=dense, aligned=True, writeable=True)

    def transpose(self, *axes: Any) -> "MetaArray":
        return MetaArray(self.outline.transpose(*axes))

    def __reduce__(self) -> tuple[Any, ...]:
        return meta_array, (self.shape, self.dtype, self.strides)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return meta_array(self.shape, self.dtype, self.strides)


@functools.cache
def _addresses(bits: int) -> mmap.mmap:
    """A mapping that nothing can write to takes no memory, however long it is."""
    return mmap.mmap(-1, 1 << bits, mmap.MAP_PRIVATE, mmap.PROT_READ)


def meta_array(shape: Sequence[int], dtype: DTypeLike, strides: Sequence[int] | None = None) -> Any:
    """Return the array for a new meta tensor. `strides` are in bytes."""
    size = np.dtype(dtype).itemsize
    nbytes = math.prod(shape) * size
    if nbytes and strides is not None:
        nbytes = size + sum((length - 1) * step for length, step in zip(shape, strides, strict=True))
    try:
        memory = np.frombuffer(_addresses(max(nbytes.bit_length(), 20)), np.uint8, nbytes)
    except (OSError, OverflowError):
        raise RuntimeError(f"a meta tensor of shape {list(shape)} exceeds the address space") from None
    return MetaArray(np.ndarray(shape, dtype, memory, 0, strides))

"""Memory that stays one and the same when `multiprocessing` hands a tensor to another process."""

import os
import weakref
from multiprocessing import heap, reduction
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.tensor.strides import owner_of
from specnn_runtime._tensor.parameter import Parameter
from specnn_runtime._tensor.tensor import Tensor


class _Segment:
    """A mapped file without a name, as the base of an array."""

    def __init__(self, arena: heap.Arena) -> None:
        self.arena = arena
        self.__array_interface__ = np.frombuffer(arena.buffer, np.uint8).__array_interface__


def is_in_shared_memory(array: Array) -> bool:
    return isinstance(owner_of(array).base, _Segment)


def is_shared(self: Tensor) -> bool:
    """Return whether `share_memory_` has moved this tensor."""
    return not self.is_meta and is_in_shared_memory(self._handed_over("is_shared()"))


def share_memory_(self: Tensor) -> Tensor:
    """Move the values to memory that child processes share. Views made earlier stay behind."""
    array = self._read_out("share_memory_()")
    if array.size and not is_shared(self):
        shared = np.ndarray(array.shape, array.dtype, np.asarray(_Segment(heap.Arena(array.nbytes))))
        shared[...] = array
        self._array, self._base = shared, None
    _pass_by_reference(type(self))
    return self


def _pass_by_reference(kind: type[Tensor]) -> None:
    for one in (Tensor, Parameter, kind):
        reduction.register(one, _reduce)


def _reduce(tensor: Tensor) -> Any:
    rebuild, arguments, (array, *rest) = reduced = tensor.__reduce__()
    if not is_shared(tensor):
        return reduced
    memory: Any = owner_of(array)
    place = array.shape, array.dtype, array.ctypes.data - memory.ctypes.data, array.strides
    return rebuild, arguments, (_Received(memory.base.arena, type(tensor), *place), *rest)


class _Received:
    """Unpickles as an array on the sender's memory."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _attach, self._arguments


def _attach(arena: Any, kind: type[Tensor], shape: Any, dtype: Any, offset: int, strides: Any) -> Array:
    # An arena closes only a file that it opened itself.
    weakref.finalize(arena, os.close, arena.fd)
    _pass_by_reference(kind)
    return np.ndarray(shape, dtype, np.asarray(_Segment(arena)), offset, strides)

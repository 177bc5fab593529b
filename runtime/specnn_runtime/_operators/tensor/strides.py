"""The memory under an array, and views that address it by strides of the caller's choosing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator

Shape = tuple[int, ...]


class _Bytes:
    """Shows NumPy the bytes that `owner` spans, and keeps them alive."""

    def __init__(self, owner: Array) -> None:
        start, stop = byte_bounds(owner)
        self.owner = owner
        self.__array_interface__ = {
            "data": (start, not owner.flags.writeable),
            "shape": (stop - start if owner.size else 0,),
            "typestr": "|u1",
            "version": 3,
        }


def owner_of(array: Array) -> Array:
    """Return the outermost array of which `array` is a view."""
    while True:
        base: Any = array.base
        if isinstance(base, _Bytes):
            base = base.owner
        elif hasattr(base, "__array_interface__") and not isinstance(base, np.ndarray):
            base = getattr(base, "base", None)  # What NumPy's own stride tricks put in between.
        if not isinstance(base, np.ndarray):
            return array
        array = base


def memory_of(array: Array) -> Array:
    """Return all the bytes of the memory that `array` lies in."""
    memory = np.asarray(_Bytes(owner_of(array)))
    if not array.flags.writeable:
        memory.flags.writeable = False
    return memory


def reach(size: Sequence[int], stride: Sequence[int]) -> int:
    """Return how many elements a layout spans, from its first to its last."""
    if len(size) != len(stride) or min((*size, *stride), default=0) < 0:
        raise RuntimeError(
            f"expected one stride for each size, and none negative; got {list(size)} and {list(stride)}"
        )
    return 0 if 0 in size else 1 + sum((length - 1) * step for length, step in zip(size, stride, strict=True))


def laid_over(memory: Array, dtype: np.dtype[Any], size: Shape, stride: Shape, start: int) -> Array:
    """Return an array on `memory` that begins at byte `start`. Kernels check no bounds, so this does."""
    nbytes = reach(size, stride) * dtype.itemsize
    if start < 0 or (nbytes and start + nbytes > memory.size):
        raise RuntimeError(
            f"size {list(size)}, stride {list(stride)} and offset {start // dtype.itemsize} overrun "
            f"a storage of {memory.size // dtype.itemsize} elements"
        )
    return np.ndarray(
        size, dtype, memory, min(start, memory.size), [step * dtype.itemsize for step in stride]
    )


@operator(view=True, linear=True)
def as_strided(input: Array, *, size: Shape, stride: Shape, shift: int, input_stride: Shape) -> Array:
    """`shift` counts elements from the input's first. Only backward reads `input_stride`."""
    memory = memory_of(input)
    start = input.ctypes.data - memory.ctypes.data + shift * input.itemsize
    return laid_over(memory, input.dtype, size, stride, start)


@as_strided.define_backward
def _as_strided_backward(
    grad: Array, *, stride: Shape, shift: int, input_stride: Shape, shapes: Any
) -> Array:
    if not grad.size or 0 in shapes[0]:
        return np.zeros(shapes[0], grad.dtype)
    shown, own = _places(grad.shape, stride) + shift, _places(shapes[0], input_stride)
    first = min(shown.min(), own.min())
    totals = np.zeros(max(shown.max(), own.max()) - first + 1, grad.dtype)
    np.add.at(totals, shown - first, grad)
    # Elements of the input that lie at one place share its gradient.
    sharing = np.bincount((own - first).ravel())[own - first]
    return np.asarray(totals[own - first] / sharing, grad.dtype)


def _places(size: Shape, stride: Shape) -> Array:
    steps = np.ix_(*(np.arange(length) * step for length, step in zip(size, stride, strict=True)))
    return np.asarray(sum(steps), np.int64)

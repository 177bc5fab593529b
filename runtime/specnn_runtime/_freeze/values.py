"""Arrays as a plan knows them: a layout within a buffer. So views cost nothing, and writes are ordinary."""

import hashlib
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels.layouts import Shape, merged_axes
from specnn_runtime._native import Array


@dataclass(eq=False)
class Buffer:
    """A block of memory. Unless it has `contents`, what it holds depends on the inputs."""

    number: int
    nbytes: int
    contents: Array | None = None
    # Constants with equal keys have equal contents, in any plan of one model.
    key: Hashable = None


class Value(NamedTuple):
    """The offset and the strides are in bytes."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def steps(self) -> Shape:
        """The strides, with 0 for each axis of size 1, whose stride means nothing."""
        return tuple([stride * (size != 1) for size, stride in zip(self.shape, self.strides, strict=True)])

    @property
    def order(self) -> Shape:
        """The axes from the outermost in memory to the innermost."""
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis]))

    @property
    def is_constant(self) -> bool:
        return self.buffer.contents is not None

    @property
    def is_whole(self) -> bool:
        """Whether it has each element of its buffer once, in whatever order."""
        return self.size * self.dtype.itemsize == self.buffer.nbytes and self.is_dense(self.order)

    def is_dense(self, order: Sequence[int] | None = None) -> bool:
        """Whether it has no gaps and no repeats, and its axes lie in this order, by default C's."""
        return self.steps == self._replace(strides=dense_strides(self.shape, self.dtype, order)).steps

    @property
    def array(self) -> Array:
        """A constant's contents."""
        return self.within(self.buffer.contents, 0)

    def within(self, memory: Any, start: int) -> Array:
        """Return the array, given that the buffer begins `start` bytes into `memory`."""
        if not self.size:
            return np.empty(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, memory, start + self.offset, self.strides)

    def permuted(self, axes: Sequence[int]) -> "Value":
        return self._replace(
            shape=tuple([self.shape[axis] for axis in axes]),
            strides=tuple([self.strides[axis] for axis in axes]),
        )

    def sliced(self, axis: int, start: int, size: int) -> "Value":
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return self._replace(offset=self.offset + start * self.strides[axis], shape=shape)

    def broadcast_to(self, shape: Shape) -> "Value":
        return self._replace(shape=shape, strides=(0,) * (len(shape) - len(self.shape)) + self.steps)

    def unrepeated(self) -> "Value":
        """The inverse of `broadcast_to`: size 1 along each axis on which it repeats."""
        pairs = zip(self.shape, self.strides, strict=True)
        return self._replace(shape=tuple([size if stride else min(size, 1) for size, stride in pairs]))

    def __str__(self) -> str:
        return f"%{self.buffer.number}{list(self.shape)}"


def dense_strides(shape: Shape, dtype: np.dtype[Any], order: Sequence[int] | None = None) -> Shape:
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = stride
        stride *= shape[axis]
    return tuple(strides)


def constant(array: Array) -> Value:
    """Return a private copy, which is known by its contents."""
    kept = np.array(array[(*(slice(None if step else 1) for step in array.strides), ...)], order="C")
    contents = kept.reshape(-1).view(np.uint8)
    buffer = Buffer(-1, kept.nbytes, contents, hashlib.sha256(contents.data).digest())
    value = Value(buffer, 0, kept.shape, dense_strides(kept.shape, kept.dtype), kept.dtype)
    return value if kept.shape == array.shape else value.broadcast_to(array.shape)


def through(view: Value, written: Value, source: Value) -> Value | None:
    """`written` is a whole buffer, filled from `source`. Return `view` of that buffer as a view of `source`.

    That is None if no strides can say it, as when the view joins two axes that lie apart in the source.
    """
    if view.dtype != written.dtype or not view.size or min(view.steps, default=0) < 0:
        return None
    axes = merged_axes(
        sorted(zip(written.shape, written.steps, source.steps, strict=True), key=lambda axis: -axis[1])
    )
    moves = []
    for distance in (view.offset, *view.steps):
        move = []
        for _, stride, _ in axes:
            count, distance = divmod(distance, stride)
            move.append(count)
        if distance:
            return None
        moves.append(move)
    repeats = (1, *(size - 1 for size in view.shape))
    if any(sum(map(mul, repeats, counts)) >= axis[0] for axis, *counts in zip(axes, *moves, strict=True)):
        return None
    offset, *steps = (sum(count * axis[2] for count, axis in zip(move, axes, strict=True)) for move in moves)
    strides = [
        step if size > 1 else source.dtype.itemsize for size, step in zip(view.shape, steps, strict=True)
    ]
    return Value(source.buffer, source.offset + offset, view.shape, tuple(strides), source.dtype)

"""What a trace consists of. It speaks of memory, so views are free and writes in place are ordinary."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.contract import Operator, operator


@operator(strided=True)
def copy(source: Array) -> Array:
    """Its step stores the result in the output's buffer, which is the copy."""
    return source


@dataclass(eq=False)
class Buffer:
    """Memory whose contents depend on the inputs."""

    number: int
    nbytes: int


class Value(NamedTuple):
    """An array within a buffer. The offset and the strides are in bytes."""

    buffer: Buffer
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    is_whole: bool  # it is all of the buffer, in C order

    @classmethod
    def filling(cls, number: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Value":
        """Return all of a new buffer."""
        strides = tuple(math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape)))
        return cls(Buffer(number, math.prod(shape) * dtype.itemsize), 0, shape, strides, dtype, True)

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, self.filling(0, self.shape, self.dtype).strides, strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in axes)

    def __str__(self) -> str:
        return f"%{self.buffer.number}{list(self.shape)}"


class Constant(NamedTuple):
    """An array that is the same in every call. The model's own have a `key` that holds across traces."""

    array: Array
    key: object = None


Operand: TypeAlias = Value | Constant | None


def is_same(one: Operand, other: Operand) -> bool:
    return isinstance(one, Value) and isinstance(other, Value) and one == other


def buffers_of(*operands: Operand) -> list[Buffer]:
    return [operand.buffer for operand in operands if isinstance(operand, Value)]


@dataclass(eq=False)
class Call:
    """One operator's call, with whatever has been fused into it."""

    op: Operator
    inputs: tuple[Operand, ...]
    settings: dict[str, Any]
    outputs: tuple[Operand, ...]
    in_place: bool = False  # the first output existed before
    # In the order in which they apply to the operator's result.
    normalization: "Call | None" = None
    residual: Value | None = None
    activation: "Call | None" = None
    # A second term of the first input.
    summand: Value | None = None
    mutated: list[Buffer] = field(default_factory=list)

    @property
    def reads(self) -> list[Buffer]:
        return buffers_of(*self.inputs, self.residual, self.summand)

    @property
    def writes(self) -> list[Buffer]:
        return buffers_of(*self.outputs) + self.mutated

    def __str__(self) -> str:
        fused = [
            "add" if self.summand else None,
            self.op.name,
            self.normalization.op.name if self.normalization else None,
            "add" if self.residual else None,
            self.activation.op.name if self.activation else None,
        ]
        given = [
            str(operand)
            for operand in (*self.inputs, self.summand, self.residual)
            if isinstance(operand, Value)
        ]
        results = ", ".join(str(output) for output in self.outputs if output is not None)
        return f"{results} = {' + '.join(filter(None, fused))}({', '.join(given)})"


@dataclass
class Graph:
    inputs: list[Value]
    calls: list[Call]
    outputs: list[Operand]

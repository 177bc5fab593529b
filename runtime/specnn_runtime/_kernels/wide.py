"""Vectors of several registers.

A long formula on one register waits for each step in turn. On a wide vector the registers' steps alternate,
which doubles the speed of an error function. `splat`, `first` and `lanes` take these vectors too.
"""

from dataclasses import replace
from typing import Any

from numba.core import types

from specnn_runtime._kernels.streams import STREAMS_NEED_HINTS
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive
from specnn_runtime._native.vector.types import VectorType, vector_like

_LINE_BYTES, _AHEAD_BYTES = 64, 2048


def _widened(array: Any, registers: int) -> VectorType:
    # float64 maths goes lane by lane, and only AVX-512 has the registers to spare for more than two.
    registers = min(registers, 4 if VECTOR_BYTES == 64 else 2) if array.dtype == types.float32 else 1
    return VectorType(array.dtype, vector_like(array).lanes * registers)


@primitive(
    lambda array, registers: (
        _widened(array, registers.literal_value) if isinstance(registers, types.Literal) else None
    )
)
def wide_zeros(array: Argument, registers: Argument) -> Lanes:
    """Zeros of the array's dtype, in up to a constant number of registers."""
    return Lanes(array.builder, _widened(array.type, registers.type.literal_value), None).like(0)


@primitive(lambda like, *rest: like)
def load_like(
    like: Argument, array: Argument, index: Argument, count: Argument, fill: Argument | None = None
) -> Lanes:
    """A counted `load` of a vector as wide as `like`, from an array that is read in order."""
    memory = replace(array.memory, vector=like.type)
    fetch_ahead(memory, index.integer)
    return memory.load_first(index.integer, count.integer, fill.lanes_of(like.type) if fill else None)


@primitive(no_result)
def store_wide(array: Argument, index: Argument, vector: Argument, count: Argument) -> None:
    """A counted `store` to an array that is written in order."""
    memory = replace(array.memory, vector=vector.type.of(array.type.dtype))
    fetch_ahead(memory, index.integer)
    memory.store_first(index.integer, vector.lanes, count.integer)


def fetch_ahead(memory: Memory, index: Any) -> None:
    if not STREAMS_NEED_HINTS:
        return
    itemsize = memory.vector.dtype.bitwidth // 8
    for offset in range(_AHEAD_BYTES, _AHEAD_BYTES + memory.vector.lanes * itemsize, _LINE_BYTES):
        memory.prefetch(memory.builder.add(index, INT64(offset // itemsize)))

"""Reading and writing 16-bit floats as vectors of float32.

Numba knows neither format, so an array of bfloat16 arrives as uint16 and one of float16 as int16.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.registry import cpu_target

from specnn_runtime._native import Array, kernel
from specnn_runtime._native.cpu import IS_X86, VECTOR_BYTES
from specnn_runtime._native.vector import lanes, load, store
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import Argument, Memory, no_result, primitive
from specnn_runtime._native.vector.types import vector_like

BLOCK = 4096
_FLOATS = vector_like(types.float32)
_BITS: dict[str, np.dtype[Any]] = {"E": np.dtype(np.uint16)}
# Without an instruction for float16, LLVM would call a library that Numba does not link.
if not IS_X86 or VECTOR_BYTES == 64 or "+f16c" in cpu_target.target_context.codegen().magic_tuple()[2]:
    _BITS["e"] = np.dtype(np.int16)


def is_readable(dtype: np.dtype[Any]) -> bool:
    """Whether this is a 16-bit float that kernels can read and write on this processor."""
    return dtype.char in _BITS


def half_bits(array: Array) -> Array:
    """Return an array of a readable dtype as kernels take it."""
    return array.view(_BITS[array.dtype.char])


def _halves(array: Argument) -> Memory:
    """The array's memory, in runs of as many elements as a vector of float32 has."""
    whole = array.memory
    return Memory(whole.context, whole.builder, _FLOATS.of(array.type.dtype), whole.data, whole.size)


def _is_bits(array_type: Any) -> bool:
    return array_type.dtype in (types.uint16, types.int16)


@primitive(lambda array, index, count: _FLOATS if _is_bits(array) else vector_like(array))
def load_widened(array: Argument, index: Argument, count: Argument) -> Lanes:
    """Do `load`, widening 16-bit floats to float32."""
    if not _is_bits(array.type):
        return array.memory.load_first(index.integer, count.integer)
    builder, bits = array.builder, _halves(array).load_first(index.integer, count.integer)
    if array.type.dtype == types.int16:
        halves = builder.bitcast(bits.value, ir.VectorType(ir.HalfType(), _FLOATS.lanes))
        return Lanes(builder, _FLOATS, builder.fpext(halves, _FLOATS.llvm))
    words = bits.converted(types.uint32)
    return (words << 16).reinterpreted(types.float32)


@primitive(no_result)
def store_narrowed(array: Argument, index: Argument, vector: Argument, count: Argument) -> None:
    """Do `store`, rounding float32 to the nearest 16-bit float, ties to even."""
    builder, memory, floats = array.builder, _halves(array), vector.lanes
    if array.type.dtype == types.int16:
        halves = builder.fptrunc(floats.value, ir.VectorType(ir.HalfType(), _FLOATS.lanes))
        bits = Lanes(builder, memory.vector, builder.bitcast(halves, memory.vector.llvm))
    else:
        words = floats.reinterpreted(types.uint32)
        rounded = (words + ((words >> 16) & 1) + 0x7FFF) >> 16
        # Rounding could carry a NaN's payload into infinity.
        bits = (floats != floats).select(0x7FC0, rounded)
    memory.store_first(index.integer, bits, count.integer)


@kernel
def widen(start: int, stop: int, source: Array, target: Array) -> None:
    end = min(stop * BLOCK, source.size)
    for at in range(start * BLOCK, end, lanes(target)):
        store(target, at, load_widened(source, at, end - at), end - at)


@kernel
def narrow(start: int, stop: int, source: Array, target: Array) -> None:
    end = min(stop * BLOCK, source.size)
    for at in range(start * BLOCK, end, lanes(source)):
        store_narrowed(target, at, load(source, at, end - at), end - at)

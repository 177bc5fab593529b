"""Reading and writing 16-bit floats as vectors of float32.

Numba knows neither format, so an array of bfloat16 arrives as uint16 and one of float16 as int16.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.registry import cpu_target
from numba.np.numpy_support import from_dtype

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


def bits_type(dtype: np.dtype[Any]) -> Any:
    """Return the Numba type that stands for a readable dtype."""
    return from_dtype(_BITS[dtype.char])


def half_bits(array: Array) -> Array:
    """Return an array of a readable dtype as kernels take it."""
    return array.view(_BITS[array.dtype.char])


def _halves(array: Argument) -> Memory:
    """The array's memory, in runs of as many elements as a vector of float32 has."""
    whole = array.memory
    return Memory(whole.context, whole.builder, _FLOATS.of(array.type.dtype), whole.data, whole.size)


def _is_bits(array_type: Any) -> bool:
    return array_type.dtype in (types.uint16, types.int16)


def emit_widen(bits: Lanes) -> Lanes:
    """Turn the bits of 16-bit floats into float32."""
    if bits.type.dtype == types.uint16:
        return (bits.converted(types.uint32) << 16).reinterpreted(types.float32)
    floats = bits.type.of(types.float32)
    halves = bits.builder.bitcast(bits.value, ir.VectorType(ir.HalfType(), floats.lanes))
    return bits.holding(bits.builder.fpext(halves, floats.llvm), floats)


def emit_narrow(floats: Lanes, stored: Any) -> Lanes:
    """Round float32 to the nearest 16-bit floats, ties to even, and return their bits."""
    bits = floats.type.of(stored)
    if stored == types.int16:
        halves = floats.builder.fptrunc(floats.value, ir.VectorType(ir.HalfType(), bits.lanes))
        return floats.holding(floats.builder.bitcast(halves, bits.llvm), bits)
    words = floats.reinterpreted(types.uint32)
    rounded = (words + ((words >> 16) & 1) + 0x7FFF) >> 16
    # Rounding could carry a NaN's payload into infinity.
    return (floats != floats).select(0x7FC0, rounded).converted(stored)


@primitive(lambda array, index, count: _FLOATS if _is_bits(array) else vector_like(array))
def load_widened(array: Argument, index: Argument, count: Argument) -> Lanes:
    """Do `load`, widening 16-bit floats to float32."""
    if not _is_bits(array.type):
        return array.memory.load_first(index.integer, count.integer)
    return emit_widen(_halves(array).load_first(index.integer, count.integer))


@primitive(no_result)
def store_narrowed(array: Argument, index: Argument, vector: Argument, count: Argument) -> None:
    """Do `store`, rounding float32 to 16 bits."""
    _halves(array).store_first(index.integer, emit_narrow(vector.lanes, array.type.dtype), count.integer)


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

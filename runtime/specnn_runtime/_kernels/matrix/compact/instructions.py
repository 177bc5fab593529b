"""The processor's instructions for sums of integer products, and which of them it has."""

from functools import cache
from typing import Any

from llvmlite import binding
from numba.core import types
from numba.core.registry import cpu_target

from specnn_runtime._native.cpu import IS_X86, PLANNED_FOR, VECTOR_BYTES
from specnn_runtime._native.vector.emit import Lanes, call
from specnn_runtime._native.vector.types import VectorType

# Each processor's code generator does this with the best that it has. So asking it honours NUMBA_CPU_NAME.
_PROBE = """
define i32 @dot(ptr %p, ptr %q) {{
  %a = load <{n} x i8>, ptr %p
  %b = load <{n} x i8>, ptr %q
  %x = {extend} <{n} x i8> %a to <{n} x i32>
  %y = sext <{n} x i8> %b to <{n} x i32>
  %products = mul <{n} x i32> %x, %y
  %sum = call i32 @llvm.vector.reduce.add.v{n}i32(<{n} x i32> %products)
  ret i32 %sum
}}"""


@cache
def best_instruction() -> str:
    """Return "vpdpbusd" (VNNI), "sdot" (NEON), "pmaddwd" (any other x86), or "" for none of them."""
    others = "pmaddwd" * IS_X86
    if PLANNED_FOR:  # The code must then run on two processors.
        return others
    machine = cpu_target.target_context.codegen()._tm
    probes = (_PROBE.format(n=VECTOR_BYTES, extend=extend) for extend in ("zext", "sext"))
    lines = "".join(machine.emit_assembly(binding.parse_assembly(probe)) for probe in probes).splitlines()
    register = {64: "zmm", 32: "ymm"}.get(VECTOR_BYTES, ".16b")
    used = "".join(line for line in lines if register in line)
    return next((name for name in ("vpdpbusd", "sdot") if name in used), others)


def split(vector: Lanes, dtype: Any) -> Lanes:
    """The same bits as more lanes of a narrower dtype."""
    parts = VectorType(dtype, vector.type.lanes * vector.type.dtype.bitwidth // dtype.bitwidth)
    return vector.holding(vector.builder.bitcast(vector.value, parts.llvm), parts)


def _sums_of_pairs(vector: Lanes) -> Lanes:
    evens, odds = (vector.shuffle(None, range(odd, vector.type.lanes, 2)) for odd in (0, 1))
    return evens + odds


def widened_bytes(quads: Lanes) -> tuple[Lanes, Lanes]:
    """Return, as words, bytes 0 and 2 of each lane, and bytes 1 and 3."""
    words = split(quads, types.int16)
    return (words << 8) >> 8, words >> 8


def pairs_of_words(one: Lanes, other: Lanes) -> Lanes:
    """For each pair of words, the sum of two products. On x86 that is one instruction."""
    return _sums_of_pairs(
        split(one, types.int16).converted(types.int32) * split(other, types.int16).converted(types.int32)
    )


def add_quads(instruction: str, sums: Lanes, weights: Lanes, factors: Lanes) -> Lanes:
    """Add to each lane four products of bytes. They are signed, but for the weights of "vpdpbusd"."""
    builder, lanes, llvm = sums.builder, sums.type.lanes, sums.type.llvm
    one, other = split(weights, types.int8), split(factors, types.int8)
    operands = [sums.value, one.value, other.value]
    if instruction == "vpdpbusd":
        return sums.holding(call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", llvm, operands))
    if instruction == "sdot":
        return sums.holding(call(builder, "llvm.aarch64.neon.sdot", llvm, operands, [llvm, one.type.llvm]))
    # No byte is -128, so two products fit a word.
    pairs = _sums_of_pairs(one.converted(types.int16) * other.converted(types.int16))
    return sums + _sums_of_pairs(pairs.converted(types.int32))

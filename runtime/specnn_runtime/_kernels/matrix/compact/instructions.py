"""The processor's instructions for sums of integer products, and which of them it has."""

from functools import cache

from llvmlite import binding, ir
from numba.core import types
from numba.core.registry import cpu_target

from specnn_runtime._native.cpu import VECTOR_BYTES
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
    """Return "vpdpbusd" (VNNI), "sdot" (NEON), "vpmaddwd" (AVX2 and AVX-512), or "" for none of them."""
    machine = cpu_target.target_context.codegen()._tm
    probes = (_PROBE.format(n=VECTOR_BYTES, extend=extend) for extend in ("zext", "sext"))
    lines = "".join(machine.emit_assembly(binding.parse_assembly(probe)) for probe in probes).splitlines()
    register = {64: "zmm", 32: "ymm"}.get(VECTOR_BYTES, ".16b")
    used = "".join(line for line in lines if register in line)
    return next((name for name in ("vpdpbusd", "sdot", "vpmaddwd") if name in used), "")


def _as(vector: Lanes, bits: int) -> ir.Value:
    return vector.builder.bitcast(
        vector.value, ir.VectorType(ir.IntType(bits), vector.type.lanes * 32 // bits)
    )


def _x86(name: str, like: Lanes) -> str:
    return f"llvm.x86.avx512.{name}.512" if like.type.lanes == 16 else f"llvm.x86.avx2.{name}"


# Every operand below is a vector of int32, whose lanes hold two words or four bytes.


def pairs_of_bytes(unsigned: Lanes, signed: Lanes) -> Lanes:
    """In each word, the sum of two products of bytes, which saturates."""
    name = _x86("pmaddubs.w" if signed.type.lanes == 16 else "pmadd.ub.sw", signed)
    words = ir.VectorType(ir.IntType(16), 2 * signed.type.lanes)
    result = call(signed.builder, name, words, [_as(unsigned, 8), _as(signed, 8)])
    return signed.holding(signed.builder.bitcast(result, signed.type.llvm))


def odd_bytes(signed: Lanes) -> Lanes:
    """Each word's high byte, widened."""
    words = Lanes(signed.builder, VectorType(types.int16, 2 * signed.type.lanes), _as(signed, 16)) >> 8
    return signed.holding(signed.builder.bitcast(words.value, signed.type.llvm))


def pairs_of_words(one: Lanes, other: Lanes) -> Lanes:
    """In each lane, the sum of two products of words."""
    name = _x86("pmaddw.d" if one.type.lanes == 16 else "pmadd.wd", one)
    return one.holding(call(one.builder, name, one.type.llvm, [_as(one, 16), _as(other, 16)]))


def add_quads(instruction: str, sums: Lanes, weights: Lanes, factors: Lanes) -> Lanes:
    """Add to each lane four products of bytes. They are signed, but for the weights of "vpdpbusd"."""
    builder, lanes, llvm = sums.builder, sums.type.lanes, sums.type.llvm
    operands = [sums.value, _as(weights, 8), _as(factors, 8)]
    if instruction == "vpdpbusd":
        return sums.holding(call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", llvm, operands))
    if instruction == "sdot":
        return sums.holding(call(builder, "llvm.aarch64.neon.sdot", llvm, operands, [llvm, operands[1].type]))
    one, other = (
        Lanes(builder, VectorType(types.int8, 4 * lanes), value).converted(types.int16)
        for value in operands[1:]
    )
    products = one * other
    for _ in range(2):
        evens, odds = (products.shuffle(None, range(odd, products.type.lanes, 2)) for odd in (0, 1))
        products = (evens + odds).converted(types.int32)  # No byte is -128, so two products fit a word.
    return sums + products

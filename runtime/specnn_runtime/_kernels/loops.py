"""Aids for loops that are short, or whose bodies wait on long chains of instructions."""

from dataclasses import replace
from typing import Any

from llvmlite import ir
from numba.core import types

from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, prefetch
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import Argument, lane_numbers_of, no_result, primitive
from specnn_runtime._native.vector.types import VectorType, vector_like


@primitive(no_result)
def rolled(counter: Argument) -> None:
    """Keep the enclosing loops as written. Unrolling one of a few turns costs more than it saves."""
    # LLVM does not unroll by a run-time count around a call, and this one has no instructions.
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    counter.builder.call(nothing, [], attrs=("nounwind",))


def _wide(like: Any, registers: Any, *rest: Any) -> VectorType | None:
    if not isinstance(registers, types.IntegerLiteral):
        return None
    vector = vector_like(like)
    return VectorType(vector.dtype, vector.lanes * registers.literal_value)


@primitive(_wide)
def splat_wide(like: Argument, registers: Argument, value: Argument) -> Lanes:
    """`splat` into a vector of a constant number of registers. Their instructions interleave."""
    wide = _wide(like.type, registers.type)
    assert wide is not None
    return value.lanes_of(wide)


@primitive(_wide)
def load_wide(
    array: Argument,
    registers: Argument,
    index: Argument,
    count: Argument | None = None,
    fill: Argument | None = None,
) -> Lanes:
    """`load` into a vector of a constant number of registers. `store` takes it like any other."""
    wide = _wide(array.type, registers.type)
    assert wide is not None
    memory = replace(array.memory, vector=wide)
    if count is None:
        return memory.load(index.integer)
    return memory.load_first(index.integer, count.integer, fill.lanes_of(wide) if fill else None)


def _wide_positions(like: Any, registers: Any) -> VectorType | None:
    wide = _wide(like, registers)
    return wide and wide.of(types.uint32)


@primitive(_wide_positions)
def wide_lane_numbers(like: Argument, registers: Argument) -> Lanes:
    """0, 1, 2 and so on as uint32, one for each lane of a wide vector."""
    positions = _wide_positions(like.type, registers.type)
    assert positions is not None
    return lane_numbers_of(like.builder, positions).converted(types.uint32)


@primitive(lambda array, index: array.dtype)
def element(array: Argument, index: Argument) -> Any:
    """Read one element at a flat index, without the test for negative ones that `array[index]` makes."""
    return array.memory.element(index.integer)


@helper
def prefetch_wide(array: Array, registers: int, index: int) -> None:
    for register in range(registers):
        prefetch(array, index + register * lanes(array))

"""Treating subnormal numbers as zero. Published weights hold them, and x86 takes 100 times longer on each."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._native.cpu import IS_X86
from specnn_runtime._native.vector.emit import call
from specnn_runtime._native.vector.primitive import INT32, Argument, no_result, primitive

_FLUSH_INPUTS_AND_RESULTS = 0x8040


def emit_flush(builder: Any) -> Any:
    """Start flushing on this thread, and return the mode to go back to."""
    slot = cgutils.alloca_once_value(builder, INT32(0))
    if IS_X86:
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), [slot])
    mode = builder.load(slot)
    emit_mode(builder, builder.or_(mode, INT32(_FLUSH_INPUTS_AND_RESULTS)))
    return mode


def emit_mode(builder: Any, mode: Any) -> None:
    if IS_X86:
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), [cgutils.alloca_once_value(builder, mode)])


@primitive(lambda like: types.int32)
def flush_subnormals(like: Argument) -> Any:
    """Start flushing in a kernel that works on `like`, and return the mode for `restore_subnormals`."""
    return emit_flush(like.builder)


@primitive(no_result)
def restore_subnormals(mode: Argument) -> None:
    emit_mode(mode.builder, mode.value)

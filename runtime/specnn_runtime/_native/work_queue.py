"""The work-stealing queue through which threads share a launch, in compiled code and without the GIL.

A launch's range is cut into pieces, and each thread gets a run of them. A thread takes its own pieces
first, which keeps the same data in the same core's cache from layer to layer, and then steals the
others'. Nobody waits for a thread that has not started a piece, so one that is asleep or descheduled
delays nothing.
"""

import sys
from typing import Any

from llvmlite import ir
from numba.core import types

from specnn_runtime._native.cpu import IS_X86
from specnn_runtime._native.entry import COUNT, EXCEPTION, FRAME, STATUS, TASK, TASK_TYPE
from specnn_runtime._native.jit import helper
from specnn_runtime._native.vector.emit import call
from specnn_runtime._native.vector.primitive import INT32, INT64, Argument, no_result, primitive

THREADS, PIECES = 6, 7
# Slots that threads write to get a cache line each: the unfinished count, then each thread's pieces left.
LINE = 16
_UNFINISHED = LINE
_LEFT = 2 * LINE

_PIECES_PER_THREAD = 8
# An idle worker polls for about a millisecond, which spans the Python code between two layers.
_POLLS_BEFORE_SLEEP = 16384
_POLLS_PER_YIELD = 64
# The caller first waits out an ordinary last piece: a yield could give its core away for a whole time slice.
_POLLS_BEFORE_CALLER_YIELDS = 4096


def queue_size(threads: int) -> int:
    return _LEFT + threads * LINE


def _integer(*args: Any) -> Any:
    return types.int64


def _pointer(queue: Argument, slot: Argument) -> Any:
    return queue.builder.gep(queue.builder.inttoptr(queue.integer, INT64.as_pointer()), [slot.integer])


@primitive(_integer)
def read_slot(queue: Argument, slot: Argument) -> Any:
    return queue.builder.load_atomic(_pointer(queue, slot), "acquire", 8)


@primitive(no_result)
def write_slot(queue: Argument, slot: Argument, value: Argument) -> None:
    queue.builder.store_atomic(value.integer, _pointer(queue, slot), "release", 8)


@primitive(_integer)
def _decrement(queue: Argument, slot: Argument) -> Any:
    return queue.builder.atomic_rmw("sub", _pointer(queue, slot), INT64(1), "acq_rel")


@primitive(_integer)
def run_task(task: Argument, frame: Argument, start: Argument, stop: Argument, exception: Argument) -> Any:
    function = task.builder.inttoptr(task.integer, TASK_TYPE.as_pointer())
    status = task.builder.call(function, [operand.integer for operand in (frame, start, stop, exception)])
    return task.builder.sext(status, INT64)


@primitive(no_result)
def _pause(yields: Argument) -> None:
    builder = yields.builder
    if IS_X86:
        call(builder, "llvm.x86.sse2.pause", ir.VoidType(), [])
    with builder.if_then(yields.value):
        call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32, [])


@helper
def wait_a_moment(polls: int, is_caller: bool) -> None:
    _pause(polls % _POLLS_PER_YIELD == 0 and (not is_caller or polls > _POLLS_BEFORE_CALLER_YIELDS))


def take_part(queue: int, thread: int) -> None:
    """Thread 0 splits the posted launch and returns when it is done. The others return once long idle."""
    threads = read_slot(queue, THREADS)
    if thread == 0:
        count = read_slot(queue, COUNT)
        pieces = count if count < threads * _PIECES_PER_THREAD else threads * _PIECES_PER_THREAD
        write_slot(queue, STATUS, 0)
        write_slot(queue, PIECES, pieces)
        write_slot(queue, _UNFINISHED, pieces)
        for owner in range(threads):
            write_slot(
                queue, _LEFT + owner * LINE, (owner + 1) * pieces // threads - owner * pieces // threads
            )
    polls = 0
    while read_slot(queue, _UNFINISHED) > 0 if thread == 0 else polls < _POLLS_BEFORE_SLEEP:
        polls += 1
        wait_a_moment(polls, thread == 0)
        for turn in range(threads):
            owner = (thread + turn) % threads
            while read_slot(queue, _LEFT + owner * LINE) > 0:
                left = _decrement(queue, _LEFT + owner * LINE)
                if left <= 0:
                    break
                # Only now is the launch known to stay posted, so only now may it be read.
                count, pieces = read_slot(queue, COUNT), read_slot(queue, PIECES)
                piece = (owner + 1) * pieces // threads - left
                start, stop = piece * count // pieces, (piece + 1) * count // pieces
                status = run_task(
                    read_slot(queue, TASK), read_slot(queue, FRAME), start, stop, queue + 8 * EXCEPTION
                )
                if status != 0:
                    write_slot(queue, STATUS, status)
                _decrement(queue, _UNFINISHED)
                polls = 0

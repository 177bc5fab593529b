"""Launches with fixed arguments, run one after another without returning to Python.

A kernel's entry packs its arguments into a frame and posts it in a work queue. In a queue of our own, the
frame is copied instead of run, and compiled code can then post the copy as often as it likes.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir

from specnn_runtime._native import launcher
from specnn_runtime._native.entry import COUNT, EXCEPTION, FRAME, LEAD, STATUS, TASK
from specnn_runtime._native.jit import Kernel, compile_cached
from specnn_runtime._native.memory import Array
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.work_queue import read_slot, run_task, write_slot

_Lead = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 4)


class Launch:
    """A call of `launch` that is made later.

    A kernel may reach more arrays through a table of their `addresses`. It `keeps` a list of those that
    are only its step's scratch memory.
    """

    def __init__(
        self,
        kernel: Kernel,
        count: int,
        *args: Any,
        work: int,
        addresses: Array | None = None,
        keeps: Any = None,
    ) -> None:
        self.kernel, self.count, self.args, self.work = kernel, count, args, work
        self.addresses, self.keeps = addresses, keeps

    def __call__(self) -> None:
        launcher.launch(self.kernel, self.count, *self.args, work=self.work)

    def captured(self) -> tuple[int, Array]:
        """Return the address of the kernel's task, and the frame that it would be run with."""
        task, frame = _capture(self)
        if frame is None:
            entry = self.kernel._entry
            context = entry.targetctx
            members = [context.get_value_type(entry.typeof_pyval(argument)) for argument in self.args]
            _frame_sizes[task] = context.get_abi_sizeof(ir.LiteralStructType(members))
            return self.captured()
        return task, frame


# By the task's address. Asking LLVM takes a hundred times as long as a capture.
_frame_sizes: dict[int, int] = {}


def _capture(launch: Launch) -> tuple[int, Array | None]:
    """The frame is None if its size is not yet known."""
    slots, frames = np.zeros(EXCEPTION + 1, np.int64), []

    def copy_frame(*_: int) -> int:
        if (size := _frame_sizes.get(int(slots[TASK]))) is not None:
            frames.append(np.zeros(-(-size // 8), np.int64))
            ctypes.memmove(frames[0].ctypes.data, int(slots[FRAME]), size)
        return 0

    lead = _Lead(copy_frame)
    slots[LEAD] = ctypes.cast(lead, ctypes.c_void_p).value or 0
    launch.kernel._entry(slots.ctypes.data, launch.count, *launch.args)
    return int(slots[TASK]), frames[0] if frames else None


def _run_launches(team: int, _: int, launches: Array, outcome: Array, halt: Array) -> None:
    """A row of `launches` is a task, a frame, a count, and whether to share it. Stops at a failure."""
    for index in range(len(launches)):
        task, frame, count = launches[index, 0], launches[index, 1], launches[index, 2]
        if team and launches[index, 3]:
            write_slot(team, TASK, task)
            write_slot(team, FRAME, frame)
            write_slot(team, COUNT, count)
            call_routine(read_slot(team, LEAD), team, 0)
            status = read_slot(team, STATUS)
        else:
            status = run_task(task, frame, 0, count, np.int64(outcome.ctypes.data) + outcome.itemsize)
        if status:
            outcome[0] = index + 1
        if status or halt[0]:
            return


@cache
def _runner() -> Kernel:
    # `launch` hands an entry the queue or 0, which is all that this one needs.
    runner = Kernel(_run_launches)
    runner._entry = compile_cached(_run_launches)
    return runner


class Replay:
    """Runs the launches in order at each call, until one sets `halt[0]`. It is for one thread at a time.

    `tables` hold all the addresses at which the launches find their arrays.
    """

    def __init__(self, launches: Sequence[Launch], halt: Array) -> None:
        self._launches, self._halt = [launch for launch in launches if launch.count > 0], halt
        captured = [launch.captured() for launch in self._launches]
        frames = np.concatenate([np.empty(0, np.int64), *(frame for _, frame in captured)])
        starts = accumulate((frame.nbytes for _, frame in captured), initial=frames.ctypes.data)
        rows = [
            (task, start, launch.count, launcher.is_worth_sharing(launch.count, launch.work))
            for launch, (task, _), start in zip(self._launches, captured, starts, strict=False)
        ]
        self.tables = [frames, *(launch.addresses for launch in launches if launch.addresses is not None)]
        self._table, self._outcome = np.array(rows, np.int64).reshape(-1, 4), np.zeros(2, np.int64)
        self._work = max((launch.work for launch in self._launches if launch.count > 1), default=0)
        launcher.launch(_runner(), 1, self._table[:0], self._outcome, halt)  # Compiles it now.

    def __call__(self) -> None:
        launcher.launch(_runner(), 2, self._table, self._outcome, self._halt, work=self._work)
        if failed := self._outcome[0]:
            self._outcome[0] = 0
            # A launch of its own raises the launch's exception, unless that was a passing lack of memory.
            self._launches[failed - 1]()
            raise MemoryError(f"{self._launches[failed - 1].kernel!r} could not allocate its scratch memory")

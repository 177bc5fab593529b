"""Launches with fixed arguments, run one after another without returning to Python.

A kernel's entry packs its arguments into a frame and posts it on a board. On a board of our own, the frame is
copied instead of run, and compiled code can then post the copy as often as it likes.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from specnn_runtime._native import launcher
from specnn_runtime._native.board import read_slot, run_task, write_slot
from specnn_runtime._native.entry import COUNT, EXCEPTION, FRAME, LEAD, STATUS, TASK
from specnn_runtime._native.jit import Kernel, compile_cached
from specnn_runtime._native.memory import Array
from specnn_runtime._native.routines import call_routine

_Lead = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 4)


class Job:
    """A call of `launch` that is made later."""

    def __init__(self, kernel: Kernel, count: int, *args: Any, work: int) -> None:
        self.kernel, self.count, self.args, self.work = kernel, count, args, work

    def __call__(self) -> None:
        launcher.launch(self.kernel, self.count, *self.args, work=self.work)

    def captured(self) -> tuple[int, Array]:
        """Return the address of the kernel's task, and the frame that it would be run with."""
        entry = self.kernel._entry
        context = entry.targetctx
        members = [context.get_value_type(entry.typeof_pyval(argument)) for argument in self.args]
        frame = np.empty(context.get_abi_sizeof(ir.LiteralStructType(members)), np.uint8)
        slots = np.zeros(EXCEPTION + 1, np.int64)

        def copy_frame(*_: int) -> int:
            ctypes.memmove(frame.ctypes.data, int(slots[FRAME]), frame.size)
            return 0

        lead = _Lead(copy_frame)
        slots[LEAD] = ctypes.cast(lead, ctypes.c_void_p).value or 0
        entry(slots.ctypes.data, self.count, *self.args)
        return int(slots[TASK]), frame


def _run_jobs(team: int, _: int, jobs: Array, outcome: Array) -> None:
    """A row of `jobs` is a task, a frame, a count, and whether to share it. Stops at a job that fails."""
    for index in range(len(jobs)):
        task, frame, count = jobs[index, 0], jobs[index, 1], jobs[index, 2]
        if team and jobs[index, 3]:
            write_slot(team, TASK, task)
            write_slot(team, FRAME, frame)
            write_slot(team, COUNT, count)
            call_routine(read_slot(team, LEAD), team, 0)
            status = read_slot(team, STATUS)
        else:
            status = run_task(task, frame, 0, count, np.int64(outcome.ctypes.data) + outcome.itemsize)
        if status:
            outcome[0] = index + 1
            return


@cache
def _runner() -> Kernel:
    # `launch` hands an entry the board or 0, which is all that this one needs.
    runner = Kernel(_run_jobs)
    runner._entry = compile_cached(_run_jobs)
    return runner


class Replay:
    """Runs the jobs in order, each time it is called. They keep their arrays alive; one thread at a time."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = [job for job in jobs if job.count > 0]
        self._captured = [job.captured() for job in self._jobs]
        rows = [
            (task, frame.ctypes.data, job.count, launcher.is_worth_sharing(job.count, job.work))
            for job, (task, frame) in zip(self._jobs, self._captured, strict=True)
        ]
        self._table, self._outcome = np.array(rows, np.int64).reshape(-1, 4), np.zeros(2, np.int64)
        self._work = max((job.work for job in self._jobs if job.count > 1), default=0)
        launcher.launch(_runner(), 1, self._table[:0], self._outcome)  # Compiles it now, like the jobs.

    def __call__(self) -> None:
        launcher.launch(_runner(), 2, self._table, self._outcome, work=self._work)
        if failed := self._outcome[0]:
            self._outcome[0] = 0
            # A launch of its own raises the job's exception, unless that was a passing lack of memory.
            self._jobs[failed - 1]()
            raise MemoryError(f"{self._jobs[failed - 1].kernel!r} could not allocate its scratch memory")

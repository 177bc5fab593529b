"""Threads that go through many short phases together, within one launch.

Each phase has one task for each seat. A thread does its own seat's task, which keeps that seat's weights in
its core's cache, and then any task that nobody has claimed. It waits only for tasks that are under way, so
the job also finishes when the launcher gives it fewer threads than seats.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import types

from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, kernel, launch
from specnn_runtime._native.board import LINE, _decrement, _pointer, read_slot, wait_a_moment
from specnn_runtime._native.vector.primitive import INT64, Operand, primitive

_ALWAYS_SHARE = 2**62


@primitive(lambda *args: types.boolean)
def _claim(board: Operand, slot: Operand, phase: Operand) -> Any:
    """Move a seat from `phase` to the next one, unless another thread has."""
    builder, following = board.builder, board.builder.add(phase.integer, INT64(1))
    swap = builder.cmpxchg(_pointer(board, slot), phase.integer, following, "monotonic")
    return builder.extract_value(swap, 1)


def in_lockstep(task: Callable[[int, int, Any], None]) -> Kernel:
    """Return the kernel for `run_phases` whose tasks are the helper `task(phase, seat, job)`."""

    def take_seats(start: int, stop: int, board: int, phases: int, seats: int, job: Any) -> None:
        mode, failed = flush_subnormals(board), False
        for phase in range(phases):
            for turn in range(seats):
                seat = (start + turn) % seats
                if read_slot(board, (seat + 1) * LINE) == phase and _claim(board, (seat + 1) * LINE, phase):
                    try:
                        task(phase, seat, job)
                    except:  # noqa: E722 (Numba cannot match the type of a primitive's exception)
                        failed = True
                    _decrement(board, 0)
            polls = 0
            while read_slot(board, 0) > (phases - 1 - phase) * seats:
                polls += 1
                wait_a_moment(polls, start == 0)
        restore_subnormals(mode)
        # Only a bounds check can fail. Leaving at once would have kept the other threads waiting.
        if failed:
            raise IndexError("an access is out of bounds")

    return kernel(take_seats)


def run_phases(lockstep: Kernel, phases: int, seats: int, job: Any) -> None:
    """Run every seat's task of each phase, starting no phase before the one before it is complete."""
    # The number of unfinished tasks, then each seat's next phase, on a cache line of its own.
    board: Array = np.zeros((seats + 1) * LINE, np.int64)
    board[0] = phases * seats
    launch(lockstep, seats, board.ctypes.data, phases, seats, job, work=_ALWAYS_SHARE)

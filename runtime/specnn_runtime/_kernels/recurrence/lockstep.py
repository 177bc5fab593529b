"""Threads that go through many short phases together, within one launch.

Each phase has one task for each shard. A thread does its own shard's task, which keeps the same weights in
its core's cache, and then any task that nobody has claimed. It waits only for tasks that are under way, so
the launch also finishes when the launcher gives it fewer threads than shards.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import types

from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, kernel, launch
from specnn_runtime._native.vector.primitive import INT64, Argument, primitive
from specnn_runtime._native.work_queue import LINE, _decrement, _pointer, read_slot, wait_a_moment

_ALWAYS_SHARE = 2**62


@primitive(lambda *args: types.boolean)
def _claim(counters: Argument, slot: Argument, phase: Argument) -> Any:
    """Move a shard from `phase` to the next one, unless another thread has."""
    builder, following = counters.builder, counters.builder.add(phase.integer, INT64(1))
    swap = builder.cmpxchg(_pointer(counters, slot), phase.integer, following, "monotonic")
    return builder.extract_value(swap, 1)


def in_lockstep(task: Callable[[int, int, Any], None]) -> Kernel:
    """Return the kernel for `run_phases` whose tasks are the helper `task(phase, shard, state)`."""

    def run_shards(start: int, stop: int, table: Array, phases: int, shards: int, state: Any) -> None:
        counters = np.int64(table.ctypes.data)
        mode, failed = flush_subnormals(counters), False
        for phase in range(phases):
            for turn in range(shards):
                shard = (start + turn) % shards
                if read_slot(counters, (shard + 1) * LINE) == phase and _claim(
                    counters, (shard + 1) * LINE, phase
                ):
                    try:
                        task(phase, shard, state)
                    except:  # noqa: E722 (Numba cannot match the type of a primitive's exception)
                        failed = True
                    _decrement(counters, 0)
            polls = 0
            while read_slot(counters, 0) > (phases - 1 - phase) * shards:
                polls += 1
                wait_a_moment(polls, start == 0)
        restore_subnormals(mode)
        # Only a bounds check can fail. Leaving at once would have kept the other threads waiting.
        if failed:
            raise IndexError("an access is out of bounds")

    return kernel(run_shards)


def run_phases(lockstep: Kernel, phases: int, shards: int, state: Any) -> None:
    """Run every shard's task of each phase, starting no phase before the one before it is complete."""
    # The number of unfinished tasks, then each shard's next phase, on a cache line of its own.
    counters: Array = np.zeros((shards + 1) * LINE, np.int64)
    counters[0] = phases * shards
    launch(lockstep, shards, counters, phases, shards, state, work=_ALWAYS_SHARE)

"""The one place where kernels meet threads."""

import operator
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numba.core import types

from specnn_runtime._native.cpu import usable_cores
from specnn_runtime._native.entry import LEAD
from specnn_runtime._native.interrupts import uninterrupted
from specnn_runtime._native.jit import Kernel, compile_cached
from specnn_runtime._native.locks import run_in_children
from specnn_runtime._native.recording import recorders
from specnn_runtime._native.work_queue import THREADS, queue_size, take_part

# Elements of simple work below which sharing a launch costs more than it saves.
_WORTH_SHARING = 32768
_MAX_THREADS = 1024


@cache
def compile_threading() -> Any:
    dispatcher = compile_cached(take_part)
    dispatcher.compile((types.int64, types.int64))
    return dispatcher.overloads[types.int64, types.int64]


class _Team:
    """Worker threads around one work queue. They start with the first launch that is worth sharing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.busy = threading.Lock()
        self.queue = np.zeros(queue_size(size), np.int64)
        self.address: int = self.queue.ctypes.data
        self.asleep = True
        self._has_started = False
        self._wakeups: list[SimpleQueue[bool]] = []

    def wake(self) -> None:
        if not self._has_started:
            self._start()
        try:
            self.asleep = False
            for wakeup in self._wakeups:
                wakeup.put(True)
        except BaseException:
            self.asleep = True
            raise

    def dismiss(self) -> None:
        with self.busy:
            for wakeup in self._wakeups:
                wakeup.put(False)

    @uninterrupted
    def _start(self) -> None:
        compiled = compile_threading()
        self.queue[THREADS] = self.size
        self.queue[LEAD] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        for thread in range(1, self.size):
            wakeup: SimpleQueue[bool] = SimpleQueue()
            args = (compiled.entry_point, thread, wakeup)
            try:
                threading.Thread(target=self._serve, args=args, name=f"specnn-{thread}", daemon=True).start()
            except RuntimeError:  # out of threads: the others steal the missing threads' pieces
                break
            self._wakeups.append(wakeup)
        self._has_started = True

    def _serve(self, poll: Any, thread: int, wakeup: SimpleQueue[bool]) -> None:
        while wakeup.get():
            poll(self.address, thread)
            self.asleep = True
            # A launch posted while this thread waited for the GIL sent no wakeup.
            if self.busy.locked() and wakeup.empty():
                wakeup.put(True)


def _threads_in_environment() -> int | None:
    for variable in ("SPECNN_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(variable, "")
        if value.isdecimal() and int(value) > 0:
            return min(int(value), _MAX_THREADS)
    return None


_chosen_threads = _threads_in_environment()
_team = _Team(_chosen_threads or usable_cores())


def get_num_threads() -> int:
    """Return the number of threads that share one operation."""
    return _team.size


def set_num_threads(count: int) -> None:
    """Set the number of threads that share one operation, for the whole process."""
    global _chosen_threads
    if not 1 <= operator.index(count) <= _MAX_THREADS:
        raise RuntimeError(f"set_num_threads: expected a count from 1 to {_MAX_THREADS}, got {count}")
    _chosen_threads = operator.index(count)
    _resize(_chosen_threads)


def share_cores(processes: int) -> None:
    """Keep to an equal share of the cores, unless the user has chosen a thread count."""
    _resize(_chosen_threads or max(1, usable_cores() // processes))


def _resize(size: int) -> None:
    global _team
    if size != _team.size:
        retired, _team = _team, _Team(size)
        retired.dismiss()


@contextmanager
def sharing_every_launch(threads: int) -> Iterator[None]:
    """Share even the smallest launch among `threads`, so that small examples test a kernel's threading."""
    global _WORTH_SHARING
    worth, before = _WORTH_SHARING, get_num_threads()
    _resize(threads)
    _WORTH_SHARING = 0
    try:
        yield
    finally:
        _WORTH_SHARING = worth
        _resize(before)


def is_worth_sharing(count: int, work: int) -> bool:
    return count > 1 and work >= _WORTH_SHARING


def launch(kernel: Kernel, count: int, *args: Any, work: int | None = None) -> None:
    """Run `kernel(start, stop, *args)` over ranges that together cover `range(count)`.

    `work` is roughly how many elements the whole launch touches; it defaults to `count`. A small one runs on
    the calling thread, and so does any launch while another thread has the team. An exception raised in the
    kernel is raised here.
    """
    count = operator.index(count)
    if count <= 0:
        return
    if recorders and (recorder := recorders.get(threading.get_ident())):
        recorder.launch(kernel, count, args, count if work is None else work)
        return
    team = _team
    try:
        shares = team.size > 1 and is_worth_sharing(count, count if work is None else work)
        # Not `acquire(False)`, after which Ctrl-C could leave the lock held.
        if not shares or team.busy.locked():
            kernel._entry(0, count, *args)
            return
        with team.busy:
            if team.asleep:
                team.wake()
            kernel._entry(team.address, count, *args)
    except IndexError as error:
        raise IndexError(f"{error}, in {kernel!r}") from None
    except AttributeError:
        if isinstance(kernel, Kernel):
            raise
        raise TypeError(f"launch: expected a function decorated with @kernel, got {kernel!r}") from None


def _forget_threads() -> None:
    global _team
    _team = _Team(_team.size)


run_in_children(_forget_threads)

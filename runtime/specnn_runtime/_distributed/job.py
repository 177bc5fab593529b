"""The MPI job that this process belongs to, and how it ends when one rank fails."""

import atexit
import os
import signal
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from types import TracebackType
from typing import Any

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.large.copying import widened

_LABEL = np.dtype("S96")
_EXITING = "has exited"
# A rank that has waited this long sleeps between polls, and leaves its core to those that still work.
_EAGER_SECONDS, _NAP_SECONDS = 0.002, 0.0002
# Open MPI counts in 32 bits, so more than this goes in several messages.
_MESSAGE_BYTES = 2**28


class Job:
    """Ranks meet before each transfer and compare what they came for.

    MPI itself would wait for ever for a rank that has exited, and mix up the data of unlike calls.
    """

    def __init__(self, mpi: Any) -> None:
        self.mpi = mpi
        # A communicator of our own keeps clear of the program's use of mpi4py.
        self._ranks = mpi.COMM_WORLD.Dup()
        self.rank: int = self._ranks.rank
        self.size: int = self._ranks.size
        self.timeout = float("inf")
        self._process = os.getpid()
        self._label, self._labels = np.zeros(1, _LABEL), np.zeros(self.size, _LABEL)
        self._is_meeting = False
        if self.size > 1:
            self._report, sys.excepthook = sys.excepthook, self._fail
            atexit.register(self._leave)

    def meet(self, call: str, array: Array | None = None) -> Any:
        """Return the communicator once every rank has come for the same call on a like array."""
        if os.getpid() != self._process:
            raise RuntimeError(f"{call}: only a rank itself can communicate, not a process that it forked")
        if self._is_meeting:
            raise RuntimeError(f"{call}: an earlier call was interrupted, or is running on another thread")
        label = f"is in {call}" if array is None else f"is in {call} with {array.size} x {array.dtype}"
        if not self._agree(label, self.timeout):
            other = int(np.argmax(self._labels != self._label))
            raise RuntimeError(
                f"rank {self.rank} {label}, but rank {other} {self._labels[other].decode()}; "
                "every rank must make the same calls, and so take the same number of steps"
            )
        return self._ranks

    def all_reduce(self, call: str, values: Array, operation: str = "SUM") -> None:
        """Replace contiguous `values` by their combination over the ranks, by the named MPI operation."""
        ranks = self.meet(call, values)
        for part in _messages(values):
            # MPI has no 16-bit floats.
            sent = widened(part)
            if sent.dtype.kind == "f" and operation in ("MIN", "MAX"):
                self._extreme(sent, operation)
            else:
                ranks.Allreduce(self.mpi.IN_PLACE, sent, getattr(self.mpi, operation))
            part[...] = sent

    def broadcast(self, call: str, values: Array, source: int) -> None:
        """Replace contiguous `values` by those of rank `source`."""
        self.meet(call, values)
        self._broadcast(values, source)

    def all_gather(self, call: str, values: Array) -> Array:
        """Return every rank's contiguous `values`, along a new first axis."""
        gathered = np.empty((self.size, values.size), values.dtype)
        ranks = self.meet(call, values)
        if gathered.nbytes <= _MESSAGE_BYTES:
            ranks.Allgather(values.ravel().view(np.uint8), gathered.view(np.uint8))
        else:
            gathered[self.rank] = values.ravel()
            for source, row in enumerate(gathered):
                self._broadcast(row, source)
        return gathered.reshape(self.size, *values.shape)

    def _broadcast(self, values: Array, source: int) -> None:
        for part in _messages(values):
            self._ranks.Bcast(part.view(np.uint8), source)

    def _extreme(self, values: Array, operation: str) -> None:
        """With NaN or zeros of both signs, MPI's result depends on the rank. So compare as integers."""
        values[np.isnan(values)] = np.copysign(np.nan, 1 if operation == "MAX" else -1)
        bits = values.view(f"i{values.itemsize}")
        _reverse_negatives(bits)
        self._ranks.Allreduce(self.mpi.IN_PLACE, bits, getattr(self.mpi, operation))
        _reverse_negatives(bits)

    def _agree(self, label: str, timeout: float) -> bool:
        self._label[0], self._is_meeting = label, True
        request = self._ranks.Iallgather(self._label.view(np.uint8), self._labels.view(np.uint8))
        began = time.monotonic()
        while not request.Test():
            waited = time.monotonic() - began
            if waited > timeout:
                raise RuntimeError(f"rank {self.rank} {label}, and has waited {timeout:g} s for the others")
            if waited > _EAGER_SECONDS:
                time.sleep(_NAP_SECONDS)
        self._is_meeting = False
        return bool((self._labels == self._label).all())

    def _fail(self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        error.add_note(f"(on rank {self.rank} of {self.size})")
        try:
            self._report(kind, error, traceback)
        finally:
            self._abort()

    def _leave(self) -> None:
        if self._is_meeting:
            self._abort()
        elif os.getpid() == self._process and not self.mpi.Is_finalized():
            while not self._agree(_EXITING, float("inf")):
                pass

    def _abort(self) -> None:
        if os.getpid() == self._process and not self.mpi.Is_finalized():
            try:
                _flush_output()
            finally:
                self._ranks.Abort(1)


def _messages(values: Array) -> Iterator[Array]:
    flat, step = values.reshape(-1, copy=False), _MESSAGE_BYTES // values.itemsize
    return (flat[start : start + step] for start in range(0, flat.size, step))


def _reverse_negatives(bits: Array) -> None:
    """The bits of negative floats run backwards."""
    np.bitwise_xor(bits, np.iinfo(bits.dtype).max, out=bits, where=bits < 0)


def _flush_output() -> None:
    sys.stderr.flush()
    sys.stdout.flush()
    time.sleep(0.1)  # mpiexec drops what it has not yet passed on


@cache
def join_job() -> Job:
    """MPI starts once in a process, so every process group uses this one job."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # RuntimeError: mpi4py found no MPI library
        raise ImportError(f"specnn.distributed needs MPI: pip install mpi4py mpich ({error})") from error
    return Job(MPI)


def _fail_before_joining(report: Any, *error: Any) -> None:
    """Before MPI has started, MPICH's mpiexec ends the job only for a rank that dies of a signal."""
    report(*error)
    if not join_job.cache_info().currsize:
        _flush_output()
        signal.raise_signal(signal.SIGKILL)


if os.environ.get("PMI_SIZE", "1") != "1":
    sys.excepthook = partial(_fail_before_joining, sys.excepthook)

"""Processes that fetch batches ahead. Each has its own pipe, so that who fetches what is repeatable."""

import multiprocessing
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, repeat
from multiprocessing.connection import wait
from multiprocessing.reduction import ForkingPickler
from multiprocessing.util import Finalize
from queue import Empty, SimpleQueue
from typing import Any

from specnn_runtime._data.fetching import Fetcher
from specnn_runtime._data.worker_process import STOP, NextInStream, WorkerInfo, serve

# How long a worker that is no longer needed may take to finish its batch, before it is killed.
_GRACE_SECONDS = 5.0


class _Reply:
    """A future that Ctrl-C cannot leave locked. Its content is empty if the worker died."""

    def __init__(self) -> None:
        self.content: bytes | None = None
        self._arrival: SimpleQueue[None] = SimpleQueue()

    def fill(self, content: bytes) -> None:
        self.content = content
        self._arrival.put(None)

    def wait(self, timeout: float | None) -> bytes | None:
        if self.content is None:
            with suppress(Empty):
                self._arrival.get(timeout=timeout)
        return self.content


class _Worker:
    """One process. Threads tend its pipe, so that the loop never blocks in the middle of a message."""

    def __init__(self, context: Any, *arguments: Any) -> None:
        self._connection, theirs = context.Pipe()
        self._unsent: SimpleQueue[tuple[Any, _Reply] | None] = SimpleQueue()
        self._unanswered: SimpleQueue[_Reply | None] = SimpleQueue()
        self.process = context.Process(target=serve, args=(theirs, *arguments))
        with theirs:
            self.process.start()

    def connect(self) -> None:
        for tend in (self._send, self._receive):
            threading.Thread(target=tend, name="specnn-loader", daemon=True).start()

    def ask(self, request: Any) -> _Reply:
        reply = _Reply()
        self._unsent.put((ForkingPickler.dumps(request), reply))
        return reply

    def stop(self) -> None:
        self._unsent.put(None)

    def _send(self) -> None:
        for request, reply in iter(self._unsent.get, None):
            self._unanswered.put(reply)
            with suppress(OSError):  # The receiving thread reports a death.
                self._connection.send_bytes(request)
        self._unanswered.put(None)
        with suppress(OSError):
            self._connection.send_bytes(STOP)
        if not wait([self.process.sentinel], _GRACE_SECONDS):
            self.process.kill()
        self.process.join()

    def _receive(self) -> None:
        for reply in iter(self._unanswered.get, None):
            try:
                reply.fill(self._connection.recv_bytes())
            except (EOFError, OSError):
                reply.fill(b"")


class Workers:
    """The worker processes of one loader. They end when this is closed or dropped, or the program ends."""

    def __init__(
        self, fetcher: Fetcher, count: int, seed: int, setup: Callable[[int], None] | None, context: Any
    ) -> None:
        if isinstance(context, str | None):
            context = multiprocessing.get_context(context)
        self.members: list[_Worker] = []
        self.epoch = 0
        self._owner = os.getpid()
        # Unlike `atexit`, this also runs in a child of multiprocessing, before it waits for its own children.
        self.close = Finalize(self, _stop, [self.members], exitpriority=10)
        try:
            for number in range(count):
                info = WorkerInfo(number, count, seed + number, fetcher.dataset)
                self.members.append(_Worker(context, fetcher, info, setup))
        finally:
            for worker in self.members:  # Only now, since it is safer to fork without threads.
                worker.connect()

    def are_alive(self) -> bool:
        return os.getpid() == self._owner and all(worker.process.is_alive() for worker in self.members)


def _stop(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.stop()


class Prefetcher(Iterator[Any]):
    """One epoch's batches, in order. Without `indices`, each worker reads its own stream.

    An error takes the place of its batch, and the epoch goes on. After a timeout, the same batch is awaited.
    """

    def __init__(
        self, workers: Workers, indices: Iterable[Any] | None, ahead: int, timeout: float | None, close: bool
    ) -> None:
        workers.epoch += 1
        self._workers, self._timeout, self._close = workers, timeout, close
        self._stream = NextInStream(workers.epoch) if indices is None else None
        self._requests = repeat(self._stream) if indices is None else iter(indices)
        self._turns = deque(workers.members)
        self._pending: deque[tuple[_Worker, _Reply]] = deque()
        self._most_pending = ahead * len(self._turns) + 1

    def __next__(self) -> Any:
        if self._stream and self._stream.epoch != self._workers.epoch:
            raise RuntimeError("DataLoader: a newer iterator has restarted the persistent workers' streams")
        while self._ask_ahead():
            worker, reply = self._pending[0]
            content = self._await(worker, reply)
            self._pending.popleft()
            outcome = pickle.loads(content)
            if isinstance(outcome, Exception):
                try:
                    raise outcome
                finally:
                    del outcome  # A cycle through this frame would keep the workers alive.
            if outcome:
                return outcome[0]
            if worker in self._turns:
                self._turns.remove(worker)
        if self._close:
            self._workers.close()
        raise StopIteration

    def _ask_ahead(self) -> bool:
        """Return whether any reply is still to come."""
        for request in islice(self._requests, self._most_pending - len(self._pending) if self._turns else 0):
            self._pending.append((self._turns[0], self._turns[0].ask(request)))
            self._turns.rotate(-1)
        return bool(self._pending)

    def _await(self, worker: _Worker, reply: _Reply) -> bytes:
        content = reply.wait(self._timeout)
        if content is None:
            raise RuntimeError(f"DataLoader: no batch came within the timeout of {self._timeout} s")
        if not content:
            worker.process.join(_GRACE_SECONDS)
            raise RuntimeError(
                f"DataLoader: worker process {worker.process.pid} terminated unexpectedly, "
                f"with exit code {worker.process.exitcode}"
            )
        return content

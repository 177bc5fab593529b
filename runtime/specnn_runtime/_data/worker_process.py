"""What runs in a DataLoader's worker process."""

import multiprocessing
import os
import pickle
import random
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler
from queue import SimpleQueue
from typing import Any

import numpy as np

from specnn_runtime._data.fetching import Fetcher
from specnn_runtime._native import set_num_threads
from specnn_runtime._tensor import manual_seed

# The message that ends a worker. Any other is a pickled request.
STOP = b""


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


@dataclass(frozen=True)
class NextInStream:
    """Asks for the next batch of an iterable dataset. Any other request is the indices to fetch."""

    epoch: int


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker, return its `id`, `num_workers`, `seed` and `dataset`; elsewhere None."""
    return _info


def serve(
    parent: Connection, fetcher: Fetcher, info: WorkerInfo, setup: Callable[[int], None] | None
) -> None:
    """Answer each request with an exception, or with a list of the batch that is empty at a stream's end."""
    global _info
    _info = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    requests: SimpleQueue[bytes] = SimpleQueue()
    stopped = threading.Event()
    threading.Thread(target=_listen, args=(parent, requests, stopped), daemon=True).start()
    set_num_threads(1)
    manual_seed(info.seed)
    random.seed(info.seed)
    np.random.seed(info.seed % 2**32)
    reader = _Reader(fetcher)
    try:
        if setup is not None:
            setup(info.id)
    except Exception as error:
        reader.setup_error = _portable(error, info.id)
    while (request := requests.get()) and not stopped.is_set():
        try:
            reply = ForkingPickler.dumps(reader.answer(pickle.loads(request)))
        except Exception as error:
            reply = ForkingPickler.dumps(_portable(error, info.id))
        parent.send_bytes(reply)


def _listen(connection: Connection, requests: SimpleQueue[bytes], stopped: threading.Event) -> None:
    """Take requests as they come, so that a stop overtakes them. A worker never outlives its parent."""
    parent: Any = multiprocessing.parent_process()
    with suppress(EOFError, OSError):
        while parent.sentinel not in wait([connection, parent.sentinel]):
            request = connection.recv_bytes()
            if request == STOP:
                stopped.set()
            requests.put(request)
    os._exit(1)


class _Reader:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._epoch = 0
        self._stream: Iterator[Any] = iter(())
        self.setup_error: Exception | None = None

    def answer(self, request: Any) -> list[Any] | Exception:
        if not isinstance(request, NextInStream):
            return self.setup_error or [self._fetcher.fetch(request)]
        if request.epoch != self._epoch:
            self._epoch, self._stream = request.epoch, iter(())
            if self.setup_error:
                return self.setup_error
            self._stream = self._fetcher.stream()
        return list(islice(self._stream, 1))


def _portable(error: Exception, worker: int) -> Exception:
    """Return an exception that the parent can unpickle, and that its loop will not take for the end."""
    note = f"In DataLoader worker {worker}:\n{''.join(traceback.format_exception(error)).rstrip()}"
    twin: Exception = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, StopIteration):
        with suppress(Exception):
            twin = pickle.loads(pickle.dumps(error))
    twin.add_note(note)
    return twin

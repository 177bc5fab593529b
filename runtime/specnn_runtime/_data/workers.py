"""Processes that fetch batches ahead. Each has its own queue, so that who fetches what is repeatable."""

import multiprocessing
import os
import random
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from specnn_runtime._native import set_num_threads
from specnn_runtime._tensor import manual_seed

if TYPE_CHECKING:
    from specnn_runtime._data.loader import DataLoader, Fetcher


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


class _ThisWorker:
    """What a worker process knows about itself."""

    info: WorkerInfo | None = None
    fetcher: "Fetcher"
    stream: Iterator[Any]


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker, return its `id`, `num_workers`, `seed` and `dataset`; elsewhere None."""
    return _ThisWorker.info


class Workers:
    """The worker processes of one loader. They end when this object is closed or dropped."""

    def __init__(self, loader: "DataLoader[Any]", fetcher: "Fetcher", seed: int) -> None:
        context, count = loader.multiprocessing_context, loader.num_workers
        context = multiprocessing.get_context(context) if isinstance(context, str) else context
        self._timeout, self._ahead = loader.timeout or None, loader.prefetch_factor or 1
        self._pools = [
            ProcessPoolExecutor(1, context, _start, (fetcher, n, count, seed + n, loader.worker_init_fn))
            for n in range(count)
        ]

    def batches(self, indices: Iterable[Any] | None, close: bool) -> Iterator[Any]:
        """Yield one epoch's batches in order. Without `indices`, each worker reads its own stream."""
        tasks = repeat((_read,)) if indices is None else ((_fetch, batch) for batch in indices)
        pending: deque[tuple[ProcessPoolExecutor, Future[list[Any]]]] = deque()

        def keep_busy(pool: ProcessPoolExecutor) -> None:
            pending.extend((pool, pool.submit(*task)) for task in islice(tasks, 1))

        try:
            if indices is None:
                for opened in [pool.submit(_open) for pool in self._pools]:
                    self._result(opened)
            for pool in self._pools * self._ahead:
                keep_busy(pool)
            while pending:
                pool, future = pending.popleft()
                for batch in self._result(future):
                    keep_busy(pool)
                    yield batch
        finally:
            for pool in self._pools if close else ():
                pool.shutdown(wait=False, cancel_futures=True)

    def _result(self, future: Future[Any]) -> Any:
        if not wait([future], self._timeout).done:
            raise RuntimeError(f"DataLoader: no batch came within the timeout of {self._timeout} s")
        return future.result()


def _start(
    fetcher: "Fetcher", number: int, count: int, seed: int, setup: Callable[[int], None] | None
) -> None:
    _ThisWorker.fetcher, _ThisWorker.info = fetcher, WorkerInfo(number, count, seed, fetcher.dataset)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    set_num_threads(1)
    manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if setup is not None:
        setup(number)


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _fetch(indices: Any) -> list[Any]:
    return [_ThisWorker.fetcher.fetch(indices)]


def _open() -> None:
    _ThisWorker.stream = _ThisWorker.fetcher.stream()


def _read() -> list[Any]:
    """Return the stream's next batch in a list, which is empty at its end."""
    return list(islice(_ThisWorker.stream, 1))

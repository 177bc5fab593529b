"""Iterating over a dataset in batches."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, Generic

from specnn_runtime._data.collation import default_collate, default_convert
from specnn_runtime._data.datasets import IterableDataset, Sample
from specnn_runtime._data.fetching import Fetcher
from specnn_runtime._data.samplers import BatchSampler, RandomSampler, SequentialSampler, draw_seed
from specnn_runtime._data.workers import Prefetcher, Workers
from specnn_runtime._tensor import Generator


class _Epoch(Iterator[Any]):
    """A loader's batches. As in torch, it has the loader's length."""

    def __init__(self, batches: Iterator[Any], loader: Sized) -> None:
        self._batches, self._loader = batches, loader

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True


class DataLoader(Generic[Sample]):
    """Batches of a dataset's samples, with torch's arguments.

    With `num_workers`, that many processes fetch batches ahead, and the order stays the same, whatever
    `in_order` says. `pin_memory` speeds up copies to a GPU, so as in torch without one, it has nothing to do.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        streaming, ordered = isinstance(dataset, IterableDataset), bool(shuffle) or sampler is not None
        for_workers = timeout or prefetch_factor is not None or persistent_workers or multiprocessing_context
        _refuse(num_workers < 0 or timeout < 0, "num_workers and timeout must not be negative")
        _refuse(prefetch_factor is not None and prefetch_factor < 1, "prefetch_factor must be positive")
        _refuse(
            for_workers and not num_workers,
            "timeout, prefetch_factor, persistent_workers and multiprocessing_context need num_workers > 0",
        )
        _refuse(
            streaming and (ordered or batch_sampler is not None),
            "an IterableDataset sets its own order, so it takes no shuffle, sampler or batch_sampler",
        )
        _refuse(shuffle and sampler is not None, "give either shuffle or a sampler, not both")
        _refuse(
            batch_sampler is not None and (batch_size != 1 or ordered or drop_last),
            "batch_sampler replaces batch_size, shuffle, sampler and drop_last",
        )
        _refuse(batch_size is None and drop_last, "drop_last needs a batch_size")

        if sampler is None and not streaming:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(dataset if sampler is None else sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.generator, self.pin_memory = generator, pin_memory
        self.pin_memory_device, self.in_order = pin_memory_device, in_order
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.multiprocessing_context, self.persistent_workers = multiprocessing_context, persistent_workers
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self._workers: Workers | None = None

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)
        return len(self.dataset if self.sampler is None else self.sampler)

    def __iter__(self) -> Iterator[Any]:
        return _Epoch(self._batches(), self)

    def _batches(self) -> Iterator[Any]:
        # Drawn even without workers, so that their number does not change later random draws.
        seed = draw_seed(self.generator)
        batched = self.batch_sampler is not None or self.batch_size is not None
        fetcher = Fetcher(self.dataset, self.collate_fn, batched, self.batch_size, self.drop_last)
        indices = self.sampler if self.batch_sampler is None else self.batch_sampler
        if isinstance(self.dataset, IterableDataset):
            indices = None
        if not self.num_workers:
            return fetcher.stream() if indices is None else map(fetcher.fetch, indices)
        workers = self._workers
        if workers is None or not workers.are_alive():
            workers = Workers(
                fetcher, self.num_workers, seed, self.worker_init_fn, self.multiprocessing_context
            )
        self._workers = workers if self.persistent_workers else None
        ahead, timeout = self.prefetch_factor or 1, self.timeout or None
        return Prefetcher(workers, indices, ahead, timeout, close=not self.persistent_workers)


def _refuse(condition: object, reason: str) -> None:
    if condition:
        raise ValueError(f"DataLoader: {reason}")

"""Reading batches from a dataset, in the loader's process or in a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from specnn_runtime._data.collation import default_collate
from specnn_runtime._data.datasets import Subset, TensorDataset
from specnn_runtime._tensor import Tensor


@dataclass(frozen=True)
class Fetcher:
    """Turns indices, or a stream, into batches. A worker process gets a copy."""

    dataset: Any
    collate: Callable[[Any], Any]
    batched: bool
    batch_size: int | None
    drop_last: bool

    def fetch(self, indices: Any) -> Any:
        dataset: Any = self.dataset
        if not self.batched:
            return self.collate(dataset[indices])
        while dataset.__class__ is Subset:
            dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
        if type(dataset) is TensorDataset and self.collate is default_collate:
            rows = np.asarray(indices)
            if (
                rows.ndim == 1
                and rows.dtype.kind == "i"
                and all(isinstance(t, Tensor) for t in dataset.tensors)
            ):
                # One gather per tensor, instead of a view per sample and then a stack.
                return list(dataset[Tensor._wrap(rows)])
        if getattr(dataset, "__getitems__", None):
            return self.collate(dataset.__getitems__(indices))
        return self.collate([dataset[index] for index in indices])

    def stream(self) -> Iterator[Any]:
        """This is no generator, since one would end at the first error."""
        samples, size = iter(self.dataset), self.batch_size
        if size is None:
            return map(self.collate, samples)

        def take() -> list[Any] | None:
            batch = list(islice(samples, size))
            return batch if len(batch) >= (size if self.drop_last else 1) else None

        return map(self.collate, iter(take, None))

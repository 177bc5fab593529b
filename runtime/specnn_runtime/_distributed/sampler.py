"""Each rank's share of a data set."""

from collections.abc import Iterator, Sized

import numpy as np

from specnn_runtime._data.samplers import Sampler
from specnn_runtime._distributed.process_group import job_of
from specnn_runtime._tensor import Generator
from specnn_runtime._tensor.functions.sampling import randperm


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all ranks share. Call `set_epoch` to change the order.

    All shares are equally long: the order is extended with its own start, or with `drop_last` cut short.
    `num_replicas` and `rank` default to those of the process group.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        name = type(self).__name__
        self.num_replicas = job_of(name).size if num_replicas is None else num_replicas
        self.rank = job_of(name).rank if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"{name}: rank must be from 0 to {self.num_replicas - 1}, got {self.rank}")
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0
        self.num_samples = (len(dataset) + (0 if drop_last else self.num_replicas - 1)) // self.num_replicas
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffled order, which follows from `seed + epoch`."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        count, generator = len(self.dataset), Generator().manual_seed(self.seed + self.epoch)
        order = randperm(count, generator=generator).numpy() if self.shuffle else np.arange(count)
        return iter(np.resize(order, self.total_size)[self.rank :: self.num_replicas].tolist())

    def __len__(self) -> int:
        return self.num_samples

import multiprocessing
import os
import time
from collections import namedtuple

import numpy as np
import pytest
import torch

import specnn
from specnn.utils import data

Point = namedtuple("Point", "x label")
RECORDS = [
    {"at": Point(np.full(2, n, np.float32), f"n{n}"), "rest": (n, n / 2, np.int8(n), n > 2)} for n in range(7)
]


def plain(value):
    """Describe a batch so that the two libraries' can be compared."""
    if isinstance(value, specnn.Tensor | torch.Tensor):
        return str(value.numpy().dtype), value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return (type(value), [plain(item) for item in value]) if isinstance(value, list | tuple) else value


def pairs(lib, count=10):
    return lib.utils.data.TensorDataset(lib.arange(2.0 * count).view(count, 2), lib.arange(count))


def labels(loader):
    return [label for _, batch in loader for label in batch.tolist()]


@pytest.mark.parametrize(
    "dataset",
    [
        pairs,
        lambda lib: RECORDS,
        lambda lib: lib.utils.data.Subset(lib.utils.data.Subset(pairs(lib), range(2, 10)), [7, 0, 3, -2, 1]),
        lambda lib: pairs(lib, 3) + pairs(lib, 4),
    ],
)
@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 3},
        {"batch_size": 3, "drop_last": True},
        {"batch_size": None},
        {"batch_size": 2, "sampler": [4, 1, 1]},
        {"batch_sampler": [[0], [3, -1]]},
        {"batch_size": 4, "collate_fn": len},
    ],
)
def test_batches_match_torch(dataset, arguments):
    ours, theirs = (lib.utils.data.DataLoader(dataset(lib), **arguments) for lib in (specnn, torch))
    assert len(ours) == len(theirs)
    assert plain(list(ours)) == plain(list(theirs))


def test_shuffling_is_new_each_epoch_and_follows_the_seed_with_any_number_of_workers():
    def two_epochs(**arguments):
        specnn.manual_seed(0)
        loader = data.DataLoader(pairs(specnn, 30), 4, shuffle=True, **arguments)
        return labels(loader), labels(loader)

    first, second = two_epochs()
    assert first != second and sorted(first) == sorted(second) == list(range(30))
    assert two_epochs(num_workers=2) == two_epochs(num_workers=1, persistent_workers=True) == (first, second)


def test_random_split_and_samplers():
    parts = data.random_split(range(11), [0.5, 0.25, 0.25], specnn.Generator().manual_seed(0))
    assert [len(part) for part in parts] == [6, 3, 2]
    assert sorted(sample for part in parts for sample in part) == list(range(11))
    assert sorted(data.RandomSampler(range(3), num_samples=6)) == [0, 0, 1, 1, 2, 2]
    assert sorted(data.SubsetRandomSampler([5, 9, 7])) == [5, 7, 9]
    specnn.manual_seed(0)
    assert set(data.RandomSampler(range(3), True, 60)) == {0, 1, 2}
    assert set(data.WeightedRandomSampler([1, 0, 2], 60)) == {0, 2}


class Shards(data.IterableDataset):
    def __iter__(self):
        worker = data.get_worker_info()
        return iter(range(7) if worker is None else range(worker.id, 7, worker.num_workers))


def test_streams_are_batched_and_may_be_shared_among_workers():
    def batches(**arguments):
        return [batch.tolist() for batch in data.DataLoader(Shards(), 3, **arguments)]

    assert batches() == [[0, 1, 2], [3, 4, 5], [6]]
    assert batches(num_workers=2) == [[0, 2, 4], [1, 3, 5], [6]]
    assert batches(num_workers=2, drop_last=True) == [[0, 2, 4], [1, 3, 5]]


def noise(batch):
    return np.random.rand(), specnn.rand(1).item()


def crash(batch):
    os._exit(1)


def dawdle(batch):
    time.sleep(1)


def test_workers_draw_different_numbers():
    first, second = data.DataLoader(range(2), num_workers=2, collate_fn=noise)
    assert not set(first) & set(second)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"sampler": [99]}, IndexError, "out of range"),
        ({"collate_fn": crash}, RuntimeError, "terminated"),
        ({"collate_fn": dawdle, "timeout": 0.05}, RuntimeError, "timeout"),
    ],
)
def test_a_workers_failure_reaches_the_caller_and_the_workers_end(arguments, error, cause):
    before = set(multiprocessing.active_children())
    with pytest.raises(error, match=cause):
        list(data.DataLoader([1], num_workers=1, **arguments))
    deadline = time.monotonic() + 60
    while set(multiprocessing.active_children()) - before:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda lib, d: d.DataLoader([1], 0),
        lambda lib, d: d.DataLoader([], shuffle=True),
        lambda lib, d: d.DataLoader([1], shuffle=True, sampler=[0]),
        lambda lib, d: d.DataLoader([1], 2, batch_sampler=[[0]]),
        lambda lib, d: d.DataLoader([1], prefetch_factor=2),
        lambda lib, d: d.DataLoader(d.ChainDataset([]), shuffle=True),
        lambda lib, d: d.TensorDataset(lib.ones(2), lib.ones(3)),
        lambda lib, d: d.random_split(range(5), [2, 2]),
        lambda lib, d: d.default_collate([[1], [1, 2]]),
        lambda lib, d: d.default_collate([lib.ones(1), lib.ones(2)]),
        lambda lib, d: d.default_collate([None]),
    ],
)
def test_misuse_raises_what_torch_raises(misuse):
    with pytest.raises(Exception) as expected:
        misuse(torch, torch.utils.data)
    with pytest.raises(expected.type):
        misuse(specnn, data)

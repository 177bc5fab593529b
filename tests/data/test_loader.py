from collections import OrderedDict, UserDict, UserList, defaultdict, deque, namedtuple
from collections.abc import Mapping
from types import MappingProxyType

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
    assert len(ours) == len(iter(ours)) == len(theirs)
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


class Encoding(UserDict):
    pass


class Tokens(list):
    pass


@pytest.mark.parametrize("function", ["default_collate", "default_convert"])
@pytest.mark.parametrize(
    "sample",
    [
        Encoding(ids=1),
        OrderedDict(ids=1),
        defaultdict(list, ids=1),
        MappingProxyType({"ids": 1}),
        Tokens([1, 2]),
        UserList([1, 2]),
        deque([1, 2], 5),
        range(2),
    ],
    ids=lambda sample: type(sample).__name__,
)
def test_a_batch_has_the_class_that_it_has_in_torch(sample, function):
    given = [sample, sample] if function == "default_collate" else sample
    ours, theirs = (getattr(lib.utils.data, function)(given) for lib in (specnn, torch))
    contents = dict if isinstance(sample, Mapping) else list
    assert (type(ours), plain(contents(ours))) == (type(theirs), plain(contents(theirs)))


def test_collating_leaves_the_samples_alone():
    class Wrapper(UserDict):
        __copy__ = None

    sample = Wrapper(ids=1)
    sample.language = "en"
    batch = data.default_collate([sample, sample])
    assert (batch["ids"].tolist(), batch.language, sample["ids"]) == ([1, 1], "en", 1)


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

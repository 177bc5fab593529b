"""What training scripts keep beside their tensors."""

import argparse
import collections
import dataclasses
import datetime
import enum
import pathlib
import pickle
import types

import numpy as np
import pytest
import torch

import specnn
from specnn import serialization
from support.checkpoints import WRITERS, loaded, written

every_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
VALUES = [
    argparse.Namespace(rate=0.5, inner=types.SimpleNamespace(out=pathlib.Path("runs/é"), kind=np.float32)),
    pathlib.PureWindowsPath("C:/runs"),
    {pathlib.Path("a"): 1, np.int64(2): 3},
    [np.float64(0.75), np.float16(2), np.bool_(True), np.str_("é"), np.str_(""), np.complex64(1j)],
    [np.dtype(">i2"), np.datetime64("2020-01-02"), np.timedelta64(3, "25s")],
    np.arange(6).reshape(2, 3),
    np.arange(6.0).reshape(2, 3).T,
    np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    [np.zeros((0, 2), bool), np.array(3), np.array(["a", "bc"]), np.array([[1, "a"], [None, 2]], object).T],
    np.random.RandomState(0).get_state(),
    [collections.defaultdict(list, a=[1]), collections.defaultdict(int), collections.defaultdict()],
    [collections.deque([1, 2], 3), collections.deque([1]), frozenset([1]), range(1, 9, 2), slice(2)],
    [1j, bytearray(b"ab"), bytearray(), 2**4000],
    [datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC), datetime.date(2020, 1, 2), datetime.timedelta(3)],
]


@every_writer
def test_plain_values_need_no_permission(write):
    assert repr(loaded(written(write, VALUES))) == repr(VALUES)
    assert loaded(written(write, torch.__version__)) == str(torch.__version__)
    assert loaded(written(write, np.arange(2))).flags.writeable


def test_a_structured_array_is_refused_by_name():
    with pytest.raises(RuntimeError, match="structured"):
        loaded(written(torch.save, np.zeros(1, [("a", "i4")])))


@every_writer
def test_tensors_keep_their_attributes(write):
    plain, parameter = torch.ones(2, requires_grad=True), torch.nn.Parameter(torch.zeros(1))
    plain.note, parameter.scale = "kept", torch.tensor(3)
    plain, parameter = loaded(written(write, (plain, parameter)))
    assert (type(plain), plain.tolist(), plain.requires_grad, plain.note) == (
        specnn.Tensor,
        [1, 1],
        True,
        "kept",
    )
    assert type(parameter) is specnn.nn.Parameter and parameter.scale.item() == 3


def test_an_attribute_cannot_replace_part_of_a_tensor():
    tensor = torch.ones(2)
    tensor._array = np.zeros(2)
    with pytest.raises(RuntimeError, match="hides its '_array'"):
        loaded(written(torch.save, tensor))


class Stage(enum.Enum):
    WARM = "warm"


class History(dict):
    pass


class Losses(list):
    pass


Best = collections.namedtuple("Best", "epoch loss")


@dataclasses.dataclass(frozen=True, slots=True)
class Rates:
    first: float


@dataclasses.dataclass
class Run:
    parts: list


OWN = [Stage, History, Losses, Best, Rates, Run]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    """Pickling finds a class through its module, and pytest does not make this one importable."""
    import __main__

    for cls in OWN:
        monkeypatch.setattr(cls, "__module__", "__main__")
        monkeypatch.setattr(__main__, cls.__name__, cls, raising=False)


@every_writer
def test_a_programs_classes_load_only_while_they_are_allowed(write):
    run = Run([{Stage.WARM: Rates(0.1)}, History(a=Losses([1, 2])), Best(3, 0.5), Rates])
    content = written(write, run)
    with serialization.safe_globals(OWN):
        again = loaded(content)
    assert again == run and type(again.parts[1]) is History and type(again.parts[1]["a"]) is Losses
    with pytest.raises(pickle.UnpicklingError, match=r"__main__\.Run.*safe_globals"):
        loaded(content, weights_only=False)


def test_the_list_of_allowed_classes():
    serialization.add_safe_globals([(tuple, "elsewhere.Pair"), (History, "__main__.Run")])
    try:
        with serialization.safe_globals([(tuple, "elsewhere.Pair"), Stage]):
            assert len(serialization.get_safe_globals()) == 3
        assert len(serialization.get_safe_globals()) == 2
        assert loaded(written(torch.save, Run([1]))).parts == [1]
    finally:
        serialization.clear_safe_globals()
    assert serialization.get_safe_globals() == []
    with pytest.raises(TypeError, match="expected a class"):
        serialization.add_safe_globals(["argparse.Namespace"])

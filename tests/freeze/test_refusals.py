import contextlib
import itertools

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.side_by_side import normal
from support.wired import Wired


def branches(m, x):
    return x if x.sum() > 0 else -x


def catches(m, x):
    with contextlib.suppress(RuntimeError):
        x = x * x.max().item()
    return x


def remembers(m, x):
    m.memory = m.memory * x
    return m.memory


def remembers_in_place(m, x):
    m.memory += x * 0
    return x + m.memory


def counts(m, x):
    return x * next(m.counter)


@pytest.mark.parametrize(
    ("wiring", "reason"),
    [
        (branches, "reads a tensor's values"),
        (catches, r"reads a tensor's values through item\(\)"),
        (lambda m, x: specnn.from_numpy(x.numpy() + 1), r"through numpy\(\)"),
        (lambda m, x: specnn.tensor(np.asarray(x.data[1:])), "reads a tensor's values"),
        (lambda m, x: x[x > 0], "indexing with a mask"),
        (lambda m, x: x * x.tolist()[0], r"through tolist\(\)"),
        (lambda m, x: x * m.layer.weight.add_(1), "changes a parameter or a buffer"),
        (remembers, "kept from the call before"),
        (remembers_in_place, "kept from the call before"),
        (counts, "differs between two calls"),
    ],
)
def test_what_a_plan_cannot_follow_is_refused_at_its_place(wiring, reason):
    model = Wired(wiring, layer=nn.PReLU(), memory=specnn.zeros(3), counter=itertools.count(2)).eval()
    with pytest.raises(RuntimeError, match=rf"{wiring.__name__} at .*test_refusals.py:\d+ .*{reason}"):
        specnn.freeze(model, normal(3))
    assert model.layer.weight.tolist() == [0.25]


def test_constants_may_be_read_and_results_may_be_kept():
    def wiring(m, x):
        m.last = x * m.layer.weight.item()
        return m.last

    fast = specnn.freeze(Wired(wiring, layer=nn.PReLU()).eval(), normal(3))
    assert fast(np.float32([4, 8])).tolist() == [1, 2]


def test_train_mode_is_refused_by_name():
    model = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Dropout())).eval()
    model[1][0].train()
    with pytest.raises(RuntimeError, match=r"1\.0 \(Dropout\) is in train mode"):
        specnn.freeze(model, normal(3))


def test_a_shape_that_depends_on_values_is_refused():
    with pytest.raises(RuntimeError, match=r"depend on (values|them)"):
        specnn.freeze(Wired(lambda m, x: F.one_hot(x)).eval(), np.array([0, 2]))(np.array([0, 5]))


def test_the_models_own_errors_reach_the_caller_and_spoil_nothing():
    fast = specnn.freeze(nn.Sequential(nn.Embedding(4, 2), nn.Linear(2, 1)).eval(), np.array([0, 3]))
    before = fast(np.array([1, 2])).tolist()
    with pytest.raises(IndexError):
        fast(np.array([1, 4]))
    with pytest.raises(RuntimeError):
        fast(np.array([1.0, 2.0]))
    assert fast(np.array([1, 2])).tolist() == before


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="expected a Module, got function"):
        specnn.freeze(branches, normal(3))
    with pytest.raises(TypeError, match="got set"):
        specnn.freeze(nn.Identity().eval(), {1})

"""The keyword `out`, on generated functions and on those that a manifest gives it."""

import pickle

import pytest
import torch

import specnn


@pytest.mark.parametrize(
    "statement",
    [
        "out = T.empty(0); T.add(x, 2, alpha=3, out=out)",
        "out = T.empty(2, 3, dtype=T.float64); T.mul(x, x, out=out)",
        "out = T.empty(2, 3); T.gt(x, 2, out=out)",
        "out = x; T.sub(x.flip(0), x, out=x)",
        "out = T.zeros(3, 4); T.matmul(x.t(), x, out=out[:, 1:])",
        "out = T.zeros(8); T.cumsum(x[0], 0, out=out[2:5])",
        "out = T.empty(0); T.cat([x, x], dim=1, out=out)",
        "out = T.empty(0, dtype=T.float64); T.sum(T.tensor([[2.0**24, 1]]), axis=1, out=out)",
        "out = T.empty(0, dtype=T.int32); T.ones(2, 2, out=out)",
        "out = T.empty(3, 2); T.view_copy(x, (3, 2), out=out)",
        "out = T.empty(2, 3); T.normal(x, 0.0, out=out)",
        "out = T.empty(0), T.empty(0, dtype=T.int64); assert T.max(x, 1, out=out).indices is out[1]",
        "out = T.empty(0), T.empty(0, dtype=T.int32); T.frexp(x, out=out)",
        "out = T.empty(0); assert T.linalg.inv(T.eye(2) * 4, out=out) is out",
        "out = T.empty(0)\nwith T.no_grad(): T.neg(x.requires_grad_(), out=out)",
    ],
)
def test_it_is_filled_as_in_torch(statement):
    found = []
    for library in (specnn, torch):
        names = {"T": library, "x": library.arange(6.0).reshape(2, 3)}
        exec(statement, names)
        outs = names["out"] if isinstance(names["out"], tuple) else [names["out"]]
        found.append([(out.tolist(), out.numpy().dtype) for out in outs])
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("T.exp(x, out=out.long())", RuntimeError, "cannot be written"),
        ("T.exp(x.requires_grad_(), out=out)", RuntimeError, "requires grad"),
        ("T.sum(x, 0, out=out.requires_grad_())", RuntimeError, "requires grad"),
        ("T.exp(x, out=out[:1].expand(3))", RuntimeError, "share memory"),
        ("T.exp(x, out=[0, 0, 0])", TypeError, "must be a Tensor"),
        ("T.sort(x, out=out)", TypeError, "tuple of 2"),
        ("T.sort(x, out=(out, out.bool()))", RuntimeError, "cannot be written"),
    ],
)
def test_a_refusal_writes_nothing(statement, error, message):
    out = specnn.zeros(3)
    with pytest.raises(error, match=message):
        exec(statement, {"T": specnn, "x": specnn.ones(3), "out": out})
    assert out.tolist() == [0, 0, 0]


def test_resizing_what_held_values_warns():
    out = specnn.zeros(2)
    with pytest.warns(UserWarning, match="resized") as caught:
        specnn.stack([specnn.ones(3)], out=out)
    assert out.tolist() == [[1, 1, 1]] and caught[0].filename == __file__


def test_an_empty_view_gets_memory_of_its_own():
    base = specnn.zeros(4)
    assert specnn.neg(specnn.ones(2), out=base[2:2]).tolist() == [-1, -1]
    assert not base.any()


def test_backward_notices_that_a_saved_value_was_overwritten():
    weight, factor = specnn.ones(2, requires_grad=True), specnn.ones(2)
    loss = (weight * factor).sum()
    specnn.neg(factor, out=factor)
    with pytest.raises(RuntimeError, match=r"in.?place"):
        loss.backward()


def test_the_functions_still_pickle():
    for function in (specnn.concat, specnn.sum, specnn.linalg.norm, specnn.Tensor.sum, specnn.special.psi):
        assert pickle.loads(pickle.dumps(function)) is function

"""Subclasses of Tensor, `__torch_function__`, and NumPy's functions on tensors."""

import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import specnn
from specnn import cat


class Tagged(specnn.Tensor):
    def __new__(cls, data, tag):
        tensor = super().__new__(cls, data)
        tensor.tag = tag
        return tensor


@pytest.mark.parametrize(
    "call",
    [
        "sub + 1",
        "2 * sub",
        "plain - sub",
        "plain.mul(sub)",
        "sub[0]",
        "sub.T",
        "sub.max(0).indices",
        "sub.chunk(2)[1]",
        "sub.double()",
        "sub.add_(1)",
        "next(iter(sub))",
        "lib.concat([plain, sub])",
        "lib.add(plain, other=sub)",
        "lib.zeros_like(sub)",
        "lib.linalg.norm(sub)",
        "lib.tensor(sub.tolist())",
        "lib.nn.functional.relu(sub)",
        "lib.nn.Conv1d(2, 1, 1).requires_grad_(False)(sub) * 0",
        "sub + plain.as_subclass(Deeper)",
        "sub.as_subclass(lib.Tensor) + 1",
        "Sub([1.0, 2.0])",
        "Weight(plain) * 2",
        "copy.deepcopy(Weight(plain)).detach()",
    ],
)
def test_results_have_the_class_that_they_have_in_torch(call):
    def result(lib):
        plain = lib.arange(6.0).view(2, 3)
        names = {"lib": lib, "plain": plain, "copy": copy, "Sub": type("Sub", (lib.Tensor,), {})}
        names["Deeper"] = type("Deeper", (names["Sub"],), {})
        names["Weight"] = type("Weight", (lib.nn.Parameter,), {})
        value = eval(call, names | {"sub": (plain + 1).as_subclass(names["Sub"])})
        return type(value).__name__, np.round(value.tolist(), 4).tolist()

    assert result(specnn) == result(torch)


def test_an_override_hears_each_public_call_once():
    heard = []

    class Listening(specnn.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            heard.append(func)
            return "joined" if func is cat else super().__torch_function__(func, types, args, kwargs)

    x = specnn.ones(2, 2, requires_grad=True)
    y = x.as_subclass(Listening)
    assert cat([x, y]) == "joined"
    specnn.nn.Linear(2, 1, bias=False)(y).std().backward()
    assert heard == [cat, specnn.nn.functional.linear, specnn.Tensor.std]
    assert type(x.grad) is specnn.Tensor
    with specnn.DisableTorchFunctionSubclass():
        assert type(cat([y])) is specnn.Tensor
    with pytest.raises(TypeError, match="declined"):
        y + Tagged([1.0], "unrelated")
    assert "dim" in inspect.signature(cat).parameters


def test_a_mode_hears_plain_tensors():
    class Doubling(specnn.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **kwargs) * 2

    with Doubling():
        result = specnn.ones(1).neg()
    assert result.tolist() == [-4]


def test_subclasses_are_built_in_new_or_in_init():
    class InNew(specnn.nn.Parameter):
        def __new__(cls, data, bits):
            return specnn.Tensor._make_subclass(cls, data, False)

    class InInit(specnn.nn.Parameter):
        def __init__(self, length, tag):
            super().__init__(specnn.ones(length))

    class Annotating(specnn.Tensor):
        def __init__(self, data):
            self.seen = True

    made = [InNew(specnn.ones(2), 8), InInit(2, "tag"), Annotating([1, 1]), Tagged([1, 1], "tag")]
    assert [(one.tolist(), one.requires_grad) for one in made] == [
        ([1, 1], type(one) is InInit) for one in made
    ]
    for twin in (copy.deepcopy(made[3]), pickle.loads(pickle.dumps(made[3]))):
        assert (repr(twin), twin.tag) == ("Tagged([1., 1.])", "tag")


def test_freeze_traces_through_an_override():
    class Halving(specnn.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            with specnn.DisableTorchFunctionSubclass():
                return func(*args, **kwargs) / 2

    class Model(specnn.nn.Module):
        def forward(self, x):
            return specnn.Tensor._make_subclass(Halving, x + 1).neg() + x.as_subclass(Halving).abs()

    frozen = specnn.freeze(Model().eval(), specnn.zeros(2))
    assert frozen(specnn.tensor([-3.0, 5.0])).tolist() == [2.5, -0.5]


def test_functions_are_untouched_until_an_overriding_tensor_exists():
    program = """
import numpy, specnn
from specnn_runtime._tensor.numpy_protocols import answer_with_tensors
code = specnn.cat.__code__
class Sub(specnn.Tensor): pass
weight = specnn.nn.Parameter(specnn.ones(1), False)
assert specnn.cat.__code__ is code
weight.__class__ = Sub
assert type(specnn.cat([weight])) is Sub
answer_with_tensors()
assert type(numpy.exp(specnn.ones(1))) is type(numpy.reshape(specnn.ones(1), -1)) is specnn.Tensor
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "call",
    [
        "mean(x)",
        "sum(x, axis=0)",
        "max(x)",
        "std(x)",
        "any(x)",
        "flip(x, 0)",
        "size(x)",
        "exp(x)",
        "stack([x, x])",
    ],
)
def test_numpy_functions_take_tensors(call):
    array = np.arange(6.0).reshape(2, 3)
    got, want = (eval(f"np.{call}", {"np": np, "x": x}) for x in (specnn.from_numpy(array), array))
    assert type(got) is type(want)
    np.testing.assert_array_equal(got, want)

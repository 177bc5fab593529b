"""The built-in modules that need no hand-written code, beside torch and libtorch."""

import io

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import specnn
from specnn import nn

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, 0.5, -0.5]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "arguments"), [("ReLU", ()), ("Softshrink", ()), ("Softshrink", (1.25,)), ("PReLU", (3, -0.5))]
)
def test_values_and_gradients_are_torchs(name, arguments, dtype):
    data = np.random.default_rng(0).standard_normal((2, 3, 19)).astype(dtype)
    data[0, 0, : len(SPECIAL)] = SPECIAL
    results = []
    for library in (specnn, torch):
        module = getattr(library.nn, name)(*arguments).to(getattr(library, dtype))
        input = library.from_numpy(data.copy()).requires_grad_()
        output = module(input)
        output.sum().backward()
        # torch's gradient at NaN depends on whether the value falls in a whole vector.
        tensors = [output, input.grad.reshape(-1)[1:], *(p.grad for p in module.parameters())]
        results.append((repr(module), [tensor.detach().numpy() for tensor in tensors]))
    (text, got), (expected_text, expected) = results
    assert text == expected_text
    for ours, theirs in zip(got, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, strict=True)


def test_in_place_forms_return_their_input():
    for function in (nn.ReLU(inplace=True), nn.functional.relu_):
        input = specnn.from_numpy(np.float32([-1, 2]))
        assert function(input) is input
        assert input.numpy().tolist() == [0, 2]


def test_relu_keeps_integers():
    output = nn.ReLU()(np.int64([-1, 2**62 + 1]))
    assert (output.dtype, output.numpy().tolist()) == (specnn.int64, [0, 2**62 + 1])


def test_an_in_place_functional_works_when_an_argument_has_its_name():
    input = specnn.from_numpy(np.float32([-1, 2]))
    assert nn.functional.threshold_(input, threshold=0, value=7).numpy().tolist() == [7, 2]


def test_identity_takes_anything_and_wraps_arrays():
    identity, pair, array = nn.Identity(54, unused=0.1), (1, 2), np.ones(2)
    assert identity(pair) is pair
    assert np.shares_memory(identity(array).numpy(), array)


@pytest.mark.parametrize(
    ("module", "printed"),
    [
        (nn.ReLU(), "torch::nn::ReLU()"),
        (nn.ReLU(nn.ReLUOptions().inplace(True)), "torch::nn::ReLU(inplace=true)"),
        (nn.Identity(), "torch::nn::Identity()"),
    ],
)
def test_libtorchs_texts(module, printed):
    stream = io.StringIO()
    module.pretty_print(stream)
    assert (stream.getvalue(), module.name()) == (printed, printed.partition("(")[0] + "Impl")


def test_every_exported_name_resolves_and_classes_have_public_homes():
    namespaces = [specnn]
    for namespace in namespaces:
        assert set(namespace.__all__) <= set(dir(namespace))
        for name in namespace.__all__:
            value = getattr(namespace, name)
            if getattr(value, "__name__", "") == f"{namespace.__name__}.{name}":
                namespaces.append(value)
            elif isinstance(value, type) and value.__name__ == name:
                assert "._" not in value.__module__, name
    assert nn.functional in namespaces

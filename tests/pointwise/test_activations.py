import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.pointwise import assert_like_torch

CASES = [
    ("CELU", {"alpha": 0.7}),
    ("ELU", {"alpha": 1.5}),
    ("GELU", {}),
    ("GELU", {"approximate": "tanh"}),
    ("Hardshrink", {}),
    ("Hardsigmoid", {}),
    ("Hardswish", {}),
    ("Hardtanh", {"min_val": -0.5, "max_val": 3.0}),
    ("LeakyReLU", {"negative_slope": 0.2}),
    ("LeakyReLU", {"inplace": True}),
    ("LogSigmoid", {}),
    ("Mish", {"inplace": True}),
    ("ReLU6", {"inplace": True}),
    ("RReLU", {}),
    ("SELU", {}),
    ("Sigmoid", {}),
    ("SiLU", {"inplace": True}),
    ("Softplus", {"beta": 2.0, "threshold": 5.0}),
    ("Softsign", {}),
    ("Tanh", {}),
    ("Tanhshrink", {}),
    ("Threshold", {"threshold": 0.5, "value": -2.0}),
]
KINKS = [0, -0.5, 0.5, -3, 3, 6]
LARGE = [-1e10, -1e4, -100, -88, -30, 30, 88, 100, 1e4, 1e10]


def normal(*shape):
    return 3 * np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_activation_matches_torch(name, options):
    def call(lib, x):
        return getattr(lib.nn, name)(**options).eval()(x.clone())

    assert_like_torch(call, np.append(normal(201), KINKS + LARGE).astype(np.float32))
    # In float32, torch's GELU of infinity depends on the library that it calls.
    unusual = np.array([np.nan, np.inf, -np.inf, 1e38, -1e38])
    expected = call(torch, torch.from_numpy(unusual)).numpy()
    np.testing.assert_allclose(call(specnn, specnn.tensor(unusual).float()).numpy(), expected, rtol=1e-6)
    assert repr(getattr(nn, name)(**options)) == repr(getattr(torch.nn, name)(**options))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("celu_", []),
        ("elu_", [2.0]),
        ("hardtanh_", []),
        ("leaky_relu_", []),
        ("rrelu_", []),
        ("selu_", []),
        ("threshold_", [1, 2]),
    ],
)
def test_in_place_functional_overwrites_its_input(name, arguments):
    x = specnn.from_numpy(normal(4, 6)).t()
    assert getattr(F, name)(x, *arguments) is x
    expected = getattr(torch.nn.functional, name)(torch.from_numpy(normal(4, 6)).t(), *arguments)
    np.testing.assert_allclose(x.numpy(), expected.numpy(), rtol=1e-6)


@pytest.mark.parametrize(("shape", "dim"), [((3, 34), -1), ((2, 6, 5), 1), ((4, 2100), 0), ((0, 4), 1)])
def test_glu_matches_torch(shape, dim):
    assert_like_torch(lambda lib, x: lib.nn.GLU(dim)(x), normal(*shape))


def test_rrelu_draws_a_slope_for_each_negative_element():
    specnn.manual_seed(0)
    x = specnn.from_numpy(normal(4000)).requires_grad_()
    y = nn.RReLU(0.1, 0.3)(x)
    y.sum().backward()
    slopes, negative = x.grad.numpy(), normal(4000) < 0
    np.testing.assert_allclose(y.detach().numpy(), slopes * normal(4000))
    assert (slopes[~negative] == 1).all()
    np.testing.assert_allclose(np.quantile(slopes[negative], [0, 0.5, 1]), [0.1, 0.2, 0.3], atol=0.01)


@pytest.mark.parametrize(
    "call",
    [
        lambda F, x: F.sigmoid(x),
        lambda F, x: F.tanh(x),
        lambda F, x: F.softsign(x),
        lambda F, x: F.tanhshrink(x),
        lambda F, x: F.relu6(x),
        lambda F, x: F.hardtanh(x, -2, 3),
        lambda F, x: F.threshold(x, 2, 9),
        lambda F, x: F.relu6(x, inplace=True),
    ],
)
def test_integers_are_taken_where_torch_takes_them(call):
    found, expected = (call(lib.nn.functional, lib.arange(-4, 9)).numpy() for lib in (specnn, torch))
    np.testing.assert_allclose(found, expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda nn, x: nn.GELU("exact")(x), RuntimeError),
        (lambda nn, x: nn.GELU()(x.long()), NotImplementedError),
        (lambda nn, x: nn.CELU(0.0)(x), RuntimeError),
        (lambda nn, x: nn.GLU()(x), RuntimeError),
        (lambda nn, x: nn.GLU(2)(x), IndexError),
        (lambda nn, x: nn.Hardtanh(1, 1), AssertionError),
        (lambda nn, x: nn.functional.hardtanh(x, 2, 1), ValueError),
        (lambda nn, x: nn.RReLU(0.5, 0.1)(x), RuntimeError),
        (lambda nn, x: nn.ELU("1")(x), TypeError),
    ],
)
def test_bad_arguments_raise_as_in_torch(call, error):
    for lib in (torch, specnn):
        with pytest.raises(error):
            call(lib.nn, lib.ones(2, 3))

import math

import numpy as np
import pytest
import torch

import specnn
from specnn.nn import init


def filled(lib, name, shape, **arguments):
    lib.manual_seed(3)
    parameter = lib.nn.Parameter(lib.empty(shape))
    assert getattr(lib.nn.init, name)(parameter, **arguments) is parameter
    return parameter.detach().numpy()


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("uniform_", (5, 7), {"a": -2, "b": 3}),
        ("xavier_uniform_", (4, 3, 2), {"gain": 2}),
        ("kaiming_uniform_", (4, 3, 2, 2), {"a": math.sqrt(5)}),
        ("kaiming_uniform_", (4, 3), {"mode": "fan_out", "nonlinearity": "tanh"}),
        ("constant_", (2,), {"val": 0.3}),
        ("ones_", (2,), {}),
        ("zeros_", (), {}),
        ("eye_", (2, 3), {}),
        ("dirac_", (6, 2, 3, 4), {"groups": 2}),
    ],
)
def test_the_same_seed_gives_torchs_values(name, shape, arguments):
    ours, theirs = (filled(lib, name, shape, **arguments) for lib in (specnn, torch))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=3e-7)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("normal_", {"mean": 1, "std": 3}),
        ("xavier_normal_", {"gain": 2}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "relu"}),
        ("trunc_normal_", {"std": 0.02}),
        ("trunc_normal_", {"a": -0.5, "b": 1}),
        ("trunc_normal_", {"a": 1, "b": 4}),
        ("trunc_normal_", {"mean": 1, "a": -9, "b": 0.8}),
        ("sparse_", {"sparsity": 0.3}),
    ],
)
def test_normal_draws_have_torchs_distribution(name, arguments):
    ours, theirs = (filled(lib, name, (400, 100), **arguments) for lib in (specnn, torch))
    levels = np.linspace(0.05, 0.95, 10)
    np.testing.assert_allclose(
        np.quantile(ours, levels), np.quantile(theirs, levels), atol=0.06 * theirs.std()
    )


def test_trunc_normal_reaches_a_far_tail():
    values = filled(specnn, "trunc_normal_", (4000,), a=50, b=60)
    assert values.min() >= 50 and values.mean() == pytest.approx(50 + 1 / 50, abs=0.002)


@pytest.mark.parametrize("shape", [(3, 2, 4), (8, 3)])
def test_orthogonal(shape):
    matrix = filled(specnn, "orthogonal_", shape, gain=2).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-6)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: init.kaiming_uniform_(specnn.ones(3)),
        lambda: init.kaiming_normal_(specnn.ones(3, 3), mode="fan"),
        lambda: init.calculate_gain("swish"),
        lambda: init.eye_(specnn.ones(2, 2, 2)),
        lambda: init.dirac_(specnn.ones(3, 3, 3), groups=2),
        lambda: init.trunc_normal_(specnn.ones(3), a=1, b=0),
        lambda: init.trunc_normal_(specnn.ones(3), mean=math.nan),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(ValueError):
        misuse()

import math
from functools import cache

import numpy as np
import pytest

from specnn_runtime._native import helper, kernel, launch, vector
from specnn_runtime._native.vector import lanes, load, store

SPECIALS = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e-40, -1e-40, 3e38, -3e38, 88.72, 88.73, 1e7]
EXACT = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "cos": np.cos,
}
# The bounds that docs/kernels.md states, in units of float32's epsilon relative to the exact result.
BOUNDS = {
    "exp": 1.5,
    "expm1": 4,
    "log": 1.5,
    "log1p": 2,
    "tanh": 4,
    "erf": 4,
    "sigmoid": 2,
    "sin": 2,
    "cos": 2,
}


@cache
def mapping(function):
    @kernel
    def each(start, stop, x, out):
        for i in range(start, stop, lanes(x)):
            store(out, i, function(load(x, i, stop - i)), stop - i)

    return each


def mapped(function, x):
    out = np.empty_like(x)
    launch(mapping(function), x.size, x, out)
    return out


def samples(dtype):
    rng = np.random.default_rng(0)
    everywhere = np.exp(rng.uniform(-87, 88, 40000)) * rng.choice([-1, 1], 40000)
    return np.concatenate(
        [SPECIALS, rng.uniform(-10, 10, 60000), rng.uniform(-90, 90, 20000), everywhere]
    ).astype(dtype)


@pytest.mark.parametrize("name", EXACT)
@np.errstate(all="ignore")
def test_float32_stays_within_its_bound(name):
    x = samples(np.float32)
    exact = EXACT[name](x.astype(np.float64))
    exact = np.where(np.isinf(exact.astype(np.float32)), exact * np.inf, exact)
    floor = 1e-10 if name in ("sin", "cos") else 1.2e-38
    np.testing.assert_allclose(
        mapped(getattr(vector, name), x), exact, rtol=BOUNDS[name] * 2.0**-23, atol=floor
    )


@pytest.mark.parametrize("name", EXACT)
@np.errstate(all="ignore")
def test_float64_has_the_c_librarys_accuracy(name):
    x = samples(np.float64)
    np.testing.assert_allclose(mapped(getattr(vector, name), x), EXACT[name](x), rtol=1e-15, atol=1e-307)


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_saturating_functions_never_pass_one(name):
    assert np.abs(mapped(getattr(vector, name), np.linspace(-12, 12, 200001, dtype=np.float32))).max() == 1


@kernel
def powers(start, stop, x, y, out):
    for i in range(start, stop, lanes(x)):
        store(out, i, load(x, i, stop - i) ** load(y, i, stop - i), stop - i)


@np.errstate(all="ignore")
def test_power_follows_c_on_signs_zeros_and_infinities():
    values = np.array([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.75, 7.3, np.inf, -np.inf, np.nan], np.float32)
    x, y = (np.ascontiguousarray(grid).ravel() for grid in np.meshgrid(values, values))
    out = np.empty_like(x)
    launch(powers, x.size, x, y, out)
    np.testing.assert_allclose(out, x.astype(np.float64) ** y, rtol=2e-6)


@helper
def constant_powers(x):
    return x**3 + x**-2 + abs(x) ** 0.5


def test_whole_constant_powers_are_exact():
    x = np.array([-4, 0.25, 1, 16], np.float32)
    np.testing.assert_array_equal(mapped(constant_powers, x), x**3 + x**-2 + np.sqrt(np.abs(x)))

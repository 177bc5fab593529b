"""Running one piece of code on torch and on specnn."""

import numpy as np
import pytest
import torch
from hypothesis import reject
from hypothesis import strategies as st

import specnn

TOLERANCE = {np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-12}

floats = st.sampled_from([np.float32, np.float64])
# Both sides of every vector width and of its multiples.
widths = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 35, 64, 67])


def normal(*shape, dtype=np.float32, nans=0):
    rng = np.random.default_rng(shape)
    array = rng.standard_normal(shape).astype(dtype)
    if array.size:
        array.flat[rng.integers(array.size, size=nans)] = np.nan
    return array


def _strided(array):
    return np.stack([array, array], -1)[..., 1]


def _results(lib, call, arrays, backward):
    tensors = [lib.from_numpy(array) for array in arrays]
    leaves = [
        t.requires_grad_() for t, a in zip(tensors, arrays, strict=True) if backward and a.dtype.kind == "f"
    ]
    outputs = call(lib, *tensors)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    results = [output.detach().numpy() for output in outputs]
    if outputs[0].requires_grad and results[0].size:
        outputs[0].backward(lib.from_numpy(normal(*results[0].shape, dtype=results[0].dtype)))
        results += [leaf.grad.numpy() for leaf in leaves if leaf.grad is not None]
    return results


def assert_close(got, want):
    tolerance = TOLERANCE.get(want.dtype, 0)
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale, strict=True)


def assert_same(call, *arrays, backward=True, may_refuse=False):
    """`call(lib, *tensors)` gives torch's outputs and gradients.

    specnn runs twice: with gradients on plain arrays, and without on strided ones. A property-based test
    that `may_refuse` some of its draws checks the type of error on those, and they do not count as examples.
    """
    try:
        wanted = _results(torch, call, [array.copy() for array in arrays], backward)
    except Exception:
        if not may_refuse:
            raise
        assert_both_refuse(call, *arrays, backward=backward)
        reject()
    for got, want in zip(_results(specnn, call, [a.copy() for a in arrays], backward), wanted, strict=True):
        assert_close(got, want)
    for got, want in zip(_results(specnn, call, [_strided(a) for a in arrays], False), wanted, strict=False):
        assert_close(got, want)


def assert_both_refuse(call, *arrays, backward=True):
    """`call(lib, *tensors)` raises the same type of error in both libraries."""
    with pytest.raises(Exception) as expected:
        _results(torch, call, [array.copy() for array in arrays], backward)
    with pytest.raises(expected.type) as raised:
        _results(specnn, call, arrays, backward)
    assert raised.type is expected.type


def evaluate(text):
    """Return a call that evaluates `text`, in which `r`, `ints` and `tensor` make inputs."""

    def call(lib):
        names = {
            "lib": lib,
            "nn": lib.nn,
            "F": lib.nn.functional,
            "r": lambda *shape, **options: lib.from_numpy(normal(*shape, **options)),
            "ints": lambda *shape, dtype="int64": lib.from_numpy(np.zeros(shape, dtype)),
            "tensor": lib.tensor,
            "inf": np.inf,
            "nan": np.nan,
        }
        return eval(text, names)

    return call


def assert_same_result(text):
    assert_same(evaluate(text))


def assert_same_refusal(text):
    assert_both_refuse(evaluate(text))


def assert_same_repr(text):
    assert repr(evaluate(text)(specnn)) == repr(evaluate(text)(torch))

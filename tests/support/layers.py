"""Checks on a layer written as the text of its constructor call, so that either library can build it."""

import numpy as np
import pytest
import torch
from hypothesis import strategies as st

import specnn
from support.sequences import assert_same, normal, results

FLOATS = st.sampled_from([np.float32, np.float64])


def build(lib, layer, dtype=np.float32):
    """Build the layer, with its floating-point state moved off its initial ones and zeros."""
    module = eval(layer, {}, Names(lib)).to(getattr(lib, np.dtype(dtype).name))
    rng = np.random.default_rng(1)
    for tensor in module.state_dict().values():
        if tensor.dtype.is_floating_point:
            tensor.numpy()[...] = rng.uniform(0.5, 1.5, tuple(tensor.shape))
    return module


class Names(dict):
    """The names that a test's text may use: `nn`'s classes, `F`, and `ones` to make a tensor."""

    def __init__(self, lib):
        super().__init__(
            F=lib.nn.functional, ones=lambda *shape, dtype="float32": lib.from_numpy(np.ones(shape, dtype))
        )
        self.lib = lib

    def __missing__(self, name):
        if not hasattr(self.lib.nn, name):
            raise KeyError(name)
        return getattr(self.lib.nn, name)


def step(lib, module, x):
    """Return the output, the gradients and the buffers after one forward and backward pass."""
    return results(lib, module, [x]) + [buffer.numpy() for buffer in module.buffers()]


def assert_agrees_with_torch(layer, shape, dtype, training=True):
    (x,) = normal([shape], dtype)
    ours, theirs = (step(lib, build(lib, layer, dtype).train(training), x) for lib in (specnn, torch))
    assert_same(ours, theirs)


def assert_refused_like_torch(call):
    with pytest.raises((ArithmeticError, IndexError, RuntimeError, TypeError, ValueError)) as theirs:
        eval(call, {}, Names(torch))
    with pytest.raises(theirs.type, match=r"^\w+: ") as ours:
        eval(call, {}, Names(specnn))
    assert ours.type is theirs.type


def run(module, x):
    with specnn.no_grad():
        return module(x).numpy()

"""Particular bad calls, with the words that they get, and sizes beyond the limits."""

import tracemalloc

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F

IMAGE = specnn.ones(1, 2, 4, 4)
LAYER = nn.TransformerEncoderLayer(4, 2, 4)

BEYOND_LIMITS = {
    "kernel_size must be from 1 to 2**31 - 1": lambda: F.avg_pool2d(IMAGE, 2**31),
    "dilation must be from 1 to 2**31 - 1": lambda: F.conv2d(IMAGE, IMAGE, dilation=2**31),
    "size must be from 1 to 2**31 - 1": lambda: F.local_response_norm(IMAGE, 2**31),
    "a padded side must be shorter than 2**31": lambda: F.unfold(IMAGE, 1, padding=2**30),
    "LSTM: num_layers must be between 1 and 10000": lambda: nn.LSTM(4, 4, 10_001),
    "TransformerEncoder: num_layers must be at most 10000": lambda: nn.TransformerEncoder(LAYER, 10_001),
    "TransformerDecoder: num_layers must be at most 10000": lambda: nn.TransformerDecoder(LAYER, 2**63),
    "Linear: weight cannot have shape": lambda: nn.Linear(2**62, 4),
    "is too large": lambda: F.conv2d(IMAGE, IMAGE, padding=2**31 - 1),
    "pad: an output of shape": lambda: F.pad(IMAGE, (0, 2**61)),
    "interpolate: an output of shape": lambda: F.interpolate(IMAGE, size=2**62),
}
MISTAKES = {
    "convolution: weight must be a Tensor or an ndarray, got None": lambda: F.conv2d(IMAGE, None),
    "must be a Tensor or an ndarray, got None": lambda: F.batch_norm(None, None, None, training=True),
    "Linear: in_features must be int, got None": lambda: nn.Linear(None, 4),
    "Dropout: p must be float, got '0.5'": lambda: nn.Dropout(p="0.5"),
    "conv2d: groups must be an int, got 1.0": lambda: F.conv2d(IMAGE, IMAGE, groups=1.0),
}


@pytest.mark.parametrize("words", BEYOND_LIMITS)
def test_what_exceeds_a_limit_is_refused_before_allocating(words):
    # The first call also imports the module.
    with pytest.raises((RuntimeError, ValueError)):
        BEYOND_LIMITS[words]()
    tracemalloc.start()
    try:
        with pytest.raises((RuntimeError, ValueError)) as refusal:
            BEYOND_LIMITS[words]()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert words in str(refusal.value)
    assert peak < 2**20


def test_running_out_of_memory_is_a_runtime_error():
    with pytest.raises(RuntimeError, match="does not fit in memory"):
        F.gelu(specnn.ones(1).expand(2**30, 2**30))
    with pytest.raises(RuntimeError, match="memory"):
        F.embedding_bag(specnn.zeros(2**50, 0, dtype=specnn.int64), specnn.ones(2, 2))


@pytest.mark.parametrize("words", MISTAKES)
def test_a_value_of_the_wrong_type_is_named(words):
    with pytest.raises(TypeError) as refusal:
        MISTAKES[words]()
    assert words in str(refusal.value)


@pytest.mark.parametrize("pool", [F.avg_pool2d, F.max_pool2d])
@pytest.mark.parametrize("size", [np.int64(2), np.array([2, 2])])
def test_pooling_takes_numpy_sizes(pool, size):
    assert pool(IMAGE, size).shape == (1, 2, 2, 2)


def test_float16_gradients_of_the_layers_that_take_it():
    input = specnn.ones(1, 3, dtype=specnn.float16, requires_grad=True)
    F.pad(input, (1, 0), "reflect").sum().backward()
    assert input.grad.tolist() == [[1, 2, 1]]
    bias = specnn.ones(1, dtype=specnn.float16, requires_grad=True)
    F.linear(input, input, bias).sum().backward()
    assert bias.grad.tolist() == [1]

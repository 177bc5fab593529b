"""Arrays of more than 2**31 elements. Set SPECNN_TEST_LARGE=1 to run these: they take 9 GiB and some minutes.

Inputs are zeros that were never written, which take no memory, except for random numbers at their far end.
What comes out there must be what a small input of just that end gives.
"""

import os

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F

pytestmark = pytest.mark.skipif(not os.environ.get("SPECNN_TEST_LARGE"), reason="set SPECNN_TEST_LARGE=1")

SIDE = 46_400  # Its square is a little over 2**31.
IMAGE, VOLUMES, ROWS = (1, 1, SIDE, SIDE), (2**15 + 16, 16, 64, 64), (2**21 + 16, 1024)
END = 16


def random(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def last(array, axis, count):
    return array[(slice(None),) * axis + (slice(-count, None),)]


def ending_in(end, shape, axis):
    array = np.zeros(shape, np.float32)
    last(array, axis, end.shape[axis])[...] = end
    return array


def far_ends(function, array, axis, backward):
    """The last two slices of the output and of the input's gradient, and the parameters' gradients."""
    input = specnn.from_numpy(array).requires_grad_(backward)
    output = function(input)
    ends = [last(output.detach().numpy(), axis, 2).copy()]
    if backward:
        upstream = specnn.from_numpy(ending_in(random(ends[0].shape), output.shape, axis))
        output.data = upstream  # Frees the output, so that only one large array exists at a time.
        parameters = list(function.parameters()) if isinstance(function, nn.Module) else []
        of_input, *others = specnn.autograd.grad(output, [input, *parameters], upstream)
        ends += [last(of_input.numpy(), axis, 2).copy(), *[gradient.numpy() for gradient in others]]
    return ends


CASES = {
    "GELU": (nn.GELU, IMAGE, 2, True),
    "PReLU": (lambda: nn.PReLU(16), VOLUMES, 0, True),
    "BatchNorm2d": (lambda: nn.BatchNorm2d(16).eval(), VOLUMES, 0, True),
    "GroupNorm": (lambda: nn.GroupNorm(4, 16), VOLUMES, 0, True),
    "LayerNorm": (lambda: nn.LayerNorm(1024), ROWS, 0, True),
    "LocalResponseNorm": (lambda: nn.LocalResponseNorm(3), VOLUMES, 0, True),
    "Softmax": (lambda: nn.Softmax(1), ROWS, 0, False),
    "AvgPool2d": (lambda: nn.AvgPool2d(2), IMAGE, 2, True),
    "MaxPool2d of one image": (lambda: nn.MaxPool2d(4), IMAGE, 2, True),
    "MaxPool2d of a batch": (lambda: nn.MaxPool2d(4), VOLUMES, 0, True),
    "AdaptiveAvgPool2d": (lambda: nn.AdaptiveAvgPool2d(5), VOLUMES, 0, True),
    "ReflectionPad2d": (lambda: nn.ReflectionPad2d(1), IMAGE, 2, True),
    "Upsample": (lambda: nn.Upsample(scale_factor=0.5, mode="bilinear"), IMAGE, 2, True),
    "Unfold": (lambda: nn.Unfold(2, stride=2), VOLUMES, 0, True),
    "Conv2d of one image": (lambda: nn.Conv2d(1, 2, 4, stride=4), IMAGE, 2, True),
    "Conv2d of a batch": (lambda: nn.Conv2d(16, 16, 3, padding=1), VOLUMES, 0, True),
    "depthwise Conv2d": (lambda: nn.Conv2d(16, 16, 3, padding=1, groups=16), VOLUMES, 0, True),
    "Linear": (lambda: nn.Linear(1024, 8), ROWS, 0, True),
    "attention": (lambda: lambda x: F.scaled_dot_product_attention(x, x, x), (2**19 + 16, 16, 256), 0, False),
    "transposing": (lambda: lambda x: x.mT.contiguous(), VOLUMES, 0, False),
}


@pytest.mark.parametrize("name", CASES)
def test_the_far_end_is_that_of_a_small_input(name):
    build, shape, axis, backward = CASES[name]
    specnn.manual_seed(0)
    function, end = build(), random((*shape[:axis], END, *shape[axis + 1 :]))
    large = far_ends(function, ending_in(end, shape, axis), axis, backward)
    for ours, expected in zip(large, far_ends(function, end, axis, backward), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())


def test_pooling_indices():
    image = np.zeros(IMAGE, np.float32)
    image[0, 0, -1, -2] = 1
    _, indices = F.max_pool2d(image, 8, return_indices=True)
    assert indices[0, 0, -1, -1] == SIDE**2 - 2
    assert specnn.from_numpy(image).argmax() == SIDE**2 - 2


def test_statistics_of_one_channel():
    end = random((1, 1, END, SIDE))
    norm = nn.BatchNorm2d(1, eps=1e-12, momentum=1.0)
    output = last(norm(ending_in(end, IMAGE, 2)).detach().numpy(), 2, END)
    mean = end.sum(dtype=float) / SIDE**2
    variance = np.square(end, dtype=float).sum() / SIDE**2 - mean**2
    assert norm.running_var.item() == pytest.approx(variance, rel=1e-4)
    np.testing.assert_allclose(output, (end - mean) / variance**0.5, atol=1e-2)


def test_dropout_does_not_repeat_its_mask():
    input = np.zeros(2**31 + 2**16, np.float32)
    input[: 2**16] = input[2**31 :] = 1
    output = F.dropout(input, 0.5).numpy()
    near, far = output[: 2**16], output[2**31 :]
    assert far.mean() == pytest.approx(1, abs=0.03)
    assert (near == far).mean() == pytest.approx(0.5, abs=0.02)


def test_large_weights():
    end, input = random((END, 1024)), random((32, 1024))
    weight = ending_in(end, ROWS, 0)
    np.testing.assert_array_equal(F.embedding(np.array([len(weight) - 1]), weight), end[-1:])
    for rows in (input[:1], input):
        np.testing.assert_allclose(F.linear(rows, weight).numpy()[:, -END:], rows @ end.T, atol=1e-2)


def test_cross_entropy():
    end, targets = random((END, 1024)), np.arange(ROWS[0]) % 1024
    losses = F.cross_entropy(ending_in(end, ROWS, 0), targets, reduction="none").numpy()
    np.testing.assert_allclose(losses[-END:], F.cross_entropy(end, targets[-END:], reduction="none"), 1e-5)

"""With `backends.mkldnn` off, each output depends on its own window alone."""

import numpy as np
import pytest

import specnn
from specnn.backends import mkldnn
from specnn.nn import functional as F
from support.side_by_side import normal
from support.wired import Wired

WEIGHT = specnn.tensor(normal(64, 64, 3, 3))


def half_zero():
    image = specnn.tensor(normal(3, 64, 32, 32))
    image[..., 14:] = 0
    return image


def input_gradient():
    image = half_zero().requires_grad_()
    F.conv2d(image, WEIGHT, padding=1).backward(half_zero())
    return image.grad[..., 15:]


def weight_gradient():
    # Only the kernel's left column meets both a pixel and a gradient that are not zero.
    weight, upstream = WEIGHT.clone().requires_grad_(), specnn.tensor(normal(3, 64, 32, 32))
    upstream[..., :14] = 0
    F.conv2d(half_zero(), weight, padding=1).backward(upstream)
    return weight.grad[..., 1:]


def frozen(wiring):
    fast = specnn.freeze(Wired(wiring).eval(), half_zero(), WEIGHT)
    return lambda: fast(half_zero(), WEIGHT)[..., 15:]


@pytest.mark.parametrize(
    "make",
    [
        lambda: lambda: F.conv2d(half_zero(), WEIGHT, padding=1)[..., 15:],
        lambda: lambda: F.conv_transpose2d(half_zero(), WEIGHT, padding=1)[..., 15:],
        lambda: input_gradient,
        lambda: weight_gradient,
        lambda: frozen(lambda m, x, weight: F.conv2d(x, WEIGHT, padding=1)),
        lambda: frozen(lambda m, x, weight: F.conv2d(x, weight, padding=1)),
    ],
    ids=["forward", "transposed", "input gradient", "weight gradient", "frozen", "frozen, weights given"],
)
def test_windows_of_zeros_give_exact_zeros_only_while_it_is_off(make):
    zeros = make()
    assert zeros().any()
    with mkldnn.flags(enabled=False):
        assert not zeros().any()
    assert zeros().any()


@pytest.mark.parametrize("varies", [False, True])
def test_a_frozen_model_follows_a_switch_inside_forward(varies):
    def wiring(m, x, weight):
        with mkldnn.flags(enabled=False):
            return F.conv2d(x, weight if varies else WEIGHT, padding=1)

    assert not frozen(wiring)().any()


def test_the_switch_is_an_attribute(monkeypatch):
    assert mkldnn.is_available() and mkldnn.enabled is True
    monkeypatch.setattr(specnn.backends.mkldnn, "enabled", False)
    image = half_zero()
    image[0, 0, 5, 5] = 1e12
    assert np.abs(F.conv2d(image, WEIGHT, padding=1).numpy()[..., 7:]).max() < 1e3
    with mkldnn.flags(enabled=None):
        assert mkldnn.enabled is False
    with pytest.raises(RuntimeError, match="must be a bool, got str"):
        mkldnn.enabled = "no"

"""Numbers that a dtype cannot hold, and operands from NumPy and from torch."""

import numpy as np
import pytest
import torch

import specnn
from specnn import nn

PIXELS = specnn.tensor([1, 44, 200], dtype=specnn.uint8)


@pytest.mark.parametrize("scalar", [int, specnn.tensor])
def test_comparisons_see_the_number_itself(scalar):
    assert (scalar(300) == PIXELS).tolist() == [False] * 3
    assert (scalar(256) > PIXELS).tolist() == (scalar(-1) < PIXELS).tolist() == [True] * 3
    assert PIXELS.logical_and(scalar(256)).all()
    assert not specnn.isin(PIXELS, scalar(300)).any()
    assert specnn.searchsorted(PIXELS, scalar(256)).item() == 3


def test_a_bound_beyond_the_dtype_limits_nothing():
    assert PIXELS.clamp(-1, 256).tolist() == PIXELS.tolist()


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod", "maximum", "pow", "clamp_min"])
@pytest.mark.parametrize("scalar", [int, specnn.tensor])
def test_other_functions_refuse_a_number_that_would_wrap(name, scalar):
    with pytest.raises(RuntimeError, match="300 cannot be converted to uint8"):
        getattr(PIXELS, name)(scalar(300))


def test_an_array_on_the_left_is_written_in_place_or_gives_a_tensor():
    total = alias = np.ones(2, np.float32)
    total += specnn.tensor([1.0, 2])
    assert total is alias and alias.tolist() == [2, 3]
    weight = specnn.ones(2, requires_grad=True)
    (total * weight - np.float64(2) / weight).sum().backward()
    assert weight.grad.tolist() == [4, 5]
    assert (total > weight).tolist() == [True, True]
    assert (np.float64(2) * weight[0]).dtype is specnn.float32
    assert type(np.exp(weight.detach())) is np.ndarray
    with pytest.raises(RuntimeError, match="requires grad"):
        total += weight


@pytest.mark.parametrize(
    "use",
    [
        specnn.exp,
        specnn.tensor,
        nn.Linear(2, 2),
        nn.Parameter,
        lambda foreign: specnn.cat([foreign]),
        lambda foreign: specnn.ones(2) + foreign,
        lambda foreign: specnn.ones(2) == foreign,
        lambda foreign: specnn.ones(2)[foreign],
        lambda foreign: specnn.ones(2, requires_grad=True).backward([foreign]),
        lambda foreign: specnn.optim.SGD([foreign]),
        lambda foreign: nn.Linear(2, 2).register_buffer("extra", foreign),
        lambda foreign: nn.Linear(1, 2).load_state_dict({"bias": foreign}, strict=False),
    ],
)
def test_messages_say_that_a_tensor_is_torchs(use):
    with pytest.raises((TypeError, IndexError, RuntimeError), match=r"torch\.Tensor"):
        use(torch.ones(2))

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import specnn
from support.sequences import assert_same, assert_same_start, assert_twins_agree, normal, results, twins
from support.side_by_side import assert_same_refusal, assert_same_repr, floats

SIZES = st.sampled_from([1, 3, 17])
CUTOFFS = st.sampled_from([[1], [9], [2, 5], [3, 4, 8]])


@given(SIZES, SIZES, SIZES, st.booleans(), st.sampled_from([(), (0,), (4,), (2, 3)]), floats)
def test_bilinear(first, second, outputs, bias, batch, dtype):
    args = normal([(*batch, first), (*batch, second)], dtype)
    assert_twins_agree(lambda nn: nn.Bilinear(first, second, outputs, bias), args, dtype=dtype)


@given(CUTOFFS, st.booleans(), st.integers(0, 9) | st.lists(st.integers(0, 9), min_size=1, max_size=8))
def test_adaptive_softmax_loss(cutoffs, head_bias, target):
    args = [*normal([(*np.shape(target), 16)]), np.array(target)]
    assert_twins_agree(lambda nn: nn.AdaptiveLogSoftmaxWithLoss(16, 10, cutoffs, 2.0, head_bias), args)


@given(CUTOFFS)
def test_adaptive_softmax_over_all_classes(cutoffs):
    ours, theirs = twins(lambda nn: nn.AdaptiveLogSoftmaxWithLoss(16, 10, cutoffs, 2.0))
    x = 4 * normal([(30, 16)])[0]
    assert_same(results(specnn, ours.log_prob, [x]), results(torch, theirs.log_prob, [x]))
    assert ours.predict(x).tolist() == theirs.predict(torch.from_numpy(x)).tolist()


@pytest.mark.parametrize("text", ["nn.Bilinear(2, 3, 4)", "nn.AdaptiveLogSoftmaxWithLoss(16, 10, [2, 5])"])
def test_repr_and_initial_weights(text):
    assert_same_repr(text)
    assert_same_start(lambda nn: eval(text))


@pytest.mark.parametrize(
    "text",
    [
        "nn.Bilinear(2, 3, 4)(r(5, 2), r(1, 3))",
        "nn.Bilinear(2, 3, 4)(r(5, 2), r(5, 4))",
        "nn.Bilinear(2, 3, 4)(r(5, 2).double(), r(5, 3))",
        "F.bilinear(r(2), r(3), r(4, 2, 3), r(1))",
        *[
            f"nn.AdaptiveLogSoftmaxWithLoss(16, 10, {bad})"
            for bad in ([], [0], [5, 2], [2, 2], [2, 10], [2.5])
        ],
        "nn.AdaptiveLogSoftmaxWithLoss(16, 10, [2])(r(2, 16), tensor([0, 10]))",
        "nn.AdaptiveLogSoftmaxWithLoss(16, 10, [2])(r(2, 16), tensor([0]))",
        "nn.AdaptiveLogSoftmaxWithLoss(16, 10, [2])(r(2, 16), tensor(0))",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)

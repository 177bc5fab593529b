import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import specnn
import specnn.nn.functional as F
from support.side_by_side import (
    assert_close,
    assert_same,
    assert_same_refusal,
    assert_same_result,
    floats,
    normal,
    widths,
)


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax", "Softmin"])
@given(st.lists(widths, min_size=1, max_size=3), st.integers(0, 2), floats, st.integers(0, 2))
def test_any_axis(name, shape, dim, dtype, nans):
    x = 5 * normal(*shape, dtype=dtype, nans=nans)
    assert_same(lambda lib, x: getattr(lib.nn, name)(dim % len(shape))(x), x)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize(
    ("shape", "dim"), [((3, 5001), 1), ((3000, 3), -1), ((2, 9, 777), 1), ((3, 40, 2), 1)]
)
def test_methods_past_one_tile(name, shape, dim):
    assert_same(lambda lib, x: getattr(x, name)(dim), normal(*shape) + 1000)


@pytest.mark.parametrize(
    "text",
    [
        "lib.softmax(tensor([[-inf, -inf], [0, -inf], [inf, 1], [3e38, -3e38]]), 1)",
        "lib.log_softmax(tensor([[-inf, 0, inf, 0], [-inf, -inf, 1, -200]]), 0)",
        "F.softmax(r(), -1)",
        "F.softmax(r(0, 3), 1)",
        "F.log_softmax(r(2, 0), 1)",
        "F.softmax(ints(2, 3), 1, dtype=lib.float64)",
        "F.softmax(ints(2, 4).half(), 1)",
        "nn.Softmax2d()(r(3, 4, 5))",
        "nn.Softmax2d()(r(2, 3, 4, 5))",
        "F.normalize(r(2, 3), dim=None)",
        "F.normalize(r(2, 3), out=r(2, 3))",
    ],
)
def test_edges(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.softmax(ints(2, 3), 1)",
        "F.softmax(r(2, 3), 2)",
        "F.log_softmax(r(0, 3), -3)",
        "F.softmax(r(2, 3), 1.0)",
        "nn.Softmax2d()(r(2, 3))",
        "F.normalize(ints(2, 3))",
        "F.normalize(r(3))",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


@pytest.mark.parametrize(("shape", "dim"), [((4,), 0), ((2, 3), 1), ((2, 3, 4), 0), ((2, 3, 4, 5), 1)])
def test_implied_axis_warns_at_the_caller(shape, dim):
    with pytest.warns(UserWarning, match=f"dim={dim}") as caught:
        result = F.softmax(normal(*shape))
    assert caught[0].filename == __file__
    assert_close(result.numpy(), F.softmax(normal(*shape), dim).numpy())


@given(st.sampled_from([1, 2, 3.5, np.inf]), st.sampled_from([0, -1, (0, 1)]), floats)
def test_normalize(p, dim, dtype):
    x = normal(4, 9, dtype=dtype)
    x[1] = 0
    assert_same(lambda lib, x: lib.nn.functional.normalize(x, p, dim, 1e-3), x)


def test_hard_gumbel_samples_follow_the_probabilities_and_keep_the_soft_gradient():
    chances, gradients = np.float32([0.1, 0.3, 0.6]), []
    for hard in (False, True):
        specnn.manual_seed(0)
        logits = specnn.from_numpy(np.tile(np.log(chances), (20000, 1))).requires_grad_()
        sample = F.gumbel_softmax(logits, tau=0.5, hard=hard)
        sample.backward(specnn.from_numpy(normal(20000, 3)))
        gradients.append(logits.grad.numpy())
    values = sample.detach().numpy()
    assert_close(values, np.eye(3, dtype=np.float32)[values.argmax(1)])
    np.testing.assert_allclose(values.mean(0), chances, atol=0.012)
    assert_close(*gradients)

"""What ordinary models do between their products stays in compiled code."""

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.frozen import assert_matches, ready
from support.side_by_side import normal
from support.wired import Wired

EDGES = np.array(
    [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 2, 3, 8, -7, 1e9, -3e20, np.inf, -np.inf, np.nan]
)
EDGES = EDGES.astype(np.float32)


def frozen_natively(model, *arrays):
    fast = specnn.freeze(model, *map(np.ones_like, arrays))
    assert "Python" not in str(fast)
    return fast


def assert_native(wiring, *arrays, **parts):
    """A second call must not see what the first left behind."""
    model = ready(Wired(wiring, **parts))
    fast = frozen_natively(model, *arrays)
    for given in (arrays, [np.flip(array).copy() for array in arrays]):
        assert_matches(fast, model, *given)


def assert_exact(wiring, *arrays):
    model = Wired(wiring).eval()
    results = frozen_natively(model, *arrays)(*arrays), model(*map(specnn.tensor, arrays))
    for got, wanted in zip(*results, strict=True):
        np.testing.assert_array_equal(got.numpy(), wanted.numpy(), strict=True)


@pytest.mark.parametrize(
    "wiring",
    [
        lambda m, x: (m.groups(x), F.instance_norm(x), F.local_response_norm(x, 3), F.glu(x, 1)),
        lambda m, x: (
            F.layer_norm(x, [10], x[0, 0, 0]),
            x.softmax(1),
            x.log_softmax(-1),
            x[..., :2].flatten(0, 2).softmax(0),
        ),
        lambda m, x: (
            F.max_pool2d(x, 2),
            *F.max_pool2d(x, 2, dilation=2, return_indices=True),
            F.avg_pool2d(x, 3),
        ),
        lambda m, x: (F.adaptive_avg_pool2d(x, 4), F.adaptive_max_pool2d(x, 4), F.adaptive_max_pool2d(x, 1)),
        lambda m, x: tuple(
            F.interpolate(x, (9, 7), mode=mode) for mode in ("nearest", "bilinear", "bicubic")
        ),
        lambda m, x: (F.pad(x, (1, 2, -1, 3), value=2), F.pad(x, (1, 2, 3, 0), "reflect")),
        lambda m, x: (F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2)),
        lambda m, x: (
            F.fold(F.unfold(x, 3), (6, 10), 3),
            F.fold(F.unfold(x, 2, stride=2), (6, 10), 2, stride=2),
        ),
        lambda m, x: (
            x.roll((1, -13), (2, 3)),
            x.roll((1, 2), (3, -1)),
            x.roll(7),
            x.flip(0, 3),
            x.mT.tril(1),
        ),
        lambda m, x: (F.linear(x, x[0, 0], x[1, 1, 1, :6]), x @ x[0, 0, 0], x[..., ::2] @ x[..., :5, ::2]),
        lambda m, x: (x.var(1), x.std((2, 3), correction=0), x.norm(dim=-1), x.norm(1, 1), x.logsumexp(2)),
        lambda m, x: (
            x.cumsum(1),
            x.cumsum(-1),
            *x.max(2),
            *x.topk(3, 2),
            x.mT.argmin(),
            x.argmax(0, keepdim=True),
        ),
    ],
)
def test_images(wiring):
    assert_native(wiring, normal(2, 4, 6, 10), groups=nn.GroupNorm(2, 4))


@pytest.mark.parametrize(("length", "size"), [(5, 8), (1, 8), (3, 400)])
def test_recurrent_layers(length, size):
    def wiring(m, x):
        output, (hidden, cell) = m.lstm(x)
        return *m.gru(output, hidden[:1]), cell

    layers = {
        "lstm": nn.LSTM(6, size, bidirectional=True, batch_first=True),
        "gru": nn.GRU(2 * size, size, bias=False, batch_first=True),
    }
    assert_native(wiring, normal(3, length, 6), **layers)


def test_a_result_may_overwrite_the_input():
    def wiring(m, x):
        y = x * 2
        specnn.softmax(y, 1, out=y)
        return y

    assert_native(wiring, normal(3, 5))


def test_positions_and_masks():
    def wiring(m, ids):
        mask = ids != 1
        positions = mask.int().cumsum(1).type_as(ids) * mask
        found = mask.any(1), mask.all((0, 2)), (ids > 9).any(), mask ^ (ids > 2), mask.triu()
        return m.table(positions.int()), mask.sum(1), ids.amax((0, 2)), ids.amin(), ids.argmax(1), *found

    assert_native(wiring, np.arange(24).reshape(2, 3, 4) % 5, table=nn.Embedding(4, 3))


def test_the_first_nan_or_else_the_first_of_equals_is_the_extreme():
    x = np.array(
        [[1, 3, 3, 0, 0], [1, np.nan, 5, np.nan, 0], [np.nan, 1, 2, 0, 0], [-np.inf] * 5], np.float32
    )
    assert_exact(lambda m, x: (x.argmax(1), x.argmin(1), x[3:].logsumexp(1)), x)
    assert_exact(
        lambda m, x: (x.topk(3)[0], x.topk(2, 0, largest=False)[0], *x.topk(5), *x.topk(5, largest=False)), x
    )


def test_rounding_is_exact():
    def wiring(m, x, y):
        whole = x.ceil(), x.trunc(), x.round(), x.long(), x.clamp(-300, 300).nan_to_num().to(specnn.uint8)
        return *whole, x.isnan(), x.isinf(), x.isfinite(), x // y, x % y, x.fmod(y)

    assert_exact(wiring, EDGES[:, None], EDGES)


def test_integers_are_exact():
    def wiring(m, x, y):
        return x // -3, x % 3, x.div(4, rounding_mode="trunc"), x.clamp(-2, 5), x.sign(), y**5, x & y | 8

    assert_exact(wiring, np.array([0, 1, -1, 7, -7, 2**62 + 1, -(2**63)])[:, None], np.arange(-3, 4))


@pytest.mark.parametrize(
    "names", ["acos acosh asin asinh atan atanh cosh sinh tan exp2 log2 log10", "pow atan2 hypot copysign"]
)
def test_functions_without_a_vector_form(names):
    operands = [EDGES[:, None], EDGES][: 1 + ("pow" in names)]
    model = Wired(lambda m, *xs: tuple(getattr(specnn, name)(*xs) for name in names.split())).eval()
    results = frozen_natively(model, *operands)(*operands), model(*map(specnn.tensor, operands))
    for name, got, wanted in zip(names.split(), *results, strict=True):
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), rtol=1e-6, err_msg=name)

import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from support.layers import assert_refused_like_torch, run
from support.sequences import normal, results

# Each layer, an input's shape, and how many leading axes the mask varies along.
MASKS = [
    ("Dropout", (7, 9, 70), 3),
    ("Dropout1d", (60, 3), 1),
    ("Dropout1d", (8, 30, 3), 2),
    ("Dropout2d", (8, 30, 5, 4), 2),
    ("Dropout2d", (8, 30, 1, 1), 2),
    ("Dropout3d", (60, 2, 2, 2), 1),
    ("Dropout3d", (8, 30, 2, 3, 3), 2),
    ("AlphaDropout", (8, 30, 3), 3),
    ("FeatureAlphaDropout", (8, 30, 3), 2),
]


def kept(p, count, seed=0, dtype=np.float32):
    specnn.manual_seed(seed)
    return run(nn.Dropout(p), np.ones(count, dtype)) != 0


def assert_varies_along(values, axes):
    assert [np.ptp(values, axis).any() for axis in range(values.ndim)] == [
        axis < axes for axis in range(values.ndim)
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("layer", "shape", "axes"), MASKS)
def test_outcomes_are_torchs_and_backward_draws_the_same_mask(layer, shape, axes, dtype):
    specnn.manual_seed(0), torch.manual_seed(0)
    x = np.full(shape, 3, dtype)
    (output, grad), (want, _) = (results(lib, getattr(lib.nn, layer)(0.4), [x]) for lib in (specnn, torch))
    np.testing.assert_allclose(np.unique(output), np.unique(want), rtol=1e-6, strict=True)
    assert_varies_along(output, axes)
    slope = (output - output.min() * ("Alpha" in layer)) / (3 + 1.7580993408473766 * ("Alpha" in layer))
    np.testing.assert_allclose(grad, slope * normal([shape], dtype)[0], rtol=1e-5)


@pytest.mark.parametrize("p", [0.001, 0.3, 0.5, 0.99])
def test_the_share_dropped_is_p(p):
    count = 2**20
    assert abs(kept(p, count).mean() - (1 - p)) < 4.5 * np.sqrt(p * (1 - p) / count)


def test_draws_are_uncorrelated_at_every_lag_and_between_seeds():
    count = 2**18
    first, second = (np.fft.rfft(kept(0.5, count, seed) * 2.0 - 1) for seed in (0, 1))
    for product, skipped in ((first * first.conj(), 1), (first * second.conj(), 0)):
        assert np.abs(np.fft.irfft(product)[skipped:]).max() < 6 * np.sqrt(count)


def test_the_mask_depends_on_the_seed_and_not_on_the_lanes():
    np.testing.assert_array_equal(kept(0.5, 9001), kept(0.5, 9001, dtype=np.float64))
    layer, x = nn.Dropout(), np.ones(99, np.float32)
    assert (run(layer, x) != run(layer, x)).any()


@pytest.mark.parametrize(("layer", "shape", "_"), MASKS)
def test_the_ends_of_the_range_of_p_and_eval_mode(layer, shape, _):
    (x,), kind = normal([shape], np.float32), getattr(nn, layer)
    tensor = specnn.from_numpy(x)
    assert kind(0.0)(tensor) is tensor
    assert kind(0.5).eval()(tensor) is tensor
    output, grad = results(specnn, kind(1.0), [x])
    assert not output.any() and not grad.any() and x.all()


@pytest.mark.parametrize("layer", [nn.Dropout, nn.Dropout1d])
def test_in_place_overwrites_the_input_and_keeps_the_gradient(layer):
    leaf = specnn.ones(4, 20, 3, requires_grad=True)
    hidden = leaf * 1
    assert layer(0.5, inplace=True)(hidden) is hidden
    hidden.sum().backward()
    assert set(np.unique(leaf.grad.numpy())) == {0, 2}
    np.testing.assert_array_equal(hidden.detach().numpy(), leaf.grad.numpy())


@pytest.mark.parametrize("layer", [nn.Dropout, nn.Dropout1d])
def test_dropping_does_not_hide_nan(layer):
    assert np.isnan(run(layer(0.9), np.full((9, 3), np.nan, np.float32))).all()


def test_dropout2d_reads_three_axes_as_batch_channel_and_length():
    with pytest.warns(UserWarning, match="got 3D"):
        assert_varies_along(run(nn.Dropout2d(), np.ones((9, 20, 4), np.float32)), 2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "call",
    [
        "Dropout(1.5)",
        "Dropout2d(-0.1)",
        "F.dropout(ones(2), 2.0, False)",
        "Dropout(float('nan')).eval()(ones(2))",
        "Dropout()(ones(2, dtype='int64'))",
        "Dropout1d()(ones(2))",
        "Dropout2d()(ones(2))",
        "FeatureAlphaDropout()(ones(2))",
    ],
)
def test_bad_calls_are_refused_as_in_torch(call):
    assert_refused_like_torch(call)

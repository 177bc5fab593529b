import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import specnn
from specnn import nn
from specnn_runtime._operators.batch_norm import batch_norm_inference, batch_norm_training
from support.layers import FLOATS, assert_agrees_with_torch, assert_refused_like_torch, build, run
from support.sequences import assert_same, normal

# Both sides of a vector, of the switch from columns to runs, and of a chunk of partial sums.
SPATIAL = [(), (1,), (3,), (31,), (33,), (4100,), (2, 2), (7, 7), (5, 13), (2, 3, 2), (4, 4, 4)]


@given(
    st.sampled_from([4, 5, 37]),
    st.sampled_from([1, 3, 17]),
    st.sampled_from(SPATIAL),
    st.fixed_dictionaries(
        {
            "eps": st.sampled_from([1e-5, 0.5]),
            "momentum": st.sampled_from([0.1, 2.0, None]),
            "affine": st.booleans(),
            "track_running_stats": st.booleans(),
            "bias": st.booleans(),
        }
    ),
    FLOATS,
    st.booleans(),
)
def test_agrees_with_torch(batch, channels, spatial, options, dtype, training):
    layer = f"BatchNorm{max(1, len(spatial))}d({channels}, **{options})"
    assert_agrees_with_torch(layer, (batch, channels, *spatial), dtype, training)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    "shape", [(9, 600), (1100, 5), (130, 1030), (70, 100, 9), (1, 5, 40), (0, 3, 2), (2, 3, 0), (150, 2, 49)]
)
def test_many_tiles_single_samples_and_empty_input(shape, training):
    assert_agrees_with_torch(f"BatchNorm1d({shape[1]})", shape, np.float32, training)


@pytest.mark.parametrize("shape", [(64, 3), (200, 2, 3), (4, 3, 50), (2, 1, 9000)])
def test_a_large_mean_does_not_swamp_a_small_spread(shape):
    x = 30000 + normal([shape], np.float32)[0]
    exact, axes = x.astype(np.float64), (0, *range(2, len(shape)))
    norm = nn.BatchNorm1d(shape[1], momentum=1.0)
    want = (exact - exact.mean(axes, keepdims=True)) / np.sqrt(exact.var(axes, keepdims=True) + 1e-5)
    np.testing.assert_allclose(run(norm, x), want, atol=1e-5)
    np.testing.assert_allclose(norm.running_var.numpy(), exact.var(axes, ddof=1), rtol=1e-5)


def test_a_refused_batch_leaves_the_statistics_alone_and_passes_in_eval_mode():
    norm, lone = nn.BatchNorm1d(2, eps=3.0), np.array([[4, -6]], np.float32)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        norm(lone)
    assert run(norm.eval(), lone).tolist() == [[2, -3]]


def test_the_cumulative_average_goes_on_after_a_reload():
    batches = [np.full((2, 1), value, np.float32) for value in (3, 6, 12)]
    saved, loaded = nn.BatchNorm1d(1, momentum=None), nn.BatchNorm1d(1, momentum=None)
    saved(batches[0]), saved(batches[1])
    loaded.load_state_dict(saved.state_dict())
    loaded(batches[2])
    assert (loaded.running_mean.item(), loaded.num_batches_tracked.item()) == (7, 3)
    assert saved.running_mean.item() == 4.5


def test_tracking_switched_off_later_freezes_the_statistics():
    (x,), seen = normal([(4, 2, 3)], np.float32), []
    for lib in (specnn, torch):
        norm = build(lib, "BatchNorm1d(2)")
        norm.track_running_stats = False
        outputs = [norm.train(mode)(lib.from_numpy(x)) for mode in (True, False)]
        seen.append([t.detach().numpy() for t in (*outputs, *norm.buffers())])
    assert_same(*seen)


def test_resetting_the_statistics_keeps_the_parameters():
    norm = build(specnn, "BatchNorm1d(1)")
    weight = norm.weight.item()
    norm(normal([(3, 1)], np.float32)[0])
    norm.reset_running_stats()
    assert [t.item() for t in norm.state_dict().values()][2:] == [0, 1, 0]
    assert norm.weight.item() == weight != 1


@pytest.mark.parametrize("shape", [(6, 3), (2, 3, 40)])
@pytest.mark.parametrize("op", [batch_norm_inference, batch_norm_training])
def test_the_operators_may_write_over_their_input(op, shape):
    (x,), settings = normal([shape], np.float32), dict.fromkeys({"eps", "momentum"} & set(op.settings), 0.1)

    def normalised(out):
        result = op.forward(x, *np.full((4, 3), 2, np.float32), out=out, **settings)
        return result[0] if op.extras else result

    want = normalised(None)
    assert normalised(x) is x
    np.testing.assert_array_equal(x, want)


@pytest.mark.parametrize(
    "call",
    [
        "BatchNorm1d(-1)",
        "BatchNorm1d(2)(ones(2, 2, 2, 2))",
        "BatchNorm2d(2)(ones(2, 2, 2))",
        "BatchNorm2d(2)(ones(2, 3, 1, 1))",
        "BatchNorm2d(2)(ones(2, 2, 1, 1, dtype='float64'))",
        "BatchNorm1d(2, eps=0)(ones(2, 2))",
        "BatchNorm1d(2, eps=-0.1).eval()(ones(2, 2))",
        "F.batch_norm(ones(3), None, None, training=True)",
        "F.batch_norm(ones(3, 2), None, None)",
        "F.batch_norm(ones(3, 2), ones(2), None, training=True)",
        "F.batch_norm(ones(3, 2), ones(2), ones(0), training=True)",
        "F.batch_norm(ones(3, 2), ones(2), ones(2), ones(1))",
        "F.batch_norm(ones(3, 2), ones(2), ones(2), None, ones(3))",
        "F.batch_norm(ones(3, 2, dtype='int64'), None, None, training=True)",
        "F.batch_norm(ones(3, 2), ones(2), ones(2), training=True, momentum=None)",
    ],
)
def test_bad_calls_are_refused_as_in_torch(call):
    assert_refused_like_torch(call)

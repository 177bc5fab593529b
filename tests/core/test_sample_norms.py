"""The normalisations whose statistics stay within one sample."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import specnn
from specnn import nn
from support.layers import FLOATS, Names, assert_agrees_with_torch, assert_refused_like_torch, run, step
from support.sequences import assert_same, normal

LAST_AXES = st.sampled_from([(5,), (31,), (32,), (33,), (3, 7), (2, 2, 17), (4200,)])
LEADING_AXES = st.sampled_from([(), (0,), (1,), (3, 5), (70,)])
SPATIAL = st.sampled_from([(5,), (33,), (7, 7), (3, 2, 3)])


@given(LEADING_AXES, LAST_AXES, st.sampled_from([1e-5, 0.5]), st.booleans(), st.booleans(), FLOATS)
def test_layer_norm_agrees_with_torch(leading, last, eps, affine, bias, dtype):
    assert_agrees_with_torch(f"LayerNorm({last}, {eps}, {affine}, {bias})", leading + last, dtype)


@given(LEADING_AXES, LAST_AXES, st.sampled_from([None, 0.5]), st.booleans(), FLOATS)
def test_rms_norm_agrees_with_torch(leading, last, eps, affine, dtype):
    assert_agrees_with_torch(f"RMSNorm({last}, {eps}, {affine})", leading + last, dtype)


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 4), SPATIAL, st.booleans(), st.booleans(), FLOATS)
def test_group_norm_agrees_with_torch(batch, groups, size, spatial, affine, bias, dtype):
    layer = f"GroupNorm({groups}, {groups * size}, affine={affine}, bias={bias})"
    assert_agrees_with_torch(layer, (batch, groups * size, *spatial), dtype)


@given(
    st.sampled_from([(), (1,), (3,)]),
    SPATIAL,
    st.sampled_from([0.3, None]),
    st.tuples(st.booleans(), st.booleans()),
    FLOATS,
    st.booleans(),
)
def test_instance_norm_agrees_with_torch(batch, spatial, momentum, switches, dtype, training):
    layer = f"InstanceNorm{len(spatial)}d(3, 0.01, {momentum}, *{switches})"
    assert_agrees_with_torch(layer, (*batch, 3, *spatial), dtype, training)


@given(
    st.sampled_from([(1, 1, 1), (2, 3, 65), (1, 9, 600), (2, 20, 3, 5), (1, 4, 2, 2, 2, 2)]),
    st.sampled_from([1, 2, 4, 5, 50]),
    st.sampled_from([0.0, 1e-4, 2.0]),
    st.sampled_from([0.75, 0.85, -0.5, 0.0, 2.0]),
    st.sampled_from([1.0, 0.3]),
    FLOATS,
)
def test_local_response_norm_agrees_with_torch(shape, size, alpha, beta, k, dtype):
    assert_agrees_with_torch(f"LocalResponseNorm({size}, {alpha}, {beta}, {k})", shape, dtype)


@pytest.mark.parametrize("settings", ["1.0, 0.75, 1.0", "1.0, 0.6, 1.0", "1.0, 0.75, 0.0", "-1.0, 3.0, 0.5"])
def test_local_response_norm_at_every_magnitude(settings):
    x = np.array([0, np.inf, np.nan, 1e30, *np.geomspace(1e-15, 1e5, 400)], np.float32).reshape(1, 1, -1)
    ours, theirs = (eval(f"LocalResponseNorm(1, {settings})", {}, Names(lib)) for lib in (specnn, torch))
    np.testing.assert_allclose(run(ours, x), theirs(torch.from_numpy(x)), rtol=1e-5)


def test_an_even_window_has_more_channels_below_and_a_wide_one_is_clipped():
    x = np.array([1, 2, 3], np.float32).reshape(1, 3, 1)
    for size, squares in [(2, [1, 5, 13]), (4, [5, 14, 14]), (1000, [14, 14, 14])]:
        got = run(nn.LocalResponseNorm(size, alpha=size, beta=1, k=2), x)
        np.testing.assert_allclose(got.ravel(), x.ravel() / np.add(squares, 2), rtol=1e-6)


@pytest.mark.parametrize("layer", ["LayerNorm(50)", "InstanceNorm1d(2)", "GroupNorm(2, 2)"])
def test_an_offset_changes_neither_output_nor_gradient(layer):
    x = np.round(normal([(3, 2, 50)], np.float32)[0] * 16) / 16
    assert_same(*(step(specnn, eval(layer, {}, Names(specnn)), x + offset) for offset in (50000, 0)))


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("kind", ["BatchNorm", "InstanceNorm"])
def test_lazy_modules_take_their_size_from_the_first_input(kind, dims):
    (x,), seen = normal([(2, 3, *[4] * dims)], np.float32), []
    for lib in (specnn, torch):
        module = getattr(lib.nn, f"Lazy{kind}{dims}d")(eps=0.25)
        seen.append((step(lib, module, x), repr(module)))
    assert_same(seen[0][0], seen[1][0])
    assert seen[0][1] == seen[1][1]


def test_instance_norm_without_parameters_only_warns_of_other_channels():
    with pytest.warns(UserWarning, match="num_features=2"):
        assert nn.InstanceNorm1d(2)(np.ones((1, 3, 4), np.float32)).shape == (1, 3, 4)


@pytest.mark.parametrize(
    "call",
    [
        "F.layer_norm(ones(3, 2), [])",
        "F.layer_norm(ones(3, 2), [3])",
        "F.layer_norm(ones(3, 2), [2], ones(1, 2))",
        "F.layer_norm(ones(3, 2), [2], None, ones(3))",
        "F.layer_norm(ones(3, 2), [2], ones(2, dtype='float64'))",
        "F.layer_norm(ones(3, 2, dtype='int64'), [2])",
        "F.rms_norm(ones(3, 2), [1, 3, 2])",
        "F.rms_norm(ones(3, 2), [2], ones(3))",
        "GroupNorm(3, 4)",
        "GroupNorm(0, 4)",
        "F.group_norm(ones(4), 2)",
        "F.group_norm(ones(3, 4), 3)",
        "F.group_norm(ones(3, 4), -2)",
        "F.group_norm(ones(1, 4), 4)",
        "F.group_norm(ones(2, 4), 2, ones(2))",
        "InstanceNorm2d(2)(ones(2, 2))",
        "InstanceNorm1d(2, affine=True)(ones(3, 4))",
        "F.instance_norm(ones(3, 2, 1))",
        "F.instance_norm(ones(3, 2, 2), use_input_stats=False)",
        "F.instance_norm(ones(3, 2, 2), ones(3), ones(3))",
        "LocalResponseNorm(2)(ones(2, 3))",
        "LocalResponseNorm(0)(ones(1, 2, 2))",
        "F.local_response_norm(ones(1, 2, 2), 2.0)",
        "F.local_response_norm(ones(1, 2, 2, dtype='int32'), 2)",
    ],
)
def test_bad_calls_are_refused_as_in_torch(call):
    assert_refused_like_torch(call)

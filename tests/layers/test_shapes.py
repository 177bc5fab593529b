import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specnn import nn
from support.side_by_side import (
    assert_same,
    assert_same_refusal,
    assert_same_repr,
    assert_same_result,
    floats,
    normal,
    widths,
)

batches = st.sampled_from([(), (2,), (1, 3)])


@given(batches, st.integers(1, 3), st.integers(1, 4), widths, floats)
def test_pixel_shuffle_and_its_inverse(batch, factor, height, width, dtype):
    deep = normal(*batch, 2 * factor**2, height, width, dtype=dtype, nans=1)
    wide = normal(*batch, 2, height * factor, width * factor, dtype=dtype)
    assert_same(lambda lib, x: lib.nn.PixelShuffle(factor)(x), deep)
    assert_same(lambda lib, x: lib.nn.PixelUnshuffle(factor)(x), wide)


@given(batches, st.integers(1, 4), st.integers(1, 3), widths, floats)
def test_channel_shuffle(spatial, groups, members, width, dtype):
    x = normal(2, groups * members, *spatial, width, dtype=dtype)
    assert_same(lambda lib, x: lib.nn.ChannelShuffle(groups)(x), x)


@given(st.integers(-5, 4), st.integers(-5, 4))
def test_flatten(start, end):
    assert_same(lambda lib, x: lib.nn.Flatten(start, end)(x), normal(2, 3, 4, 5), may_refuse=True)


def test_flatten_and_unflatten_are_views():
    x = normal(2, 3, 4)
    assert np.shares_memory(nn.Unflatten(1, (4, -1))(nn.Flatten()(x)).numpy(), x)


@pytest.mark.parametrize(
    "text",
    [
        "F.pixel_shuffle(r(0, 2, 2), 2)",
        "F.pixel_shuffle(r(4, 0, 2), 2)",
        "F.channel_shuffle(r(2, 0, 1), 2)",
        "nn.Flatten()(r(0, 2, 3))",
        "nn.Unflatten(-1, [2, -1])(r(2, 6))",
    ],
)
def test_edges(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.pixel_shuffle(r(4, 2), 2)",
        "F.pixel_shuffle(r(3, 2, 2), 2)",
        "F.pixel_shuffle(r(4, 2, 2), 0)",
        "F.pixel_shuffle(r(4, 2, 2), 2.0)",
        "F.pixel_shuffle(r(0, 2, 2), 2**31)",
        "F.pixel_unshuffle(r(1, 2, 3), 2)",
        "F.channel_shuffle(r(2, 4), 2)",
        "F.channel_shuffle(r(2, 4, 1), 3)",
        "nn.Unflatten(1, 6)",
        "nn.Unflatten(1, (2.0, 3))",
        "nn.Unflatten(1, (2, 2))(r(2, 6))",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


@pytest.mark.parametrize("text", ["nn.Flatten()", "nn.Unflatten(1, (2, 3))", "nn.PixelShuffle(2)"])
def test_repr(text):
    assert_same_repr(text)

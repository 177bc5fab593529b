"""Average pooling, fold and unfold."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from specnn import nn
from support.layers import FLOATS, Names, assert_agrees_with_torch, assert_refused_like_torch, run


@st.composite
def poolings(draw):
    dims = draw(st.integers(1, 3))
    kernel = [draw(st.integers(1, 5)) for _ in range(dims)]
    options = {
        "stride": [draw(st.integers(1, 4)) for _ in range(dims)],
        "padding": [draw(st.integers(0, size // 2)) for size in kernel],
        "ceil_mode": draw(st.booleans()),
        "count_include_pad": draw(st.booleans()),
    }
    if dims > 1:
        options["divisor_override"] = draw(st.sampled_from([None, None, -3]))
    sizes = [size + draw(st.integers(0, 5)) for size in kernel]
    sizes[-1] += draw(st.sampled_from([0, 28, 62, 130]))
    # A few planes go row by row, and many are transposed.
    planes = draw(st.sampled_from([(1,), (1, 1), (2, 9)]))
    return f"AvgPool{dims}d({kernel}, **{options})", (*planes, *sizes)


@settings(max_examples=250)
@given(poolings(), FLOATS)
def test_average_pooling_agrees_with_torch(pooling, dtype):
    assert_agrees_with_torch(*pooling, dtype)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ("AvgPool2d(3, 1, 1)", (2, 9, 40, 45)),
        ("AvgPool2d(3, 2, 1)", (2, 9, 41, 70)),
        ("AvgPool2d(7)", (3, 11, 7, 7)),
        ("AvgPool2d(3, 2, ceil_mode=True)", (1, 2, 2)),
        ("AvgPool2d([2])", (0, 1, 4, 4)),
        ("AvgPool1d(100, 1, 50)", (1, 300)),
        ("AvgPool1d(20, 9, 3, True)", (3, 5000)),
    ],
)
def test_many_tiles_and_long_windows(layer, shape):
    assert_agrees_with_torch(layer, shape, np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ("AvgPool2d(2)", (3, 5, 6, 70)),
        ("AvgPool2d(2, ceil_mode=True, divisor_override=3)", (5, 2, 8)),
        ("AvgPool3d((1, 2, 2))", (2, 3, 4, 34)),
        ("AvgPool2d(3, 1, 1, count_include_pad=False)", (2, 3, 7, 7)),
        ("AvgPool2d((5, 65), 1, (2, 32), count_include_pad=False)", (2, 3, 128)),
        ("AvgPool2d((9, 3), 1, (4, 1), divisor_override=2)", (3, 40, 1)),
        ("AvgPool3d((1, 3, 5), 1, (0, 1, 2))", (2, 3, 5, 13)),
        ("AvgPool1d(7, 1, 3, True, False)", (4, 100)),
        ("AvgPool3d((2, 5, 7))", (3, 2, 5, 7)),
        ("AvgPool2d((2, 5))", (2, 5, 23)),
        ("AvgPool2d(20, padding=3, ceil_mode=True)", (2, 30, 70)),
    ],
)
def test_windows_that_have_kernels_of_their_own(layer, shape, dtype):
    assert_agrees_with_torch(layer, shape, dtype)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [("Unfold((4, 8), stride=(4, 8))", (2, 3, 100, 120)), ("Fold((60, 400), 20, stride=20)", (1200, 60))],
)
def test_large_images_in_exact_patches(layer, shape):
    assert_agrees_with_torch(layer, shape, np.float32)


def test_settings_that_only_equal_remembered_ones_are_still_checked():
    x = specnn.ones(1, 4, 4)
    assert nn.functional.avg_pool2d(x, (2, 2)).shape == (1, 2, 2)
    with pytest.raises(TypeError, match="must be an int"):
        nn.functional.avg_pool2d(x, (2.0, 2))


def test_an_enormous_window_costs_only_what_it_covers():
    pool = nn.AvgPool2d(2**31 - 1, padding=2**30 - 1, count_include_pad=False)
    assert run(pool, np.arange(4, dtype=np.float32).reshape(1, 2, 2)).tolist() == [[[1.5]]]


def test_the_overhang_of_ceil_mode_is_never_in_the_divisor():
    x = np.full((1, 4), 6, np.float32)
    assert run(nn.AvgPool1d(3, ceil_mode=True), x).tolist() == [[6, 6]]
    assert run(nn.AvgPool1d(3, 2, 1, ceil_mode=True), x).tolist() == [[4, 6, 3]]


def test_a_given_divisor_wins_over_every_count():
    x = np.ones((1, 2, 2), np.float32)
    assert run(nn.AvgPool2d(2, divisor_override=8), x).tolist() == [[[0.5]]]
    assert run(nn.AvgPool2d(2, 2, 1, count_include_pad=False, divisor_override=8), x)[0, 0, 0] == 0.125


@pytest.mark.parametrize(
    ("layer", "dtype"),
    [
        ("AvgPool2d(3, 2, 1, True, False)", np.int64),
        ("AvgPool2d(3, 2, divisor_override=-4)", np.int64),
        ("AvgPool2d(3, 1, 1)", np.int64),
        ("AvgPool2d(2)", np.int64),
        ("Unfold(2)", np.bool_),
    ],
)
def test_integers_round_towards_zero_and_masks_stay_masks(layer, dtype):
    x = np.random.default_rng(0).integers(-9, 9, (1, 6, 8)).astype(dtype)
    ours, theirs = (eval(layer, {}, Names(lib))(lib.from_numpy(x)).numpy() for lib in (specnn, torch))
    np.testing.assert_array_equal(ours, theirs, strict=True)


@st.composite
def blockings(draw):
    """Return the settings, the image's size, and the numbers of taps and of blocks."""
    axes, taps, blocks = [], 1, 1
    for extra in (4, draw(st.sampled_from([4, 140]))):
        kernel, dilation, padding, stride = (draw(st.integers(low, low + 3)) for low in (1, 1, 0, 1))
        extent = dilation * (kernel - 1) + 1
        size = max(1, extent - 2 * padding) + draw(st.integers(0, extra))
        axes.append((size, kernel, dilation, padding, stride))
        taps, blocks = taps * kernel, blocks * ((size + 2 * padding - extent) // stride + 1)
    size, *options = zip(*axes, strict=True)
    return options, size, taps, blocks


@settings(max_examples=120)
@given(blockings(), st.sampled_from([(), (0,), (2,)]), st.integers(1, 3), FLOATS)
def test_fold_and_unfold_agree_with_torch(blocking, batch, channels, dtype):
    options, size, taps, blocks = blocking
    assert_agrees_with_torch(f"Fold({size}, *{options})", (*batch, channels * taps, blocks), dtype)
    assert_agrees_with_torch(f"Unfold(*{options})", (*batch, channels, *size), dtype)


def test_fold_adds_overlaps_and_drops_what_lands_in_the_padding():
    blocks = np.array([[np.nan, 1, 2], [10, 20, np.nan]], np.float32)
    assert run(nn.Fold((1, 2), (1, 2), padding=(0, 1)), blocks).tolist() == [[[11, 22]]]


@pytest.mark.parametrize(
    "call",
    [
        "AvgPool1d(2)(ones(3))",
        "AvgPool2d(3)(ones(3, 3))",
        "AvgPool2d(2)(ones(1, 0, 4, 4))",
        "AvgPool2d(3)(ones(1, 2, 6))",
        "AvgPool2d(0, 1)(ones(1, 3, 3))",
        "AvgPool2d(3, 0)(ones(1, 3, 3))",
        "AvgPool2d(2, (1, -1))(ones(1, 3, 3))",
        "AvgPool2d(3, padding=2)(ones(1, 3, 3))",
        "AvgPool2d(3, padding=-1)(ones(1, 6, 6))",
        "AvgPool2d((1, 2, 3))(ones(1, 6, 6))",
        "AvgPool2d(2**63 - 1, 2**62, ceil_mode=True)(ones(1, 3, 3))",
        "AvgPool3d(1, divisor_override=0)(ones(1, 2, 2, 2))",
        "AvgPool3d(3, padding=1)(ones(1, 2, 2, 2))",
        "F.avg_pool2d(ones(1, 4, 4), 2.0)",
        "F.avg_pool2d(ones(1, 4, 4, dtype='int32'), 2)",
        "Fold(3, 2)(ones(4))",
        "Fold(3, 2)(ones(1, 1, 4, 4))",
        "Fold(3, 2)(ones(5, 4))",
        "Fold(3, 2)(ones(4, 3))",
        "Fold(3, 2)(ones(4, 5))",
        "Fold(2, 6)(ones(36, 9))",
        "Fold(3, 2, stride=0)(ones(4, 4))",
        "Fold(5, 2, padding=-1)(ones(4, 4))",
        "Fold(0, 1, padding=1)(ones(1, 4))",
        "Fold(3, 2)(ones(4, 4, dtype='int64'))",
        "Unfold(2)(ones(3, 3))",
        "Unfold(2)(ones(1, 0, 3, 3))",
        "Unfold(2, dilation=3)(ones(1, 3, 3))",
    ],
)
def test_bad_calls_are_refused_as_in_torch(call):
    assert_refused_like_torch(call)

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import specnn.nn.functional as F
from support.side_by_side import (
    assert_same,
    assert_same_refusal,
    assert_same_repr,
    assert_same_result,
    floats,
    normal,
    widths,
)

PICKING = [(mode, dims, None) for mode in ("nearest", "nearest-exact", "area") for dims in (1, 2, 3)]
BLENDING = [("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)]
factors = st.sampled_from([0.3, 0.5, 0.75, 1.5, 1.7, 2, 3])


@st.composite
def requests(draw, dims):
    """An input shape, and a way to ask for the output's."""
    shape = (
        draw(st.integers(1, 2)),
        2,
        *[draw(st.integers(2, 9)) for _ in range(dims - 1)],
        draw(widths) + 1,
    )
    if draw(st.booleans()):
        return shape, {"size": (*[draw(st.integers(1, 9)) for _ in range(dims - 1)], draw(widths))}
    scale = draw(st.one_of(factors, st.tuples(*[factors] * dims)))
    return shape, {"scale_factor": scale, "recompute_scale_factor": draw(st.sampled_from([None, True]))}


@pytest.mark.parametrize(
    ("mode", "dims", "corners"),
    PICKING + [(*pair, corners) for pair in BLENDING for corners in (False, True)],
)
@given(data=st.data(), dtype=floats)
def test_modes(mode, dims, corners, data, dtype):
    shape, size = data.draw(requests(dims))

    def call(lib, x):
        return lib.nn.Upsample(mode=mode, align_corners=corners, **size)(x)

    assert_same(call, normal(*shape, dtype=dtype), may_refuse=True)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
@given(request=requests(2), corners=st.booleans(), dtype=floats)
def test_antialias(mode, request, corners, dtype):
    shape, size = request

    def call(lib, x):
        return lib.nn.functional.interpolate(x, mode=mode, align_corners=corners, antialias=True, **size)

    # torch repeats the first row of an output that is one column wide.
    assume(shape[-1] > 6 and size.get("size", (2,))[-1] > 1)
    assert_same(call, normal(*shape, dtype=dtype), may_refuse=True)


def test_antialias_to_one_column_keeps_the_rows_apart():
    image = np.float32([[[[1, 3], [5, 7]]]])
    assert F.interpolate(image, (3, 1), mode="bilinear", antialias=True).flatten().tolist() == [2, 4, 6]


@pytest.mark.parametrize(("length", "size"), [(300, 1111), (5000, 600), (700, 3)])
@pytest.mark.parametrize("mode", ["nearest", "linear", "area"])
def test_rows_longer_than_a_tile(mode, length, size):
    x = normal(2, 19, length, nans=2)
    assert_same(lambda lib, x: lib.nn.functional.interpolate(x, size, mode=mode), x)


def test_bytes_are_rounded_and_clamped():
    image = np.uint8([[[[0, 255, 255, 0]]]])
    exact = F.interpolate(image.astype(np.float32), (1, 9), mode="bicubic").numpy()
    assert exact.min() < 0 and exact.max() > 255
    result = F.interpolate(image, (1, 9), mode="bicubic").numpy()
    np.testing.assert_array_equal(result, exact.round().clip(0, 255).astype(np.uint8), strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "F.interpolate(r(0, 1, 2, 2), 3)",
        "F.interpolate(r(1, 1, 7), scale_factor=1.1)",
        "F.interpolate(r(1, 1, 7, 7), scale_factor=(1.1, 2.1))",
        "F.interpolate(r(1, 1, 7, 70), scale_factor=(1.1, 2.002))",
        "F.interpolate((r(1, 1, 3, 4).abs() * 50).to(lib.uint8), 5)",
        "F.interpolate(r(1, 1, 3, 4), r(5, 6).shape)",
        "nn.UpsamplingNearest2d(scale_factor=2)(r(1, 2, 3, 4))",
        "nn.UpsamplingBilinear2d((5, 9))(r(1, 2, 3, 4))",
    ],
)
def test_edges(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "arguments",
    [
        "r(1, 1, 2, 2)",
        "r(1, 1, 2, 2), 3, 2",
        "r(1, 1, 2, 2), 0",
        "r(1, 1, 2, 2), 3.0",
        "r(1, 1, 2, 2), (3,)",
        "r(1, 1, 2, 2), 2**40",
        "r(1, 1, 2, 2), scale_factor=0.1",
        "r(1, 1, 2, 2), scale_factor=-2",
        "r(1, 1, 2, 2), scale_factor=nan",
        "r(1, 1, 2, 2), scale_factor=1e30",
        "r(1, 1, 2, 2), 3, recompute_scale_factor=True",
        "r(1, 1, 2, 2), 3, align_corners=False",
        "r(1, 1, 2, 2), 3, antialias=True",
        "r(1, 1, 2, 2), 3, mode='linear'",
        "r(1, 1, 2, 2), 3, mode='lanczos'",
        "r(1, 1, 2, 2), 3, mode='closest'",
        "r(1, 0, 2, 2), 3",
        "r(1, 1, 0, 2), 3",
        "r(2, 2), 3",
        "ints(1, 1, 2, 2), 3",
    ],
)
def test_refusals(arguments):
    assert_same_refusal(f"F.interpolate({arguments})")


@pytest.mark.parametrize(
    "text",
    [
        "nn.Upsample(scale_factor=2)",
        "nn.Upsample((3, 4), mode='area')",
        "nn.UpsamplingBilinear2d(None, (1, 2))",
    ],
)
def test_repr(text):
    assert_same_repr(text)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.side_by_side import (
    assert_same,
    assert_same_refusal,
    assert_same_repr,
    assert_same_result,
    floats,
    normal,
    widths,
)


@pytest.mark.parametrize("kind", ["Zero", "Constant", "Reflection", "Replication", "Circular"])
@settings(max_examples=100)
@given(data=st.data(), dims=st.integers(1, 3), batch=st.sampled_from([(), (2,)]), dtype=floats)
def test_modules(kind, data, dims, batch, dtype):
    shape = (*batch, 2, *[data.draw(st.integers(5, 7)) for _ in range(dims - 1)], data.draw(widths) + 4)
    padding = data.draw(st.tuples(*[st.integers(-2, 3)] * (2 * dims)))
    value = (1.5,) if kind == "Constant" else ()

    def call(lib, x):
        return getattr(lib.nn, f"{kind}Pad{dims}d")(padding, *value)(x)

    assert_same(call, normal(*shape, dtype=dtype, nans=1))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2), st.integers(-1, 2)), max_size=5))
def test_constant_on_any_number_of_axes(axes):
    amounts = [amount for axis in reversed(axes) for amount in axis[1:]]
    x = normal(*[axis[0] + 1 for axis in axes])
    assert_same(lambda lib, x: lib.nn.functional.pad(x, amounts, value=np.inf), x, may_refuse=True)


@pytest.mark.parametrize(
    "text",
    [
        "F.pad(r(2, 3), (-3, 1))",
        "F.pad(r(2, 0), (40, 1), value=2)",
        "F.pad(r(0, 2, 3), (1, 1), 'reflect', 0)",
        "F.pad(r(2, 0, 3), (1, 1), 'circular')",
        "F.pad(r(1, 4), (-5, 3), 'reflect')",
        "F.pad(r(1, 4), (3, -5), 'replicate')",
        "F.pad(r(1, 4), (4, 4), 'circular')",
        "F.pad(r(9, 70, 50), (49, 17, 3, 69), 'reflect')",
        "F.pad(r(9, 70, 50), (33, 50, 70, 1), 'circular')",
        "F.pad(r(2, 3, 5), (40, 35, 1, 0), 'replicate')",
        "F.pad(r(1, 2, 3), (-2, -1, 0, 0), 'replicate')",
        "F.pad(ints(1), (1, 1), value=2.7)",
        "F.pad(ints(1), (1, 1), value=2**60 + 1)",
        "F.pad(ints(2, 70, dtype=bool), (1, 1), value=True)",
        "F.pad(r(2, 3).half(), (1, 1), 'reflect')",
    ],
)
def test_edges(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.pad(r(2, 3), (1,))",
        "F.pad(r(2, 3), (1,) * 6)",
        "F.pad(r(2, 3), (-4, 2))",
        "F.pad(r(2, 3), (1.0, 1))",
        "F.pad(r(2, 3), 1)",
        "F.pad(r(2, 3), (1, 1), 'mirror')",
        "F.pad(r(2, 3), (1, 1), 'reflect', 1.0)",
        "F.pad(r(3), (1, 1), 'reflect')",
        "F.pad(r(1, 1, 1, 3), (1, 1), 'replicate')",
        "F.pad(r(2, 3), (3, 1), 'reflect')",
        "F.pad(r(2, 3), (4, 1), 'circular')",
        "F.pad(r(1, 4), (-2, 3), 'circular')",
        "F.pad(r(2, 3), (-2, -1), 'reflect')",
        "F.pad(r(2, 0, 3), (1, 1), 'replicate')",
        "F.pad(ints(1, dtype='uint8'), (1, 1), value=300)",
        "F.pad(r(1), (1, 2**61))",
        "F.pad(r(1), (1, 2**62))",
        "nn.CircularPad1d(1)(r(3))",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


@pytest.mark.parametrize(
    "text", ["nn.ZeroPad2d(1)", "nn.ConstantPad1d((1, 2), 3.5)", "nn.ReflectionPad3d(1)"]
)
def test_repr(text):
    assert_same_repr(text)

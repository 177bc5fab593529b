import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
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


@st.composite
def inputs(draw, dims, smallest=1):
    """Values repeat, so that ties show which maximum is chosen."""
    leading = draw(st.sampled_from([(1,), (3,), (2, 2)]))
    sizes = [draw(st.integers(1, 7)) for _ in range(dims - 1)] + [draw(widths)]
    shape = (*leading, *[size + smallest - 1 for size in sizes])
    return normal(*shape, dtype=draw(floats), nans=draw(st.sampled_from([0, 0, 5]))).round()


def each(data, dims, low, high):
    return data.draw(st.tuples(*[st.integers(low, high)] * dims))


@pytest.mark.parametrize("dims", [1, 2, 3])
@settings(max_examples=100)
@given(data=st.data(), ceil_mode=st.booleans(), dilation=st.sampled_from([1, 1, 1, 2]))
def test_max_pool(dims, data, ceil_mode, dilation):
    kernel, stride = each(data, dims, 1, 4), each(data, dims, 1, 3)
    padding = tuple(data.draw(st.integers(0, size // 2)) for size in kernel)

    def call(lib, x):
        return getattr(lib.nn, f"MaxPool{dims}d")(kernel, stride, padding, dilation, True, ceil_mode)(x)

    assert_same(call, data.draw(inputs(dims, smallest=dilation)), may_refuse=True)


@pytest.mark.parametrize(
    "window", [(2, 2, 0), (3, 2, 1), (3, 2, 0), (5, 1, 2), (3, 3, 1), (4, 4, 2), (6, 4, 1), ((37, 70), 1, 0)]
)
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_max_pool_without_indices(window, ceil_mode):
    x = normal(4, 5, 37, 70, nans=3).round()
    x[0, 0] = -np.inf
    assert_same(lambda lib, x: lib.nn.MaxPool2d(*window, ceil_mode=ceil_mode)(x), x)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("kind", ["avg", "max"])
@given(data=st.data(), whole=st.booleans())
def test_adaptive(kind, dims, data, whole):
    size, options = 1 if whole else each(data, dims, 1, 9), (True,) if kind == "max" else ()

    def call(lib, x):
        return getattr(lib.nn, f"Adaptive{kind.title()}Pool{dims}d")(size, *options)(x)

    assert_same(call, data.draw(inputs(dims)))


def test_global_average_of_a_long_row_keeps_its_precision():
    assert nn.AdaptiveAvgPool1d(1)(np.full((1, 4_000_000), 1.1, np.float32)).item() == pytest.approx(
        1.1, 2e-6
    )


@pytest.mark.parametrize("dims", [2, 3])
@given(data=st.data(), ratio=st.sampled_from([0.3, 0.5, 0.7]))
def test_fractional(dims, data, ratio):
    x, kernel = np.nan_to_num(data.draw(inputs(dims, smallest=4))), each(data, dims, 1, 3)
    samples = np.random.default_rng(x.size).random((2, x.shape[-dims - 1], dims)).astype(x.dtype)

    def call(lib, x):
        module = getattr(lib.nn, f"FractionalMaxPool{dims}d")
        return module(kernel, None, ratio, True, lib.from_numpy(samples))(x)

    assert_same(call, x, may_refuse=True)


@pytest.mark.parametrize("dims", [1, 2, 3])
@given(data=st.data(), stride=st.integers(1, 3), sized=st.booleans())
def test_unpool(dims, data, stride, sized):
    def call(lib, x):
        pooled = getattr(lib.nn, f"MaxPool{dims}d")(3, stride, 1, return_indices=True)(x)
        return getattr(lib.nn, f"MaxUnpool{dims}d")(3, stride, 1)(*pooled, x.shape[-dims:] if sized else None)

    assert_same(call, data.draw(inputs(dims)), may_refuse=True)


@pytest.mark.parametrize("dims", [1, 2, 3])
@given(data=st.data(), power=st.sampled_from([1, 2, 1.5, np.inf, -np.inf]), ceil_mode=st.booleans())
def test_lp_pool(dims, data, power, ceil_mode):
    x = np.nan_to_num(data.draw(inputs(dims, smallest=8))).astype(np.float32)

    def call(lib, x):
        return getattr(lib.nn, f"LPPool{dims}d")(power, 2, None, ceil_mode)(x)

    assert_same(call, x if power == 2 else abs(x) + 0.5)


@pytest.mark.parametrize(
    "text",
    [
        "F.max_pool2d((r(1, 5, 6) * 9).long(), 3, 2, 1)",
        "F.max_pool2d(r(0, 2, 4, 4), 2)",
        "F.max_pool2d(r(1, 4, 4), 2, ())",
        "F.max_pool2d(r(1, 4, 4), 2**30, 2**30, 2**29)",
        "F.max_pool2d(r(1, 4, 4), 2, 2**31 - 1)",
        "F.adaptive_avg_pool2d(r(1, 4, 5), (None, 2))",
        "F.adaptive_avg_pool2d(r(1, 4, 4), 0)",
        "F.adaptive_avg_pool2d(r(1, 0, 4, 4), 2)",
        "F.adaptive_avg_pool1d(r(2, 3000), 700)",
        "F.adaptive_max_pool3d(r(1, 4, 6, 8), (None, 3, 4))",
        "F.adaptive_max_pool2d(r(0, 4, 4), 2)",
        "F.fractional_max_pool2d(r(0, 1, 4, 4), 2, 2)",
        "(lib.manual_seed(3), nn.FractionalMaxPool2d(2, 5)(r(2, 3, 9, 8)))[1]",
        "F.max_unpool2d(r(0, 1, 2, 2), ints(0, 1, 2, 2), 2)",
    ],
)
def test_edges(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.max_pool2d(r(1, 0, 4, 4), 2)",
        "F.max_pool2d(r(4, 4), 2)",
        "F.max_pool2d(r(1, 4, 4), (2, 2, 2))",
        "F.max_pool2d(r(1, 4, 4), 2.0)",
        "F.max_pool2d(r(1, 4, 4), 2, 0)",
        "F.max_pool2d(r(1, 4, 4), 2, dilation=0)",
        "F.max_pool2d(r(1, 9, 9), 3, 1, 2, 2)",
        "F.max_pool2d(r(1, 4, 4), 2**31, 1, 2**30)",
        "F.max_pool2d(ints(1, 4, 4, dtype=bool), 2)",
        "F.adaptive_avg_pool2d(ints(1, 4, 4), 2)",
        "F.adaptive_avg_pool2d(r(4, 4), 2)",
        "F.adaptive_avg_pool2d(r(4, 4), (2, 2))",
        "F.adaptive_avg_pool2d(r(1, 4, 4), -1)",
        "F.adaptive_avg_pool2d(r(1, 4, 4), (2,))",
        "F.adaptive_avg_pool2d(r(1, 0, 4), 2)",
        "F.adaptive_avg_pool2d(r(1, 4, 4), 2**40)",
        "F.adaptive_max_pool2d(r(1, 0, 4, 4), 2)",
        "nn.FractionalMaxPool2d(2)",
        "nn.FractionalMaxPool2d(2, 2, 0.5)",
        "nn.FractionalMaxPool2d(2, output_ratio=1.0)",
        "nn.FractionalMaxPool3d(0, 2)",
        "F.fractional_max_pool2d(r(1, 4, 4), 2, 4)",
        "F.fractional_max_pool2d(r(4, 4), 2, 2)",
        "F.fractional_max_pool2d(r(1, 4, 4), 2, 2, _random_samples=r(1, 2, 2))",
        "F.max_unpool2d(r(1, 2, 2), ints(1, 2, 2) + 16, 2)",
        "F.max_unpool2d(r(1, 2, 2), ints(1, 2, 2) - 1, 2)",
        "F.max_unpool2d(r(1, 2, 2), ints(1, 2, 2, dtype='int32'), 2)",
        "F.max_unpool2d(r(1, 2, 2), ints(1, 2, 3), 2)",
        "F.max_unpool2d(r(1, 2, 2), ints(1, 2, 2), 2, output_size=(4, 6))",
        "F.max_unpool2d(r(1, 2, 2), ints(1, 2, 2), 2**30)",
        "F.lp_pool1d(r(1, 4), 0, 2)",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


def test_a_window_that_misses_the_input_passes_no_gradient():
    x = specnn.ones(1, 2, 2, requires_grad=True)
    output, indices = nn.MaxPool2d(2, 1, 1, 3, return_indices=True)(x)
    output.backward(specnn.ones(1, 1, 1))
    assert (output.item(), indices.item(), x.grad.abs().sum().item()) == (-np.inf, -1, 0)


@pytest.mark.parametrize(
    "text",
    [
        "nn.MaxPool2d((3, 2), stride=2, padding=1, dilation=(2, 1), ceil_mode=True)",
        "nn.MaxUnpool2d(2)",
        "nn.AdaptiveMaxPool2d((None, 3), True)",
        "nn.FractionalMaxPool2d(2, 3)",
        "nn.LPPool2d(2, 3)",
    ],
)
def test_repr(text):
    assert_same_repr(text)


def test_pretty_print(capsys):
    nn.MaxPool2d(
        nn.MaxPool2dOptions([3, 2]).stride(2).padding(1).dilation([2, 1]).ceil_mode(True)
    ).pretty_print()
    nn.MaxPool1d(2).pretty_print()
    assert capsys.readouterr().out == (
        "torch::nn::MaxPool2d(kernel_size=[3, 2], stride=[2, 2], padding=[1, 1], "
        "dilation=[2, 1], ceil_mode=true)"
        "torch::nn::MaxPool1d(kernel_size=2, stride=2, padding=0, dilation=1, ceil_mode=false)"
    )

import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._kernels.convolution.channels_last.detour import detour_for
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._operators.convolution import layout_of
from support.side_by_side import (
    assert_same,
    assert_same_refusal,
    assert_same_repr,
    assert_same_result,
    floats,
    normal,
    widths,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def compare(name, input, weight, dtype=np.float32, may_refuse=False, **options):
    filters = weight[1] * options.get("groups", 1) if "transpose" in name else weight[0]
    arrays = [normal(*shape, dtype=dtype) for shape in (input, weight, (filters,))]

    def call(lib, *tensors):
        return getattr(lib.nn.functional, name)(*tensors, **options)

    assert_same(call, *arrays, may_refuse=may_refuse)


@settings(max_examples=250)
@given(st.data(), st.integers(1, 3), st.booleans(), st.integers(1, 3), floats)
def test_any_geometry_equals_torch(data, dims, transposed, groups, dtype):
    def per_axis(low, high):
        return data.draw(st.tuples(*[st.integers(low, high)] * dims))

    channels, filters = data.draw(st.sampled_from([(1, 1), (1, 2), (3, 1), (2, 7), (5, 17)]))
    batch = data.draw(st.sampled_from([(), (1,), (2,), (5,)]))
    input = (*batch, groups * channels, *per_axis(4, 7)[1:], data.draw(widths) + 3)
    options = {
        "stride": per_axis(1, 3),
        "padding": per_axis(0, 2),
        "dilation": per_axis(1, 2),
        "groups": groups,
    }
    if transposed:
        options["output_padding"] = tuple(
            data.draw(st.integers(0, stride - 1)) for stride in options["stride"]
        )
        options["padding"] = per_axis(0, 1)
    weight = (groups * channels, filters) if transposed else (groups * filters, channels)
    compare(
        f"conv{'_transpose' * transposed}{dims}d",
        input,
        (*weight, *per_axis(1, 3)),
        dtype,
        may_refuse=True,
        **options,
    )


@given(st.integers(1, 9), widths, st.integers(1, 2), st.booleans(), floats)
def test_depthwise_3x3_equals_torch(height, width, stride, transposed, dtype):
    name = "conv_transpose2d" if transposed else "conv2d"
    compare(name, (2, 3, height, width), (3, 1, 3, 3), dtype, stride=stride, padding=1, groups=3)


@pytest.mark.parametrize(
    ("input", "weight", "options"),
    [
        ((3, 35, 22, 27), (70, 35, 3, 3), {"padding": 1}),  # Winograd, ragged in every way
        ((1, 32, 9, 150), (32, 32, 3, 3), {"padding": (0, 3)}),  # Winograd, several strips to a row
        ((1, 100, 7, 6), (130, 100, 3, 3), {"padding": 1}),  # Winograd on a few tiles
        ((5, 70, 9, 3), (90, 70, 3, 3), {"padding": 1}),  # and on teams of them, the last one short
        ((3, 64, 52, 52), (64, 64, 3, 3), {}),  # the weights' gradient in several rounds of tiles
        ((2, 100, 6, 7), (50, 100, 3, 3), {"stride": 2, "padding": 1}),  # several blocks of channels
        ((2, 400, 12, 20), (20, 400, 1, 1), {}),  # the input read in place
        ((1, 100, 7, 7), (30, 100, 3, 1), {"padding": (1, 0)}),  # one pixel beyond whole vectors
        ((9, 30, 3, 3), (300, 30, 1, 1), {}),  # several images to a band
        ((2, 8, 9, 9), (12, 8, 1, 1), {"stride": 2}),  # phases with no tap
        ((1, 2, 3, 5000), (3, 2, 3, 5), {"padding": 1}),  # rows longer than a band
        ((1, 3, 20, 250), (8, 3, 7, 7), {"stride": 2, "padding": 3}),  # taps of a row in one slab
        ((2, 9, 12, 127), (7, 9, 3, 3), {"padding": 2, "dilation": 2}),
        ((1, 3, 64, 48), (10, 3, 16, 16), {"stride": 16}),
        ((2, 20, 90, 70), (20, 1, 7, 7), {"padding": 3, "groups": 20}),
    ],
)
def test_every_path_equals_torch(input, weight, options):
    compare("conv2d", input, weight, **options)


def test_results_do_not_depend_on_the_thread_count():
    before, results = specnn.get_num_threads(), []
    for threads in (1, 3, before):
        specnn.set_num_threads(threads)
        specnn.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(32, 80, 3), nn.Conv2d(80, 40, 1), nn.Conv2d(40, 8, 3, 2))
        model(normal(3, 32, 30, 30)).backward(specnn.from_numpy(normal(3, 8, 13, 13)))
        results.append(np.concatenate([p.grad.numpy().ravel() for p in model.parameters()]))
    assert all((result == results[0]).all() for result in results)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_reaches_only_the_windows_that_hold_it(value):
    input, weight = normal(2, 32, 28, 28), normal(32, 32, 3, 3)
    input[1, 5, 13, 14] = value
    assert_same(lambda lib, x, w: lib.nn.functional.conv2d(x, w, padding=1), input, weight)


def test_there_is_no_full_size_im2col_buffer():
    layer, input = nn.Conv2d(16, 4, 5), normal(4, 16, 200, 200)
    layer(input)
    specnn.empty_cache()
    tracemalloc.start()
    try:
        output = layer(input)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert output.nbytes < peak < 1.25 * output.nbytes + 2**20


@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("padding", [(2, 1), "same", "valid"])
def test_modules_pad_and_start_as_torchs_do(mode, padding):
    def call(lib, input):
        lib.manual_seed(0)
        return lib.nn.Conv2d(2, 3, (2, 4), padding=padding, dilation=(3, 1), padding_mode=mode)(input)

    assert_same(call, normal(2, 2, 7, 9))


def test_output_size_chooses_the_output_padding():
    def call(lib, input):
        lib.manual_seed(0)
        return lib.nn.ConvTranspose2d(2, 4, 3, stride=3, groups=2)(input, output_size=(1, 4, 13, 17))

    assert_same(call, normal(1, 2, 4, 5))


def test_gradients_match_finite_differences():
    input, weight = normal(1, 2, 4, 5, dtype=np.float64), normal(3, 2, 3, 2, dtype=np.float64)
    leaf = specnn.tensor(weight, requires_grad=True)
    (F.conv2d(input, leaf, stride=2, padding=1) ** 2).sum().backward()
    direction = normal(36, dtype=np.float64).reshape(weight.shape)
    up, down = (
        (F.conv2d(input, weight + h * direction, None, 2, 1) ** 2).sum().item() for h in (1e-6, -1e-6)
    )
    assert (leaf.grad.numpy() * direction).sum() == pytest.approx((up - down) / 2e-6, rel=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "F.conv2d(r(0, 2, 5, 5), r(3, 2, 3, 3))",
        "F.conv1d(r(2, 6), r(3, 2, 3), stride=[2], padding=(1,))",
        "F.conv_transpose1d(r(0, 2, 5), r(2, 3, 3))",
    ],
)
def test_edge_cases_equal_torch(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.conv2d(r(5, 5), r(3, 2, 3, 3))",
        "F.conv2d(r(1, 3, 5, 5), r(3, 2, 3, 3))",
        "F.conv2d(r(1, 2, 2, 5), r(3, 2, 3, 3))",
        "F.conv2d(r(1, 2, 0, 5), r(3, 2, 1, 1), padding=1)",
        "F.conv2d(r(1, 2, 5, 5), r(3, 2, 3, 3), r(2))",
        "F.conv2d(r(1, 2, 5, 5), r(3, 2, 3, 3), stride=0)",
        "F.conv2d(r(1, 2, 5, 5), r(3, 2, 3, 3), stride=1.5)",
        "F.conv2d(r(1, 2, 5, 5), r(3, 2, 3, 3), padding=-1)",
        "F.conv2d(r(1, 2, 5, 5), r(3, 2, 3, 3), padding=2**62)",
        "F.conv2d(r(1, 2, 5, 5), r(3, 2, 3, 3), padding='same', stride=2)",
        "F.conv2d(r(1, 4, 5, 5), r(3, 2, 3, 3), groups=2)",
        "F.conv2d(r(1, 2, 5, 5, dtype='float64'), r(3, 2, 3, 3))",
        "F.conv_transpose2d(r(1, 2, 5, 5), r(2, 2, 3, 3), output_padding=1)",
        "nn.Conv2d(3, 4, 3, groups=2)",
        "nn.Conv2d(3, 4, 3, padding='full')",
        "nn.Conv2d(3, 4, 3, padding_mode='mirror')",
        "nn.ConvTranspose2d(3, 4, 3, padding_mode='reflect')",
        "nn.ConvTranspose1d(3, 4, 3, 2)(r(3, 5), output_size=[20])",
    ],
)
def test_bad_arguments_are_refused_as_in_torch(text):
    assert_same_refusal(text)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("Linear(3, 4, bias=False)", "Linear(in_features=3, out_features=4, bias=false)"),
        ("Conv1d(3, 4, 5)", "Conv1d(3, 4, kernel_size=5, stride=1)"),
        (
            "Conv2d(4, 6, (3, 2), 2, (1, 0), 2, 2, False)",
            "Conv2d(4, 6, kernel_size=[3, 2], stride=[2, 2], padding=[1, 0], dilation=[2, 2], "
            "groups=2, bias=false)",
        ),
        (
            "Conv2d(3, 4, 3, padding='same')",
            "Conv2d(3, 4, kernel_size=[3, 3], stride=[1, 1], padding='same')",
        ),
        (
            "Conv2d(3, 4, 3, padding=1, padding_mode='reflect')",
            "Conv2d(3, 4, kernel_size=[3, 3], stride=[1, 1], padding=[1, 1], padding_mode=kReflect)",
        ),
        (
            "ConvTranspose2d(3, 4, 3, 2, 1, 1)",
            "ConvTranspose2d(3, 4, kernel_size=[3, 3], stride=[2, 2], padding=[1, 1], output_padding=[1, 1])",
        ),
    ],
)
def test_printing(text, printed, capsys):
    assert_same_repr(f"nn.{text}")
    eval(
        text, {name: getattr(nn, name) for name in dir(torch.nn) if text.startswith(f"{name}(")}
    ).pretty_print()
    assert capsys.readouterr().out == f"torch::nn::{printed}"


@pytest.mark.parametrize(
    ("name", "input", "weight", "options"),
    [
        ("conv2d", (3, 72, 41, 37), (96, 72, 3, 3), {"stride": 2, "padding": 1}),
        ("conv2d", (4, 3, 400, 310), (96, 3, 14, 14), {"stride": 14}),
        ("conv_transpose2d", (96, 27, 30), (96, 64, 4, 4), {"stride": 2, "padding": 1, "output_padding": 1}),
        ("conv_transpose1d", (2, 144, 500), (144, 80, 8), {"stride": 4, "padding": 2}),
    ],
)
def test_large_strided_convolutions_equal_torch_by_way_of_channels_last(name, input, weight, options):
    settings = {"padding": 0, "output_padding": 0, "dilation": 1, "groups": 1} | options
    layout = layout_of(input, weight, dims=len(weight) - 2, transposed="transpose" in name, **settings)
    assert (detour_for(layout, 8, 2) is not None) == (VECTOR_BYTES <= 32)
    compare(name, input, weight, np.float64, **options)

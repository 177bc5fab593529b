"""The kernels that frozen models run on images with the channels last, against torch in float64."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numba.core import types

from specnn_runtime._kernels.convolution.channels_last import channels_last_method
from specnn_runtime._kernels.convolution.channels_last.pooling import pooling_launch
from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.matrix.epilogue import no_epilogue
from specnn_runtime._kernels.matrix.packed.product import fixed_product
from specnn_runtime._native.cpu import CHECK_BOUNDS
from specnn_runtime._native.launcher import sharing_every_launch
from specnn_runtime._native.routines import flat_array_of, routine_address
from specnn_runtime._operators.convolution import layout_of

F = torch.nn.functional
# On both sides of a vector and of a panel, at every vector width.
counts = st.sampled_from([1, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 33, 48, 63, 64, 65, 130])
thread_counts = st.sampled_from([1, 2, 5])


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def last(images):
    return np.ascontiguousarray(np.moveaxis(np.asarray(images), 1, -1))


def wide(array):
    return torch.from_numpy(array).double()


def _scale_by_channel(out, at, step, rows, count, channel, scales):
    for row in range(rows):
        begin = at + row * step
        if begin % scales.size + count > scales.size and (begin % scales.size or count % scales.size):
            raise ValueError("a run is neither whole pixels nor within one")
        for index in range(begin, begin + count):
            out[index] *= scales[index % scales.size]


@cache
def scaling_routine(dtype):
    return routine_address(_scale_by_channel, flat_array_of(dtype), *[types.int64] * 5, flat_array_of(dtype))


def check(method, source, weight, bias, wanted, accumulates, threads, tolerance=1e-5):
    """The activation scales each channel, so an element that it misses or meets twice is wrong."""
    dtype = source.dtype
    residual, scales = normal(*wanted.shape, dtype=dtype), np.linspace(2, 3, wanted.shape[-1], dtype=dtype)
    epilogue = no_epilogue(dtype)._replace(
        accumulates=int(accumulates), activation=scaling_routine(dtype), parameters=scales
    )
    out, nonfinite = residual.copy() if accumulates else np.full_like(residual, np.nan), np.zeros(1, np.int64)
    with sharing_every_launch(threads):
        for launch in method.launches(
            source.ravel(), method.prepare(weight), bias, out.ravel(), epilogue, nonfinite
        ):
            launch()
    wanted = (wanted + residual * accumulates) * scales
    if not nonfinite[0]:
        size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(
            out, wanted, rtol=0, atol=size * (tolerance if dtype == np.float32 else 1e-13)
        )
    return bool(nonfinite[0])


def convolve(
    source,
    weight,
    transposed=False,
    first=False,
    biased=True,
    accumulates=False,
    threads=2,
    winograd=False,
    **options,
):
    """Check a convolution, and return its method and whether it reported a number that is not finite."""
    options = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1, "output_padding": 0} | options
    layout = layout_of(source.shape, weight.shape, dims=2, transposed=transposed, **options)
    method = channels_last_method(layout, source.itemsize, threads, winograd, first)
    if method is None:
        return None, False
    bias = normal(layout.out[1] * biased, dtype=source.dtype)
    if not transposed:
        del options["output_padding"]
    function = F.conv_transpose2d if transposed else F.conv2d
    wanted = last(function(wide(source), wide(weight), wide(bias) if biased else None, **options))
    return method, check(
        method, source if first else last(source), weight, bias, wanted, accumulates, threads
    )


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


forms = st.fixed_dictionaries(
    {"biased": st.booleans(), "accumulates": st.booleans(), "threads": thread_counts}
)


@settings(max_examples=150)
@given(st.integers(1, 14) | st.sampled_from([25, 35, 36, 49, 257]), counts, counts | st.just(1030), forms)
def test_a_packed_product_is_right_at_any_size(rows, columns, depth, form):
    source, weight, bias = normal(rows, depth), normal(columns, depth), normal(columns * form["biased"])
    wanted = source.astype(float) @ weight.T + (bias if form["biased"] else 0)
    method = fixed_product(rows, columns, depth, 4, form["threads"])
    check(method, source, weight, bias, wanted, form["accumulates"], form["threads"])


@settings(max_examples=200)
@given(st.data(), st.booleans(), st.booleans(), st.sampled_from([1, 1, 3]), counts, forms)
def test_any_geometry_equals_torch(data, transposed, first, groups, filters, form):
    channels, window = data.draw(st.sampled_from([2, 3, 4, 20, 70])), data.draw(pairs(1, 4))
    source = normal(data.draw(st.integers(1, 3)), groups * channels, *data.draw(pairs(7, 15)))
    options = {
        "stride": data.draw(pairs(1, 3)),
        "padding": data.draw(pairs(0, 2)),
        "dilation": data.draw(pairs(1, 2)),
    }
    if transposed:
        options["output_padding"] = tuple(data.draw(st.integers(0, s - 1)) for s in options["stride"])
    weight = normal(*((groups * channels, filters) if transposed else (groups * filters, channels)), *window)
    method, _ = convolve(source, weight, transposed, first, groups=groups, **options, **form)
    assert method is not None or transposed or groups > 1


@pytest.mark.parametrize(
    ("source", "weight", "options"),
    [
        ((2, 20, 9, 7), (30, 20, 1, 1), {}),
        ((2, 20, 9, 7), (30, 20, 1, 1), {"first": True}),
        ((2, 20, 9, 7), (20, 30, 1, 1), {"transposed": True}),
        ((1, 3, 64, 48), (10, 3, 16, 16), {"stride": 16, "first": True}),
        ((1, 3, 61, 75), (64, 3, 7, 7), {"stride": 2, "padding": 3, "first": True}),
        ((1, 2, 3, 5000), (3, 2, 3, 5), {"padding": 1}),  # lines longer than a band
        ((7, 130, 5, 5), (200, 130, 3, 3), {"stride": 2, "padding": 1}),  # several images to a band
        ((1, 8, 9, 10), (8, 9, 3, 3), {"transposed": True, "stride": 2, "padding": 1, "output_padding": 1}),
        ((1, 8, 2, 2), (8, 8, 3, 3), {"padding": 5}),  # windows that hold only padding
        ((1, 32, 6, 6), (32, 16, 3, 3), {"groups": 2}),
        ((1, 9, 8, 9), (9, 1, 3, 3), {"groups": 9, "padding": 1}),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_is_not_finite_stays_in_its_windows(source, weight, options, dtype):
    source = normal(*source, dtype=dtype)
    source[0, 0, 0, 0], source[-1, -1, -1, -1] = np.nan, np.inf
    method, reported = convolve(source, normal(*weight, dtype=dtype), **options)
    assert method is not None and not reported


@settings(max_examples=120)
@given(
    st.sampled_from([(3, 1, 1), (5, 2, 1), (9, 1, 1), (3, 2, 2), (2, 3, 1)]),
    pairs(1, 3),
    counts.filter(lambda count: count > 1),
    pairs(1, 19),
    pairs(0, 4),
    forms,
)
def test_depthwise_equals_torch(across, down, channels, size, padding, form):
    window, stride, dilation = zip((*down, 1 + across[0] % 2), across, strict=True)
    assume(all(n + 2 * p > d * (k - 1) for n, p, d, k in zip(size, padding, dilation, window, strict=True)))
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": channels}
    assert convolve(normal(2, channels, *size), normal(channels, 1, *window), **options, **form)[0]


@pytest.mark.parametrize(
    ("source", "filters", "padding", "name"),
    [
        ((3, 35, 22, 27), 70, 1, "Winograd"),
        ((1, 64, 9, 150), 64, (0, 3), "Winograd"),
        ((1, 530, 20, 20), 17, 2, "Winograd"),
        ((1, 260, 7, 8), 300, 1, "Winograd, few tiles"),
    ],
)
@pytest.mark.parametrize("accumulates", [False, True])
def test_winograd_is_right_or_reports_what_is_not_finite(source, filters, padding, name, accumulates):
    source, weight = normal(*source), normal(filters, source[1], 3, 3)
    options = {"padding": padding, "winograd": True, "accumulates": accumulates, "biased": accumulates}
    method, reported = convolve(source, weight, **options)
    assert (method.name, reported) == (name, False)
    for value in (np.nan, np.inf):
        source[-1, -1, 3, -1] = value
        assert convolve(source, weight, **options)[1]


@settings(max_examples=100)
@given(st.data(), counts, pairs(5, 9), pairs(1, 3), pairs(1, 3), st.booleans(), st.booleans())
def test_pooling_equals_torch(data, channels, size, window, stride, averages, ceil_mode):
    source, padding = normal(2, channels, *size), [data.draw(st.integers(0, k // 2)) for k in window]
    source[0, 0, 0, 0], source[0, -1, 2, 2], source[1, -1, -1, -1] = np.nan, -np.inf, np.inf
    counts_padding, divisor = data.draw(st.booleans()), data.draw(st.sampled_from([None, None, 5]))
    dilation = (1, 1) if averages else data.draw(pairs(1, 2))
    if averages:
        wanted = F.avg_pool2d(wide(source), window, stride, padding, ceil_mode, counts_padding, divisor)
    else:
        wanted = F.max_pool2d(wide(source), window, stride, padding, dilation, ceil_mode)
    out, windows = (
        np.zeros_like(last(wanted), np.float32),
        list(map(Window, window, stride, padding, dilation)),
    )
    pooling_launch(last(source), out, windows, averages, counts_padding, divisor)()
    np.testing.assert_allclose(out, last(wanted), atol=1e-6)


@pytest.mark.skipif(not CHECK_BOUNDS, reason="only checked kernels notice")
@pytest.mark.parametrize("short", range(3))
def test_checked_mode_notices_an_operand_that_is_too_short(short):
    method = fixed_product(7, 20, 12, 4, 1)
    operands = [normal(7 * 12), method.prepare(normal(20, 12)), normal(7 * 20)]
    operands[short] = operands[short][:-1]
    source, weight, out = operands
    [launch] = method.launches(source, weight, normal(0), out, no_epilogue(out.dtype), np.zeros(1, np.int64))
    with pytest.raises(IndexError, match="out of bounds"):
        launch()

"""What holds for every one of these layers: layouts, threads, NaN, memory and printing."""

import io
import tracemalloc

import numpy as np
import pytest
import torch

import specnn
from specnn_runtime._native.pool import empty_cache
from support.layers import Names, build, run, step
from support.sequences import normal

IMAGES = (4, 8, 96, 96)
LAYERS = [
    ("BatchNorm2d(8)", IMAGES),
    ("BatchNorm2d(8).eval()", IMAGES),
    ("BatchNorm1d(600)", (500, 600)),
    ("InstanceNorm2d(8, affine=True)", IMAGES),
    ("GroupNorm(2, 8)", IMAGES),
    ("LayerNorm(96)", IMAGES),
    ("RMSNorm(96)", IMAGES),
    ("LocalResponseNorm(5, 1.0)", IMAGES),
    ("Dropout(0.3)", IMAGES),
    ("Dropout2d(0.3)", IMAGES),
    ("AvgPool2d(3, 1, 1)", IMAGES),
    ("AvgPool2d(2)", (32, 64, 12, 12)),
    ("Unfold(3, stride=2)", IMAGES),
    ("Fold(96, 3, padding=1)", (2, 18, 96 * 96)),
]
every_layer = pytest.mark.parametrize(("layer", "shape"), LAYERS, ids=[layer for layer, _ in LAYERS])


def seeded(layer):
    specnn.manual_seed(0)
    return build(specnn, layer)


def assert_identical(ours, theirs):
    for got, want in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got, want)


@every_layer
def test_layouts_of_the_input_and_of_the_gradient_do_not_matter(layer, shape):
    def passes(arrange):
        leaf = specnn.from_numpy(arrange(normal([shape], np.float32)[0])).requires_grad_()
        output = seeded(layer)(leaf)
        output.backward(specnn.from_numpy(arrange(normal([tuple(output.shape)], np.float32)[0])))
        return output.detach().numpy(), leaf.grad.numpy()

    def channels_last(x):
        return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)

    def read_only(x):
        return np.broadcast_to(x, x.shape)

    for arrange in (channels_last, read_only):
        assert_identical(passes(arrange), passes(np.asarray))


@every_layer
def test_every_thread_count_gives_the_same_bits(layer, shape):
    (x,), before, seen = normal([shape], np.float32), specnn.get_num_threads(), []
    try:
        for threads in (1, 3):
            specnn.set_num_threads(threads)
            seen.append(step(specnn, seeded(layer), x))
    finally:
        specnn.set_num_threads(before)
    assert_identical(*seen)


@every_layer
def test_nan_spreads_exactly_as_far_as_in_torch(layer, shape):
    (x,) = normal([shape], np.float32)
    x.flat[[shape[-1] - 1, x.size // 2]] = np.nan
    ours, theirs = (build(lib, layer)(lib.from_numpy(x)).detach().numpy() for lib in (specnn, torch))
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))


@every_layer
def test_forward_allocates_little_beside_its_output(layer, shape):
    (x,), module = normal([shape], np.float32), seeded(layer)
    run(module, x)
    empty_cache()
    tracemalloc.start()
    try:
        output = run(module, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The allocator rounds the output up by at most a quarter.
    assert output.nbytes <= peak < 1.25 * output.nbytes + x.nbytes / 8


@pytest.mark.parametrize(
    ("layer", "fields"),
    [
        ("BatchNorm2d(4)", "4, eps=1e-05, momentum=0.1, affine=true, track_running_stats=true"),
        (
            "BatchNorm1d(4, 2.0, None, False)",
            "4, eps=2, momentum=None, affine=false, track_running_stats=true",
        ),
        ("LocalResponseNorm(3, 123456.7, -0.5, 1e6)", "3, alpha=123457, beta=-0.5, k=1e+06"),
        ("Dropout3d(0.3333333333, True)", "p=0.333333, inplace=true"),
        ("AvgPool1d(5)", "kernel_size=5, stride=5, padding=0"),
        ("AvgPool2d((3, 2), 2, ceil_mode=True)", "kernel_size=[3, 2], stride=[2, 2], padding=[0, 0]"),
        ("Unfold(3, padding=(2, 1))", "kernel_size=[3, 3], dilation=[1, 1], padding=[2, 1], stride=[1, 1]"),
        (
            "Fold((4, 5), 2)",
            "output_size=[4, 5], kernel_size=[2, 2], dilation=[1, 1], padding=[0, 0], stride=[1, 1]",
        ),
        ("LayerNorm(4, bias=False)", "[4], eps=1e-05, elementwise_affine=true"),
        ("RMSNorm((2, 3))", "[2, 3], eps=None, elementwise_affine=true"),
        ("GroupNorm(2, 4)", "2, 4, eps=1e-05, affine=true"),
        ("InstanceNorm2d(4)", "4, eps=1e-05, momentum=0.1, affine=false, track_running_stats=false"),
    ],
)
def test_printing_in_both_styles(layer, fields):
    ours, theirs = (eval(layer, {}, Names(lib)) for lib in (specnn, torch))
    name, stream = layer.partition("(")[0], io.StringIO()
    ours.pretty_print(stream)
    assert stream.getvalue() == f"torch::nn::{name}({fields})"
    assert (ours.name(), repr(ours)) == (f"torch::nn::{name}Impl", repr(theirs))

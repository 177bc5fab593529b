"""The libtorch side of the API: Options, printing, and the names that Python's torch lacks."""

import gc
import io
import re
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from support.layers import Names


def built(text):
    return eval(text, {}, Names(specnn))


def printed(module):
    module.pretty_print(stream := io.StringIO())
    return stream.getvalue()


# A builder, the same module in Python's form, and what libtorch 2.13 streams after "torch::nn::".
PRINTED = [
    (
        "BatchNorm2d(BatchNormOptions(3).eps(1.23456789e-7).momentum(None).affine(False))",
        "BatchNorm2d(3, 1.23456789e-7, None, False)",
        "BatchNorm2d(3, eps=1.23457e-07, momentum=None, affine=false, track_running_stats=true)",
    ),
    (
        "BatchNorm1d(BatchNorm1dOptions(4).eps(2.0).momentum(0.0).track_running_stats(False))",
        "BatchNorm1d(4, 2.0, 0.0, track_running_stats=False)",
        "BatchNorm1d(4, eps=2, momentum=0, affine=true, track_running_stats=false)",
    ),
    (
        "LocalResponseNorm(LocalResponseNormOptions(3).alpha(123456.7).beta(-0.5).k(1e6))",
        "LocalResponseNorm(3, 123456.7, -0.5, 1e6)",
        "LocalResponseNorm(3, alpha=123457, beta=-0.5, k=1e+06)",
    ),
    ("Dropout2d(DropoutOptions(1.0))", "Dropout2d(1.0)", "Dropout2d(p=1, inplace=false)"),
    (
        "Dropout3d(Dropout3dOptions().p(1 / 3).inplace(True))",
        "Dropout3d(1 / 3, True)",
        "Dropout3d(p=0.333333, inplace=true)",
    ),
    (
        "AvgPool2d(AvgPool2dOptions(2).kernel_size(4).ceil_mode(True).divisor_override(5))",
        "AvgPool2d(4, 2, ceil_mode=True, divisor_override=5)",
        "AvgPool2d(kernel_size=[4, 4], stride=[2, 2], padding=[0, 0])",
    ),
    ("AvgPool1d(AvgPool1dOptions(5))", "AvgPool1d(5)", "AvgPool1d(kernel_size=5, stride=5, padding=0)"),
    (
        "Fold(FoldOptions([4, 5], 2).dilation([1, 2]).stride([2, 1]))",
        "Fold((4, 5), 2, (1, 2), 0, (2, 1))",
        "Fold(output_size=[4, 5], kernel_size=[2, 2], dilation=[1, 2], padding=[0, 0], stride=[2, 1])",
    ),
    (
        "Unfold(UnfoldOptions(3).padding([2, 1]))",
        "Unfold(3, padding=(2, 1))",
        "Unfold(kernel_size=[3, 3], dilation=[1, 1], padding=[2, 1], stride=[1, 1])",
    ),
    (
        "Linear(LinearOptions(3, 4).bias(False))",
        "Linear(3, 4, False)",
        "Linear(in_features=3, out_features=4, bias=false)",
    ),
    (
        "Conv2d(Conv2dOptions(4, 6, [3, 2]).padding([1, 0]).dilation(2).groups(2).bias(False))",
        "Conv2d(4, 6, (3, 2), 1, (1, 0), 2, 2, False)",
        "Conv2d(4, 6, kernel_size=[3, 2], stride=[1, 1], padding=[1, 0], dilation=[2, 2], "
        "groups=2, bias=false)",
    ),
    (
        "Conv1d(Conv1dOptions(3, 4, 3).padding('same').padding_mode('reflect'))",
        "Conv1d(3, 4, 3, padding='same', padding_mode='reflect')",
        "Conv1d(3, 4, kernel_size=3, stride=1, padding='same', padding_mode=kReflect)",
    ),
    (
        "ConvTranspose2d(ConvTranspose2dOptions(3, 4, 3).stride(2).output_padding(1))",
        "ConvTranspose2d(3, 4, 3, 2, 0, 1)",
        "ConvTranspose2d(3, 4, kernel_size=[3, 3], stride=[2, 2], output_padding=[1, 1])",
    ),
    (
        "MaxPool1d(MaxPool1dOptions(2).ceil_mode(True))",
        "MaxPool1d(2, ceil_mode=True)",
        "MaxPool1d(kernel_size=2, stride=2, padding=0, dilation=1, ceil_mode=true)",
    ),
    ("ReLU(ReLUOptions(True))", "ReLU(True)", "ReLU(inplace=true)"),
    ("Flatten(FlattenOptions())", "Flatten()", "Flatten(start_dim=1, end_dim=-1)"),
]


@pytest.mark.parametrize(("builder", "python", "text"), PRINTED, ids=[row[1] for row in PRINTED])
def test_both_ways_to_build_print_as_libtorch_does(builder, python, text):
    assert repr(built(builder)) == repr(built(python))
    assert printed(built(builder)) == printed(built(python)) == f"torch::nn::{text}"


def test_containers_print_every_child_and_no_brackets_when_empty():
    model = built("ModuleList([Identity(), Identity(), Sequential(ReLU(), Sequential())])")
    assert printed(model).replace("torch::nn::", "").split("\n") == [
        "ModuleList(",
        "  (0): Identity()",
        "  (1): Identity()",
        "  (2): Sequential(",
        "    (0): ReLU()",
        "    (1): Sequential",
        "  )",
        ")",
    ]
    assert (model.name(), model[2].name()) == ("torch::nn::ModuleListImpl", "torch::nn::SequentialImpl")


def test_every_options_class_and_field_in_libtorchs_headers_exists():
    folder = Path(torch.__file__).parent / "include/torch/csrc/api/include/torch/nn/options"
    source = re.sub(r"//.*", "", "".join(path.read_text() for path in folder.glob("*.h")))
    fields = {
        name: re.findall(r"TORCH_ARG\(.*?,\s*(\w+)\)", body, re.S)
        for name, body in re.findall(r"struct (?:TORCH_API )?(\w+)[^{;]*\{(.*?)\n\};", source, re.S)
    }
    fields |= {alias: fields.get(base, []) for alias, base in re.findall(r"using (\w+) =\s*(\w+)", source)}
    # Where C++ and Python differ, the builder has Python's name, or like Python no such option.
    python_differs = {
        "AvgPool1d.divisor_override",
        "Hardshrink.lambda",
        "Softshrink.lambda",
        "Unflatten.sizes",
    }
    modules = [name for name in nn.__all__ if f"{name}Options" in fields]
    lacking = {
        f"{name}.{field}"
        for name in modules
        for field in fields[f"{name}Options"]
        if not hasattr(getattr(nn, f"{name}Options"), field)
    }
    assert len(modules) > 100
    assert lacking == python_differs


def test_families_share_one_options_class():
    assert nn.BatchNormOptions is nn.BatchNorm1dOptions is nn.BatchNorm2dOptions is nn.BatchNorm3dOptions
    assert nn.DropoutOptions is nn.Dropout2dOptions is nn.Dropout3dOptions


def test_options_are_copied_in_and_then_live():
    options = nn.AvgPool2dOptions(2)
    pool = nn.AvgPool2d(options)
    options.padding(1)
    pool.options.stride(1)
    assert pool(specnn.arange(8.0).view(1, 2, 4)).tolist() == [[[2.5, 3.5, 4.5]]]
    pool.kernel_size = 4
    assert (pool.options.kernel_size(), pool.stride, pool.padding) == (4, 1, 0)
    pool.options = options
    options.padding(0)
    assert (pool.kernel_size, pool.stride, pool.padding) == (2, 2, 1)


def test_reset_builds_and_checks_what_the_options_now_say():
    norm, dropout = nn.BatchNorm2d(2), nn.Dropout2d()
    norm.options.num_features(3).affine(False)
    norm.reset()
    assert (norm.weight, norm.running_mean.shape) == (None, (3,))
    dropout.options.p(2)
    with pytest.raises(ValueError, match="p must"):
        dropout.reset()


def test_bias_is_the_parameter_and_options_bias_the_switch():
    layer = nn.Linear(2, 2)
    assert isinstance(layer.bias, nn.Parameter)
    assert layer.options.bias() is True


def test_cast_checks_the_class():
    norm = nn.BatchNorm2d(2)
    assert nn.BatchNorm2d.cast(norm.as_module()) is norm
    with pytest.raises(TypeError, match="BatchNorm1d"):
        nn.BatchNorm1d.cast(norm)


def test_a_loaded_file_brings_state_but_neither_options_nor_mode(tmp_path):
    saved, loaded = nn.BatchNorm1d(2, eps=0.5), nn.BatchNorm1d(2)
    saved(specnn.arange(4.0).view(2, 2))
    saved.eval().save(tmp_path / "norm")
    loaded.load(tmp_path / "norm")
    assert (int(loaded.num_batches_tracked), loaded.eps, loaded.is_training()) == (1, 1e-5, True)
    assert loaded.running_mean.equal(saved.running_mean)


def test_adopted_memory_is_shared_and_freed_with_its_last_user():
    array, layer = np.zeros((2, 3), np.float32), nn.Linear(3, 2, bias=False)
    layer.load_state_dict({"weight": specnn.from_dlpack(array)}, assign=True)
    assert (layer.weight.data_ptr(), layer.weight.nbytes) == (array.ctypes.data, 24)
    alive = weakref.ref(array)
    gc.disable()
    try:
        del array
        assert alive() is not None
        del layer
        assert alive() is None
    finally:
        gc.enable()

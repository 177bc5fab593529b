import io

import pytest

import specnn
from specnn import nn
from support.built_in_specs import CATALOG


def names(pairs):
    return [name for name, _ in pairs]


def test_options_can_be_called_to_read_and_to_set():
    pool = nn.AvgPool2d(2)
    pool.options().stride(1)
    assert pool.stride == 1
    assert pool.options(nn.AvgPool2dOptions(3)) is pool and pool.options().kernel_size() == 3
    with pytest.raises(TypeError, match="expected AvgPool2dOptions, got FoldOptions"):
        pool.options(nn.FoldOptions(3, 2))


def test_no_layer_takes_a_module_for_a_number_or_a_flag():
    for spec in CATALOG.specs:
        types = {option.name: set(option.types) for option in spec.options}
        arguments = spec.module.constructor.arguments if spec.module else ()
        if arguments and not types.get(arguments[0].name, {"any"}) & {"module", "callable", "any"}:
            with pytest.raises(TypeError, match=f"{spec.name}: {arguments[0].name} must be"):
                getattr(nn, spec.name)(nn.ReLU())
    with pytest.raises(TypeError, match="stride must be"):
        nn.AvgPool2d(2, stride=(1, nn.ReLU()))


def test_positional_arguments():
    model, seen = nn.Sequential(nn.BatchNorm2d(2)), []
    assert names(model.named_modules("net")) == ["net", "net.0"]
    assert names(model.named_modules("net", False)) == ["net.0"]
    assert names(model.named_parameters(True)) == ["0.weight", "0.bias"]
    assert names(model.named_parameters(False)) == names(model.named_buffers(False)) == []
    with pytest.raises(TypeError, match="prefix must be a str"):
        names(model.named_buffers(1))
    model.apply(lambda name, module: seen.append(name), "net")
    assert seen == ["net", "net.0"]
    assert model.to("cpu", specnn.float64, True).to("cpu", False)[0].weight.dtype == specnn.float64
    assert model.register_parameter("gain", specnn.ones(2), False) is model.gain
    assert isinstance(model.gain, nn.Parameter) and not model.gain.requires_grad


def test_clone_to_a_device_and_shift_into_a_stream():
    norm, stream = nn.BatchNorm2d(2), io.StringIO()
    assert norm.clone(specnn.device("cpu")).weight is not norm.weight
    assert stream << norm << nn.Tanh() is stream
    assert stream.getvalue().endswith("track_running_stats=true)torch::nn::Tanh()")

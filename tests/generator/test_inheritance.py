"""Bases that specs declare or share, and torch's own, which programs test against and subclass."""

import importlib
import inspect
import pickle

import pytest
import torch

import specnn
from specnn import nn
from specnn.nn import functional as F
from support.projects import command, generated_package, write_project

BASE = """\
format: 1
module: _Scaled
abstract: true
options: {gain: {type: float, default: 2}}
checks: [{require: gain > 0, message: gain must be positive}]
"""
FAMILY = """\
format: 1
module: Shift{dims}d
dims: [1, 2]
base: _Scaled
common: _ShiftNd
options: {by: {type: sizes, expand: true}}
forward: {inputs: {input: ["*"]}, compose: input + sum(by)}
functional: false
repr: []
gathers: {layers.nn.shifts: ["*"]}
"""


def test_a_family_shares_its_code_and_keeps_its_ranks_apart(tmp_path):
    with generated_package(write_project(tmp_path, a=BASE, b=FAMILY)) as layers:
        own, bases = layers.nn, layers.nn.shifts
        assert own.Shift2d.__mro__[1:3] == (bases._ShiftNd, bases._Scaled)
        assert not hasattr(own, "_Scaled") and not {"__init__", "forward"} & vars(own.Shift2d).keys()
        assert [own.Shift1d(3)(specnn.zeros(())).item(), own.Shift2d(3)(specnn.zeros(())).item()] == [3, 6]
        # It has no `gain`, so it must not inherit the check and the printing of one.
        assert repr(pickle.loads(pickle.dumps(own.Shift2d(own.Shift2dOptions(3))))) == "Shift2d()"
        own.Shift2d(3).reset()
        with pytest.raises(TypeError, match="expected Shift2dOptions, got Shift1dOptions"):
            own.Shift2d(own.Shift1dOptions(3))
        with pytest.raises(ValueError, match="Mine: gain must be positive"):
            type("Mine", (bases._Scaled,), {})(-1)


@pytest.mark.parametrize(
    ("base", "family", "expected"),
    [
        (BASE, FAMILY.replace("_Scaled", "_Scald"), "b.yaml:4:1: unknown base '_Scald'; did you mean"),
        (BASE + "base: Shift1d", FAMILY, "would inherit from itself"),
        (BASE + "parameters: {w: {shape: []}}", FAMILY, "has state that Shift1d lacks"),
        (BASE, FAMILY.replace("_ShiftNd", "_Scaled"), "_Scaled is already defined at specs/a.yaml"),
        (BASE, FAMILY + "variants: [{dims: [1]}, {dims: [2], base: null}]", "need the same 'base'"),
        (BASE, FAMILY.replace('shifts: ["*"]', "shifts: [c]"), "b.yaml:10:30: unknown spec file 'c'"),
    ],
)
def test_a_fault_among_bases_is_reported(tmp_path, base, family, expected):
    assert expected in "\n".join(command(write_project(tmp_path, a=base, b=family), "generate").errors)


BASES = {
    "conv": "_ConvNd _ConvTransposeNd",
    "batchnorm": "_NormBase _BatchNorm",
    "instancenorm": "_InstanceNorm",
    "loss": "_Loss _WeightedLoss",
    "dropout": "_DropoutNd",
    "pooling": "_MaxPoolNd _MaxUnpoolNd _AvgPoolNd _LPPoolNd _AdaptiveMaxPoolNd _AdaptiveAvgPoolNd",
    "padding": "_CircularPadNd _ReflectionPadNd _ReplicationPadNd",
    "rnn": "RNNBase RNNCellBase",
}
LAYERS = [
    name
    for name in nn.__all__
    if inspect.isclass(found := getattr(torch.nn, name, None)) and issubclass(found, torch.nn.Module)
]


def base_in(library, file, name):
    return getattr(importlib.import_module(f"{library}.nn.modules.{file}"), name)


@pytest.mark.parametrize(
    ("file", "name"), [(f, name) for f, names in BASES.items() for name in names.split()]
)
def test_a_base_has_torchs_subclasses_and_arguments(file, name):
    ours, theirs = base_in("specnn", file, name), base_in("torch", file, name)
    assert [
        n for n in LAYERS if issubclass(getattr(nn, n), ours) != issubclass(getattr(torch.nn, n), theirs)
    ] == []
    if "__init__" in vars(theirs):
        assert [*inspect.signature(ours.__init__).parameters] == [
            *inspect.signature(theirs.__init__).parameters
        ]


def test_every_layer_is_in_the_file_that_torch_keeps_it_in():
    for name in LAYERS:
        home = getattr(torch.nn, name).__module__.replace("torch", "specnn", 1)
        if home.startswith("specnn.nn.modules."):
            assert (
                getattr(importlib.import_module(home), name) is getattr(nn, name) is getattr(nn.modules, name)
            )


def test_subclasses_written_for_torch_work():
    class Convolution(base_in("specnn", "conv", "_ConvNd")):
        def __init__(self):
            super().__init__(2, 4, (3,), (1,), (1,), (1,), False, (0,), 2, True, "zeros")

        def forward(self, input):
            return F.conv1d(
                input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
            )

    class AnyRankNorm(base_in("specnn", "batchnorm", "_BatchNorm")):
        def _check_input_dim(self, input):
            pass

    class Loss(base_in("specnn", "loss", "_WeightedLoss")):
        def forward(self, input):
            return getattr(input * self.weight, self.reduction)()

    layer, norm, x = Convolution(), AnyRankNorm(2, momentum=1.0), specnn.randn(3, 2, 5)
    assert (layer(x).shape, layer.weight.shape) == ((3, 4, 5), (4, 1, 3))
    assert repr(layer) == "Convolution(2, 4, kernel_size=(3,), stride=(1,), padding=(1,), groups=2)"
    assert specnn.allclose(norm(x), nn.BatchNorm1d(2)(x)) and norm.num_batches_tracked == 1
    assert Loss(specnn.tensor([1.0, 2]), reduction="sum")(specnn.ones(2)) == 3
    assert (
        nn.RNNBase("LSTM", 2, 3).weight_ih_l0.shape
        == nn.RNNCellBase(2, 3, True, 4).weight_ih.shape
        == (12, 2)
    )

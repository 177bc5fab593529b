"""What model and training files use beside the layers."""

import copy
import gc
import itertools
import tracemalloc

import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from specnn.nn.utils import parametrize
from specnn.utils.checkpoint import checkpoint, checkpoint_sequential
from support.sequences import assert_same, results, twins
from support.side_by_side import assert_same as assert_same_call
from support.side_by_side import assert_same_refusal, assert_same_result, normal

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

LAYERS = {
    "Linear(4, 3)": (2, 4),
    "ConvTranspose1d(2, 3, 3)": (2, 2, 5),
}
NORMS = [
    *(f"weight_norm(layer{dim})" for dim in ("", ", dim=1", ", dim=None", ", 'bias'")),
    *(
        f"spectral_norm(layer{options})"
        for options in ("", ", n_power_iterations=2, dim=1", ", 'bias', dim=0")
    ),
]


def normed(layer, norm):
    def build(nn):
        return eval(f"nn.utils.{norm}", {"nn": nn, "layer": eval(f"nn.{layer}", {"nn": nn})})

    return twins(build)


@pytest.mark.parametrize("namespace", ["", "parametrizations."])
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("layer", LAYERS)
def test_normalised_weights_train_and_come_off_as_in_torch(layer, norm, namespace):
    x, name = normal(*LAYERS[layer], dtype=np.float64), "bias" if "bias" in norm else "weight"
    observed = []
    for lib, module in zip((specnn, torch), normed(layer, namespace + norm), strict=True):
        text = repr(module)
        seen = results(lib, lambda x, module=module: module(x) * module(x) + module.eval()(x), [x])
        seen += [parameter.grad.numpy() for parameter in module.parameters()]
        seen += [tensor.numpy().copy() for tensor in module.state_dict().values()]
        if namespace:
            lib.nn.utils.parametrize.remove_parametrizations(module, name)
        else:
            getattr(lib.nn.utils, f"remove_{norm.partition('(')[0]}")(module, name)
        seen += results(lib, module.requires_grad_(False), [x])[:2]
        observed.append((seen, text, repr(module), list(module.state_dict())))
    assert_same(observed[0][0], observed[1][0])
    assert observed[0][1:] == observed[1][1:]


def test_normalising_starts_from_the_weight_and_reads_old_checkpoints():
    layer, x = nn.Linear(4, 3), specnn.randn(2, 4)
    old = nn.utils.weight_norm(layer.clone())
    new = nn.utils.parametrizations.weight_norm(nn.Linear(4, 3))
    new.load_state_dict(old.state_dict())
    for twin in (old, new, old.clone()):
        assert twin(x).allclose(layer(x), atol=1e-6)
    spectral = nn.utils.parametrizations.spectral_norm(layer, n_power_iterations=200)
    assert np.linalg.norm(spectral.weight.detach().numpy(), 2) == pytest.approx(1, rel=1e-4)


class Doubled(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return 2 * x

    def right_inverse(self, x):
        return x / 2


def test_parametrizations_chain_take_assignments_and_keep_the_parameter():
    layer = nn.Linear(2, 2)
    weight = layer.weight
    for _ in range(2):
        parametrize.register_parametrization(layer, "weight", Doubled())
    layer.weight = specnn.ones(2, 2)
    assert layer.parametrizations.weight.original is weight
    assert weight.tolist() == [[0.25] * 2] * 2
    first = layer.parametrizations.weight[0]
    first.calls = 0
    with parametrize.cached():
        assert layer.weight is layer.weight
    assert (layer.weight is not layer.weight, first.calls) == (True, 3)
    twin = copy.deepcopy(layer)
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    assert (type(layer), layer.weight is weight, twin.weight.sum().item()) == (nn.Linear, True, 4)


def test_a_refused_parametrization_changes_nothing():
    layer, flattened = nn.Linear(2, 2), nn.Flatten(0)
    flattened.right_inverse = lambda x: x / 2
    before = layer.weight.tolist()
    with pytest.raises(ValueError, match="unsafe"):
        parametrize.register_parametrization(layer, "weight", flattened)
    assert (type(layer), layer.weight.tolist()) == (nn.Linear, before)


@pytest.mark.parametrize(
    "text",
    [
        "nn.utils.weight_norm(nn.utils.weight_norm(nn.Linear(2, 2)))",
        "nn.utils.weight_norm(nn.LazyLinear(2))",
        "nn.utils.weight_norm(nn.ReLU())",
        "nn.utils.remove_weight_norm(nn.Linear(2, 2))",
        "nn.utils.spectral_norm(nn.Linear(2, 2), n_power_iterations=0)",
        "nn.utils.parametrizations.spectral_norm(nn.ReLU())",
        "nn.utils.parametrize.remove_parametrizations(nn.Linear(2, 2), 'weight')",
        "F.grid_sample(r(1, 1, 2, 2), r(2, 2, 2, 2))",
        "F.grid_sample(r(1, 1, 2, 2), r(1, 2, 2, 2), 'linear')",
        "F.grid_sample(r(1, 1, 2, 2), r(1, 2, 2, 2).double())",
        "F.affine_grid(r(1, 2, 2), (1, 1, 2, 2))",
        "F.pdist(r(3))",
    ],
)
def test_refusals(text):
    assert_same_refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "F.max_pool1d_with_indices(r(2, 7), 3)",
        "F.adaptive_max_pool2d_with_indices(r(2, 7, 5), 3)",
        "F.fractional_max_pool2d_with_indices(r(1, 1, 7, 5), 2, 3, _random_samples=r(1, 1, 2).sigmoid())",
        "F.upsample(r(1, 2, 3), scale_factor=2), F.upsample_nearest(r(1, 2, 3), 5)",
        "F.upsample_bilinear(r(1, 2, 3, 4), 5)",
        "F.grid_sample(r(1, 1, 3, 3), r(1, 2, 2, 2) * 1e30)",
        "tensor(nn.modules.utils._pair(3) + nn.modules.utils._triple([1, 2, 3]))",
    ],
)
def test_results(text):
    assert_same_result(text)


@pytest.mark.parametrize(
    ("mode", "sizes"),
    [("bicubic", (4, 5)), *itertools.product(["bilinear", "nearest"], [(4, 5), (3, 1, 4)])],
)
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [False, True])
def test_sampling_through_an_affine_grid(mode, sizes, padding, corners):
    def call(lib, image, theta):
        grid = lib.nn.functional.affine_grid(theta, (2, 3, *[3, 6, 1][: len(sizes)]), corners)
        return lib.nn.functional.grid_sample(image, grid, mode, padding, corners), grid

    shapes = (2, 3, *sizes), (2, len(sizes), len(sizes) + 1)
    assert_same_call(call, *(normal(*shape, dtype=np.float64) for shape in shapes))


def test_parameters_as_one_vector():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(specnn.arange(6.0), layer.parameters())
    assert layer.bias.tolist() == [4, 5]
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == list(range(6))
    with pytest.raises(RuntimeError):
        nn.utils.vector_to_parameters(specnn.zeros(5), layer.parameters())
    assert layer.weight.sum() == 6


def test_a_subclass_may_override_conv_forward():
    class Doubling(nn.Conv1d):
        def _conv_forward(self, input, weight, bias):
            return super()._conv_forward(input, 2 * weight, None)

    layer, x = Doubling(1, 1, 1, padding=1, padding_mode="circular"), specnn.ones(1, 2)
    assert layer(x).allclose(2 * layer.weight[0] * specnn.ones(1, 4))


def gradients(wrap):
    """Of a block with dropout, that reads a tensor made outside it and gets an input without gradient."""
    specnn.manual_seed(0)
    layers = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Tanh(), nn.Linear(4, 4))
    outside = layers[0].bias.exp()
    y = wrap(lambda x, scale: {"y": wrap(layers, x) * outside * scale}, specnn.randn(8, 4), scale=2)["y"]
    loss = (y + outside).square().sum() * specnn.rand(())
    loss.backward(retain_graph=True)
    again = specnn.autograd.grad(loss, list(layers.parameters()))
    return [t.tolist() for t in (*again, *(p.grad for p in layers.parameters()), specnn.rand(2))]


def test_checkpoints_change_neither_gradients_nor_random_numbers():
    assert gradients(checkpoint) == gradients(lambda function, *args, **kwargs: function(*args, **kwargs))


def test_checkpoints_hold_only_their_inputs():
    layers, x = [specnn.cos, specnn.atan] * 16, specnn.rand(5000, requires_grad=True)
    held, found = [], []
    for segments in (1, 8):
        gc.collect()
        tracemalloc.start()
        y = checkpoint_sequential(layers, segments, x + 3)
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        found += specnn.autograd.grad(y.sum(), x)
    assert held[1] < held[0] / 2
    assert found[0].equal(found[1])


def test_a_checkpoint_that_cannot_be_repeated_is_refused():
    x, functions = specnn.ones(2, requires_grad=True) * 1, iter([specnn.sin, specnn.cos])
    with pytest.raises(RuntimeError, match="other operations"):
        checkpoint(lambda x: next(functions)(x), x).sum().backward()
    y = checkpoint(lambda x: (x + 1).sin(), x)
    x += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_autocast_says_when_it_is_disabled():
    with specnn.autocast("cpu", enabled=False):
        assert (specnn.ones(2) @ specnn.ones(2)).dtype == specnn.float32
    with pytest.warns(UserWarning, match="disabled"):
        specnn.amp.autocast("cuda")
    with pytest.warns(UserWarning, match="not a 16-bit float"):
        specnn.autocast("cpu", specnn.float32)


def test_a_disabled_scaler_trains_as_if_it_were_absent():
    weight, scaler = specnn.ones(1, requires_grad=True), specnn.amp.GradScaler(enabled=False)
    optimizer = specnn.optim.SGD([weight], lr=0.25)
    scaler.scale(2 * weight).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert weight.item() == 0.5


def test_adaptive_softmax_resets_its_layers_as_torch_does():
    states = []
    for lib in (specnn, torch):
        module = lib.nn.AdaptiveLogSoftmaxWithLoss(16, 9, [2, 5])
        lib.manual_seed(0)
        module.reset_parameters()
        states.append([weight.numpy() for weight in module.state_dict().values()])
    assert_same(*states)

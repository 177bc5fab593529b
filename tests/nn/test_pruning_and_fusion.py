import importlib

import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from specnn.nn.utils import prune

STEPS = [
    "prune.identity(layer, 'weight')",
    "prune.l1_unstructured(layer, 'weight', 0.3)",
    "prune.l1_unstructured(layer, 'weight', 5, importance_scores=lib.rand(4, 3, 2))",
    "prune.random_unstructured(layer, 'weight', 0.25)",
    "prune.random_structured(layer, 'weight', 1, dim=-2)",
    "prune.ln_structured(layer, 'weight', 0.5, n=2, dim=0)",
    "prune.custom_from_mask(layer, 'weight', lib.rand(4, 3, 2) > 0.5)",
    "prune.global_unstructured([(layer, 'weight'), (layer, 'bias')], prune.L1Unstructured, amount=0.4)",
]


@pytest.mark.parametrize("step", STEPS)
def test_pruning_twice_training_and_making_it_permanent(step):
    def observe(lib):
        lib.manual_seed(0)
        layer, prune = lib.nn.Conv1d(3, 4, 2), importlib.import_module(f"{lib.__name__}.nn.utils.prune")
        weight = layer.weight
        for _ in range(2):
            eval(step, {"lib": lib, "layer": layer, "prune": prune})
        layer(lib.rand(2, 3, 5)).square().sum().backward()
        seen = {name: tensor.numpy().copy() for name, tensor in layer.state_dict().items()}
        assert prune.is_pruned(layer) and prune.remove(layer, "weight").weight is weight
        return seen | {"weight": weight.detach().numpy(), "gradient": weight.grad.numpy()}

    ours, theirs = observe(specnn), observe(torch)
    assert list(ours) == list(theirs)
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], 0, 1e-5, err_msg=name)


def test_a_refused_pruning_changes_nothing():
    layer = nn.Linear(2, 2)
    for amount in (5, 1.5, -1):
        with pytest.raises(ValueError, match="prune: "):
            prune.l1_unstructured(layer, "weight", amount)
    assert list(layer.state_dict()) == ["weight", "bias"] and not prune.is_pruned(layer)


@pytest.mark.parametrize(
    ("layer", "fuse", "shape"),
    [
        (nn.Linear(3, 4, bias=False), nn.utils.fuse_linear_bn_eval, (5, 3)),
        (nn.Conv1d(3, 4, 2), nn.utils.fuse_conv_bn_eval, (5, 3, 4)),
        (nn.ConvTranspose1d(3, 4, 2), lambda *pair: nn.utils.fuse_conv_bn_eval(*pair, True), (5, 3, 4)),
    ],
)
def test_fusing_a_batch_norm_keeps_the_result(layer, fuse, shape):
    specnn.manual_seed(0)
    norm, x = nn.BatchNorm1d(4).eval(), specnn.randn(shape)
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        tensor.detach().uniform_(0.5, 2)
    with specnn.no_grad():
        np.testing.assert_allclose(fuse(layer.eval(), norm)(x).numpy(), norm(layer(x)).numpy(), 0, 1e-5)

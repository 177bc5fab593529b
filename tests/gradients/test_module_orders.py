"""Gradients of the first three orders against torch's, on the built-in specs' examples.

One spec of each family runs by default. `SPECNN_ALL_SPECS=1` runs them all.
"""

import os

import numpy as np
import pytest
import torch

from specnn_generator.trials.case import Call, Case, Subject
from support.built_in_specs import CATALOG, PROJECT

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

SAMPLE = """Linear Bilinear Conv2d ConvTranspose1d BatchNorm2d LayerNorm MaxPool2d AdaptiveMaxPool1d AvgPool2d
ReflectionPad1d ConstantPad1d Fold Upsample Embedding GELU PReLU LogSoftmax MSELoss NLLLoss CrossEntropyLoss
GRU MultiheadAttention CosineSimilarity"""
SPECS = [spec for spec in CATALOG.specs if os.environ.get("SPECNN_ALL_SPECS") or spec.name in SAMPLE.split()]


def orders_that_torch_has_right(case):
    """test_definitions checks the next order of these by finite differences."""
    if case.options.get("scale_grad_by_freq"):
        return 1
    return 2 if "norm" in case.spec.name.lower() or "Transformer" in case.spec.name else 3


def derivatives(call):
    """Yield each order's gradients. A sine keeps the higher ones of a linear module from vanishing."""
    case, library = call.case, call.subject.library
    values, leaves = call.seeded_forward(), [*call.leaves.values()]
    for _ in range(orders_that_torch_has_right(case)):
        values = [value for value in values if value.requires_grad]
        if not values or not leaves:
            return
        total = sum((value / (1 + value.detach().abs()) + 0.5).sin().sum() for value in values)
        values = library.autograd.grad(total, leaves, create_graph=True, materialize_grads=True)
        yield [value.detach().numpy() for value in values]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
def test_gradients_are_torchs(spec):
    compared = 0
    for example in spec.examples:
        case = Case(PROJECT, spec, example)
        target = getattr(torch.nn if spec.module else torch.nn.functional, spec.name)
        ours, reference = derivatives(Call(case, "float64")), Call(case, "float64", Subject(torch, target))
        expected, before = [], torch.get_rng_state()
        try:
            # torch's fused attention has no second derivative.
            with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
                for gradients in derivatives(reference):
                    expected.append(gradients)
        except RuntimeError as error:
            assert "not implemented" in str(error) or "not differentiable" in str(error)
        if not torch.equal(before, torch.get_rng_state()):
            continue
        for order, gradients in enumerate(expected, 1):
            for mine, theirs in zip(next(ours), gradients, strict=True):
                scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
                np.testing.assert_allclose(
                    mine, theirs, 1e-7, 1e-9 * scale, err_msg=f"order {order}, {example}"
                )
            compared += 1
    if not compared:
        pytest.skip("its examples are random, or have no gradient")

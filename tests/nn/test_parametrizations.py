import numpy as np
import pytest
import torch

import specnn
from specnn import nn


@pytest.mark.parametrize("trivialized", [True, False])
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)])
@pytest.mark.parametrize("kind", ["matrix_exp", "cayley", "householder"])
def test_an_orthogonal_weight_starts_and_trains_as_in_torch(kind, shape, trivialized):
    layers = []
    for lib in (specnn, torch):
        lib.manual_seed(0)
        layer = lib.nn.Linear(*shape).double()
        layers.append(
            lib.nn.utils.parametrizations.orthogonal(layer, "weight", kind, use_trivialization=trivialized)
        )
    np.testing.assert_allclose(*(layer.weight.detach().numpy() for layer in layers), 0, 1e-12)
    # The columns that complete a base are random.
    layers[0].load_state_dict({name: value.numpy() for name, value in layers[1].state_dict().items()})
    for lib, layer in zip((specnn, torch), layers, strict=True):
        layer(lib.arange(shape[0]).double()).sum().backward()
        lib.optim.SGD(layer.parameters(), lr=0.1).step()
    np.testing.assert_allclose(*(layer.weight.detach().numpy() for layer in layers), 0, 1e-9)


def test_an_assignment_that_cannot_be_inverted_is_refused():
    layer = nn.utils.parametrizations.orthogonal(nn.Linear(2, 2), use_trivialization=False)
    with pytest.raises(NotImplementedError, match="use_trivialization"):
        layer.weight = specnn.eye(2)


def test_transferring_shares_the_originals():
    source = nn.utils.parametrizations.weight_norm(nn.Linear(2, 3))
    target = nn.utils.parametrize.transfer_parametrizations_and_params(source, nn.Linear(2, 3))
    assert target.parametrizations.weight.original0 is source.parametrizations.weight.original0
    assert specnn.equal(target.weight, source.weight) and list(target.state_dict()) == list(
        source.state_dict()
    )

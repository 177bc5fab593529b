import math

import pytest

from specnn_generator.trials.case import Call, Case, tensors_in
from support.built_in_specs import CATALOG, PROJECT

# Below this, a call measures Python's overhead rather than the kernel.
LEAST_ELEMENTS = 2**16


@pytest.mark.parametrize("spec", CATALOG.specs, ids=lambda spec: spec.name)
def test_every_spec_has_a_benchmark_of_realistic_size(spec):
    assert spec.bench
    for example in spec.bench:
        call = Call(Case(PROJECT, spec, example), "float32")
        tensors = [*tensors_in(list(call.inputs.values())), *call.leaves.values()]
        assert max(math.prod(tensor.shape) for tensor in tensors) >= LEAST_ELEMENTS

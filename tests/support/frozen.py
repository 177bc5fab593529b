"""Freezing a model, and comparing it with the model itself."""

import numpy as np

import specnn
from support.side_by_side import assert_close, normal


def ready(model):
    """Move every parameter and statistic off its default, so that ignoring one shows."""
    specnn.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(*((0.5, 2) if name.endswith("var") else (-1, 1)))
    return model.eval()


def assert_matches(fast, model, *arrays):
    with specnn.no_grad():
        wanted = model(*(specnn.tensor(array) for array in arrays))
    got = fast(*arrays)
    for one, other in zip(*((r if isinstance(r, tuple) else (r,)) for r in (got, wanted)), strict=True):
        assert_close(one.numpy(), other.detach().numpy())


def steps_in(fast):
    """Return the operations of each step of the latest plan."""
    return [line.split(" = ")[1].split("(")[0] for line in str(fast).splitlines() if " = " in line]


def steps_of(model, *shapes, dtype=np.float32):
    """Freeze on one input, compare on others, and return the operations of each step."""
    fast = specnn.freeze(ready(model), *(np.ones(shape, dtype) for shape in shapes))
    for factor in (1, -2):
        assert_matches(fast, model, *(factor * normal(*shape, dtype=dtype) for shape in shapes))
    return steps_in(fast)

"""One call of a function or module in specnn and in torch, compared with its gradients."""

import numpy as np
import torch

import specnn

TOLERANCE = {np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-10}


def outcome(lib, call, arguments, learned):
    """Return the output of `call(lib, *arguments)`, then the gradients of the first `learned` arguments."""
    tensors = [lib.from_numpy(a.copy()) if isinstance(a, np.ndarray) else a for a in arguments]
    leaves = [tensor.requires_grad_() for tensor in tensors[:learned]]
    output = call(lib, *tensors)
    values = output.detach().numpy().copy()
    if leaves:
        upstream = np.random.default_rng(1).uniform(0.5, 2, values.shape)
        output.backward(lib.from_numpy(np.asarray(upstream, values.dtype)))
    return [values, *(leaf.grad.numpy() for leaf in leaves)]


def assert_like_torch(call, *arguments, learned=1):
    found, expected = (outcome(lib, call, arguments, learned) for lib in (specnn, torch))
    for mine, theirs in zip(found, expected, strict=True):
        tolerance = TOLERANCE[theirs.dtype]
        np.testing.assert_allclose(mine, theirs, rtol=tolerance, atol=tolerance, strict=True)

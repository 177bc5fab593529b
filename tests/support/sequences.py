"""Running one call in specnn and in torch, with nested arguments and results, and comparing everything."""

import numpy as np
import torch

import specnn

TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-11}


def normal(shapes, dtype=np.float64):
    rng = np.random.default_rng(0)
    return [np.asarray(rng.standard_normal(shape), dtype) for shape in shapes]


def leaves(value):
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


def results(lib, function, args, options=None):
    """Return the outputs, then the gradients of the float arguments and of any parameters, as arrays."""
    made = {}

    def tensors(value):
        if isinstance(value, tuple | list):
            return type(value)(map(tensors, value))
        if not isinstance(value, np.ndarray):
            return value
        if id(value) not in made:
            tensor = lib.from_numpy(value if lib is specnn else value.copy())
            made[id(value)] = tensor.requires_grad_(value.dtype.kind == "f")
        return made[id(value)]

    outputs = leaves(function(*tensors(args), **{k: tensors(v) for k, v in (options or {}).items()}))
    tracked = [output for output in outputs if output is not None and output.requires_grad]
    upstream = normal([tuple(output.shape) for output in tracked])
    lib.autograd.backward(
        tracked,
        [lib.from_numpy(u.astype(t.detach().numpy().dtype)) for t, u in zip(tracked, upstream, strict=True)],
    )
    sources = [*made.values(), *(function.parameters() if isinstance(function, lib.nn.Module) else ())]
    return [None if t is None else t.detach().numpy() for t in outputs + [source.grad for source in sources]]


def assert_same(ours, theirs):
    for index, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        if want is None:
            assert got is None, index
            continue
        tolerance = TOLERANCES.get(want.dtype, 0) * np.abs(want[np.isfinite(want)]).max(initial=1)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, strict=True, err_msg=f"result {index}")


def twins(build, dtype=np.float64):
    """Return `build(lib.nn)` for specnn and for torch, with the same weights, none of them constant."""
    torch.manual_seed(0)
    ours, theirs = (build(lib.nn).to(getattr(lib, np.dtype(dtype).name)) for lib in (specnn, torch))
    for weight in theirs.state_dict().values():
        weight += 0.05 * torch.randn_like(weight)
    ours.load_state_dict({name: specnn.from_numpy(w.numpy()) for name, w in theirs.state_dict().items()})
    assert list(ours.state_dict()) == list(theirs.state_dict())
    return ours, theirs


def assert_twins_agree(build, args, options=None, dtype=np.float64):
    ours, theirs = twins(build, dtype)
    assert_same(results(specnn, ours, args, options), results(torch, theirs, args, options))


def assert_same_start(build):
    """Under one seed, both libraries draw the same initial weights."""
    states = []
    for lib in (specnn, torch):
        lib.manual_seed(5)
        states.append([weight.numpy() for weight in build(lib.nn).state_dict().values()])
    assert_same(*states)

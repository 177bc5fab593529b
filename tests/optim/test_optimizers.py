import copy
import inspect

import numpy as np
import pytest
import torch

import specnn
from specnn import nn, optim

SHAPES = [(), (0,), (15,), (3, 11), (70_001,)]
CASES = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.3, 0.7), "eps": 0.01, "weight_decay": 0.1, "amsgrad": True, "maximize": True}),
    ("AdamW", {"weight_decay": 0.2}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.8, "momentum": 0.5, "centered": True, "weight_decay": 0.1, "maximize": True}),
    ("Adadelta", {"rho": 0.7, "weight_decay": 0.1, "maximize": True}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}),
    ("Adamax", {"betas": (0.5, 0.8), "weight_decay": 0.1}),
    ("ASGD", {"lambd": 0.1, "t0": 2, "weight_decay": 0.1}),
    ("NAdam", {"momentum_decay": 0.1, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {"betas": (0.8, 0.99), "weight_decay": 0.1}),
    ("Rprop", {"step_sizes": (0.004, 0.025), "maximize": True}),
]


def build(lib, name, settings, dtype=np.float32):
    rng = np.random.default_rng(0)
    arrays = [np.array(rng.standard_normal(shape), dtype) for shape in SHAPES]
    arrays.append(rng.standard_normal((4, 10)).astype(dtype)[:, ::2].T)
    params = [lib.nn.Parameter(lib.from_numpy(array)) for array in arrays]
    groups = [{"params": params[:3]}, {"params": params[3:], "lr": 0.02}]
    return params, getattr(lib.optim, name)(groups, lr=0.01, **settings)


def run(lib, params, optimizer, steps):
    for step in steps:
        rng = np.random.default_rng(step)
        optimizer.zero_grad()
        for param in params[step % 2 :]:
            param.grad = lib.tensor(rng.standard_normal(tuple(param.shape)), dtype=param.dtype)
        optimizer.step()
    return np.concatenate([param.detach().numpy().ravel() for param in params])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(("name", "settings"), CASES)
def test_updates_and_state_match_torch(name, settings, dtype, tolerance):
    ours, theirs = build(specnn, name, settings, dtype), build(torch, name, settings, dtype)
    np.testing.assert_allclose(run(specnn, *ours, range(6)), run(torch, *theirs, range(6)), 0, tolerance)
    got, want = ours[1].state_dict(), theirs[1].state_dict()
    assert got["param_groups"] == want["param_groups"] and repr(ours[1]) == repr(theirs[1])
    assert {n: list(s) for n, s in got["state"].items()} == {n: list(s) for n, s in want["state"].items()}


@pytest.mark.parametrize("name", ["Adagrad", "NAdam", "Rprop", "LBFGS"])
def test_a_complex_parameter_is_two_real_ones(name):
    results = []
    for lib in (specnn, torch):
        param = lib.tensor(np.array([1 + 2j, -3j]), requires_grad=True)
        optimizer = getattr(lib.optim, name)([param], lr=0.1)

        def closure(param=param):
            param.grad = param.detach().clone()
            return float(np.sum(abs(param.detach().numpy()) ** 2) / 2)

        for _ in range(2):
            optimizer.step(closure)
        results.append(param.detach().numpy())
    np.testing.assert_allclose(*results, 0, 1e-7)


@pytest.mark.parametrize(("name", "settings"), CASES[1::3])
def test_a_run_begun_in_torch_continues_here(name, settings, tmp_path):
    theirs = build(torch, name, settings)
    run(torch, *theirs, range(3))
    torch.save({"params": theirs[0], "optimizer": theirs[1].state_dict()}, tmp_path / "run.pt")
    saved = specnn.load(tmp_path / "run.pt")
    params, optimizer = build(specnn, name, {})
    for param, value in zip(params, saved["params"], strict=True):
        param.detach().copy_(value.detach())
    optimizer.load_state_dict(saved["optimizer"])
    np.testing.assert_allclose(run(specnn, params, optimizer, [3, 4]), run(torch, *theirs, [3, 4]), 0, 1e-5)


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES} | {"Adafactor", "LBFGS", "Muon"}))
def test_signatures_are_torchs(name):
    ours, theirs = (
        inspect.signature(getattr(lib.optim, name)).parameters.values() for lib in (specnn, torch)
    )
    assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]


def test_loaded_state_and_copies_are_independent():
    params, optimizer = build(specnn, "Adam", {})
    run(specnn, params, optimizer, [0])
    twin, other = copy.deepcopy((params, optimizer)), build(specnn, "Adam", {})
    other[1].load_state_dict(optimizer.state_dict())
    run(specnn, *other, [1])
    np.testing.assert_array_equal(run(specnn, params, optimizer, [2]), run(specnn, *twin, [2]))


def test_state_of_the_wrong_shape_is_refused_when_loading_and_when_stepping():
    source, target = (optim.Adam([nn.Parameter(specnn.ones(n))], lr=n) for n in (2, 3))
    [param] = source.param_groups[0]["params"]
    param.grad = specnn.ones(2)
    source.step()
    with pytest.raises(ValueError, match=r"exp_avg has shape \[2\].*\[3\]"):
        target.load_state_dict(source.state_dict())
    assert not target.state and target.param_groups[0]["lr"] == 3
    source.state[param]["exp_avg_sq"] = specnn.ones(1)
    with pytest.raises(RuntimeError, match=r"exp_avg_sq is float32 of shape \[1\]"):
        source.step()
    assert source.state[param]["step"].item() == 1


def test_a_read_only_parameter_is_not_written():
    memory = bytes(8)
    param = nn.Parameter(specnn.from_numpy(np.frombuffer(memory, np.float32)))
    param.grad = specnn.ones(2)
    with pytest.raises(RuntimeError, match="read-only"):
        optim.SGD([param]).step()
    assert not any(memory)


def test_closure_and_stale_graph():
    param = nn.Parameter(specnn.ones(1))
    stale = (param * param).sum()
    with specnn.no_grad():
        assert optim.SGD([param], lr=0.25).step(lambda: (param * param).sum().backward() or "loss") == "loss"
    assert param.item() == 0.5
    with pytest.raises(RuntimeError, match="inplace"):
        stale.backward()


def test_a_users_optimizer():
    class Sign(optim.Optimizer):
        def __init__(self, params):
            super().__init__(params, {"lr": 0.5})

        @specnn.no_grad()
        def step(self):
            for group in self.param_groups:
                for param in group["params"]:
                    self.state[param]["last"] = param.grad.sign()
                    param.add_(self.state[param]["last"], alpha=-group["lr"])

    model = nn.ParameterList([specnn.ones(2)])
    optimizer = Sign(model.named_parameters())
    model[0].grad = specnn.tensor([3.0, -2.0])
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    assert model[0].tolist() == [0.5, 1.5] and optimizer.state[model[0]]["last"].tolist() == [1, -1]
    assert optimizer.param_groups[0]["param_names"] == ["0"]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda optim, p: optim.SGD(p),
        lambda optim, p: optim.SGD([]),
        lambda optim, p: optim.SGD([1.0]),
        lambda optim, p: optim.SGD([p * 2]),
        lambda optim, p: optim.SGD([{"params": {p}}]),
        lambda optim, p: optim.SGD([{"params": p}, {"params": p}]),
        lambda optim, p: optim.SGD([p], lr=-1),
        lambda optim, p: optim.SGD([p], nesterov=True),
        lambda optim, p: optim.Adam([p], betas=(0.9, 1.0)),
        lambda optim, p: optim.RMSprop([p], alpha=-1),
        lambda optim, p: optim.SGD([p]).load_state_dict({"state": {}, "param_groups": []}),
    ],
)
def test_misuse_raises_what_torch_raises(misuse):
    with pytest.raises(Exception) as expected:
        misuse(torch.optim, torch.ones(1, requires_grad=True))
    with pytest.raises(expected.type):
        misuse(optim, specnn.ones(1, requires_grad=True))


def test_unsupported_settings_raise():
    with pytest.raises(NotImplementedError, match="differentiable"):
        optim.Adam([nn.Parameter(specnn.ones(1))], differentiable=True)


@pytest.mark.parametrize(
    "clip",
    [
        lambda utils, params: utils.clip_grad_norm_(params, 2.0),
        lambda utils, params: utils.clip_grad_norm_(iter(params), 1e6),
        lambda utils, params: utils.clip_grad_norm_(params, 0.5, 1),
        lambda utils, params: utils.clip_grad_norm_(params[2:], 0.5, "inf"),
        lambda utils, params: utils.clip_grad_norm_(params[3], 0.5, 3),
        lambda utils, params: utils.clip_grad_norm_([], 0.5) + 1,
        lambda utils, params: utils.clip_grad_value_(params, 0.5) or 0,
    ],
)
def test_clipping_matches_torch(clip):
    def observe(lib):
        params, optimizer = build(lib, "SGD", {}, np.float64)
        run(lib, params, optimizer, [1])
        norm = float(clip(lib.nn.utils, params))
        return np.concatenate([[norm], *(param.grad.numpy().ravel() for param in params[1:])])

    np.testing.assert_allclose(observe(specnn), observe(torch), rtol=1e-11)


def test_a_gradient_that_is_not_finite():
    param = nn.Parameter(specnn.ones(2))
    param.grad = specnn.tensor([1.0, np.nan])
    with pytest.raises(RuntimeError, match="nan"):
        nn.utils.clip_grad_norm_(param, 1, error_if_nonfinite=True)
    assert param.grad[0] == 1
    assert np.isnan(nn.utils.clip_grad_norm_(param, 1).item()) and np.isnan(param.grad.numpy()).all()

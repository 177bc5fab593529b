"""Optimisers and averages that see more than one number at a time, beside torch's."""

import copy

import numpy as np
import pytest
import torch

import specnn


def regression(lib):
    lib.manual_seed(0)
    model = lib.nn.Sequential(lib.nn.Linear(3, 5), lib.nn.Tanh(), lib.nn.Linear(5, 2)).double()
    x, y = (lib.from_numpy(np.random.default_rng(width).normal(size=(16, width))) for width in (3, 2))

    def closure():
        model.zero_grad()
        loss = (model(x) - y).square().mean()
        loss.backward()
        return loss.detach()

    return model, closure


def weights(model):
    return np.concatenate([tensor.detach().numpy().ravel() for tensor in model.state_dict().values()])


def alike(observe, tolerance=1e-7):
    np.testing.assert_allclose(observe(specnn), observe(torch), 0, tolerance)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LBFGS", {"lr": 0.5, "max_iter": 4, "history_size": 3}),
        ("LBFGS", {"max_iter": 6, "line_search_fn": "strong_wolfe"}),
        ("LBFGS", {"lr": 40, "max_iter": 6, "max_eval": 20, "line_search_fn": "strong_wolfe"}),
        ("LBFGS", {"lr": 0.001, "max_iter": 5, "line_search_fn": "strong_wolfe"}),
        ("Adafactor", {"lr": 0.7, "weight_decay": 0.1}),
        ("Adafactor", {"eps": (0.01, 0.5), "d": 1.1, "maximize": True}),
    ],
)
def test_training_and_resuming(name, settings):
    def observe(lib):
        model, closure = regression(lib)
        saved = None
        for _ in range(3):
            optimizer = getattr(lib.optim, name)(model.parameters(), **settings)
            if saved:
                optimizer.load_state_dict(saved)
            loss, saved = optimizer.step(closure), optimizer.state_dict()
        evaluations = saved["state"][0].get("func_evals", 0)
        return [*weights(model), float(loss), evaluations]

    alike(observe)


@pytest.mark.parametrize("settings", [{}, {"nesterov": False, "adjust_lr_fn": "match_rms_adamw"}])
def test_muon_is_torch_s_without_its_rounding_to_bfloat16(settings, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)

    def observe(lib):
        model, closure = regression(lib)
        optimizer = lib.optim.Muon([model[0].weight, model[2].weight], lr=0.1, **settings)
        for _ in range(3):
            optimizer.step(closure)
        return weights(model)

    alike(observe)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("Adadelta", {"rho": 2}), ("NAdam", {"betas": (1, 0)}), ("Rprop", {"etas": (2, 3)}), ("Muon", {})],
)
def test_bad_settings_are_refused(name, settings):
    with pytest.raises(ValueError, match=name):
        getattr(specnn.optim, name)([specnn.ones(2)], **settings)


@pytest.mark.parametrize("strategy", ["cos", "linear"])
@pytest.mark.parametrize("decay", [None, 0.6])
def test_weight_averaging(strategy, decay):
    def observe(lib):
        swa, (model, closure) = lib.optim.swa_utils, regression(lib)
        model.insert(1, lib.nn.BatchNorm1d(5).double())
        average = swa.AveragedModel(
            model, multi_avg_fn=decay and swa.get_ema_multi_avg_fn(decay), use_buffers=bool(decay)
        )
        optimizer = lib.optim.SGD(model.parameters(), lr=0.3)
        schedule = swa.SWALR(optimizer, 0.05, anneal_epochs=3, anneal_strategy=strategy)
        for _ in range(5):
            optimizer.step(closure)
            schedule.step()
            average.update_parameters(model)
        before = weights(average)
        swa.update_bn([(lib.eye(3).double() * size, None) for size in (1, 2)], average)
        return [*before, *weights(average), average.module[1].momentum]

    alike(observe)


def test_hooks():
    def observe(lib):
        (model, closure), seen = regression(lib), []
        optimizer = lib.optim.SGD(model.parameters(), lr=0.1)
        optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"closure": closure}))
        with optimizer.register_step_post_hook(lambda _, args, kwargs: seen.append(len(args) + len(kwargs))):
            seen.append(float(optimizer.step()))
        copy.deepcopy(optimizer).step()
        optimizer.register_state_dict_post_hook(lambda _, state: {"inner": state})
        optimizer.register_load_state_dict_pre_hook(lambda _, state: state["inner"])
        optimizer.register_load_state_dict_post_hook(lambda _: seen.append(7))
        optimizer.load_state_dict(optimizer.state_dict())
        return [*seen, *weights(model)]

    alike(observe)

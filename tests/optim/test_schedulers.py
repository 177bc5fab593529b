import inspect
import io

import numpy as np
import pytest
import torch

import specnn

pytestmark = pytest.mark.filterwarnings("ignore:.*scheduler.step:UserWarning")

EPOCHS = 24
SIMPLE = {
    "step": lambda s, o, **k: s.StepLR(o, 4, 0.5, **k),
    "multistep": lambda s, o, **k: s.MultiStepLR(o, [0, 3, 3, 12], 0.5, **k),
    "exponential": lambda s, o, **k: s.ExponentialLR(o, 0.9, **k),
    "constant": lambda s, o, **k: s.ConstantLR(o, 0.25, 14, **k),
    "linear": lambda s, o, **k: s.LinearLR(o, 0.1, 0.8, 15, **k),
    "polynomial": lambda s, o, **k: s.PolynomialLR(o, 15, 2.0, **k),
    "cosine": lambda s, o, **k: s.CosineAnnealingLR(o, 7, 0.001, **k),
    "lambda": lambda s, o, **k: s.LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: e], **k),
    "multiplicative": lambda s, o, **k: s.MultiplicativeLR(o, lambda e: 0.9, **k),
    "restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 5, **k),
    "cyclic": lambda s, o, **k: s.CyclicLR(o, 0.01, [0.5, 1.0], 3, 5, "triangular2", **k),
    "cyclic_exp": lambda s, o, **k: s.CyclicLR(o, 0.01, 1.0, 4, mode="exp_range", gamma=0.9, **k),
    "cyclic_function": lambda s, o, **k: s.CyclicLR(o, 0.01, 1.0, 4, scale_fn=lambda n: 1 / n, **k),
    "one_cycle": lambda s, o, **k: s.OneCycleLR(o, [1.0, 2.0], EPOCHS, **k),
    "three_phase": lambda s, o, **k: s.OneCycleLR(o, 1.0, None, 5, 5, 0.2, "linear", three_phase=True, **k),
}
SCHEDULES = SIMPLE | {
    "longer_restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3, 2, 0.001),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=2, min_lr=[0.02, 0]),
    "plateau_max": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 2, 0.3, "abs"),
    "chained": lambda s, o: s.ChainedScheduler([s.LinearLR(o), s.CosineAnnealingLR(o, 30), s.StepLR(o, 9)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1), s.ConstantLR(o, 0.5, 2), s.CosineAnnealingLR(o, 12)], [5, 9]
    ),
}


def optimizer_of(lib, kind="SGD"):
    first, second = (lib.ones(1, requires_grad=True) for _ in range(2))
    return getattr(lib.optim, kind)([{"params": [first]}, {"params": [second], "lr": 0.5}], lr=0.1)


def history(scheduler, epochs):
    rows = []
    for epoch in epochs:
        groups = scheduler.optimizer.param_groups
        momentum = groups[0]["betas"][0] if "betas" in groups[0] else groups[0]["momentum"]
        rows.append([*scheduler.get_last_lr(), *(group["lr"] for group in groups), momentum])
        scheduler.step(*([np.cos(epoch)] if type(scheduler).__name__ == "ReduceLROnPlateau" else []))
    return rows


def assert_matches_torch(observe):
    np.testing.assert_allclose(observe(specnn), observe(torch), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
def test_rates_match_torch(make, kind):
    assert_matches_torch(
        lambda lib: history(make(lib.optim.lr_scheduler, optimizer_of(lib, kind)), range(EPOCHS))
    )


@pytest.mark.parametrize("make", SIMPLE.values(), ids=SIMPLE)
def test_resuming_with_last_epoch_matches_torch(make):
    def observe(lib):
        optimizer = optimizer_of(lib)
        history(make(lib.optim.lr_scheduler, optimizer), range(4))
        return history(make(lib.optim.lr_scheduler, optimizer, last_epoch=3), range(4, EPOCHS))

    assert_matches_torch(observe)


@pytest.mark.parametrize("name", [*SIMPLE, "longer_restarts"])
def test_jumping_to_an_epoch_matches_torch(name):
    def observe(lib):
        scheduler = SCHEDULES[name](lib.optim.lr_scheduler, optimizer_of(lib))
        return [scheduler.step(epoch) or scheduler.get_last_lr() for epoch in (2, 13, 20.5, 6)]

    assert_matches_torch(observe)


@pytest.mark.parametrize("saver", [specnn, torch], ids=["from specnn", "from torch"])
@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
def test_a_saved_schedule_resumes(make, saver):
    first = make(saver.optim.lr_scheduler, optimizer_of(saver))
    second, file = make(specnn.optim.lr_scheduler, optimizer_of(specnn)), io.BytesIO()
    history(first, range(7))
    saver.save([first.state_dict(), first.optimizer.state_dict()], file)
    for target, state in zip(
        [second, second.optimizer], specnn.load(io.BytesIO(file.getvalue())), strict=True
    ):
        target.load_state_dict(state)
    np.testing.assert_allclose(
        history(second, range(7, EPOCHS)), history(first, range(7, EPOCHS)), 1e-9, 1e-15
    )


@pytest.mark.parametrize("name", torch.optim.lr_scheduler.__all__)
def test_signatures_are_torchs(name):
    ours, theirs = (inspect.signature(getattr(lib.optim.lr_scheduler, name)) for lib in (specnn, torch))
    assert [(p.name, p.default) for p in ours.parameters.values()] == [
        (p.name, p.default) for p in theirs.parameters.values()
    ]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda s, o: s.StepLR([o], 2),
        lambda s, o: s.StepLR(o, 2, last_epoch=3),
        lambda s, o: s.LinearLR(o, 0),
        lambda s, o: s.LambdaLR(o, [abs]),
        lambda s, o: s.OneCycleLR(o, 1.0),
        lambda s, o: history(s.OneCycleLR(o, 1.0, 5), range(6)),
        lambda s, o: s.ReduceLROnPlateau(o, "best"),
        lambda s, o: s.SequentialLR(o, [s.LinearLR(o)], [3]),
        lambda s, o: s.ChainedScheduler([s.ReduceLROnPlateau(o)]),
    ],
)
def test_misuse_raises_what_torch_raises(misuse):
    with pytest.raises(Exception) as expected:
        misuse(torch.optim.lr_scheduler, optimizer_of(torch))
    with pytest.raises(expected.type):
        misuse(specnn.optim.lr_scheduler, optimizer_of(specnn))

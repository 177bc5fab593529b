"""Dispatch keeps the promises that the operator contract makes."""

import numpy as np
import pytest

import specnn
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor import dispatch, tracing

calls = []


@operator(outputs=("scaled", "squared", "order"), extras=("twice",))
def probe(input, scale=None, *, power=2, out, recording, seed):
    calls.append({"input": input, "out": out, "recording": recording, "seed": seed})
    squared, twice = input**power, 2 * input
    return np.multiply(input, 1 if scale is None else scale, out=out), squared, input.argsort(), twice


@probe.define_backward
def _(by_scaled, by_squared, by_order, input, scale, twice, *, power, needs, shapes, seed):
    calls.append({"by_order": by_order, "power": power, "needs": needs, "shapes": shapes, "seed": seed})
    by_input = by_scaled * (1 if scale is None else scale) + by_squared * twice
    calls[-1]["by_input"] = by_input
    return by_input, (by_scaled * input).astype(np.float64)


@operator(mutates=("total",))
def tally(input, total, *, update):
    if update:
        total += input
    return input * total


@tally.define_backward
def _(grad, total):
    return grad * total


def test_forward_and_backward_get_what_they_ask_for():
    x = specnn.arange(6.0).view(3, 2).t().detach().requires_grad_()
    scale = specnn.tensor([2.0], requires_grad=True)
    scaled, _, order = dispatch(probe, x, scale)
    scaled.sum().backward()
    forward, backward = calls[-2:]
    assert forward["input"].flags.c_contiguous and forward["recording"] and forward["out"] is None
    assert backward.pop("by_input") is x.grad._array
    assert backward == {
        "by_order": None,
        "power": 2,
        "needs": (True, True),
        "shapes": ((2, 3), (1,)),
        "seed": forward["seed"],
    }
    assert not order.requires_grad
    assert (x.grad == 2).all() and scale.grad.tolist() == [15] and scale.grad.dtype is specnn.float32


def test_omitted_inputs_count_as_none():
    x = specnn.ones(2, requires_grad=True)
    dispatch(probe, x)[1].sum().backward()
    assert (calls[-1]["needs"], x.grad.tolist()) == ((True, False), [2, 2])


def test_seeds_follow_manual_seed():
    seeds = []
    for _ in range(2):
        specnn.manual_seed(3)
        dispatch(probe, np.ones(2)), dispatch(probe, np.ones(2))
        seeds.append([call["seed"] for call in calls[-2:]])
    assert seeds[0] == seeds[1] and 0 <= min(seeds[0]) < max(seeds[0]) < 2**63


@pytest.mark.parametrize("step", [1, 2])
def test_into_keeps_the_input_that_backward_saves(step):
    x, scale = specnn.arange(4.0, requires_grad=True), specnn.tensor(3.0, requires_grad=True)
    target = (x * 1)[::step]
    assert dispatch(probe, target, scale, into=target)[0] is target
    assert (calls[-1]["out"] is target._array) == (step == 1)
    target.sum().backward()
    assert (target.tolist(), scale.grad.item()) == ((3 * x[::step]).tolist(), x[::step].sum().item())


def test_into_gets_no_out_when_another_input_overlaps_it():
    x = specnn.arange(1.0, 5.0)
    dispatch(probe, x, x[1:2], into=x)
    assert calls[-1]["out"] is None and x.tolist() == [2, 4, 6, 8]


def test_mutated_inputs_are_written_back_and_saved_as_they_were():
    x, store = specnn.ones(2, requires_grad=True), specnn.zeros(4)
    first = dispatch(tally, x, store[::2], update=True)
    assert (store.tolist(), store._version) == ([1, 0, 1, 0], 1)
    dispatch(tally, x, store[::2], update=True)
    first.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_read_only_state_may_be_read_but_not_updated():
    total = np.ones(2)
    total.flags.writeable = False
    assert dispatch(tally, np.ones(2), total, update=False).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="read-only"):
        dispatch(tally, np.ones(2), total, update=True)
    assert total.tolist() == [1, 1]


def test_a_wrong_input_is_named():
    with pytest.raises(TypeError, match="probe: scale must be a Tensor or an ndarray, got list"):
        dispatch(probe, np.ones(2), [1])


class Listener:
    def __init__(self):
        self.names = []

    def record(self, op, inputs, settings, into, result):
        self.names.append(op.name + "_" * (into is not None))

    def will_write(self, op, inputs, settings, into):
        self.names.append("will write")

    def read_out(self, tensor, how):
        raise LookupError(how)


def test_a_tracer_hears_every_operation_and_read_out():
    x, listener = specnn.ones(2), Listener()
    with tracing(listener):
        x.double().detach()[:1].add_(1)
        for read in (x[0].item, x.numpy, x.tolist, x.nonzero, lambda: bool(x[0]), lambda: x[x > 0]):
            with pytest.raises(LookupError):
                read()
    assert listener.names[:5] == ["convert", "detach", "select", "will write", "add_"]
    assert x[0].item() == 1

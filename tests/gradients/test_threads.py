"""Backward passes of several threads over shared leaves and shared graphs."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import specnn
from specnn_runtime._tensor.engine import accumulating

PASSES = 200


def in_threads(action):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(action, range(PASSES)))
    finally:
        sys.setswitchinterval(interval)


class Square(specnn.autograd.Function):
    @staticmethod
    def forward(ctx, input):
        ctx.save_for_backward(input)
        return input * input

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0] + gradient * ctx.saved_tensors[0]


@pytest.mark.parametrize("create_graph", [False, True])
def test_no_gradient_is_lost_on_a_shared_graph(create_graph):
    leaf, calls = specnn.ones(20000, requires_grad=True), []
    leaf.register_post_accumulate_grad_hook(calls.append)
    middle = Square.apply(leaf)
    middle.retain_grad()
    loss = middle.sum()
    in_threads(lambda _: loss.backward(retain_graph=True, create_graph=create_graph))
    assert (leaf.grad == 2 * PASSES).all()
    assert (middle.grad == PASSES).all()
    assert len(calls) == PASSES


def test_each_thread_sees_its_own_gradients_in_a_module_hook():
    layer, pairs = specnn.nn.Identity(), []
    layer.register_full_backward_hook(lambda _, inputs, outputs: pairs.append((inputs, outputs)))
    output = layer(specnn.ones(1, requires_grad=True))
    in_threads(lambda number: output.backward(specnn.full((1,), float(number)), retain_graph=True))
    assert sorted((i.item(), o.item()) for (i,), (o,) in pairs) == [(n, n) for n in range(PASSES)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_accumulation_can_run_backward():
    held, forked = threading.Event(), threading.Event()

    def hold():
        with accumulating:
            held.set()
            forked.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    if not (child := os.fork()):
        signal.alarm(20)
        leaf = specnn.ones(1, requires_grad=True)
        leaf.sum().backward()
        os._exit(leaf.grad.item() != 1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0

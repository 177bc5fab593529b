import gc
import threading
import weakref

import numpy as np
import pytest

import specnn
from specnn.autograd import Function, grad


def leaf(*values):
    return specnn.tensor(values, dtype=specnn.float64, requires_grad=True)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_very_deep_graph_runs_and_is_freed(no_collector):
    x = y = leaf(1.0)
    for _ in range(10_000):
        y = (y * 1.0001).view(1)
    y.backward()
    assert x.grad.item() == pytest.approx(1.0001**10_000)
    gone = weakref.ref(x)
    del x, y
    assert gone() is None


def test_saved_values_are_freed_as_backward_goes(no_collector):
    early = leaf(1.0, 2.0) * 2
    late = early.exp()
    saved, loss, alive = weakref.ref(late._array), late.sum(), []
    del late
    early.register_hook(lambda _: alive.append(saved() is not None))
    assert saved() is not None
    loss.backward(retain_graph=True)
    loss.backward()
    assert alive == [True, False]
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


@pytest.mark.parametrize(
    "function", [lambda a, b: a + b, lambda a, b: (a + b) * 2, lambda a, b: (a.view(2) + b.clone()).exp()]
)
def test_gradients_share_memory_with_nothing(function):
    a, b, upstream = leaf(1.0, 2.0), leaf(3.0, 4.0), specnn.ones(2, dtype=specnn.float64)
    function(a, b).backward(upstream)
    once = a.grad.clone()
    function(a, b).backward(upstream)
    assert a.grad.tolist() == b.grad.tolist() == (2 * once).tolist()
    assert upstream.tolist() == [1, 1]


def test_a_gradient_is_contiguous_and_writable():
    x = specnn.ones(2, 3, requires_grad=True)
    x.t().sum().backward()
    assert x.grad.is_contiguous() and x.grad.add_(1).sum() == 12


@pytest.mark.parametrize(
    "write",
    [
        lambda y: y.add_(1),
        lambda y: y[0].zero_(),
        lambda y: y.detach().mul_(2),
        lambda y: y.__setitem__([0], 1),
    ],
)
def test_overwriting_a_saved_value_raises(write):
    y = leaf(1.0, 2.0).exp()
    loss = y.sum()
    write(y)
    with pytest.raises(RuntimeError, match="exp needs its 'output'"):
        loss.backward()


def test_a_view_made_under_no_grad_cannot_hide_a_write():
    base = specnn.zeros(2, dtype=specnn.float64)
    with specnn.no_grad():
        view = base[:1]
    with pytest.raises(RuntimeError, match="no_grad"):
        view.add_(leaf(1.0))
    assert base.tolist() == [0, 0]


def test_a_view_can_become_a_leaf():
    x = specnn.arange(4.0).view(2, 2).requires_grad_()
    (x[1] * x[0]).sum().backward()
    assert x.is_leaf and x.grad.tolist() == [[2, 3], [0, 1]]


def test_modes_nest_decorate_and_belong_to_one_thread():
    x, seen = leaf(1.0), []

    def look():
        seen.append((x * 2).requires_grad)

    @specnn.no_grad()
    def generate():
        yield look()
        yield look()

    with specnn.no_grad():
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        look()
        specnn.enable_grad()(look)()
    for _ in generate():
        look()
    for decorator in (specnn.no_grad, specnn.inference_mode(), specnn.set_grad_enabled(False)):
        decorator(look)()
    with pytest.raises(KeyError), specnn.set_grad_enabled(False):
        raise KeyError
    look()
    assert seen == [True, False, True, False, True, False, True, False, False, False, True]


def test_grad_and_inputs_touch_only_what_they_name():
    a, b, unused = leaf(2.0), leaf(3.0), leaf(0.0)
    middle = a * b
    loss = (middle * middle).sum()
    assert [g.item() for g in grad(loss, [middle, a], retain_graph=True)] == [12, 36]
    assert grad(loss, unused, allow_unused=True, retain_graph=True) == (None,)
    with pytest.raises(RuntimeError, match="allow_unused"):
        grad(loss, unused, retain_graph=True)
    loss.backward(inputs=[b])
    assert (a.grad, b.grad.item()) == (None, 24)


def test_hooks_see_whole_gradients_and_may_replace_them():
    x, seen = leaf(1.0), []
    y = x + x
    y.retain_grad()
    y.register_hook(lambda gradient: gradient * 10)
    y.register_hook(lambda gradient: gradient * 7).remove()
    x.register_hook(lambda gradient: seen.append(gradient.item()))
    x.register_post_accumulate_grad_hook(lambda tensor: seen.append(tensor.grad.item()))
    for _ in range(2):
        (y + y).backward(retain_graph=True)
    assert (seen, y.grad.item()) == ([40, 40, 40, 80], 40)


class ScaledExp(Function):
    @staticmethod
    def forward(ctx, x, scale):
        result, sign = (x * scale).exp(), x.sign()
        ctx.save_for_backward(result)
        ctx.mark_non_differentiable(sign)
        ctx.scale = scale
        return result, sign, x + 1

    @staticmethod
    def backward(ctx, by_result, by_sign, by_shifted):
        return by_result.mul_(ctx.saved_tensors[0]) * ctx.scale + by_shifted, None


def test_a_function_matches_finite_differences(no_collector):
    x = leaf(0.3, -0.2)
    result, sign, _ = ScaledExp.apply(x, 2.0)
    result.sum().backward(retain_graph=True)
    ahead, behind = (ScaledExp.apply(x.detach() + step, 2.0)[0].numpy() for step in (1e-6, -1e-6))
    np.testing.assert_allclose(x.grad.numpy(), (ahead - behind) / 2e-6, rtol=1e-8)
    assert not sign.requires_grad
    with pytest.raises(RuntimeError, match="modified"):
        result.add_(1).sum().backward()
    node = weakref.ref(result.grad_fn)
    result = _ = None
    gc.collect(0)
    assert node() is None


def test_a_function_may_return_or_overwrite_its_input():
    kept = specnn.ones(2, dtype=specnn.float64)

    class Constant(Function):
        forward = staticmethod(lambda x: x)
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        backward = staticmethod(lambda ctx, gradient: kept)

    class Double(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        backward = staticmethod(lambda ctx, gradient: gradient * 2)

    x = leaf(1.0, 2.0)
    Constant.apply(x).sum().backward()
    y = x * 1
    Double.apply(y[:1])
    y.sum().backward()
    assert (x.is_leaf, x.grad.tolist(), kept.tolist()) == (True, [3, 2], [1, 1])
    with pytest.raises(RuntimeError, match="Function"):
        Constant.apply(y).add_(1)

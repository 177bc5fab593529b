"""`func` and `autograd.functional`. Each case is a line of code, run with `T` as torch and as specnn."""

import numpy as np
import pytest
import torch

import specnn
from support.documents import code_blocks

pytestmark = pytest.mark.filterwarnings("ignore")

SETUP = """
F, A, nn = T.func, T.autograd.functional, T.nn
x, y, m, batch = (T.from_numpy(random.standard_normal(shape)) for shape in [(3,), (3,), (3, 3), (4, 3)])
w = T.from_numpy(random.standard_normal(3)).requires_grad_()
def scalar(a, b=y): return (a.sin() * b * b).sum() * a[0]
def pair(a, b): return m @ a.tanh(), (a * b).sum()
def network():
    net = nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(3), nn.Tanh(), nn.Linear(3, 3)).double()
    for p in net.parameters(): p.data = T.from_numpy(random.standard_normal(tuple(p.shape)))
    return net
net, tied = network(), network()
tied[3].weight = tied[0].weight
state = {name: p.detach() * 2 for name, p in net.named_parameters()}
def loss(state, row): return F.functional_call(net, state, row).square().sum()
"""
VALUES = """
A.jacobian(pair, (x, y)), A.jacobian(scalar, x), A.jacobian(net, batch), A.jacobian(lambda a: y, x)
A.jacobian(lambda a: pair(a, y)[0], x, vectorize=True, strategy="forward-mode")
A.hessian(scalar, (x, y)), A.hessian(T.sum, x), A.hessian(scalar, w, create_graph=True)
A.vjp(pair, (x, y), (y, x[0])), A.vjp(scalar, x), A.jvp(pair, (x, y), (y, x)), A.jvp(net, x, y)
A.hvp(scalar, (x, y), (y, x)), A.vhp(scalar, x, y), A.vhp(scalar, w, y)
T.autograd.grad(A.jacobian(net, w, create_graph=True).square().sum(), w)
T.autograd.grad(net(w), w, m, is_grads_batched=True)
F.grad(scalar)(x), F.grad(scalar, (1, 0))(x, y), F.grad(scalar)(x, w)
F.grad(scalar)(w), F.grad(scalar)(x, b=x)
F.grad_and_value(lambda a: (scalar(a), {"twice": a * 2}), has_aux=True)(x), F.grad(lambda a: y.sum())(x)
F.grad(F.grad(F.grad(T.sin)))(x[0]), T.no_grad()(F.grad(scalar))(w)
F.grad(lambda a: a * F.grad(lambda b: a + b)(a))(x[0]), F.grad(lambda a: F.grad(lambda b: a * b * b)(a))(x[0])
F.grad(lambda a: F.jvp(lambda b: a * b, (a,), (a,))[1])(x[0])
F.jvp(lambda a: F.jvp(scalar, (a,), (y,))[1], (x,), (x,)), F.jvp(F.grad(scalar), (x,), (w,))
F.jvp(lambda state: loss(state, x), (state,), (state,)), F.linearize(scalar, x)[1](y)
F.vjp(pair, x, y)[0], F.vjp(pair, x, y)[1]((y, x[0])), F.vjp(pair, x, y)[1]((w, w[0]))
F.jacrev(pair, (0, 1))(x, y), F.jacfwd(pair, (0, 1))(x, y), F.jacrev(net)(x), F.jacfwd(net)(batch)
F.hessian(scalar)(x), F.jacfwd(F.jacfwd(scalar))(x), F.jacrev(loss)(state, x), F.hessian(scalar, (0, 1))(x, y)
T.vmap(pair)(batch, batch), T.vmap(pair, (1, None), (1, 0))(m, y), T.vmap(T.vmap(T.sin), out_dims=-1)(batch)
T.vmap(lambda d: {"sum": d["a"] + d["b"]}, ({"a": 0, "b": None},))({"a": batch, "b": x})
T.vmap(F.grad(loss), (None, 0))(state, batch), F.grad(lambda rows: T.vmap(scalar)(rows).sum())(batch)
T.vmap(lambda state: F.functional_call(net, state, (x,)))(F.stack_module_state([net, network()])[0])
F.functional_call(tied, {"0.weight": m}, x), tied(x)
F.functional_call(tied, {"0.weight": m}, x, tie_weights=False)
T.vmap(lambda a: T.rand(1), randomness="same")(x).unique().numel(), isinstance(x, T.autograd.Variable)
T.vmap(lambda a: T.rand(1), randomness="different")(x).unique().numel()
"""
REFUSALS = """
A.jacobian(lambda a: y, x, strict=True)
A.jacobian(scalar, [x])
A.hessian(T.sin, x)
A.vjp(T.sin, x)
A.jvp(T.sin, x, m)
F.grad(T.sin)(x)
F.grad(scalar, 2)(x)
F.grad(scalar, has_aux=True)(x)
F.grad(T.sum)(T.arange(3))
F.jvp(T.sin, x, x)
F.vjp(pair, x, y)[1](x)
T.vmap(T.add)(x, batch)
T.vmap(T.sin)(x[0])
T.vmap(T.sin, (0, 0))(x)
T.vmap(T.sin, None)(x)
T.vmap(T.sin, out_dims=None)(x)
T.vmap(lambda a: 1)(x)
T.vmap(nn.Dropout())(batch)
F.functional_call(net, {"0.weight": m}, x, strict=True)
F.functional_call(tied, {"0.weight": m, "3.weight": m * 2}, x)
F.functional_call(net, ({"0.weight": m}, {"0.weight": m}), x)
F.stack_module_state([net, network().eval()])
"""


def evaluate(library, expression):
    names = {"T": library, "random": np.random.default_rng(0)}
    exec(SETUP, names)
    return eval(expression, names)


def assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert ours.requires_grad == theirs.requires_grad
        np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 1e-9, 1e-10, strict=True)
    elif isinstance(theirs, dict):
        assert_same(tuple(ours.items()), tuple(theirs.items()))
    elif isinstance(theirs, tuple):
        assert type(ours) is tuple
        for mine, expected in zip(ours, theirs, strict=True):
            assert_same(mine, expected)
    else:
        assert ours == theirs


@pytest.mark.parametrize("expression", VALUES.strip().splitlines(), ids=lambda line: line[:40])
def test_values(expression):
    assert_same(evaluate(specnn, expression), evaluate(torch, expression))


@pytest.mark.parametrize("expression", REFUSALS.strip().splitlines())
def test_refusals(expression):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as expected:
        evaluate(torch, expression)
    with pytest.raises(expected.type):
        evaluate(specnn, expression)


def test_functional_call_puts_the_state_back_after_an_error():
    layer = specnn.nn.Linear(2, 2)
    weight = layer.weight
    with pytest.raises(RuntimeError):
        specnn.func.functional_call(layer, {"weight": specnn.ones(2, 3)}, specnn.ones(2))
    assert layer.weight is weight


def test_the_examples_on_the_page():
    names = {}
    exec("\n".join(code_blocks("gradients.md", "python")), names)
    assert names["critic"][0].weight.grad.any()
    assert names["by_sample"]["0.weight"].shape == (5, 8, 3)

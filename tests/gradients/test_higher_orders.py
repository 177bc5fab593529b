"""`create_graph` through users' operators and Functions, writes, hooks and checkpoints."""

import numpy as np
import pytest
import torch

import specnn
from specnn.autograd import Function, GradcheckError, grad, gradcheck, gradgradcheck
from specnn.autograd.function import once_differentiable
from specnn.autograd.graph import saved_tensors_hooks
from specnn.utils.checkpoint import checkpoint
from specnn_runtime.kit import dispatch, operator


def variable(library=specnn):
    return library.tensor([0.5, -1.0, 2.0], dtype=library.float64, requires_grad=True)


def second(function, input):
    (first,) = grad(function(input).sum(), input, create_graph=True)
    return grad(first.sum(), input)[0].tolist()


def cube_operator(**options):
    @operator(extras=("square",), **options)
    def cube(input):
        return input**3, input**2

    return cube


def test_a_derivative_rule_serves_every_order():
    @operator(outputs=("cube", "unused"))
    def powers(input, *, scale):
        return scale * input**3, input**2

    @powers.define_derivative
    def _(grad, of_unused, input, *, scale):
        assert of_unused is None
        return grad * 3 * scale * input * input

    def function(input):
        return dispatch(powers, input, scale=2.0)[0]

    assert gradcheck(function, variable())
    assert second(function, variable()) == [6, -12, 24]


def test_a_linear_operator_needs_nothing_more():
    @operator(linear={"offset": 0})
    def shifted(input, *, offset):
        return 2 * np.roll(input, 1) + offset

    shifted.define_backward(lambda grad: 2 * np.roll(grad, -1))
    assert gradgradcheck(lambda input: dispatch(shifted, input, offset=5.0) ** 3, variable())


def test_a_definition_needs_its_inputs_saved():
    cube = cube_operator()
    cube.define_backward(lambda grad, square: 3 * grad * square)
    with pytest.raises(TypeError, match="needs 'input'"):
        cube.define_by()
    cube.define_backward(lambda grad, input: 3 * grad * input**2)
    cube.define_by()(lambda input: input * input * input)
    assert second(lambda input: dispatch(cube, input), variable()) == [3, -6, 12]


class Once(Function):
    @staticmethod
    def forward(ctx, input):
        ctx.save_for_backward(input)
        return input**3

    @staticmethod
    @once_differentiable
    def backward(ctx, gradient):
        return gradient * 3 * ctx.saved_tensors[0] ** 2


def once_differentiable_cubes():
    plain, with_extra, misdeclared = cube_operator(), cube_operator(), cube_operator(linear=True)
    plain.define_backward(lambda grad, square: 3 * grad * square)
    with_extra.define_derivative(lambda grad, square: 3 * grad * square)
    misdeclared.define_backward(lambda grad, input: 3 * grad * input**2)
    return [
        Once.apply,
        *(lambda input, op=op: dispatch(op, input) for op in (plain, with_extra, misdeclared)),
    ]


@pytest.mark.parametrize("cube", once_differentiable_cubes())
def test_an_unknown_second_derivative_raises(cube):
    input = variable()
    (first,) = grad((cube(input) + input * input).sum(), input, create_graph=True)
    assert first.tolist() == [1.75, 1, 16]
    with pytest.raises(RuntimeError, match="differentiate twice"):
        grad(first.sum(), input, allow_unused=True)


def test_a_backward_in_numpy_gives_no_zero_jvp():
    class Doubled(Function):
        forward = staticmethod(lambda ctx, input: input * 2)
        backward = staticmethod(lambda ctx, gradient: specnn.from_numpy(gradient.detach().numpy() * 2))

    with pytest.raises(RuntimeError, match="differentiate twice"):
        specnn.func.jvp(Doubled.apply, (variable(),), (variable(),))


class ScaledExp(Function):
    @staticmethod
    def forward(input, scale):
        return input.exp() * scale

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], output)

    @staticmethod
    def backward(ctx, gradient):
        input, output = ctx.saved_tensors
        return gradient * output, gradient * input.exp()


class SquareInPlace(Function):
    @staticmethod
    def forward(ctx, input):
        ctx.mark_dirty(input.mul_(input))
        ctx.save_for_backward(input)
        return input

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2 * ctx.saved_tensors[0].sqrt()


def written_through_views(input):
    result = input * input
    view = result[1:]
    result[:2].mul_(input[1:])
    return view * result[0]


def packed(input):
    with saved_tensors_hooks(lambda tensor: tensor.tolist(), lambda values: input.new_tensor(values)):
        return ScaledExp.apply(input * input, input).tanh()


@pytest.mark.parametrize(
    "function",
    [
        lambda input: ScaledExp.apply(input, input * 2),
        lambda input: SquareInPlace.apply(input.exp() + 1),
        lambda input: checkpoint(lambda inner: ScaledExp.apply(inner.sin(), inner).softmax(0), input * input),
        written_through_views,
        lambda input: input.scatter_reduce(0, specnn.tensor([1, 1, 0]), input - 0.5, "prod"),
        packed,
    ],
)
def test_second_order_matches_finite_differences(function):
    assert gradcheck(function, variable())
    assert gradgradcheck(function, variable())


def test_hooks_and_grads_are_recorded_as_in_torch():
    def run(library):
        input = variable(library)
        middle = input * input
        middle.register_hook(lambda gradient: gradient * gradient)
        middle.retain_grad()
        for _ in range(2):
            (middle * input).sum().backward(create_graph=True)
        first = input.grad, middle.grad
        return [tensor.tolist() for tensor in (*first, *library.autograd.grad(sum(first).sum(), input))]

    with pytest.warns(UserWarning, match="reference cycle"):
        assert run(specnn) == run(torch)


def test_a_write_after_the_first_pass_is_noticed():
    input, factor = variable(), variable().detach()
    (first,) = grad((input * input * factor).sum(), input, grad_outputs=variable()[0], create_graph=True)
    factor.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        first.sum().backward()


def test_a_state_saved_only_for_higher_orders_may_be_overwritten():
    cell, hidden = specnn.nn.GRUCell(2, 2), specnn.zeros(1, 2)
    loss = cell(specnn.ones(1, 2), hidden).sum()
    hidden.add_(1)
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward(create_graph=True)


@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize(
    "backward", [lambda ctx, grad: grad * 2.1, lambda ctx, grad: specnn.full_like(grad, 2)]
)
def test_gradcheck_finds_a_wrong_backward(backward, fast_mode):
    methods = {"forward": staticmethod(lambda ctx, input: input * 2), "backward": staticmethod(backward)}
    wrong, input = type("Wrong", (Function,), methods).apply, variable()[0]
    with pytest.raises(GradcheckError, match="mismatch"):
        gradcheck(wrong, input, fast_mode=fast_mode)
    assert not gradcheck(wrong, input, fast_mode=fast_mode, raise_exception=False)
    assert input.item() == 0.5


def test_gradgradcheck_finds_a_detached_factor():
    class Square(Function):
        @staticmethod
        def forward(ctx, input):
            ctx.input = input.detach()
            return input * input

        backward = staticmethod(lambda ctx, gradient: 2 * gradient * ctx.input)

    assert gradcheck(Square.apply, variable())
    assert not gradgradcheck(Square.apply, variable(), raise_exception=False)


def test_anomaly_detection_names_the_forward_call():
    def loss():
        return (variable() * 0).sqrt().mul(0).sum()

    loss().backward()
    with specnn.autograd.detect_anomaly(), pytest.raises(RuntimeError, match=r"SqrtBackward.*nan") as caught:
        loss().backward()
    assert "in loss" in caught.value.__notes__[0]
    assert not specnn.is_anomaly_enabled()


def test_an_unpack_hook_must_keep_the_shape():
    with saved_tensors_hooks(lambda tensor: tensor, lambda tensor: tensor[:1]):
        result = variable().softmax(0)
    with pytest.raises(RuntimeError, match=r"shape \[3\]"):
        result.sum().backward()

"""The lines that scripts written for torch have about compilers, GPUs and tests."""

import numpy as np
import pytest
import torch

import specnn

NAN = float("nan")


@pytest.mark.parametrize(
    "arguments",
    [
        "x, x + 1e-6",
        "x, x + 1e-4",
        "x.double(), x.double() + 1e-6",
        "x.bfloat16(), x.bfloat16() * 1.01",
        "x, x.double()",
        "x, x.double(), check_dtype=False",
        "x, x[None]",
        "x * NAN, x * NAN",
        "x * NAN, x * NAN, equal_nan=True, rtol=0, atol=0",
        "x / 0, x / 0",
        "x, x + 0.5, rtol=0, atol=0.6",
        "x, x, rtol=0.1",
        "x.long() + 2**60, x.long() + 2**60 + 1",
        "x * 1j, x * -1j",
        "{'a': [x, 1.0, None]}, {'a': (x, 1, None)}",
        "{'a': [x]}, {'a': [x + 1]}",
        "{'a': x}, {'b': x}",
        "[x], [x, x]",
        "x, x.numpy()",
        "x.numpy(), x.numpy() + 1",
        "x, lib.nn.Parameter(x)",
        "x.to('meta'), x",
        "x.repeat(2)[::2], x.repeat(2)[::2].clone(), check_stride=True",
        "1.0, 1.001",
    ],
)
def test_assert_close_judges_as_torch_does(arguments):
    def verdict(lib):
        try:
            eval(f"lib.testing.assert_close({arguments})", {"lib": lib, "x": lib.arange(1.0, 4), "NAN": NAN})
        except (AssertionError, TypeError, ValueError) as error:
            return type(error)

    assert verdict(specnn) is verdict(torch)


def test_assert_close_says_where():
    with pytest.raises(AssertionError, match=r"(?s)item \['w'\]: 1 of 2 .* 3 at \(1,\)"):
        specnn.testing.assert_close({"w": specnn.tensor([1.0, 5])}, {"w": specnn.tensor([1.0, 2])})


def test_compilers_return_what_they_are_given():
    model = specnn.nn.Identity()
    for same in (
        specnn.compile(model, mode="max-autotune"),
        specnn.compile(fullgraph=True)(model),
        specnn.compiler.disable(recursive=False)(model),
        specnn.jit.script(model),
        specnn.jit.trace(model, specnn.ones(1)),
    ):
        assert same is model
    with pytest.raises(NotImplementedError, match="state_dict"):
        specnn.jit.save(model, "unwritten.pt")


def test_the_scaler_skips_and_adapts_as_torch_does():
    def history(lib):
        weight = lib.ones(2, requires_grad=True)
        optimizer, scaler = lib.optim.SGD([weight], 0.25), lib.amp.GradScaler("cpu", 4.0, growth_interval=2)
        for factor in (1, 1, np.inf, 1, 1, 1):
            optimizer.zero_grad()
            scaler.scale((weight * factor).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            yield weight.tolist(), scaler.state_dict()

    assert [*history(specnn)] == [*history(torch)]


@pytest.mark.parametrize(("cast_inputs", "expected"), [(None, specnn.bfloat16), (specnn.float, specnn.float)])
def test_a_function_runs_both_ways_under_one_autocast(cast_inputs, expected):
    seen = []

    class Square(specnn.autograd.Function):
        @staticmethod
        @specnn.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            seen.append((x.dtype, specnn.is_autocast_enabled("cpu")))
            return x.clone()

        @staticmethod
        @specnn.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append((grad.dtype, specnn.is_autocast_enabled("cpu")))
            return grad

    with specnn.autocast("cpu"):
        y = Square.apply(specnn.ones((), dtype=specnn.bfloat16, requires_grad=True))
    y.backward()
    assert seen == [(expected, cast_inputs is None)] * 2


def test_fork_rng_puts_the_generator_back():
    with specnn.random.fork_rng():
        first = specnn.rand(2)
    assert specnn.equal(first, specnn.rand(2))


def test_small_conveniences():
    first, second = specnn.nn.Parameter(specnn.ones(1)), specnn.zeros(2)
    specnn.utils.swap_tensors(first, second)
    assert (type(second), second.tolist(), first.tolist()) == (specnn.nn.Parameter, [1], [0, 0])
    lazy = specnn.nn.UninitializedParameter()
    lazy.materialize((2, 3))
    assert (type(lazy), lazy.shape, lazy.requires_grad) == (specnn.nn.Parameter, (2, 3), True)
    assert specnn.from_dlpack(specnn.to_dlpack(first)).data_ptr() == first.data_ptr()
    assert specnn.utils.data.StackDataset(a=[1, 2], b="xy")[1] == {"a": 2, "b": "y"}
    assert [*specnn.nn.DataParallel(specnn.nn.PReLU()).state_dict()] == ["module.weight"]

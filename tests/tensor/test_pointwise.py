"""Every entry of `specs/functions` against torch, in each of its forms."""

import functools
import sys

import numpy as np
import pytest
import torch

import specnn
from specnn import nn
from specnn_generator.catalog import load_catalog
from specnn_generator.project import find_project
from specnn_runtime._operators.formula.arrays import ArrayFormula
from specnn_runtime._tensor.functions import special
from support.projects import REPOSITORY

FUNCTIONS = [
    function for file in load_catalog(find_project(REPOSITORY)).pointwise for function in file.functions
]
CASES = [
    pytest.param(function, example, id=f"{function.name}{example or ''}")
    for function in FUNCTIONS
    for example in function.examples
]
VALUES = np.array([-2.6, -0.7, -0.2, 0.17, 0.4, 0.83, 1.3, 2.2, 3.7, 6.4])
# torch's own approximations of some special functions are no closer.
TOLERANCE = {"float32": 2e-5, "float64": 1e-6, "complex128": 1e-9}


def find(library, name):
    return functools.reduce(getattr, name.split("."), library)


def arguments(library, function, example, dtype, requires_grad=False):
    """Each operand that the example leaves open is a tensor. All but the first are broadcast."""
    found = dict(example)
    for position, name in enumerate(name for name in function.operands if name not in example):
        rows = np.stack([VALUES, np.roll(VALUES, 5)])
        values = np.roll(VALUES, 3 * position) + position / 16 if position else rows
        if name in ("condition", "mask"):
            found[name] = library.tensor(values > 0.5)
        else:
            values = {"int64": np.ceil(abs(values)), "complex128": values * (1 + 0.5j)}.get(dtype, values)
            found[name] = library.tensor(values.astype(dtype), requires_grad=requires_grad)
    return found


def called(library, function, given):
    """By position where it can be, since torch names some parameters otherwise."""
    positional = [part.partition("=")[0].partition(":")[0].strip() for part in function.parameters.split(",")]
    positional = positional[: positional.index("*")] if "*" in positional else positional
    keywords = {name: value for name, value in given.items() if name not in positional}
    results = find(library, function.name)(*(given[n] for n in positional if n in given), **keywords)
    return results if isinstance(results, tuple) else (results,)


def assert_close(got, want, dtype):
    tolerance = TOLERANCE.get(dtype, 2e-5)
    np.testing.assert_allclose(
        got.detach().numpy(), want.numpy(force=True), tolerance, tolerance, strict=True
    )


@pytest.mark.parametrize(("function", "example"), CASES)
def test_values_are_torchs(function, example):
    compared = 0
    for dtype in ("float32", "float64", "int64", "complex128"):
        try:
            wanted = called(torch, function, arguments(torch, function, example, dtype))
        except (RuntimeError, TypeError):
            continue
        results = called(specnn, function, arguments(specnn, function, example, dtype))
        for got, want in zip(results, wanted, strict=True):
            assert_close(got, want, dtype)
        compared += 1
    assert compared


@pytest.mark.parametrize(("function", "example"), CASES)
def test_other_forms_give_the_same(function, example):
    dtype = "int64" if function.name.startswith(("bitwise", "gcd", "lcm")) else "float64"
    given = arguments(specnn, function, example, dtype)
    wanted = called(specnn, function, given)
    outs = tuple(want.new_empty(0) for want in wanted)
    called(specnn, function, {**given, "out": outs if len(outs) > 1 else outs[0]})
    forms = [outs[0]]
    rest = {name: value for name, value in given.items() if name != "input"}
    if function.has_method:
        forms.append(getattr(given["input"], function.name)(**rest))
    if function.has_inplace:
        forms.append(target := given["input"].clone())
        assert getattr(target, f"{function.name}_")(**rest) is target
    for form in forms:
        np.testing.assert_array_equal(
            (form[0] if isinstance(form, tuple) else form).numpy(), wanted[0].numpy()
        )
    for alias in function.aliases:
        assert find(specnn, alias) is find(specnn, function.name) and find(torch, alias)


@pytest.mark.parametrize(("function", "example"), CASES)
def test_two_orders_of_gradient_match_differences(function, example):
    if function.name.startswith(("bitwise", "gcd", "lcm")):
        pytest.skip("takes only integers")
    given = arguments(specnn, function, example, "float64")
    floats = [name for name in function.operands if name not in example and given[name].is_floating_point()]
    # As in torch, these have no derivative in their first argument.
    for name in floats[function.name in ("igamma", "igammac", "special.zeta") :]:

        def summed(value, order, name=name):
            result = called(specnn, function, {**given, name: value})[0]
            return slope(result, value) if order else result

        def slope(result, value):
            if not result.requires_grad:
                return specnn.zeros_like(value)
            return specnn.autograd.grad(result.sum(), value, create_graph=True, materialize_grads=True)[0]

        point = given[name].expand(2, -1).clone()
        above, below, at = ((point + step).requires_grad_() for step in (1e-6, -1e-6, 0))
        for order in (0, 1):
            differences = (summed(above, order).double() - summed(below, order).double()).detach() / 2e-6
            usable = differences.isfinite() & summed(at, 0).isfinite()
            assert usable.any()
            got = slope(summed(at, order), at).detach()
            np.testing.assert_allclose(got[usable].numpy(), differences[usable].numpy(), 1e-4, 1e-4)


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "relu"])
def test_an_activation_is_its_tensor_function_with_the_same_bits_at_every_size(name):
    module = {"tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "relu": nn.ReLU}[name]()
    whole = specnn.linspace(-9, 9, 100_000)
    wanted = getattr(whole, name)()
    for part in (slice(None), slice(None, None, 997), slice(50_001, 50_002)):
        for function in (getattr(specnn, name), getattr(nn.functional, name), module):
            assert function(whole[part]).equal(wanted[part])


@pytest.mark.parametrize(
    "name", ["exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "erfc", "erfinv", "sin", "cos"]
)
def test_float32_is_within_a_few_ulps_over_its_whole_range(name):
    everywhere = np.arange(0, 2**32, 40_009, dtype=np.uint32).view(np.float32)
    values = np.concatenate(
        [everywhere, np.linspace(-110, 90, 20_001), 1 - np.logspace(-7, 0, 99)], dtype="f"
    )
    exact = getattr(torch, name)(torch.from_numpy(values).double()).numpy()
    exact[(name == "sigmoid") & (values < -88.7228)] = 0  # As in torch, where exp overflows.
    got = getattr(specnn, name)(values).numpy()
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(got, exact.astype("f"), rtol=5 * 2.0**-23, atol=3e-45)


def test_small_exact_arithmetic_compiles_nothing(monkeypatch):
    monkeypatch.delattr(ArrayFormula, "_on_kernel")
    x = specnn.linspace(1, 2, 100, requires_grad=True)
    specnn.where(x > 1.5, -x * x + 2, x.abs().sqrt() / x**2).relu().clamp(0, 1).rsqrt().sum().backward()
    assert x.grad.shape == (100,)


def test_a_product_saves_only_what_its_gradients_read():
    leaf, factor = specnn.ones(3, requires_grad=True), specnn.full((3,), 2.0)
    hidden = leaf + 0
    total = (hidden * factor + factor * hidden + hidden / factor + hidden * 3.0).sum()
    hidden.add_(1)
    total.backward()
    assert leaf.grad.tolist() == [7.5] * 3


def test_a_derivative_that_no_spec_states_is_an_error():
    with pytest.raises(NotImplementedError, match="gammainc has no derivative"):
        specnn.igamma(specnn.ones(2, requires_grad=True), specnn.ones(2)).sum().backward()


def test_without_scipy_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.special", None)
    monkeypatch.setattr(special.digamma_op._arrays, "_routes", {})
    with pytest.raises(ImportError, match=r"specnn\[scipy\]"):
        specnn.digamma(specnn.ones(2))

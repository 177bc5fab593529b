"""Random formulas over random axes, against NumPy and finite differences."""

import os
import random

import numpy as np
import pytest

from specnn_formula import maths
from specnn_formula.formula import Formula, Result, tensor
from specnn_formula.interpreter import evaluate
from specnn_formula.printing import text
from specnn_formula.schedule import loops, tiling
from specnn_formula.shapes import shape_of
from specnn_formula.tree import reduce, variable, variables_in, walk
from specnn_runtime._native.launcher import sharing_every_launch
from specnn_runtime._operators.formula.operator import FormulaOperator

# Set SPECNN_RANDOM_FORMULAS for a longer sweep.
COUNT = int(os.environ.get("SPECNN_RANDOM_FORMULAS", "16"))
AXES = ("*batch", "A", "B", "C")
# Short enough to unroll, and on both sides of the vector widths.
SIZES = (1, 2, 3, 5, 9, 16, 17, 33, 70)
UNARY = (
    maths.tanh,
    maths.sigmoid,
    maths.sin,
    maths.erf,
    maths.abs,
    lambda x: -x,
    lambda x: x**2,
    lambda x: maths.exp(maths.cos(x)),
    lambda x: maths.sqrt(1 + x * x),
    lambda x: maths.log1p(x * x),
    lambda x: maths.clamp(x, -0.5, 0.7),
    lambda x: maths.where(x > 0.25, maths.log(x), x),
)
BINARY = (
    lambda a, b: a + b,
    lambda a, b: a - 0.3 * b,
    lambda a, b: a * b,
    lambda a, b: a / (2 + maths.tanh(b)),
    lambda a, b: (1.5 + maths.sin(a)) ** maths.tanh(b),
    lambda a, b: maths.maximum(a, 0.9 * b + 0.1),
)


def random_formula(rng):
    def some_axes():
        axes = [axis for axis in AXES if rng.random() < 0.6]
        return tuple(rng.sample(axes, len(axes)) if rng.random() < 0.2 else axes)

    operands = {name: some_axes() for name in "xyz"[: rng.randint(1, 3)]}
    made = [tensor(name, axes) for name, axes in operands.items()]
    value = made[0] * variable("scale")
    for step in range(rng.randint(4, 8)):
        kind = rng.random()
        if step < len(operands) - 1:
            value = rng.choice(BINARY)(value, made[step + 1])
        elif kind < 0.4 and value.axes:
            removed = rng.sample(sorted(value.axes), rng.randint(1, len(value.axes)))
            value = reduce(rng.choice(["sum", "mean", "mean", "amax", "amin"]), value, removed)
            value = value / maths.size(removed[0]) if value.op == "sum" else value
        else:
            value = rng.choice(UNARY)(value) if kind < 0.6 else rng.choice(BINARY)(value, rng.choice(made))
        made.append(value)
    axes = [axis for axis in AXES if axis.lstrip("*") in value.axes]
    axes = rng.sample(axes, len(axes)) if rng.random() < 0.2 else axes
    return Formula(operands, ("scale",), {"output": Result(tuple(axes), value)})


def random_arrays(rng, formula):
    while True:
        extents = {axis: (rng.choice(SIZES),) for axis in AXES[1:]}
        extents["batch"] = tuple(rng.choice(SIZES[:4]) for _ in range(rng.randint(0, 2)))
        if np.prod([size for extent in extents.values() for size in extent]) < 40_000:
            break
    normal = np.random.default_rng(rng.getrandbits(32)).standard_normal
    return [np.asarray(normal(shape_of(axes, extents))) for axes in formula.operands.values()], normal


def laid_out(rng, array):
    """The same values, perhaps with gaps between rows or elements, reversed, or in Fortran's order."""
    if not array.ndim:
        return array
    return rng.choice(
        [
            array,
            array,
            np.asfortranarray(array),
            np.concatenate([array, array], -1)[..., : array.shape[-1]],
            np.stack([array, array], -1)[..., 1],
            array[::-1].copy()[::-1],
        ]
    )


def forward_and_backward(op, arrays, incoming):
    results = op.forward(*arrays, recording=True, scale=0.7)
    results = results if isinstance(results, tuple) else (results,)
    known = dict(zip(op.inputs + op.outputs + op.extras, (*arrays, *results), strict=True))
    gradients = op.backward(
        incoming,
        *(known[name] for name in op.saves),
        needs=(True,) * len(arrays),
        shapes=tuple(array.shape for array in arrays),
        scale=0.7,
    )
    return results[0], gradients


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    """Let small arrays take the paths of large ones."""
    monkeypatch.setattr(tiling, "_TILE", 64)
    monkeypatch.setattr(loops, "_WORTH_UNROLLING", 64)
    monkeypatch.setattr(loops, "_WORTH_SHARING", 1000)


@pytest.mark.parametrize("seed", range(COUNT))
def test_kernels_agree_with_numpy(seed):
    rng = random.Random(seed)
    formula = random_formula(rng)
    arrays, normal = random_arrays(rng, formula)
    dtype, tolerance = [(np.float32, 2e-4), (np.float64, 1e-11)][seed % 2]
    arrays = [array.astype(dtype) for array in arrays]
    values = {
        "scale": 0.7,
        **{name: a.astype(float) for name, a in zip(formula.operands, arrays, strict=True)},
    }
    [output] = evaluate(formula, values)
    incoming = np.asarray(normal(output.shape), dtype)
    op = FormulaOperator("random", lambda: formula, [*formula.operands], formula.settings)
    extents = op.bind([array.shape for array in arrays])[1]
    known = {**values, "output": output, "grad_output": incoming.astype(float)}
    wanted = [output, *evaluate(formula.backward(formula.operands), known, extents)]

    arrays = [laid_out(rng, array) for array in arrays]
    with sharing_every_launch(3):
        result, gradients = forward_and_backward(op, arrays, incoming)
    for got, want in zip([result, *gradients], wanted, strict=True):
        assert got.dtype == dtype and got.flags.c_contiguous
        bound = tolerance * max(np.abs(want).max(), 1e-2)
        np.testing.assert_allclose(
            got.astype(float), want, 0, bound, err_msg=text(*formula.values), strict=True
        )
    with sharing_every_launch(1):
        alone, gradients_alone = forward_and_backward(op, arrays, incoming)
    assert all(map(np.array_equal, [result, *gradients], [alone, *gradients_alone]))


@pytest.mark.parametrize("seed", range(10 * COUNT))
def test_derivatives_agree_with_finite_differences(seed):
    """For the formula and then for its backward formula, which gives the second order."""
    rng = random.Random(seed)
    formula = random_formula(rng)
    arrays, normal = random_arrays(rng, formula)
    values = {"scale": 0.7, **dict(zip(formula.operands, arrays, strict=True))}
    extents = FormulaOperator("random", lambda: formula, [*formula.operands], ()).bind(
        [a.shape for a in arrays]
    )[1]
    for _ in range(2):
        backward = formula.backward(formula.operands)
        results = evaluate(formula, values, extents)
        incoming = [normal(result.shape) for result in results]
        known = values | dict(zip(formula.results, results, strict=True))
        known |= dict(zip(backward.operands, incoming, strict=False))
        for name, gradient in zip(formula.operands, evaluate(backward, known, extents), strict=True):
            direction = normal(gradient.shape)

            def slope(
                step, name=name, direction=direction, formula=formula, values=values, incoming=incoming
            ):
                above, below = (
                    evaluate(formula, values | {name: values[name] + sign * step * direction}, extents)
                    for sign in (1, -1)
                )
                return sum(((a - b) * g).sum() for a, b, g in zip(above, below, incoming, strict=True)) / (
                    2 * step
                )

            # A step that crosses a kink is useless, so there is a smaller one to fall back on.
            want = pytest.approx((gradient * direction).sum(), abs=1e-5 * (1 + np.abs(gradient).sum()))
            assert slope(1e-6) == want or slope(1e-8) == want, text(*formula.values[:1])
        formula, values = backward, known


def test_the_formulas_are_varied():
    formulas = [random_formula(random.Random(seed)) for seed in range(16)]
    assert {"sum", "mean", "amax", "amin", "pow", "where"} <= {n.op for f in formulas for n in walk(f.values)}
    assert {len(variables_in(formula.values)) for formula in formulas} == {2, 3, 4}

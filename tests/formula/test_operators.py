"""Formulas as operators: memory, accuracy, kinks and bad calls."""

import tracemalloc

import numpy as np
import pytest
import torch

import specnn
from specnn_formula.formula import Formula, Result, tensor
from specnn_formula.parsing import FormulaError, parse
from specnn_formula.printing import text
from specnn_formula.schedule.loops import find_loops
from specnn_formula.schedule.phases import find_schedule
from specnn_runtime import kit
from specnn_runtime._tensor.withheld import meta_array
from specnn_runtime.kit import dispatch, maths


@kit.formula("nearness", axes={"rows": ("N", "D"), "centres": ("K", "D")}, output=("N", "K"))
def nearness(rows, centres):
    return maths.exp(-maths.mean(maths.abs(rows - centres), "D"))


@kit.formula("density", axes={"rows": ("N", "D"), "centres": ("K", "D")}, output=("N",))
def density(rows, centres):
    return maths.sum(maths.exp(-maths.sum((rows - centres) ** 2, "D")), "K")


@kit.formula("centred", axes={"x": ("A", "D", "B")}, output=("A", "D", "B"))
def centred(x):
    return x - maths.mean(x, "D")


@kit.formula("peak", axes={"x": ("N", "D"), "weight": ("D",)}, output=("N",))
def peak(x, weight):
    return maths.amax(x * weight + x * x, "D")


@pytest.mark.parametrize(("op", "results"), [(nearness, 3000 * 1000), (density, 3000)])
def test_a_value_with_more_axes_than_any_array_is_never_stored(op, results):
    def step():
        output = dispatch(op, rows, centres)
        specnn.autograd.grad(output, [rows, centres], output.detach())

    rows, centres = (specnn.rand(count, 16).requires_grad_() for count in (3000, 1000))
    step()
    specnn.empty_cache()
    tracemalloc.start()
    step()
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # A few arrays like the result, and partial totals. All the differences would take 192 MB.
    assert most < 4 * (5 * results + 2_000_000)


@pytest.mark.parametrize(
    "shape", [(1, 3_000_000, 1), (1, 200_000, 20), (1, 500_000, 3), (9, 70, 3000)], ids=str
)
def test_long_sums_keep_float32_accuracy(shape):
    values = 1000 + np.random.default_rng(0).random(shape, np.float32)
    want = values - values.mean(1, np.float64, keepdims=True)
    np.testing.assert_allclose(dispatch(centred, values).numpy(), want, 0, 1000 * 2**-21)


def test_equal_extremes_share_their_gradient():
    values = np.random.default_rng(0).integers(0, 3, (50, 37)).astype(np.float32) / 3
    weights = np.full(37, 0.7, np.float32)
    found, expected = ([lib.tensor(a).requires_grad_() for a in (values, weights)] for lib in (specnn, torch))
    dispatch(peak, *found).sum().backward()
    (expected[0] * expected[1] + expected[0] ** 2).amax(1).sum().backward()
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(got.grad.numpy(), want.grad.numpy(), rtol=1e-5)


@pytest.mark.parametrize(
    "source",
    [
        "abs(x) * y + maximum(x, y) + 2 * minimum(x, y) + 4 * clamp(x, y * 0, y) + floor(x) * sign(y)",
        "abs(x) ** abs(y)",
        "sqrt(abs(x) + y * 0)",
    ],
)
def test_derivatives_at_kinks_ties_and_zeros_are_torchs(source):
    op = kit.formula("kinks")(lambda x, y: parse(source, {"x": x, "y": y}))
    grid = np.meshgrid(*[np.array([-1.0, 0, 1, 2])] * 2)
    found, expected = ([lib.tensor(a).requires_grad_() for a in grid] for lib in (specnn, torch))
    dispatch(op, *found).sum().backward()
    eval(source, vars(torch), dict(zip("xy", expected, strict=True))).sum().backward()
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(got.grad.numpy(), want.grad.numpy(), rtol=1e-12)


def test_the_branch_that_is_not_taken_contributes_no_nan():
    @kit.formula("guarded", axes={"x": ("N", "D"), "a": ("N",)}, output=("N",))
    def guarded(x, a):
        return maths.sum(maths.where(x > 0, maths.sqrt(x) * maths.log(a), x), "D")

    x, a = (
        specnn.tensor([[4.0, -1], [0, -2]], requires_grad=True),
        specnn.tensor([1.0, 0], requires_grad=True),
    )
    by_x, by_a = specnn.autograd.grad(dispatch(guarded, x, a).sum(), [x, a], create_graph=True)
    assert (by_x.tolist(), by_a.tolist()) == ([[0, 1], [1, 1]], [2, 0])
    by_x, by_a = specnn.autograd.grad(by_x.sum() + by_a.sum(), [x, a])
    assert (by_x.tolist(), by_a.tolist()) == ([[0.25, 0], [0, 0]], [-1.75, 0])


@pytest.mark.parametrize(("count", "centres", "width"), [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_empty_axes(count, centres, width):
    leaves = [specnn.ones(size, width, requires_grad=True) for size in (count, centres)]
    output = dispatch(density, *leaves)
    assert output.tolist() == [centres] * count
    for leaf, gradient in zip(leaves, specnn.autograd.grad(output.sum(), leaves), strict=True):
        assert gradient.shape == leaf.shape and not gradient.any()


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        (nearness, [(2, 3), (4, 5)], r"D is 3 in rows \[N, D\] of shape \[2, 3\], but 5 in centres"),
        (nearness, [(2, 3), (4, 1)], "D is 3 in rows .* but 1 in centres"),
        (nearness, [(3,), (4, 3)], r"rows must have 2 axes \[N, D\], got shape \[3\]"),
        (peak, [(2, 0), (0,)], "amax needs at least one value, but the axis D is empty"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(op, shapes, message):
    with pytest.raises(RuntimeError, match=f"{op.name}: {message}"):
        dispatch(op, *map(specnn.ones, shapes))


def test_a_row_goes_through_all_its_loops_in_one_phase():
    x = tensor("x", ("*batch", "D"))
    formula = Formula(
        {"x": ("*batch", "D")}, (), {"y": Result(("*batch", "D"), x / maths.sum(maths.exp(x), "D"))}
    )
    loops = find_loops(formula, {"batch": (8, 1, 100), "D": (300,)}, {"x": (30000, 7, 300, 1)})
    assert [*loops.sizes.values()] == [800, 300] and not loops.copied
    schedule = find_schedule(formula, loops.structure)
    assert len(schedule.phases) == 1 and [array.name for array in schedule.arrays] == ["x", "y"]


@pytest.mark.parametrize(
    "source",
    [
        "-x ** 2",
        "(-x) ** -2",
        "x - (x - 1) / (2 * x)",
        "where((x > 0) & ~(x == 1), sum(x, D), D)",
        "(x ** x) ** x",
    ],
)
def test_a_tree_prints_as_it_was_written(source):
    assert text(parse(source, {"x": tensor("x", ("D",))}, ["D"])) == source


@pytest.mark.parametrize(
    ("source", "blamed", "message"),
    [
        ("1 + sum(x, K)", "K", "'x' has no axis K to remove; it has D"),
        ("mean(x)", "mean(x)", "takes a value and then the axes"),
        ("x ^ 2", "x ^ 2", r"a \*\* b"),
        ("x > 0 & x", "0", "each in parentheses"),
        ("tahn(x)", "tahn", "did you mean 'tanh'"),
    ],
)
def test_a_mistake_names_its_place(source, blamed, message):
    with pytest.raises(FormulaError, match=message) as raised:
        parse(source, {"x": tensor("x", ("D",))}, ["D", "K"])
    assert source[raised.value.place.col_offset : raised.value.place.end_col_offset] == blamed


@pytest.mark.parametrize("width", [3, 24])
def test_pairwise_distances_along_short_rows(width):
    arrays = [np.random.default_rng(count).standard_normal((count, width)) for count in (50, 70)]
    found, expected = ([lib.tensor(a).requires_grad_() for a in arrays] for lib in (specnn, torch))
    outputs = dispatch(nearness, *found), (-(expected[0][:, None] - expected[1]).abs().mean(2)).exp()
    for output in outputs:
        output.backward(output.detach())
    for got, want in [outputs, *((a.grad, b.grad) for a, b in zip(found, expected, strict=True))]:
        np.testing.assert_allclose(got.detach().numpy(), want.detach().numpy(), atol=1e-13)


def test_a_kernel_never_looks_inside_what_only_resembles_an_array():
    doubled = kit.formula("doubled")(lambda x: 2 * x)
    assert doubled.forward(np.float32(3)) == 6
    with pytest.raises(NotImplementedError, match="has no data"):
        doubled.forward(meta_array((), np.float32))

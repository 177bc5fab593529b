import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import specnn
from specnn_runtime._operators import large
from specnn_runtime._operators.formula.arithmetic import on_arrays, subtract
from specnn_runtime._operators.large.copying import contiguous, copy_to
from specnn_runtime._operators.large.summing import partly_summed, summed_products

negative = on_arrays(lambda input: -input)
SIZES = st.lists(st.sampled_from([1, 2, 3, 5, 16, 17, 70]), min_size=1, max_size=4)


@pytest.fixture(autouse=True)
def small_arrays_count_as_large(monkeypatch):
    monkeypatch.setattr(large, "LARGE", 2)


def numbered(shape, dtype=np.float32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


@st.composite
def views(draw, shape, steps):
    """Return a larger array, and a view of `shape` into it with its axes in any order."""
    order = draw(st.permutations(range(len(shape))))
    taken = [draw(st.sampled_from(steps)) for _ in shape]
    base = numbered([shape[axis] * abs(step) for axis, step in zip(order, taken, strict=True)])
    return base, base[tuple(slice(None, None, step) for step in taken)].transpose(np.argsort(order))


@given(st.data(), SIZES.filter(lambda shape: np.prod(shape) < 50000))
def test_copies_between_any_layouts_touch_only_the_target(data, shape):
    _, source = data.draw(views([data.draw(st.sampled_from([n, n, n, 1])) for n in shape], [1, 1, 1, 2, -1]))
    base, target = data.draw(views(shape, [1, 1, 1, 2]))
    before, saved = base.copy(), target.copy()
    copy_to(target, source)
    np.testing.assert_array_equal(target, np.broadcast_to(source, shape))
    target[...] = saved
    np.testing.assert_array_equal(base, before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((130, 259), (1, 0)),
        ((2, 5, 9000), (1, 0, 2)),
        ((2, 900, 5), (0, 2, 1)),
        ((3, 300, 2, 33), (0, 2, 1, 3)),
    ],
)
def test_permuted_arrays_become_contiguous(shape, order, dtype):
    source = numbered(shape, dtype).transpose(order)
    source.flags.writeable = False
    copy = contiguous(source)
    assert copy.flags.carray
    np.testing.assert_array_equal(copy, source)


def test_overlapping_and_misshapen_copies_behave_as_in_numpy():
    array = numbered((40, 40))
    copy_to(array, array.T)
    np.testing.assert_array_equal(array, numbered((40, 40)).T)
    with pytest.raises(ValueError, match="broadcast"):
        copy_to(array, numbered((40, 39)))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((9001,), (0,)),
        ((7, 8200), (1,)),
        ((5, 3, 7, 11), (0, 2, 3)),
        ((130, 1100), (0,)),
        ((3, 70, 1, 2, 5), (1, 3)),
        ((4, 9, 1), (1, 2)),
        ((4, 1, 9), (1,)),
    ],
)
def test_partial_sums_add_up(shape, axes):
    array = numbered(shape) % 13
    np.testing.assert_array_equal(partly_summed(array, axes).sum(axes), array.sum(axes))


@pytest.mark.parametrize("shape", [(9001,), (3, 5, 70)])
def test_products_add_up(shape):
    left, right = numbered(shape) % 13, numbered(shape) % 7
    np.testing.assert_array_equal(summed_products(left, right), (left * right).sum(-1), strict=True)


@given(st.data(), SIZES.filter(lambda shape: np.prod(shape) < 50000))
def test_formulas_read_any_layout(data, shape):
    shapes = [[data.draw(st.sampled_from([n, n, 1])) for n in shape] for _ in range(2)]
    left, right = (data.draw(views(own, [1, 1, 1, 2, -1]))[1] for own in shapes)
    np.testing.assert_array_equal(subtract(left, right), left - right, strict=True)
    np.testing.assert_array_equal(
        negative(np.broadcast_to(left, shape)), -np.broadcast_to(left, shape), strict=True
    )


def mixed(x, y, lib):
    hidden = (x + y) * y - x / (y * y + 1)
    hidden += x
    return lib.where(x > 0, hidden**2, -(y**3)).clamp(-3, 3) + lib.maximum(x, y) * x.sum(0).mean()


UNARY = "neg abs relu square sqrt rsqrt reciprocal exp expm1 log log1p tanh sigmoid sin cos erf".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "function",
    [
        mixed,
        lambda x, y, lib: mixed(x.transpose(0, 2), y[:, 0], lib),
        lambda x, y, lib: x * y.expand(19, 19, 33) + -y.expand(19, 19, 33),
        lambda x, y, lib: x[..., :16] * x[..., 17:] / (y.abs() + 1) - x[..., 1::2],
        *(lambda x, y, lib, name=name: getattr(x + y, name + "_")() for name in UNARY),
    ],
    ids=["contiguous", "transposed", "expanded", "sliced", *UNARY],
)
def test_tensor_arithmetic_on_kernels_matches_torch(function):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in ((19, 19, 33), (19, 1))]
    found = []
    for lib in (specnn, torch):
        x, y = (lib.from_numpy(array).requires_grad_() for array in arrays)
        output = function(x, y, lib)
        output.backward(lib.ones_like(output))
        found.append([output.detach().numpy(), x.grad.numpy(), y.grad.numpy()])
    for mine, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-4, atol=1e-4)

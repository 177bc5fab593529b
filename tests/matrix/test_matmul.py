import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from specnn_runtime._native import get_num_threads, set_num_threads
from specnn_runtime._operators.matmul import linear, matmul
from specnn_runtime._tensor import Tensor, dispatch

# On both sides of every tile's height and width, and of the depth's blocks.
SIZES = st.sampled_from([0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 48, 49, 63, 64, 65, 97, 130, 401])
LAYOUTS = {
    "plain": lambda a: a,
    "transposed": lambda a: np.ascontiguousarray(a.T).T,
    "sliced": lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
    "stepped": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
}
DTYPES = st.sampled_from([np.float32, np.float64])


def whole_numbers(seed, shape, dtype):
    """Products and sums of these are exact in any order, so results can be compared exactly."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def assert_equals_torch(operator, reference, arrays, layouts):
    ours = [
        Tensor._wrap(LAYOUTS[layout](a)).requires_grad_() for a, layout in zip(arrays, layouts, strict=True)
    ]
    theirs = [torch.tensor(a, requires_grad=True) for a in arrays]
    out, expected = dispatch(operator, *ours), reference(*theirs)
    np.testing.assert_array_equal(out.detach().numpy(), expected.detach().numpy(), strict=True)
    assert out.detach().numpy().flags.c_contiguous
    upstream = whole_numbers(9, tuple(expected.shape), arrays[0].dtype)
    out.backward(Tensor._wrap(upstream))
    expected.backward(torch.tensor(upstream))
    for tensor, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(tensor.grad.numpy(), other.grad.numpy(), strict=True)


@settings(max_examples=300)
@given(
    st.tuples(SIZES, SIZES, SIZES),
    st.sampled_from([None, (), (1,), (3,), (2, 1)]),
    st.sampled_from([None, (), (3,), (1, 3)]),
    st.tuples(*[st.sampled_from(list(LAYOUTS))] * 2),
    DTYPES,
)
def test_matmul_equals_torch(sizes, left_batch, right_batch, layouts, dtype):
    rows, depth, columns = sizes
    left = (depth,) if left_batch is None else (*left_batch, rows, depth)
    right = (depth,) if right_batch is None else (*right_batch, depth, columns)
    assert_equals_torch(
        matmul, torch.matmul, [whole_numbers(0, left, dtype), whole_numbers(1, right, dtype)], layouts
    )


@given(st.lists(SIZES, max_size=1), SIZES, SIZES, st.tuples(*[st.sampled_from(list(LAYOUTS))] * 3), DTYPES)
def test_linear_equals_torch(batch, inputs, outputs, layouts, dtype):
    shapes = [(*batch, *[2] * len(batch), inputs), (outputs, inputs), (outputs,)]
    arrays = [whole_numbers(seed, shape, dtype) for seed, shape in enumerate(shapes)]
    assert_equals_torch(linear, torch.nn.functional.linear, arrays, layouts)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "columns", "depth"), [(1, 2100, 35), (4, 1030, 17), (37, 2100, 1)])
def test_thin_products_of_several_blocks_equal_torch(rows, columns, depth, dtype):
    shapes = [(rows, depth), (columns, depth), (columns,)]
    arrays = [whole_numbers(seed, shape, dtype) for seed, shape in enumerate(shapes)]
    assert_equals_torch(linear, torch.nn.functional.linear, arrays, ["plain", "transposed", "plain"])


@pytest.mark.parametrize(("rows", "columns", "depth"), [(300, 70, 900), (50, 1100, 400), (2, 700, 900)])
def test_the_result_does_not_depend_on_the_thread_count(rows, columns, depth):
    rng, before, results = np.random.default_rng(0), get_num_threads(), []
    left, right = (
        rng.standard_normal((rows, depth), np.float32),
        rng.standard_normal((depth, columns), np.float32),
    )
    for threads in (1, 2, 5, before):
        set_num_threads(threads)
        results.append(matmul.forward(left, right))
    np.testing.assert_allclose(results[0], left.astype(np.float64) @ right, atol=3e-4)
    assert all((result == results[0]).all() for result in results)


def test_nan_stays_in_its_row_and_column():
    left, right = np.ones((9, 20), np.float32), np.ones((20, 70), np.float32)
    left[3, 19] = right[0, 69] = np.nan
    np.testing.assert_array_equal(matmul.forward(left, right), left @ right)


def test_the_callers_subnormals_are_left_alone():
    matmul.forward(np.ones((9, 9), np.float32), np.ones((9, 9), np.float32))
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_integers_multiply_exactly():
    left = np.array([[2**40, 1]])
    assert matmul.forward(left, np.array([[3], [1]])).tolist() == [[3 * 2**40 + 1]]


@pytest.mark.parametrize(
    ("operator", "shapes", "message"),
    [
        (matmul, [(), (3,)], "at least one axis"),
        (matmul, [(2, 3), (4, 2)], "cannot be multiplied"),
        (matmul, [(2, 3, 3), (4, 3, 3)], "cannot be multiplied"),
        (linear, [(2, 3), (4, 5), (4,)], r"input of shape \(\*, 5\)"),
        (linear, [(2, 3), (4, 3), (3,)], r"bias of shape \(4,\)"),
    ],
)
def test_wrong_shapes_are_refused(operator, shapes, message):
    with pytest.raises(RuntimeError, match=message):
        operator.forward(*map(np.ones, shapes))


def test_mixed_dtypes_are_refused():
    with pytest.raises(RuntimeError, match="weight is float32"):
        linear.forward(np.ones((2, 3)), np.ones((4, 3), np.float32), None)

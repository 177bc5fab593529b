import numpy as np
import pytest

from specnn_runtime._native import get_num_threads, helper, set_num_threads
from specnn_runtime._native.vector import maximum, where
from specnn_runtime._operators.formula.helpers import elementwise
from specnn_runtime._tensor import Parameter, Tensor, dispatch

rectify = elementwise(
    "rectify", helper(lambda input: maximum(input, 0)), {"input": helper(lambda output: output > 0)}
)
blend = elementwise(
    "blend",
    helper(lambda k, b, a: a * b + k * a),
    {"a": helper(lambda b, k: b + k), "b": helper(lambda a: a)},
    inputs=("a", "b"),
    settings=("k",),
)
# 1 / input is infinite in the lanes past the end of a row, which must stay out of the sums.
scale = elementwise(
    "scale",
    helper(lambda input, weight: where(input > 0, input, weight / input)),
    {"input": None, "weight": helper(lambda input: where(input > 0, 0, 1 / input))},
    channel_parameters=("weight",),
)


def normal(shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng(seed).standard_normal(shape), dtype)


def summed_to(array, shape):
    array = array.astype(np.float64).sum(tuple(range(array.ndim - len(shape))))
    return array.sum(tuple(axis for axis, n in enumerate(shape) if n == 1), keepdims=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((17,), ()),
        ((3, 4099), (3, 4099)),
        ((3, 9000), (3, 1)),
        ((700, 65), (65,)),
        ((5, 1), (1, 19)),
        ((4, 3, 5, 7), (3, 1, 1)),
        ((2, 3, 5, 5), (2, 1, 5, 5)),
        ((2, 1, 4, 1, 3), (3, 1, 5, 1)),
        ((0, 3), (3,)),
        ((2, 0), (2, 1)),
    ],
)
def test_inputs_broadcast_and_their_gradients_are_summed(left, right):
    x, y = normal(left), normal(right, seed=1)
    a, b = Parameter(x), Parameter(y)
    result = dispatch(blend, a, b, k=2)
    gradient = normal(result.shape, seed=2)
    result.backward(Tensor._wrap(gradient))
    np.testing.assert_allclose(result._array, x * y + 2 * x, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(a.grad._array, summed_to(gradient * (y + 2), left), rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(b.grad._array, summed_to(gradient * x, right), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("shape", [(5000, 7), (3, 7, 9001), (40, 7, 5, 3)])
@pytest.mark.parametrize("count", [1, 7])
def test_parameter_gradients_are_accurate_at_any_thread_count(shape, count):
    x, found, threads = -1 - abs(normal(shape)), [], get_num_threads()
    try:
        for team in (1, 3):
            set_num_threads(team)
            weight = Parameter(normal(count))
            dispatch(scale, x, weight).backward(Tensor._wrap(np.ones_like(x)))
            found.append(weight.grad._array)
    finally:
        set_num_threads(threads)
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0], (1 / x.astype(float)).swapaxes(0, 1).reshape(count, -1).sum(1), 1e-6)


def test_in_place_saves_only_the_output_and_a_mask_stops_infinity():
    leaf = Parameter(np.array([-1, 2], np.float32))
    hidden = leaf * 1
    assert dispatch(rectify, hidden, into=hidden) is hidden
    assert [array is hidden._array for array in hidden._node.saved] == [True]
    hidden.backward(Tensor._wrap(np.full(2, np.inf, np.float32)))
    assert hidden._array.tolist() == [0, 2]
    assert leaf.grad._array.tolist() == [0, np.inf]


def test_an_input_without_a_derivative_gets_no_gradient():
    x = Parameter(normal((2, 3)))
    dispatch(scale, x, normal(3)).backward(Tensor._wrap(normal((2, 3))))
    assert x.grad is None


def test_dtypes_promote_as_in_torch():
    single = normal(3)
    assert dispatch(blend, single, normal(3, np.float64), k=1)._array.dtype == np.float64
    assert dispatch(blend, single, normal((), np.float64), k=1)._array.dtype == np.float32
    assert dispatch(blend, np.arange(3), single, k=1)._array.dtype == np.float32


@pytest.mark.parametrize(
    ("op", "inputs", "settings", "error", "message"),
    [
        (rectify, [np.arange(3)], {}, NotImplementedError, "rectify: expected float32 or float64, got int64"),
        (rectify, [None], {}, TypeError, "rectify: input must be a Tensor"),
        (rectify, [normal(2)], {"k": 1}, TypeError, "got the setting 'k'"),
        (blend, [normal(2), normal(3)], {"k": 1}, RuntimeError, r"broadcast, got a \[2\] and b \[3\]"),
        (blend, [normal(2), normal(2)], {"k": "1"}, TypeError, "blend: k must be a number, got str"),
        (blend, [normal(2)], {"k": 1}, TypeError, "blend: expected a, b"),
        (scale, [normal((2, 3)), normal(2)], {}, RuntimeError, "weight must hold one value, or one for each"),
        (scale, [normal((2, 3)), normal(3, np.float64)], {}, RuntimeError, "weight must be float32"),
    ],
)
def test_bad_arguments_are_named(op, inputs, settings, error, message):
    with pytest.raises(error, match=message):
        dispatch(op, *inputs, **settings)

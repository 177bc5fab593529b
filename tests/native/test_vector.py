import numpy as np
import pytest

from specnn_runtime._native import kernel, launch
from specnn_runtime._native import vector as v
from specnn_runtime._native.cpu import VECTOR_BYTES

LANES = VECTOR_BYTES // 4


@kernel
def formulas(start, stop, x, out):
    for i in range(start, stop, v.lanes(x)):
        a = v.load(x, i, stop - i)
        scaled = 0.1 * a
        scaled += 0
        chosen = v.where((a > 0) & ~(a >= 3) | (a == -1), 2, -1.5) * (a != 1)
        results = (
            scaled,
            v.maximum(0, a),
            v.minimum(a, 0),
            v.clamp(a, -1, 2),
            v.sign(a),
            chosen,
            v.floor(-a / 2),
        )
        for row in range(7):
            v.store(out, row * x.size + i, results[row], stop - i)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, LANES - 1, LANES, 2 * LANES + 1])
def test_scalars_take_the_vectors_dtype_and_nan_propagates(dtype, size):
    x = np.resize(np.array([np.nan, -3, -1, 0, 1, 2.5, 3, np.inf], dtype), size + 1)[1:]
    out = np.empty((7, size), dtype)
    launch(formulas, size, x, out)
    chosen = np.where((x > 0) & (x < 3) | (x == -1), 2, -1.5) * (x != 1)
    sign = np.nan_to_num(np.sign(x))
    expected = [
        dtype(0.1) * x,
        np.maximum(x, 0),
        np.minimum(x, 0),
        x.clip(-1, 2),
        sign,
        chosen,
        np.floor(-x / 2),
    ]
    np.testing.assert_array_equal(out, expected)


@kernel
def rearrange(start, stop, x, out, totals):
    n = v.lanes(x)
    low, high = v.load(x, 0), v.load(x, n)
    evens, odds = v.deinterleave(low, high)
    numbers = v.lane_numbers(x)
    spare = v.scratch(x, n)
    v.scatter(spare, n - 1, -numbers, high, v.first(x, n))
    results = (
        evens,
        v.interleave(evens, odds)[1],
        v.shift_lanes(low, high, 1),
        v.shift_lanes(low, high, -1),
        v.reverse_lanes(low),
        v.gather(x, 1, numbers * 2, v.first(x, 3)),
        v.load_where(x, -1, numbers > 0, 9),
        v.load(spare, 0),
        v.broadcast(x, 3) + v.splat(x, 1) + v.convert(numbers, x),
    )
    for row in range(9):
        v.store(out, row * n, results[row])
    totals[0], totals[1], totals[2] = (
        v.sum_lanes(v.convert(low, np.float64)),
        v.max_lanes(low),
        v.min_lanes(high),
    )
    totals[3], totals[4] = v.any_lane(low < 0), v.sqrt(4) + v.maximum(1, 2.5)


def test_lanes_move_where_they_should():
    x = np.arange(2 * LANES, dtype=np.float32)
    out, totals = np.empty((9, LANES), np.float32), np.empty(5)
    launch(rearrange, 1, x, out, totals)
    low, high = x[:LANES], x[LANES:]
    gathered = np.where(low < 3, x[1::2], 0)
    expected = [x[::2], high, low + 1, high - 1, low[::-1], gathered, [9, *low[:-1]], high[::-1], low + 4]
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(totals, [low.sum(), LANES - 1, LANES, 0, 4.5])


@kernel
def transpose(start, stop, x, out):
    rows, columns = x.shape
    for i in range(0, rows, v.lanes(x)):
        for j in range(0, columns, v.lanes(x)):
            v.transpose_block(x, i * columns + j, columns, out, j * rows + i, rows, rows - i, columns - j)


def test_blocks_transpose_with_ragged_edges():
    x = np.arange(37 * 19, dtype=np.float32).reshape(37, 19)
    out = np.empty((19, 37), np.float32)
    launch(transpose, 1, x, out)
    np.testing.assert_array_equal(out, x.T)


@kernel
def access(start, stop, x, kind, index):
    zero, some = v.splat(x, 0), v.first(x, 2)
    if kind == 0:
        v.store(x, 0, v.load(x, index + 2 - v.lanes(x)))
    elif kind == 1:
        v.store(x, index + 2 - v.lanes(x), zero)
    elif kind == 2:
        v.store(x, 0, v.load(x, index, 2))
    elif kind == 3:
        v.store(x, index, zero, 2)
    elif kind == 4:
        v.store(x, 0, v.gather(x, index, v.lane_numbers(x), some))
    elif kind == 5:
        v.scatter(x, index, v.lane_numbers(x), zero, some)
    else:
        v.store(x, 0, v.broadcast(x, index + 1))


@pytest.mark.parametrize("kind", range(7))
def test_checked_mode_covers_every_vector_access(kind):
    x = np.ones(40, np.float32)
    launch(access, 1, x, kind, 38)
    for index in (39, -2):
        with pytest.raises(IndexError, match=r"out of bounds, in <kernel access at .*test_vector.py:\d+"):
            launch(access, 1, x, kind, index)


def test_vector_functions_refuse_to_run_in_python():
    with pytest.raises(TypeError, match="only inside a kernel"):
        v.exp(1.0)

"""Products with weights in 8 or 16 bits, against float64 on the rounded weights."""

import itertools
import pickle

import ml_dtypes  # noqa: F401
import numpy as np
import pytest

from specnn_runtime._kernels.matrix.compact import instructions, product
from specnn_runtime._kernels.matrix.compact.quantizing import in_int8
from specnn_runtime._kernels.matrix.compact.storage import BLOCK, LANES, WIDTH, from_rows
from specnn_runtime._kernels.matrix.compact.streaming import FEW_ROWS
from specnn_runtime._kernels.matrix.compact.tile import TILE_ROWS
from specnn_runtime._kernels.matrix.epilogue import no_epilogue
from specnn_runtime._kernels.matrix.packed.product import fixed_product
from specnn_runtime._native.cpu import CHECK_BOUNDS
from specnn_runtime._native.launcher import sharing_every_launch
from specnn_runtime._operators import compact
from support.integer_tiles import using

# "bytes" and "offset bytes" are the NEON and VNNI tiles, with portable code for their one instruction.
KINDS = ["int8", "bytes", "offset bytes", "bfloat16", "float16"]
ROWS = [*range(1, 4 * TILE_ROWS + 1), 300]
FILTERS = [1, LANES - 1, LANES + 1, WIDTH, WIDTH + 1, 14 * WIDTH - 1]
DEPTHS = [1, 3, 4, BLOCK - 1, BLOCK, BLOCK + 1, 7 * BLOCK + 5]


@pytest.fixture(params=KINDS, scope="module")
def kind(request):
    with using(request.param):
        yield request.param


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def stored(kind, weights):
    if kind.endswith("float16"):
        return from_rows(kind, weights.shape, weights.astype(kind).view("H" if kind == "bfloat16" else "h"))
    return in_int8(weights)


def linear(x, matrix, bias=None):
    return compact.linear.forward(x, bias, weight=matrix)


def allowed_error(kind, x, weights):
    """Half a step for each element of `x`, times the weight that it meets."""
    if kind.endswith("float16"):
        return 1e-6 * (abs(x) @ abs(weights).T + 1)
    is_words = kind == "int8" and instructions.best_instruction() == "pmaddwd"
    steps = np.linalg.norm(x, axis=1) / 32000 if is_words else abs(x).max(1) / 126
    return np.outer(steps / 2, abs(weights).sum(1)) + 1e-6


def test_both_sides_of_every_tile(kind):
    for filters, depth in itertools.product(FILTERS, DEPTHS):
        matrix, bias = stored(kind, normal(filters, depth)), normal(filters)
        weights, x = compact.expanded(matrix).astype(float), normal(ROWS[-1], depth)
        whole = linear(x, matrix, bias)
        assert (abs(whole - (x @ weights.T + bias)) <= allowed_error(kind, x, weights)).all()
        # A row's result depends neither on its batch nor on the threads.
        with sharing_every_launch(3):
            for rows in ROWS:
                np.testing.assert_array_equal(linear(x[-rows:], matrix, bias), whole[-rows:])


@pytest.mark.parametrize(("filters", "depth"), [(9 * WIDTH + 1, 2051), (2000, 17)])
def test_streamed_float32_gives_the_bits_of_a_larger_batch(filters, depth):
    x, weights, bias = normal(FEW_ROWS + 1, depth), normal(filters, depth), normal(filters)

    def packed(rows):
        method, out = fixed_product(rows, filters, depth, 4, 2), np.ones((rows, filters), np.float32)
        epilogue = no_epilogue(x.dtype)._replace(accumulates=1)
        [launch] = method.launches(
            x[:rows].ravel(), method.prepare(weights), bias, out.ravel(), epilogue, None
        )
        assert ("stream" in launch.kernel.__name__) == (rows <= FEW_ROWS)
        launch()
        return out

    whole = packed(FEW_ROWS + 1)
    for rows in (1, 2, 3, FEW_ROWS - 1, FEW_ROWS):
        np.testing.assert_array_equal(packed(rows), whole[:rows])


def test_weights_are_rounded_to_the_nearest(kind):
    weights = normal(WIDTH + 3, 3 * BLOCK) * np.float32([1, 0.2, 4]).repeat(BLOCK)
    weights[1] = 0
    got = compact.expanded(stored(kind, weights))
    if kind.endswith("float16"):
        np.testing.assert_array_equal(got, weights.astype(kind).astype(np.float32))
        return
    blocks = abs(weights).reshape(len(weights), 3, BLOCK).max(2).repeat(BLOCK, 1)
    assert (abs(got - weights) <= 0.5 * (blocks / 127 + blocks.max(1, keepdims=True) / 127 / 100)).all()


@pytest.mark.parametrize("size", [1e-20, 1.0, 1e30])
def test_the_largest_sums_do_not_overflow(kind, size):
    signs = np.sign(normal(1, 20000))
    weights = np.concatenate(
        [signs, -signs, signs * (np.arange(20000) % BLOCK == 0), signs * (np.arange(20000) == 0)]
    )
    matrix, x = stored(kind, weights), weights * np.float32(size)
    wanted = x.astype(float) @ compact.expanded(matrix).T
    np.testing.assert_allclose(linear(x, matrix), wanted, 5e-3)
    np.testing.assert_allclose(linear(np.tile(x, (5, 1)), matrix)[:4], wanted, 5e-3)


@pytest.mark.parametrize("rows", [6, 30])
def test_nan_and_infinity_reach_their_own_rows(kind, rows):
    weights, x = normal(WIDTH + 1, 70), normal(rows, 70)
    weights[0] = 0
    matrix = stored(kind, weights)
    clean = linear(x, matrix)
    x[0, 69], x[1, 3], x[2, 40], x[3, :2], x[4] = np.nan, np.inf, -np.inf, (np.inf, -np.inf), 0
    with np.errstate(invalid="ignore"):
        wanted = (x[:, None] * compact.expanded(matrix)).sum(2)
    got = linear(x, matrix)
    np.testing.assert_array_equal(got[[0, 1, 2, 4]], wanted[[0, 1, 2, 4]])
    assert (np.isnan(got[3]) | (got[3] == wanted[3])).all()
    np.testing.assert_array_equal(got[5:], clean[5:])


@pytest.mark.parametrize("rows", [1, 29])
def test_several_matrices_are_added_to_the_result(kind, rows):
    matrices = [stored(kind, normal(filters, 40)) for filters in (WIDTH + 3, 2, 2 * WIDTH)]
    x, before = normal(rows, 40), normal(rows, 3 * WIDTH + 5)
    left, out = np.empty(rows * product.left_pitch(matrices[0].format, 40), np.float32), before.copy()
    if matrices[0].format == "int8":
        product.rounding_launch(x.ravel(), left, 40)()
    else:
        left = x.ravel()
    epilogue = no_epilogue(x.dtype)._replace(accumulates=1)
    product.compact_launch(left, matrices, left[:0], out.ravel(), epilogue)()
    np.testing.assert_allclose(out, before + np.hstack([linear(x, matrix) for matrix in matrices]), atol=1e-5)


def test_a_pickle_opens_on_a_processor_with_another_layout():
    weights = normal(WIDTH + 1, 40)
    with using("offset bytes"):
        written = pickle.dumps(in_int8(weights))
    with using("bytes"):
        np.testing.assert_array_equal(pickle.loads(written).panels, in_int8(weights).panels)


@pytest.mark.skipif(not CHECK_BOUNDS, reason="only checked kernels notice")
def test_checked_mode_notices_weights_that_are_too_short(kind):
    matrix = stored(kind, normal(WIDTH, BLOCK))
    with pytest.raises(IndexError):
        linear(normal(1, BLOCK), type(matrix)(matrix.format, matrix.shape, matrix.panels[:-1]))

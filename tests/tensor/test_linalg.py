"""What comparing values with torch does not show: higher orders, failures, threads and the optional SciPy."""

import sys

import numpy as np
import pytest
import threadpoolctl

import specnn
from specnn import fft, linalg
from specnn_runtime._operators.blas import lapack
from support.side_by_side import normal


def positive(a):
    return a @ a.mH + specnn.eye(a.shape[-2])


def polar_factor(a):
    left, _, right = linalg.svd(a, False)
    return left @ right


FUNCTIONS = {
    "inv": linalg.inv,
    "det": linalg.det,
    "slogdet": lambda a: linalg.slogdet(a)[0] * linalg.slogdet(a)[1],
    "solve": lambda a: linalg.solve(a, a[0] * a[1]),
    "cholesky_inverse": lambda a: linalg.cholesky(positive(a)).cholesky_inverse(),
    "lu": lambda a: linalg.lu_factor(a[:2]).LU,
    "qr": lambda a: linalg.qr(a[:2]).R + linalg.qr(a[:, :2]).Q.mT,
    "eigh": lambda a: linalg.eigh(positive(a)).eigenvectors.abs() * linalg.eigvalsh(positive(a)),
    "eig": lambda a: (linalg.eig(a).eigenvectors.abs() * linalg.eigvals(a).abs()).sum(1),
    "svd": lambda a: polar_factor(a[:2]) * linalg.svdvals(a),
    "pinv": lambda a: linalg.pinv(a[:2]),
    "matrix_exp": linalg.matrix_exp,
    "fft": lambda a: fft.irfft2(fft.rfft2(a.real) * a[:, :2]),
    "logcumsumexp": lambda a: a.logcumsumexp(1),
    "scatter product": lambda a: a.index_reduce(0, specnn.tensor([2, 0, 2]), a.triu(), "prod"),
}


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_second_derivatives_match_finite_differences(name, is_complex):
    real, imaginary = normal(2, 3, 3, dtype=np.float64)
    matrix = specnn.tensor(real + 1j * imaginary if is_complex else real, requires_grad=True)
    assert specnn.autograd.gradgradcheck(FUNCTIONS[name], (matrix,), fast_mode=True)


def test_the_gradient_of_a_singular_determinant_is_the_cofactors():
    matrix = specnn.tensor([[1.0, 2.0], [2.0, 4.0]], requires_grad=True)
    matrix.det().backward()
    np.testing.assert_allclose(matrix.grad.numpy(), [[4, -2], [-2, 1]], rtol=1e-5)


@pytest.mark.parametrize(
    "function", [linalg.inv, linalg.cholesky, linalg.lu_factor, lambda a: linalg.solve(a, a)]
)
def test_a_failure_names_the_matrix(function):
    with pytest.raises(linalg.LinAlgError, match=r"matrix \[1\] of the batch is .* from order 2 on"):
        function(specnn.stack([specnn.eye(3), specnn.diag(specnn.tensor([1.0, 0.0, 1.0]))]))


@pytest.mark.parametrize("function", [linalg.cholesky, linalg.svd, linalg.pinv, linalg.eig])
def test_nan_is_refused(function):
    with pytest.raises(linalg.LinAlgError):
        function(specnn.full((3, 3), np.nan))


@pytest.mark.parametrize("upper", [False, True])
def test_a_triangle_of_several_blocks(upper):
    matrix, side = normal(2, 131, 131, dtype=np.float64) + 20 * np.eye(131), normal(131, 3, dtype=np.float64)
    solution = linalg.solve_triangular(matrix, side, upper=upper).numpy()
    np.testing.assert_allclose((np.triu if upper else np.tril)(matrix) @ solution - side, 0, atol=1e-12)


def test_low_rank_estimates_recover_a_low_rank_matrix():
    matrix = specnn.from_numpy(normal(30, 2, dtype=np.float64) @ normal(2, 9, dtype=np.float64))
    for estimate, target in ((specnn.svd_lowrank, matrix), (specnn.pca_lowrank, matrix - matrix.mean(0))):
        left, values, right = estimate(matrix, q=3)
        np.testing.assert_allclose((left * values @ right.T).numpy(), target.numpy(), atol=1e-10)


def test_half_precision_is_computed_in_float32():
    result = specnn.eye(2, dtype=specnn.bfloat16).matrix_exp()
    assert result.equal((specnn.eye(2) * np.e).bfloat16())


def test_autocast_leaves_least_squares_alone():
    matrix, side = specnn.from_numpy(normal(5, 3)), specnn.from_numpy(normal(5, 2))
    with specnn.autocast("cpu"):
        solution = linalg.lstsq(matrix, side).solution
    assert solution.equal(linalg.lstsq(matrix, side).solution)


def test_blas_runs_on_one_thread_and_gets_its_own_back():
    def threads(_=None):
        return {row["num_threads"] for row in threadpoolctl.threadpool_info() if row["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2, "blas"):
        assert (lapack(threads, np.eye(2)), threads()) == ({1}, {2})


def test_without_scipy_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.linalg", None)
    with pytest.raises(ImportError, match=r"matrix_exp needs SciPy: pip install 'specnn\[scipy\]'"):
        specnn.eye(2).matrix_exp()

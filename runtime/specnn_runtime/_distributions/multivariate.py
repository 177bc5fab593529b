"""Normal vectors, and distributions of their covariance and correlation matrices."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

import math
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import ExponentialFamily, Parametric, Shape, TensorOrNumber
from specnn_runtime._distributions.draws import standard_gamma
from specnn_runtime._distributions.utils import LOG_TWO_PI, diagonal, lazy_property
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.creation import arange, eye
from specnn_runtime._tensor.functions.linalg.triangular import cholesky, solve_triangular
from specnn_runtime._tensor.functions.sampling import randn


def half_log_determinant(factor: Tensor) -> Tensor:
    """Of the matrix whose Cholesky factor is given."""
    return diagonal(factor).log().sum(-1)


def inverse_of_factor(factor: Tensor) -> Tensor:
    return solve_triangular(factor, eye(factor.shape[-1], dtype=factor.dtype), upper=False)


def halves(value: Tensor, count: int) -> Tensor:
    """`value`, `value - 1/2` and so on, along a new last axis: the arguments of the multivariate gamma."""
    return value.unsqueeze(-1) - arange(count, dtype=value.dtype) / 2


def _log_multivariate_gamma(value: Tensor, count: int) -> Tensor:
    return halves(value, count).lgamma().sum(-1) + count * (count - 1) / 4 * math.log(math.pi)


def _times(matrix: Tensor, vector: Tensor) -> Tensor:
    return vector @ matrix.mT if matrix.ndim == 2 else (matrix @ vector.unsqueeze(-1)).squeeze(-1)


class _Covariant(Parametric):
    """Holds a covariance matrix as `_factor`, its Cholesky factor, which is not broadcast over the batch."""

    has_rsample = True
    _factor: Any
    _whitening = lazy_property(lambda self: inverse_of_factor(self._factor))
    scale_tril = lazy_property(lambda self: self._over_batch(self._factor))
    covariance_matrix = lazy_property(lambda self: self._over_batch(self._factor @ self._factor.mT))
    precision_matrix = lazy_property(lambda self: self._over_batch(self._whitening.mT @ self._whitening))

    def _factorise(self, covariance: Any, precision: Any, factor: Any) -> None:
        if precision is not None:
            # Reversing both axes turns the precision's lower factor into the inverse of an upper one.
            factor = inverse_of_factor(cholesky(precision.flip(-2, -1)).flip(-2, -1).mT)
        self._factor = cholesky(covariance) if factor is None else factor

    def _over_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)


_MATRICES = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


class _NormalVector(_Covariant):
    support = constraints.real_vector
    loc: Tensor
    mean = mode = property(lambda self: self.loc)

    def _log_prob(self, value: Tensor) -> Tensor:
        distance = self._squared_distance(value - self.loc)
        return -(distance + self.event_shape[0] * LOG_TWO_PI) / 2 - self._half_log_determinant()

    def entropy(self) -> Tensor:
        entropy = self.event_shape[0] * (1 + LOG_TWO_PI) / 2 + self._half_log_determinant()
        return entropy.expand(self.batch_shape)

    def _squared_distance(self, offset: Tensor) -> Tensor:
        return _times(self._whitening, offset).square().sum(-1)

    def _half_log_determinant(self) -> Tensor:
        return half_log_determinant(self._factor)


class MultivariateNormal(_NormalVector):
    """A normal vector, given one of its covariance, the inverse of that, or its lower Cholesky factor."""

    arg_constraints = {"loc": constraints.real_vector} | _MATRICES
    variance = property(lambda self: self._factor.square().sum(-1).expand(self._extended_shape()))

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        matrices = dict(zip(_MATRICES, (covariance_matrix, precision_matrix, scale_tril), strict=True))
        self._require_one(**matrices)
        super().__init__(self._keep(loc=loc, **matrices), loc.shape[-1:], validate_args)
        self._factorise(*matrices.values())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.loc + _times(
            self._factor, randn(size=self._extended_shape(sample_shape), dtype=self.loc.dtype)
        )


class LowRankMultivariateNormal(_NormalVector):
    """A normal vector with covariance `cov_factor @ cov_factor.T + diag(cov_diag)`.

    Its density factorises only a matrix of the rank's size, by Woodbury's identity.
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    cov_factor: Tensor
    cov_diag: Tensor
    variance = property(lambda self: self.cov_factor.square().sum(-1) + self.cov_diag)
    _factor = lazy_property(
        lambda self: cholesky(self.cov_factor @ self.cov_factor.mT + self.cov_diag.diag_embed())
    )

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        batch_shape = self._keep(loc=loc, cov_factor=cov_factor, cov_diag=cov_diag)
        if not loc.shape[-1] == cov_factor.shape[-2] == cov_diag.shape[-1]:
            raise ValueError(
                f"LowRankMultivariateNormal: cov_factor's rows and cov_diag must number {loc.shape[-1]}"
            )
        super().__init__(batch_shape, loc.shape[-1:], validate_args)
        scaled = cov_factor.mT / cov_diag.unsqueeze(-2)
        self._capacitance = cholesky(scaled @ cov_factor + eye(cov_factor.shape[-1], dtype=loc.dtype))
        self._correction = solve_triangular(self._capacitance, scaled, upper=False)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        shared = randn(size=(*shape[:-1], self.cov_factor.shape[-1]), dtype=self.loc.dtype)
        own = randn(size=shape, dtype=self.loc.dtype)
        return self.loc + _times(self.cov_factor, shared) + self.cov_diag.sqrt() * own

    def _squared_distance(self, offset: Tensor) -> Tensor:
        return (offset.square() / self.cov_diag).sum(-1) - _times(self._correction, offset).square().sum(-1)

    def _half_log_determinant(self) -> Tensor:
        return half_log_determinant(self._capacitance) + self.cov_diag.log().sum(-1) / 2


class Wishart(_Covariant, ExponentialFamily):
    """The sum of the outer products of `df` normal vectors with the given covariance."""

    arg_constraints = {"df": constraints.positive} | _MATRICES
    support = constraints.positive_definite
    df: Tensor
    mean = property(lambda self: self.df[..., None, None] * self.covariance_matrix)

    def __init__(
        self,
        df: TensorOrNumber,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        matrices = dict(zip(_MATRICES, (covariance_matrix, precision_matrix, scale_tril), strict=True))
        self._require_one(**matrices)
        super().__init__(
            self._keep(df=df, **matrices), getattr(self, self._given[1]).shape[-2:], validate_args
        )
        self._size = self.event_shape[0]
        self._require_within(constraints.greater_than(self._size - 1), "df", self.df)
        self._factorise(*matrices.values())

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._size - 1
        return excess.masked_fill(excess <= 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        own = diagonal(self.covariance_matrix)
        return self.df[..., None, None] * (
            self.covariance_matrix.square() + own.unsqueeze(-1) * own.unsqueeze(-2)
        )

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        # Bartlett's decomposition.
        shape = self._extended_shape(sample_shape)
        lengths = (2 * standard_gamma(halves(self.df / 2, self._size).expand(shape[:-1]))).sqrt()
        factor = self._factor @ (randn(size=shape, dtype=lengths.dtype).tril(-1) + lengths.diag_embed())
        return factor @ factor.mT

    def _log_prob(self, value: Tensor) -> Tensor:
        return self._log_density(value, 2 * half_log_determinant(cholesky(value)))

    def entropy(self) -> Tensor:
        return self._cross_entropy(self)

    def _log_density(self, value: Tensor, log_determinant: Tensor) -> Tensor:
        log_area = self.df * self._half_log_scale() + _log_multivariate_gamma(self.df / 2, self._size)
        trace = (self.precision_matrix * value).sum((-2, -1))
        return ((self.df - self._size - 1) * log_determinant - trace) / 2 - log_area

    def _cross_entropy(self, other: "Wishart") -> Tensor:
        log_determinant = halves(self.df / 2, self._size).digamma().sum(-1) + 2 * self._half_log_scale()
        return -other._log_density(self.mean, log_determinant)

    def _half_log_scale(self) -> Tensor:
        return half_log_determinant(self._factor) + self._size * math.log(2) / 2


class LKJCholesky(Parametric):
    """The Cholesky factor of a correlation matrix, with density in proportion to det^(concentration - 1)."""

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky
    concentration: Tensor
    _settings = ("dim",)

    def __init__(
        self, dim: int, concentration: TensorOrNumber = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, got {dim}")
        self.dim = dim
        super().__init__(self._keep(concentration=concentration), (dim, dim), validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        # Each row is a unit vector: normal draws, and a last entry that carries the concentration.
        shape = self._extended_shape(sample_shape)
        orders = halves(self.concentration.detach() + (self.dim - 1) / 2, self.dim).expand(shape[:-1])
        rows = (
            randn(size=shape, dtype=orders.dtype).tril(-1) + (2 * standard_gamma(orders)).sqrt().diag_embed()
        )
        return rows / rows.norm(2, -1, True)

    def _log_prob(self, value: Tensor) -> Tensor:
        count = self.dim - 1
        order = self.concentration + count / 2
        log_area = count * (math.log(math.pi) / 2 - order.lgamma()) + _log_multivariate_gamma(
            order - 0.5, count
        )
        return ((2 * halves(order - 0.5, count) - 2) * diagonal(value)[..., 1:].log()).sum(-1) - log_area

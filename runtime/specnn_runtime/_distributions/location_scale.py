"""Distributions on the line, or a stretch of it, that are placed by a location and a scale."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

import math
from collections.abc import Callable

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import ExponentialFamily, Parametric, Shape, TensorOrNumber
from specnn_runtime._distributions.draws import draw, open_uniform, standard_gamma
from specnn_runtime._distributions.utils import LOG_TWO_PI, constant, log_beta
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.bessel import i0e, i1e
from specnn_runtime._tensor.functions.sampling import rand, randn


class _Symmetric(Parametric):
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    loc: Tensor
    scale: Tensor
    mean = mode = property(lambda self: self.loc)

    def __init__(self, loc: TensorOrNumber, scale: TensorOrNumber, validate_args: bool | None = None) -> None:
        super().__init__(self._keep(loc=loc, scale=scale), validate_args=validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(open_uniform(self._extended_shape(sample_shape), self.loc))

    def _standardised(self, value: Tensor) -> Tensor:
        return (value - self.loc) / self.scale


class Normal(_Symmetric, ExponentialFamily):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale.square())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        dtype = self.loc.dtype if self.loc.is_floating_point() else None
        return self.loc + self.scale * randn(size=self._extended_shape(sample_shape), dtype=dtype)

    def _log_prob(self, value: Tensor) -> Tensor:
        return -(self._standardised(value).square() + LOG_TWO_PI) / 2 - self.scale.log()

    def _cdf(self, value: Tensor) -> Tensor:
        return (self._standardised(value) / -math.sqrt(2)).erfc() / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * (2 * value - 1).erfinv()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + LOG_TWO_PI) / 2


class Cauchy(_Symmetric):
    """The Cauchy distribution with median `loc` and half width `scale`."""

    mean = property(lambda self: constant(self.loc, math.nan))
    variance = property(lambda self: constant(self.loc, math.inf))

    def _log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).square().log1p() - (math.pi * self.scale).log()

    def _cdf(self, value: Tensor) -> Tensor:
        return self._standardised(value).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()


class Laplace(_Symmetric):
    """The density falls by a factor of e with each `scale` of distance from `loc`."""

    variance = property(lambda self: 2 * self.scale.square())

    def _log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).abs() - (2 * self.scale).log()

    def _cdf(self, value: Tensor) -> Tensor:
        distance = self._standardised(value)
        tail = distance.where(distance < 0, -distance).exp() / 2
        return tail.where(distance < 0, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        distance = (2 * value.where(value < 0.5, 1 - value)).log()
        return self.loc + self.scale * distance.where(value < 0.5, -distance)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


class StudentT(_Symmetric):
    """Student's t distribution with `df` degrees of freedom."""

    arg_constraints = {"df": constraints.positive, "loc": constraints.real, "scale": constraints.positive}
    df: Tensor
    mean = property(lambda self: self.loc.masked_fill(self.df <= 1, math.nan))

    def __init__(
        self,
        df: TensorOrNumber,
        loc: TensorOrNumber = 0.0,
        scale: TensorOrNumber = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        Parametric.__init__(self, self._keep(df=df, loc=loc, scale=scale), validate_args=validate_args)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df - 2)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        half = self.df.expand(self._extended_shape(sample_shape)) / 2
        return (
            self.loc
            + self.scale * randn(size=half.shape, dtype=half.dtype) * (half / standard_gamma(half)).sqrt()
        )

    def _log_prob(self, value: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * (self._standardised(value).square() / self.df).log1p() - self._log_area()

    def entropy(self) -> Tensor:
        return (self.df + 1) / 2 * (
            ((self.df + 1) / 2).digamma() - (self.df / 2).digamma()
        ) + self._log_area()

    def _log_area(self) -> Tensor:
        return self.scale.log() + self.df.log() / 2 + log_beta(self.df / 2, self.df.new_full((), 0.5))


class Uniform(Parametric):
    """Every value from `low` up to `high` is equally likely."""

    arg_constraints = {"low": constraints.dependent, "high": constraints.dependent}
    support = constraints.dependent_property(lambda self: constraints.interval(self.low, self.high))
    has_rsample = True
    low: Tensor
    high: Tensor
    mean = property(lambda self: (self.low + self.high) / 2)
    mode = property(lambda self: constant(self.mean, math.nan))
    variance = property(lambda self: (self.high - self.low).square() / 12)

    def __init__(self, low: TensorOrNumber, high: TensorOrNumber, validate_args: bool | None = None) -> None:
        super().__init__(self._keep(low=low, high=high), validate_args=validate_args)
        if self._validate_args:
            self._require_within(constraints.less_than(self.high), "low", self.low)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(rand(size=self._extended_shape(sample_shape), dtype=self.mean.dtype))

    def _log_prob(self, value: Tensor) -> Tensor:
        inside = (self.low <= value) & (value < self.high)
        return -self.entropy().expand(inside.shape).masked_fill(~inside, math.inf)

    def _cdf(self, value: Tensor) -> Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class GeneralizedPareto(Parametric):
    """The excess over `loc` in a tail. A `concentration` of 0 is exponential; below 0, the tail ends."""

    arg_constraints = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    has_rsample = True
    loc: Tensor
    scale: Tensor
    concentration: Tensor
    mean = property(
        lambda self: (self.loc + self.scale / (1 - self.concentration)).masked_fill(
            self.concentration >= 1, math.nan
        )
    )
    mode = property(lambda self: self.loc)

    def __init__(
        self,
        loc: TensorOrNumber,
        scale: TensorOrNumber,
        concentration: TensorOrNumber,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            self._keep(loc=loc, scale=scale, concentration=concentration), validate_args=validate_args
        )

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        end = (self.loc - self.scale / self.concentration).masked_fill(self.concentration >= 0, math.inf)
        return constraints.interval(self.loc, end)

    @property
    def variance(self) -> Tensor:
        finite = (self.scale / (1 - self.concentration)).square() / (1 - 2 * self.concentration)
        return finite.masked_fill(self.concentration >= 0.5, math.nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(open_uniform(self._extended_shape(sample_shape), self.loc))

    def log_survival_function(self, value: Tensor) -> Tensor:
        """Return the logarithm of the probability of more than `value`."""
        if self._validate_args:
            self._validate_sample(value)
        return -self._bent(Tensor.log1p, (value - self.loc) / self.scale, -0.5)

    def log_cdf(self, value: Tensor) -> Tensor:
        """Return the logarithm of `cdf`."""
        return self.cdf(value).log()

    def log_prob(self, value: Tensor) -> Tensor:
        return (1 + self.concentration) * self.log_survival_function(value) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._bent(Tensor.expm1, -(-value).log1p(), 0.5)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1

    def _bent(self, function: Callable[[Tensor], Tensor], value: Tensor, curvature: float) -> Tensor:
        """`function(concentration * value) / concentration`, continued through 0 by its series."""
        is_zero = self.concentration == 0
        divisor = self.concentration.masked_fill(is_zero, 1)
        return (value + curvature * self.concentration * value.square()).where(
            is_zero, function(divisor * value) / divisor
        )


class VonMises(Parametric):
    """A distribution of angles around `loc`, in radians. `variance` is the circular one."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    loc: Tensor
    concentration: Tensor
    mean = mode = property(lambda self: self.loc)
    variance = property(lambda self: 1 - i1e(self.concentration) / i0e(self.concentration))

    def __init__(
        self, loc: TensorOrNumber, concentration: TensorOrNumber, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._keep(loc=loc, concentration=concentration), validate_args=validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return draw("vonmises", self.loc.expand(self._extended_shape(sample_shape)), self.concentration)

    def _log_prob(self, value: Tensor) -> Tensor:
        return (
            self.concentration * ((value - self.loc).cos() - 1) - i0e(self.concentration).log() - LOG_TWO_PI
        )

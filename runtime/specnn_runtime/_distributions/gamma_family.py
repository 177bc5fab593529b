"""The gamma distribution, and those whose draws are made from its draws."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

import math

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import ExponentialFamily, Parametric, Shape, TensorOrNumber
from specnn_runtime._distributions.draws import open_uniform, standard_gamma
from specnn_runtime._distributions.utils import broadcast_all, constant, inside_unit_interval, log_beta
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.dtypes import finfo
from specnn_runtime._tensor.functions.joining import stack


class Exponential(Parametric, ExponentialFamily):
    """The wait for an event that happens at `rate`."""

    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    rate: Tensor
    mean = stddev = property(lambda self: 1 / self.rate)
    mode = property(lambda self: constant(self.rate, 0))
    variance = property(lambda self: 1 / self.rate.square())

    def __init__(self, rate: TensorOrNumber, validate_args: bool | None = None) -> None:
        super().__init__(self._keep(rate=rate), validate_args=validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.rate.new_empty(self._extended_shape(sample_shape)).exponential_() / self.rate

    def _log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * value

    def _cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()


class Gamma(Parametric, ExponentialFamily):
    """The gamma distribution with shape `concentration` and inverse scale `rate`."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    concentration: Tensor
    rate: Tensor
    mean = property(lambda self: self.concentration / self.rate)
    mode = property(lambda self: ((self.concentration - 1) / self.rate).clamp_min(0))
    variance = property(lambda self: self.concentration / self.rate.square())

    def __init__(
        self, concentration: TensorOrNumber, rate: TensorOrNumber, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._keep(concentration=concentration, rate=rate), validate_args=validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        value = standard_gamma(self.concentration.expand(self._extended_shape(sample_shape))) / self.rate
        return value.clamp_min(finfo(value.dtype).tiny)

    def _log_prob(self, value: Tensor) -> Tensor:
        log_area = self.concentration.lgamma() - self.concentration * self.rate.log()
        return (self.concentration - 1).xlogy(value) - self.rate * value - log_area

    def _cdf(self, value: Tensor) -> Tensor:
        return self.concentration.igamma(self.rate * value)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal draws."""

    arg_constraints = {"df": constraints.positive}
    df: Tensor

    def __init__(self, df: TensorOrNumber, validate_args: bool | None = None) -> None:
        Parametric.__init__(self, self._keep(df=df), validate_args=validate_args)
        self.concentration, self.rate = broadcast_all(self.df / 2, 0.5)


class FisherSnedecor(Parametric):
    """The F distribution: the ratio of two mean squares, of `df1` and of `df2` normal draws."""

    arg_constraints = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True
    df1: Tensor
    df2: Tensor
    mean = property(lambda self: (self.df2 / (self.df2 - 2)).masked_fill(self.df2 <= 2, math.nan))
    mode = property(
        lambda self: ((1 - 2 / self.df1) * self.df2 / (self.df2 + 2)).masked_fill(self.df1 <= 2, math.nan)
    )

    def __init__(self, df1: TensorOrNumber, df2: TensorOrNumber, validate_args: bool | None = None) -> None:
        super().__init__(self._keep(df1=df1, df2=df2), validate_args=validate_args)

    @property
    def variance(self) -> Tensor:
        finite = 2 * self.mean.square() * (self.df1 + self.df2 - 2) / (self.df1 * (self.df2 - 4))
        return finite.masked_fill(self.df2 <= 4, math.nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        above, below = (standard_gamma(df.expand(shape) / 2) / df for df in (self.df1, self.df2))
        return (above / below).clamp_min(finfo(above.dtype).tiny)

    def _log_prob(self, value: Tensor) -> Tensor:
        first, second, ratio = self.df1 / 2, self.df2 / 2, value * self.df1 / self.df2
        return first * ratio.log() - (first + second) * ratio.log1p() - value.log() - log_beta(first, second)


class Dirichlet(Parametric, ExponentialFamily):
    """A distribution of probability vectors, along the last axis of `concentration`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    concentration: Tensor
    mean = property(lambda self: self.concentration / self.concentration.sum(-1, True))
    variance = property(lambda self: self.mean * (1 - self.mean) / (self.concentration.sum(-1, True) + 1))

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        super().__init__(self._keep(concentration=concentration), concentration.shape[-1:], validate_args)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp_min(0)
        corner = constant(excess, 0).scatter(-1, self.concentration.argmax(-1, True), 1)
        return corner.where((self.concentration < 1).all(-1, True), excess / excess.sum(-1, True))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        # In logarithms, by Gamma(a) = Gamma(a + 1) U^(1/a), since draws of a small concentration underflow.
        shape = self.concentration.expand(self._extended_shape(sample_shape))
        logs = standard_gamma(shape + 1).log() + open_uniform(shape.shape, shape).log() / shape
        return inside_unit_interval(logs.softmax(-1))

    def _log_prob(self, value: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_area()

    def entropy(self) -> Tensor:
        return self._log_area() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    def _log_area(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, True).digamma()


class Beta(Parametric, ExponentialFamily):
    """A random probability, drawn towards 1 by `concentration1` and towards 0 by `concentration0`."""

    arg_constraints = {"concentration1": constraints.positive, "concentration0": constraints.positive}
    support = constraints.unit_interval
    has_rsample = True
    concentration1: Tensor
    concentration0: Tensor
    mean = property(lambda self: self._dirichlet.mean[..., 0])
    mode = property(lambda self: self._dirichlet.mode[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])

    def __init__(
        self,
        concentration1: TensorOrNumber,
        concentration0: TensorOrNumber,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            self._keep(concentration1=concentration1, concentration0=concentration0),
            validate_args=validate_args,
        )
        self._dirichlet = Dirichlet(
            stack([self.concentration1, self.concentration0], -1), validate_args=False
        )

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def _log_prob(self, value: Tensor) -> Tensor:
        return self._dirichlet.log_prob(stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

"""Named distributions that are a transform of a simpler one."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

import math
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import Distribution, TensorOrNumber
from specnn_runtime._distributions.gamma_family import Beta, Exponential, Gamma
from specnn_runtime._distributions.location_scale import Cauchy, Normal, Uniform
from specnn_runtime._distributions.pointwise_transforms import (
    AbsTransform,
    AffineTransform,
    ExpTransform,
    PowerTransform,
)
from specnn_runtime._distributions.shaped_transforms import StickBreakingTransform
from specnn_runtime._distributions.transform import Transform
from specnn_runtime._distributions.utils import broadcast_all, constant, euler_constant, log_beta
from specnn_runtime._distributions.wrappers import TransformedDistribution
from specnn_runtime._tensor import Tensor


class _Named(TransformedDistribution):
    has_rsample = True

    def _transform(self, base: Distribution, *transforms: Transform, validate_args: bool | None) -> None:
        TransformedDistribution.__init__(self, base, transforms, validate_args)


def _unit_exponential(like: Tensor) -> Exponential:
    return Exponential(constant(like, 1), validate_args=False)


class LogNormal(_Named):
    """The exponential of a normal draw."""

    arg_constraints = Normal.arg_constraints
    support = constraints.positive
    loc: Tensor
    scale: Tensor
    mean = property(lambda self: (self.loc + self.scale.square() / 2).exp())
    mode = property(lambda self: (self.loc - self.scale.square()).exp())
    variance = property(lambda self: self.scale.square().expm1() * self.mean.square())

    def __init__(self, loc: TensorOrNumber, scale: TensorOrNumber, validate_args: bool | None = None) -> None:
        self._keep(loc=loc, scale=scale)
        self._transform(Normal(self.loc, self.scale, False), ExpTransform(), validate_args=validate_args)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class LogisticNormal(_Named):
    """A probability vector, from normal draws by breaking a stick."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "scale": constraints.independent(constraints.positive, 1),
    }
    support = constraints.simplex

    def __init__(self, loc: TensorOrNumber, scale: TensorOrNumber, validate_args: bool | None = None) -> None:
        loc, scale = (value if value.ndim else value[None] for value in broadcast_all(loc, scale))
        self._keep(loc=loc, scale=scale)
        self._transform(Normal(loc, scale, False), StickBreakingTransform(), validate_args=validate_args)


class _Half(_Named):
    """The magnitude of a draw from a distribution that is symmetric about 0."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    scale: Tensor
    mode = property(lambda self: constant(self.scale, 0))
    _whole: Any

    def __init__(self, scale: TensorOrNumber, validate_args: bool | None = None) -> None:
        self._keep(scale=scale)
        self._transform(self._whole(0, self.scale, False), AbsTransform(), validate_args=validate_args)

    def _log_prob(self, value: Tensor) -> Tensor:
        return (self.base_dist.log_prob(value) + math.log(2)).masked_fill(value < 0, -math.inf)

    def _cdf(self, value: Tensor) -> Tensor:
        return 2 * self.base_dist.cdf(value) - 1

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf((value + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Half):
    """The magnitude of a normal draw about 0."""

    mean = property(lambda self: self.scale * math.sqrt(2 / math.pi))
    variance = property(lambda self: self.scale.square() * (1 - 2 / math.pi))
    _whole = Normal


class HalfCauchy(_Half):
    """The magnitude of a Cauchy draw about 0."""

    mean = variance = property(lambda self: constant(self.scale, math.inf))
    _whole = Cauchy


class Gumbel(_Named):
    """The limit of the largest of many draws with an exponential tail."""

    arg_constraints = Normal.arg_constraints
    support = constraints.real
    loc: Tensor
    scale: Tensor
    mean = property(lambda self: self.loc + self.scale * euler_constant)
    mode = property(lambda self: self.loc)
    variance = property(lambda self: (math.pi * self.scale).square() / 6)

    def __init__(self, loc: TensorOrNumber, scale: TensorOrNumber, validate_args: bool | None = None) -> None:
        self._keep(loc=loc, scale=scale)
        steps = ExpTransform().inv, AffineTransform(self.loc, -self.scale)
        self._transform(_unit_exponential(self.loc), *steps, validate_args=validate_args)

    def _log_prob(self, value: Tensor) -> Tensor:
        below = (self.loc - value) / self.scale
        return below - below.exp() - self.scale.log()

    def _cdf(self, value: Tensor) -> Tensor:
        return (-((self.loc - value) / self.scale).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + 1 + euler_constant


class InverseGamma(_Named):
    """The reciprocal of a gamma draw."""

    arg_constraints = Gamma.arg_constraints
    support = constraints.positive
    concentration: Tensor
    rate: Tensor
    mean = property(lambda self: self.rate / (self.concentration - 1).clamp_min(0))
    mode = property(lambda self: self.rate / (self.concentration + 1))
    variance = property(lambda self: self.mean.square() / (self.concentration - 2).clamp_min(0))

    def __init__(
        self, concentration: TensorOrNumber, rate: TensorOrNumber, validate_args: bool | None = None
    ) -> None:
        self._keep(concentration=concentration, rate=rate)
        base = Gamma(self.concentration, self.rate, False)
        self._transform(base, PowerTransform(self.rate.new_full((), -1)), validate_args=validate_args)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + 2 * (self.rate.log() - self.concentration.digamma())


class Kumaraswamy(_Named):
    """Like Beta, but with the closed cdf 1 - (1 - x^concentration1)^concentration0."""

    arg_constraints = Beta.arg_constraints
    support = constraints.unit_interval
    concentration1: Tensor
    concentration0: Tensor
    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self.mean.square())

    def __init__(
        self,
        concentration1: TensorOrNumber,
        concentration0: TensorOrNumber,
        validate_args: bool | None = None,
    ) -> None:
        self._keep(concentration1=concentration1, concentration0=concentration0)
        steps = (
            PowerTransform(1 / self.concentration0),
            AffineTransform(1, -1),
            PowerTransform(1 / self.concentration1),
        )
        self._transform(
            Uniform(constant(self.concentration1, 0), 1, False), *steps, validate_args=validate_args
        )

    @property
    def mode(self) -> Tensor:
        first, second = self.concentration1, self.concentration0
        return (((first - 1) / (first * second - 1)) ** (1 / first)).masked_fill(
            (first < 1) | (second < 1), math.nan
        )

    def _log_prob(self, value: Tensor) -> Tensor:
        first, second = self.concentration1, self.concentration0
        return (first * second).log() + (first - 1).xlogy(value) + (second - 1) * (-(value**first)).log1p()

    def entropy(self) -> Tensor:
        first, second = self.concentration1, self.concentration0
        harmonic = (second + 1).digamma() + euler_constant
        return 1 - 1 / second + (1 - 1 / first) * harmonic - (first * second).log()

    def _moment(self, order: int) -> Tensor:
        return self.concentration0 * log_beta(1 + order / self.concentration1, self.concentration0).exp()


class Pareto(_Named):
    """A power law above `scale`, whose tail falls as x^-alpha."""

    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}
    support = constraints.dependent_property(lambda self: constraints.greater_than_eq(self.scale))
    scale: Tensor
    alpha: Tensor
    mean = property(lambda self: self.alpha * self.scale / (self.alpha - 1).clamp_min(0))
    mode = property(lambda self: self.scale)
    variance = property(lambda self: self.mean.square() / (self.alpha * (self.alpha - 2).clamp_min(0)))

    def __init__(
        self, scale: TensorOrNumber, alpha: TensorOrNumber, validate_args: bool | None = None
    ) -> None:
        self._keep(scale=scale, alpha=alpha)
        steps = ExpTransform(), AffineTransform(0, self.scale)
        self._transform(Exponential(self.alpha, False), *steps, validate_args=validate_args)

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha


class Weibull(_Named):
    """A lifetime whose chance of lasting beyond x is exp(-(x / scale)^concentration)."""

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive
    scale: Tensor
    concentration: Tensor
    mean = property(lambda self: self.scale * (1 + 1 / self.concentration).lgamma().exp())
    mode = property(lambda self: self.scale * (1 - 1 / self.concentration) ** (1 / self.concentration))
    variance = property(
        lambda self: self.scale.square() * (1 + 2 / self.concentration).lgamma().exp() - self.mean.square()
    )

    def __init__(
        self, scale: TensorOrNumber, concentration: TensorOrNumber, validate_args: bool | None = None
    ) -> None:
        self._keep(scale=scale, concentration=concentration)
        steps = PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)
        self._transform(_unit_exponential(self.scale), *steps, validate_args=validate_args)

    def entropy(self) -> Tensor:
        return euler_constant * (1 - 1 / self.concentration) + (self.scale / self.concentration).log() + 1

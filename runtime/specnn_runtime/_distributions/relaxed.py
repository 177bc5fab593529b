"""Continuous stand-ins for discrete distributions, whose samples have gradients."""

import math
from collections.abc import Callable
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.binary import Binary
from specnn_runtime._distributions.categorical import Categories
from specnn_runtime._distributions.distribution import ExponentialFamily, Shape, TensorOrNumber
from specnn_runtime._distributions.draws import open_uniform
from specnn_runtime._distributions.pointwise_transforms import ExpTransform, SigmoidTransform
from specnn_runtime._distributions.utils import as_tensors, constant, softplus
from specnn_runtime._distributions.wrappers import TransformedDistribution
from specnn_runtime._tensor import Tensor

# Log odds nearer to 0 than this go through a series, because the closed forms cancel there.
_SERIES_REACH = 0.1


class ContinuousBernoulli(Binary, ExponentialFamily):
    """The density on [0, 1] that is in proportion to p^x (1 - p)^(1 - x).

    `lims` is where torch switches to a series. It changes nothing here.
    """

    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self,
        probs: TensorOrNumber | None = None,
        logits: TensorOrNumber | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)

    @property
    def mean(self) -> Tensor:
        return self._of_logits(
            lambda t: (1 + 1 / (t / 2).tanh()) / 2 - 1 / t, 1 / 2, 1 / 12, 0, -1 / 720, 0, 1 / 30240
        )

    @property
    def variance(self) -> Tensor:
        return self._of_logits(
            lambda t: t**-2 + (1 - (t / 2).tanh() ** -2) / 4, 1 / 12, 0, -1 / 240, 0, 1 / 6048
        )

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(open_uniform(self._extended_shape(sample_shape), self.logits))

    def _log_prob(self, value: Tensor) -> Tensor:
        return self.logits * value - self._log_area()

    def _cdf(self, value: Tensor) -> Tensor:
        value, flat = value.clamp(0, 1), self.logits == 0
        logits = self.logits.masked_fill(flat, 1)
        share = (
            (logits.clamp_min(0) * (value - 1)).exp()
            * (-logits.abs() * value).expm1()
            / (-logits.abs()).expm1()
        )
        return (value + self.logits * value * (value - 1) / 2).where(flat, share)

    def icdf(self, value: Tensor) -> Tensor:
        # A rising density is a falling one mirrored, and that cannot overflow.
        flat, rising = self.logits == 0, self.logits > 0
        falling = -self.logits.masked_fill(flat, 1).abs()
        quantile = ((1 - value).where(rising, value) * falling.expm1()).log1p() / falling
        return (value + self.logits * value * (1 - value) / 2).where(
            flat, (1 - quantile).where(rising, quantile)
        )

    def entropy(self) -> Tensor:
        return self._log_area() - self.logits * self.mean

    def _log_area(self) -> Tensor:
        def closed(logits: Tensor) -> Tensor:
            return logits.clamp_min(0) + (-(-logits.abs()).expm1() / logits.abs()).log()

        return self._of_logits(closed, 0, 1 / 2, 1 / 24, 0, -1 / 2880, 0, 1 / 181440)

    def _of_logits(self, closed: Callable[[Tensor], Tensor], *coefficients: float) -> Tensor:
        near = self.logits.abs() < _SERIES_REACH
        small, series = self.logits.masked_fill(~near, 0), constant(self.logits, 0)
        for coefficient in reversed(coefficients):
            series = series * small + coefficient
        return series.where(near, closed(self.logits.masked_fill(near, 1)))


class LogitRelaxedBernoulli(Binary):
    """The log odds of a `RelaxedBernoulli`."""

    support = constraints.real
    has_rsample = True
    _settings = ("temperature",)

    def __init__(
        self,
        temperature: TensorOrNumber,
        probs: TensorOrNumber | None = None,
        logits: TensorOrNumber | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = as_tensors(self.logits, temperature)[1]

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (
            self.logits + open_uniform(self._extended_shape(sample_shape), self.logits).logit()
        ) / self.temperature

    def _log_prob(self, value: Tensor) -> Tensor:
        gap = self.logits - self.temperature * value
        return self.temperature.log() + gap - 2 * softplus(gap)


class ExpRelaxedCategorical(Categories):
    """The logarithm of a `RelaxedOneHotCategorical`."""

    support = constraints.real_vector
    has_rsample = True
    _settings = ("temperature",)

    def __init__(
        self,
        temperature: TensorOrNumber,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = as_tensors(self.logits, temperature)[1]

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = -(-open_uniform(self._extended_shape(sample_shape), self.logits).log()).log()
        return ((self.logits + noise) / self.temperature).log_softmax(-1)

    def _log_prob(self, value: Tensor) -> Tensor:
        count = self.param_shape[-1]
        scores = (self.logits - self.temperature * value).log_softmax(-1).sum(-1)
        return scores + math.lgamma(count) + (count - 1) * self.temperature.log()


class _Relaxed(TransformedDistribution):
    has_rsample = True
    temperature = property(lambda self: self.base_dist.temperature)
    probs = property(lambda self: self.base_dist.probs)
    logits = property(lambda self: self.base_dist.logits)
    _base: Any
    _transform: Any

    def __init__(
        self,
        temperature: TensorOrNumber,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            self._base(temperature, probs, logits, validate_args), self._transform(), validate_args
        )

    def _arguments_over(self, batch_shape: Shape) -> dict[str, Any]:
        base: Any = self.base_dist
        return base._arguments_over(batch_shape)


class RelaxedBernoulli(_Relaxed):
    """A number in (0, 1) that tends to a Bernoulli draw as `temperature` falls to 0."""

    arg_constraints = Binary.arg_constraints
    support = constraints.unit_interval
    _base, _transform = LogitRelaxedBernoulli, SigmoidTransform


class RelaxedOneHotCategorical(_Relaxed):
    """The Gumbel-softmax: a probability vector that tends to a one-hot draw as `temperature` falls to 0."""

    arg_constraints = Categories.arg_constraints
    support = constraints.simplex
    _base, _transform = ExpRelaxedCategorical, ExpTransform

"""Distributions of trials that succeed or fail, and of counts."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

import math
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import ExponentialFamily, Parametric, Shape, TensorOrNumber
from specnn_runtime._distributions.draws import draw, open_uniform, standard_gamma
from specnn_runtime._distributions.utils import (
    broadcast_all,
    constant,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
    softplus,
)
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.creation import arange


class Binary(Parametric):
    """A chance of success, given as `probs` or as `logits`, the log odds."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    probs = lazy_property(lambda self: logits_to_probs(self.logits, is_binary=True))
    logits = lazy_property(lambda self: probs_to_logits(self.probs, is_binary=True))
    param_shape = property(lambda self: self.batch_shape)

    def __init__(
        self,
        probs: TensorOrNumber | None = None,
        logits: TensorOrNumber | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._require_one(probs=probs, logits=logits)
        super().__init__(self._keep(probs=probs, logits=logits), validate_args=validate_args)

    def _log_chance(self, successes: Any, failures: Any) -> Tensor:
        """The log probability of one sequence of trials."""
        return -successes * softplus(-self.logits) - failures * softplus(self.logits)


class Bernoulli(Binary, ExponentialFamily):
    """1 with probability `probs`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True
    mean = property(lambda self: self.probs)
    mode = property(
        lambda self: (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)
    )
    variance = property(lambda self: self.probs * (1 - self.probs))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def _log_prob(self, value: Tensor) -> Tensor:
        value = value.to(self.logits.dtype)
        return self._log_chance(value, 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs)

    def _possible_values(self) -> Tensor:
        return arange(2, dtype=self.probs.dtype)


class Geometric(Binary):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer
    mean = property(lambda self: 1 / self.probs - 1)
    mode = property(lambda self: constant(self.probs, 0))
    variance = property(lambda self: self.mean / self.probs)

    def __init__(
        self,
        probs: TensorOrNumber | None = None,
        logits: TensorOrNumber | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            self._require_within(constraints.positive, "probs", self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        probs = self.probs.detach()
        return (open_uniform(self._extended_shape(sample_shape), probs).log() / (-probs).log1p()).floor()

    def _log_prob(self, value: Tensor) -> Tensor:
        value, probs = broadcast_all(value, self.probs)
        return value * (-probs.masked_fill(value == 0, 0)).log1p() + probs.log()

    def entropy(self) -> Tensor:
        return -self._log_chance(1, self.mean)


class _Counted(Binary):
    total_count: Tensor

    def __init__(
        self,
        total_count: TensorOrNumber,
        probs: TensorOrNumber | None = None,
        logits: TensorOrNumber | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._require_one(probs=probs, logits=logits)
        batch_shape = self._keep(total_count=total_count, probs=probs, logits=logits)
        self.total_count = self.total_count.type_as(getattr(self, self._given[-1]))
        Parametric.__init__(self, batch_shape, validate_args=validate_args)


class Binomial(_Counted):
    """The number of successes in `total_count` trials."""

    arg_constraints = {"total_count": constraints.nonnegative_integer} | Binary.arg_constraints
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self.total_count), is_discrete=True
    )
    has_enumerate_support = True
    mean = property(lambda self: self.total_count * self.probs)
    mode = property(lambda self: ((self.total_count + 1) * self.probs).floor().minimum(self.total_count))
    variance = property(lambda self: self.mean * (1 - self.probs))

    def __init__(
        self,
        total_count: TensorOrNumber = 1,
        probs: TensorOrNumber | None = None,
        logits: TensorOrNumber | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(total_count, probs, logits, validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return draw("binomial", self.total_count.expand(self._extended_shape(sample_shape)), self.probs)

    def _log_prob(self, value: Tensor) -> Tensor:
        value = value.to(self.logits.dtype)
        failures = self.total_count - value
        orders = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orders + self._log_chance(value, failures)

    def entropy(self) -> Tensor:
        logs = self._log_prob(self.enumerate_support(expand=False))
        return -(logs.exp() * logs).sum(0)

    def _possible_values(self) -> Tensor:
        count = int(self.total_count.max())
        if self.total_count.min() != count:
            raise NotImplementedError(
                "Binomial: listing the values needs one total_count for the whole batch"
            )
        return arange(count + 1, dtype=self.total_count.dtype)


class NegativeBinomial(_Counted):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    mean = property(lambda self: self.total_count * self.logits.exp())
    mode = property(lambda self: ((self.total_count - 1) * self.logits.exp()).floor().clamp_min(0))
    variance = property(lambda self: self.mean / (-self.logits).sigmoid())

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        rate = standard_gamma(self.total_count.detach().expand(self._extended_shape(sample_shape)))
        return draw("poisson", rate * self.logits.exp())

    def _log_prob(self, value: Tensor) -> Tensor:
        value = value.to(self.logits.dtype)
        trials = self.total_count + value
        orders = trials.lgamma() - (value + 1).lgamma() - self.total_count.lgamma()
        return orders.masked_fill(trials == 0, 0) + self._log_chance(value, self.total_count)


class Poisson(Parametric, ExponentialFamily):
    """The number of independent events, when `rate` are expected."""

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    rate: Tensor
    mean = variance = property(lambda self: self.rate)
    mode = property(lambda self: self.rate.floor())

    def __init__(self, rate: TensorOrNumber, validate_args: bool | None = None) -> None:
        super().__init__(self._keep(rate=rate), validate_args=validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return draw("poisson", self.rate.expand(self._extended_shape(sample_shape)))

    def _log_prob(self, value: Tensor) -> Tensor:
        value = value.to(self.rate.dtype)
        return value.xlogy(self.rate) - self.rate - (value + 1).lgamma()

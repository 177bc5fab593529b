"""Distributions over the categories along the last axis of their parameter."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

import math

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.binary import Binomial
from specnn_runtime._distributions.distribution import Parametric, Shape
from specnn_runtime._distributions.draws import draw
from specnn_runtime._distributions.utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.dtypes import finfo
from specnn_runtime._tensor.functions.creation import arange, eye
from specnn_runtime._tensor.functions.shapes import broadcast_shapes


class Categories(Parametric):
    """Chances given as `probs` or as `logits`. Either is normalised, so it need only be in proportion."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    probs = lazy_property(lambda self: logits_to_probs(self.logits))
    logits = lazy_property(lambda self: probs_to_logits(self.probs))
    param_shape = property(lambda self: self._param.shape)
    _param = property(lambda self: getattr(self, self._given[0]))
    _event_axes = 1

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._require_one(probs=probs, logits=logits)
        batch_shape = self._keep(probs=probs, logits=logits)
        if probs is None:
            self.logits = self.logits - self.logits.logsumexp(-1, True)
        else:
            self.probs = self.probs / self.probs.sum(-1, True)
        super().__init__(batch_shape, self.param_shape[-1:] if self._event_axes else (), validate_args)

    def _choices(self, sample_shape: Shape) -> Tensor:
        rows, count = self.probs.detach().reshape(-1, self.param_shape[-1]), math.prod(sample_shape)
        return rows.multinomial(max(count, 1), True).T[:count].reshape((*sample_shape, *self.batch_shape))

    def _log_chance_of(self, choice: Tensor) -> Tensor:
        shape = broadcast_shapes(choice.shape, self.batch_shape)
        places = choice.long().expand(shape).unsqueeze(-1)
        return self.logits.expand(*shape, -1).gather(-1, places).squeeze(-1)

    def _entropy_of_one(self) -> Tensor:
        return -(self.probs * self.logits.clamp_min(finfo(self.logits.dtype).min)).sum(-1)


class Categorical(Categories):
    """The number of one category."""

    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self.param_shape[-1] - 1), is_discrete=True
    )
    has_enumerate_support = True
    mean = variance = property(lambda self: self._param.new_full(self.batch_shape, math.nan))
    mode = property(lambda self: self.probs.argmax(-1))
    _event_axes = 0

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._choices(sample_shape)

    def _log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance_of(value)

    def entropy(self) -> Tensor:
        return self._entropy_of_one()

    def _possible_values(self) -> Tensor:
        return arange(self.param_shape[-1])


class OneHotCategorical(Categories):
    """One category, as a vector with a single 1."""

    support = constraints.one_hot
    has_enumerate_support = True
    mean = property(lambda self: self.probs)
    mode = property(lambda self: self._one_hot(self.probs.argmax(-1)).long())
    variance = property(lambda self: self.probs * (1 - self.probs))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._one_hot(self._choices(sample_shape))

    def _log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance_of(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._entropy_of_one()

    def _possible_values(self) -> Tensor:
        return eye(self.param_shape[-1], dtype=self._param.dtype)

    def _one_hot(self, choice: Tensor) -> Tensor:
        return (choice.unsqueeze(-1) == arange(self.param_shape[-1])).to(self._param.dtype)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """`OneHotCategorical` whose samples pass their gradient straight to `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(Categories):
    """How often each category comes in `total_count` draws."""

    support = constraints.dependent_property(
        lambda self: constraints.multinomial(self.total_count), is_discrete=True, event_dim=1
    )
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))
    _settings = ("total_count",)

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(f"Multinomial: total_count must be one int, got {total_count!r}")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        counts = arange(self.total_count, self.total_count + 1).view(())
        return draw("multinomial", counts, self.probs.expand(self._extended_shape(sample_shape)))

    def _log_prob(self, value: Tensor) -> Tensor:
        value, logits = broadcast_all(value.to(self.logits.dtype), self.logits)
        orders = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return orders + (value * logits.masked_fill((value == 0) & (logits == -math.inf), 0)).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        repeats = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._entropy_of_one() - math.lgamma(self.total_count + 1) + repeats

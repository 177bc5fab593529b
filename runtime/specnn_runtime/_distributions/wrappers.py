"""Distributions that are made from other distributions."""

from collections.abc import Sequence
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.categorical import Categorical
from specnn_runtime._distributions.distribution import Distribution, Parametric, Shape
from specnn_runtime._distributions.transform import ComposeTransform, Transform
from specnn_runtime._distributions.utils import _sum_rightmost
from specnn_runtime._tensor import Size, Tensor, no_grad
from specnn_runtime._tensor.functions.shapes import broadcast_shapes


class Independent(Parametric):
    """`base_distribution`, with its last batch axes counted as part of the event."""

    has_rsample = property(lambda self: self.base_dist.has_rsample)
    has_enumerate_support = property(
        lambda self: not self.reinterpreted_batch_ndims and self.base_dist.has_enumerate_support
    )
    support = property(
        lambda self: constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)
    )
    mean = property(lambda self: self.base_dist.mean)
    mode = property(lambda self: self.base_dist.mode)
    variance = property(lambda self: self.base_dist.variance)

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        count = len(base_distribution.batch_shape) - reinterpreted_batch_ndims
        if count < 0:
            raise ValueError(
                f"Independent: cannot take {reinterpreted_batch_ndims} axes "
                f"from batch_shape {list(base_distribution.batch_shape)}"
            )
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        shape = base_distribution._extended_shape()
        super().__init__(shape[:count], shape[count:], validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            self._lacks("enumerate_support")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"

    def _arguments_over(self, batch_shape: Shape) -> dict[str, Any]:
        count = self.reinterpreted_batch_ndims
        base = self.base_dist.expand(Size((*batch_shape, *self.event_shape[:count])))
        return {"base_distribution": base, "reinterpreted_batch_ndims": count}


class TransformedDistribution(Parametric):
    """The distribution of `base_distribution`'s samples after `transforms`, applied in order."""

    has_rsample = property(lambda self: self.base_dist.has_rsample)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms: list[Any] = (
            list(transforms) if isinstance(transforms, list | tuple) else [transforms]
        )
        if not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError(
                f"{type(self).__name__}: expected a Transform or a list of them, got {transforms!r}"
            )
        whole, base = ComposeTransform(self.transforms), base_distribution
        given, base_event_dim = base._extended_shape(), len(base.event_shape)
        if len(given) < whole.domain.event_dim:
            raise ValueError(
                f"{type(self).__name__}: the transforms need {whole.domain.event_dim} axes, got {list(given)}"
            )
        shape = whole.forward_shape(given)
        if (needed := Size(whole.inverse_shape(shape))) != given:
            base = base.expand(needed[: len(needed) - base_event_dim])
        missing = whole.domain.event_dim - base_event_dim
        self.base_dist = Independent(base, missing) if missing > 0 else base
        count = len(needed) - len(self.base_dist.event_shape)
        super().__init__(shape[:count], shape[count:], validate_args)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        last = self.transforms[-1].codomain
        missing = len(self.event_shape) - last.event_dim
        return constraints.independent(last, missing) if missing > 0 else last

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with no_grad():
            return ComposeTransform(self.transforms)(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.rsample(sample_shape))

    def icdf(self, value: Tensor) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.icdf(self._oriented(value)))

    def _cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def _log_prob(self, value: Tensor) -> Tensor:
        stretch: Any = 0
        event_dim = len(self.event_shape)
        for part in reversed(self.transforms):
            source = part.inv(value)
            extra = event_dim - part.codomain.event_dim
            stretch = stretch + _sum_rightmost(part.log_abs_det_jacobian(source, value), extra)
            value, event_dim = source, extra + part.domain.event_dim
        return self.base_dist.log_prob(value) - stretch

    def _oriented(self, probability: Tensor) -> Tensor:
        """A decreasing transform swaps the two tails."""
        sign = ComposeTransform(self.transforms).sign
        return (1 - sign) / 2 + sign * probability

    def _arguments_over(self, batch_shape: Shape) -> dict[str, Any]:
        if hasattr(self, "_given"):  # A named distribution, which builds its own transforms.
            return super()._arguments_over(batch_shape)
        return {"base_distribution": self.base_dist.expand(Size(batch_shape)), "transforms": self.transforms}


class MixtureSameFamily(Parametric):
    """A Categorical chooses among the components: the last batch axis of `component_distribution`."""

    support = property(
        lambda self: constraints.MixtureSameFamilyConstraint(self.component_distribution.support)
    )
    mean = property(lambda self: self._weighted(self.component_distribution.mean))

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(mixture_distribution, Categorical) or not isinstance(
            component_distribution, Distribution
        ):
            raise ValueError("MixtureSameFamily: expected a Categorical and a Distribution")
        weights, components = mixture_distribution.param_shape, component_distribution.batch_shape
        pairs = zip(reversed(weights), reversed(components), strict=False)
        if weights[-1:] != components[-1:] or not all(
            one == other or 1 in (one, other) for one, other in pairs
        ):
            raise ValueError(
                f"MixtureSameFamily: weights of shape {list(weights)} do not fit "
                f"components of shape {list(components)}"
            )
        self.mixture_distribution, self.component_distribution = mixture_distribution, component_distribution
        self._axis = -1 - len(component_distribution.event_shape)
        shape = broadcast_shapes(weights, components)
        super().__init__(shape[:-1], component_distribution.event_shape, validate_args)

    @property
    def variance(self) -> Tensor:
        components = self.component_distribution
        return self._weighted(
            components.variance + (components.mean - self.mean.unsqueeze(self._axis)).square()
        )

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        chooser, components = self._arguments_over(self.batch_shape).values()
        choices = chooser.sample(sample_shape)
        places = choices.view(*choices.shape, *[1] * -self._axis)
        return components.sample(sample_shape).take_along_dim(places, self._axis).squeeze(self._axis)

    def _cdf(self, value: Tensor) -> Tensor:
        return self._weighted(self.component_distribution.cdf(value.unsqueeze(self._axis)))

    def _log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(value.unsqueeze(self._axis))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def _weighted(self, values: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        return (weights.reshape(*weights.shape, *[1] * len(self.event_shape)) * values).sum(self._axis)

    def _arguments_over(self, batch_shape: Shape) -> dict[str, Any]:
        parts = {
            "mixture_distribution": self.mixture_distribution,
            "component_distribution": self.component_distribution,
        }
        shapes = Size(batch_shape), Size((*batch_shape, self.component_distribution.batch_shape[-1]))
        return {
            name: part if part.batch_shape == shape else part.expand(shape)
            for (name, part), shape in zip(parts.items(), shapes, strict=True)
        }

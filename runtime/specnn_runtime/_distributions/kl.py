"""The Kullback-Leibler divergence, looked up by the classes of the two distributions."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NoReturn

from specnn_runtime._distributions.binary import Bernoulli, Binomial, Geometric, Poisson
from specnn_runtime._distributions.categorical import Categorical, OneHotCategorical
from specnn_runtime._distributions.distribution import Distribution, ExponentialFamily
from specnn_runtime._distributions.expectations import MEAN_LOG_DENSITY, by_expectations
from specnn_runtime._distributions.gamma_family import Dirichlet
from specnn_runtime._distributions.location_scale import Cauchy, Normal
from specnn_runtime._distributions.multivariate import LowRankMultivariateNormal, MultivariateNormal, Wishart
from specnn_runtime._distributions.utils import _sum_rightmost, constant, softplus
from specnn_runtime._distributions.wrappers import Independent, TransformedDistribution
from specnn_runtime._tensor import Tensor

Rule = Callable[[Any, Any], Tensor]

# The rules below take the place of these, where a pair has a simpler or more accurate one.
_RULES: dict[tuple[type, ...], Rule] = dict.fromkeys(
    itertools.product(MEAN_LOG_DENSITY, repeat=2), by_expectations
)


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """Decorate the function `(p, q)` that gives the divergence for these classes and their subclasses."""
    for kind in (type_p, type_q):
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise TypeError(f"register_kl: expected a subclass of Distribution, got {kind!r}")

    def register(rule: Rule) -> Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the mean of log p - log q under `p`, for each member of the batch."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _RULES:
            return _RULES[pair](p, q)
    _unknown(p, q)


def _unknown(p: Distribution, q: Distribution) -> NoReturn:
    raise NotImplementedError(
        f"kl_divergence: no formula is known from {type(p).__name__} to {type(q).__name__}"
    )


def _require_same_events(p: Distribution, q: Distribution) -> None:
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"kl_divergence: the event shapes {list(p.event_shape)} and {list(q.event_shape)} differ"
        )


def _term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """One outcome's share: nothing if `p` never gives it, and otherwise infinite if `q` never does."""
    return (p * log_ratio.masked_fill(p == 0, 0)).masked_fill((q == 0) & (p != 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Any, q: Any) -> Tensor:
    success = _term(p.probs, q.probs, softplus(-q.logits) - softplus(-p.logits))
    return success + _term(1 - p.probs, 1 - q.probs, softplus(q.logits) - softplus(p.logits))


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        _unknown(p, q)
    return (p.total_count * _one_trial(p, q)).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categoricals(p: Any, q: Any) -> Tensor:
    return _term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return (ratio.square() + ((p.loc - q.loc) / q.scale).square() - 1) / 2 - ratio.log()


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    return q._log_area() - p._log_area() + ((p.concentration - q.concentration) * p._mean_log()).sum(-1)


def _normal_vectors(p: Any, q: Any) -> Tensor:
    _require_same_events(p, q)
    trace = (q._whitening @ p._factor).square().sum((-2, -1))
    volume = q._half_log_determinant() - p._half_log_determinant()
    return volume + (trace + q._squared_distance(p.loc - q.loc) - p.event_shape[0]) / 2


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        _unknown(p, q)
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        _unknown(p, q)
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        _unknown(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent_plane(q._natural_params)


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    return constant(p.mean + q.mean, math.inf)


_RULES |= {
    (Geometric, Geometric): lambda p, q: _one_trial(p, q) / p.probs,
    (Poisson, Poisson): lambda p, q: p.rate.xlogy(p.rate) - p.rate.xlogy(q.rate) + q.rate - p.rate,
    (Bernoulli, Poisson): lambda p, q: q.rate - p.probs.xlogy(q.rate) - p.entropy(),
    (Poisson, Bernoulli): _infinite,
    (Poisson, Binomial): _infinite,
    (Wishart, Wishart): lambda p, q: p._cross_entropy(q) - p.entropy(),
}
_RULES |= dict.fromkeys(
    itertools.product([MultivariateNormal, LowRankMultivariateNormal], repeat=2), _normal_vectors
)

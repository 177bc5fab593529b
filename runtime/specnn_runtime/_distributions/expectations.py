"""Divergences between distributions on the line, from a few expectations.

Each log density here is a sum of simple functions, such as x and log x. Its mean under another distribution
follows from that one's means of those functions, so two short tables serve every pair.
"""

import math
from collections.abc import Callable
from typing import Any

from specnn_runtime._distributions.distribution import Distribution
from specnn_runtime._distributions.gamma_family import Beta, Exponential, Gamma
from specnn_runtime._distributions.location_scale import Laplace, Normal, Uniform
from specnn_runtime._distributions.relaxed import ContinuousBernoulli
from specnn_runtime._distributions.transformed import Gumbel, Pareto
from specnn_runtime._distributions.utils import broadcast_all, constant, euler_constant, log_beta
from specnn_runtime._tensor import Tensor


def _uniform_mean_log(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


def _normal_mean_distance(p: Normal, point: Tensor) -> Tensor:
    gap = p._standardised(point) / math.sqrt(2)
    return math.sqrt(2) * p.scale * (gap * gap.erf() + (-gap.square()).exp() / math.sqrt(math.pi))


def _uniform_decay(p: Uniform, rate: Tensor) -> Tensor:
    width = rate * (p.high - p.low)
    return (-(-width).expm1() / width).log() - rate * p.low


# The mean of log x.
_LOG: dict[type, Callable[..., Tensor]] = {
    Beta: lambda p: p._dirichlet._mean_log()[..., 0],
    Exponential: lambda p: -p.rate.log() - euler_constant,
    Gamma: lambda p: p.concentration.digamma() - p.rate.log(),
    Pareto: lambda p: p.scale.log() + 1 / p.alpha,
    Uniform: lambda p: _uniform_mean_log(p.low, p.high),
}
# The mean of log(1 - x).
_LOG_COMPLEMENT: dict[type, Callable[..., Tensor]] = {
    Beta: lambda p: p._dirichlet._mean_log()[..., 1],
    Uniform: lambda p: _uniform_mean_log(1 - p.high, 1 - p.low),
}
# The mean of |x - point|.
_DISTANCE: dict[type, Callable[..., Tensor]] = {
    Laplace: lambda p, point: (point - p.loc).abs() + p.scale * (-p._standardised(point).abs()).exp(),
    Normal: _normal_mean_distance,
}
# The logarithm of the mean of exp(-rate x).
_DECAY: dict[type, Callable[..., Tensor]] = {
    Exponential: lambda p, rate: -(rate / p.rate).log1p(),
    Gamma: lambda p, rate: -p.concentration * (rate / p.rate).log1p(),
    Gumbel: lambda p, rate: (1 + rate * p.scale).lgamma() - rate * p.loc,
    Normal: lambda p, rate: (rate * p.scale).square() / 2 - rate * p.loc,
    Uniform: _uniform_decay,
}


def _entry(table: dict[type, Callable[..., Tensor]], distribution: Distribution) -> Callable[..., Tensor]:
    for kind in type(distribution).__mro__:
        if kind in table:
            return table[kind]
    raise NotImplementedError(
        f"kl_divergence: no formula is known from {type(distribution).__name__} to this"
    )


def _mean(table: dict[type, Callable[..., Tensor]], p: Distribution, *arguments: Tensor) -> Tensor:
    return _entry(table, p)(p, *arguments)


def _of_beta(p: Any, q: Beta) -> Tensor:
    logs = (q.concentration1 - 1) * _mean(_LOG, p) + (q.concentration0 - 1) * _mean(_LOG_COMPLEMENT, p)
    return logs - log_beta(q.concentration1, q.concentration0)


def _of_gamma(p: Any, q: Gamma) -> Tensor:
    log_area = q.concentration.lgamma() - q.concentration * q.rate.log()
    return (q.concentration - 1) * _mean(_LOG, p) - q.rate * p.mean - log_area


def _of_gumbel(p: Any, q: Gumbel) -> Tensor:
    return (
        (q.loc - p.mean) / q.scale - (q.loc / q.scale + _mean(_DECAY, p, 1 / q.scale)).exp() - q.scale.log()
    )


# The mean under p of the log density of q, by the class of q.
MEAN_LOG_DENSITY: dict[type, Callable[..., Tensor]] = {
    Beta: _of_beta,
    ContinuousBernoulli: lambda p, q: q._log_prob(p.mean),
    Exponential: lambda p, q: q._log_prob(p.mean),
    Gamma: _of_gamma,
    Gumbel: _of_gumbel,
    Laplace: lambda p, q: -_mean(_DISTANCE, p, q.loc) / q.scale - (2 * q.scale).log(),
    Normal: lambda p, q: q._log_prob(p.mean) - p.variance / q.variance / 2,
    Pareto: lambda p, q: q.alpha.log() + q.alpha * q.scale.log() - (q.alpha + 1) * _mean(_LOG, p),
    Uniform: lambda p, q: -q.entropy(),
}


def by_expectations(p: Distribution, q: Distribution) -> Tensor:
    """The divergence from `p` to `q`, which is infinite where `p` reaches beyond the support of `q`."""
    entropy, _, *ends = broadcast_all(p.entropy(), q.mean, *_ends(p), *_ends(q))
    p_low, p_high, q_low, q_high = ends
    beyond = (p_low < q_low) | (p_high > q_high)
    if beyond.all():
        return constant(entropy, math.inf)
    return (-entropy - _entry(MEAN_LOG_DENSITY, q)(p, q)).masked_fill(beyond, math.inf)


def _ends(distribution: Distribution) -> tuple[Any, Any]:
    support = distribution.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)

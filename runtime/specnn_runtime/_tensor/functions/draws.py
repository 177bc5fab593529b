"""Draws from the rarer distributions."""

import math

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.tensor.creation import Stream
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import overwritten
from specnn_runtime._tensor.functions.sampling import stream_of
from specnn_runtime._tensor.generator import Generator
from specnn_runtime._tensor.tensor import Tensor


@operator(strided=True)
def poisson_counts(rate: Array, *, generator: Stream) -> Array:
    if rate.dtype.kind != "f" or not ((rate >= 0) & (rate < 2**62)).all():
        raise RuntimeError("poisson: the rates must be floats from 0 to 2**62")
    return np.asarray(generator._numpy.poisson(rate), rate.dtype, order="C")


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Draw counts of events at the rates in `input`."""
    return dispatch(poisson_counts, input, generator=stream_of(generator))


@operator(strided=True)
def binomial_counts(count: Array, prob: Array, *, generator: Stream) -> Array:
    if not ((count >= 0) & (count < 2**62) & (prob >= 0) & (prob <= 1)).all():
        raise RuntimeError("binomial: expected counts from 0 to 2**62, and probabilities from 0 to 1")
    return np.asarray(generator._numpy.binomial(count.astype(np.int64), prob), count.dtype, order="C")


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """Draw the number of successes in `count` trials, each of which has the chance `prob`."""
    return dispatch(binomial_counts, count, prob, generator=stream_of(generator))


def cauchy_(
    self: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from the Cauchy distribution."""
    if not sigma > 0 or not self.is_floating_point():
        raise RuntimeError(f"cauchy_: expected floats and a positive sigma, got {self.dtype} and {sigma}")
    angles = _wide_like(self).uniform_(-math.pi / 2, math.pi / 2, generator=generator)
    return overwritten(self, median + sigma * angles.tan())


def log_normal_(
    self: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws whose logarithms are normal."""
    if not std > 0 or not self.is_floating_point():
        raise RuntimeError(f"log_normal_: expected floats and a positive std, got {self.dtype} and {std}")
    return overwritten(self, _wide_like(self).normal_(mean, std, generator=generator).exp())


def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, each of which has the chance `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_: p must lie between 0 and 1, got {p}")
    waits = _wide_like(self).exponential_(-math.log1p(-p), generator=generator)
    return overwritten(self, waits.floor() + 1)


def _wide_like(tensor: Tensor) -> Tensor:
    return tensor.new_empty(tensor.shape, dtype=dtypes.float64)

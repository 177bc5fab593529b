"""Operators that make values: constants, ranges and random draws."""

import math
from typing import Any, Protocol

import numpy as np

from specnn_runtime._native import memory
from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator, operator
from specnn_runtime._operators.kinds import float_limits

Shape = tuple[int, ...]
Dtype = np.dtype[Any]


class Stream(Protocol):
    """What the random operators need of a `Generator`."""

    @property
    def _numpy(self) -> "np.random.Generator": ...


@operator()
def empty(*, shape: Shape, dtype: Dtype) -> Array:
    return memory.empty(shape, dtype)


@operator(strided=True, takes_half=True)
def full(value: Array, *, shape: Shape) -> Array:
    output = memory.empty(shape, value.dtype)
    output[...] = value
    return output


@operator()
def arange(*, start: float, step: float, count: int, dtype: Dtype) -> Array:
    places = np.arange(count)
    return (places if (start, step) == (0, 1) else start + step * places).astype(dtype, copy=False)


@operator()
def linspace(*, start: float, end: float, steps: int, dtype: Dtype) -> Array:
    # Each half counts from its own end, so both ends are exact and the values are symmetric.
    places, step = np.arange(steps), (end - start) / max(steps - 1, 1)
    values = np.where(places < max(steps // 2, 1), start + step * places, end - step * (steps - 1 - places))
    return values.astype(dtype, copy=False)


@operator()
def eye(*, shape: tuple[int, int], dtype: Dtype) -> Array:
    return np.eye(*shape, dtype=dtype)


def _from_parts(draw: Operator, shape: Shape, dtype: Dtype, **settings: Any) -> Array:
    """Draw complex numbers as pairs of real ones."""
    return draw.forward(shape=(*shape, 2), dtype=float_limits(dtype).dtype, **settings).view(dtype)[..., 0]


@operator()
def uniform(*, shape: Shape, dtype: Dtype, low: float, high: float, generator: Stream) -> Array:
    """Draw what torch draws: the low bits of one twister word for each value, or of two for float64."""
    if dtype.kind == "c":
        return _from_parts(uniform, shape, dtype, low=low, high=high, generator=generator)
    bits = float_limits(dtype).nmant + 1
    word = np.uint64 if bits > 32 else np.uint32
    words = generator._numpy.integers(0, np.iinfo(word).max, math.prod(shape), word, endpoint=True)
    words &= word(2**bits - 1)
    output = memory.empty(shape, dtype)
    low, high = dtype.type(low), dtype.type(high)
    span = float(high) - float(low) if bits < 24 else float(high - low)
    # torch rounds once, in a fused multiply-add, which a wider type imitates. Blocks keep that in cache.
    wide = np.longdouble if bits > 32 and (low, high) != (0, 1) else np.float64
    for start in range(0, words.size, 2**15):
        block: Array = words[start : start + 2**15].astype(wide)
        block *= wide(span) / 2**bits
        block += wide(low)
        output.reshape(-1)[start : start + 2**15] = block
    if low != 0 or bits < 24:
        output[output == high] = low
    return output


@operator()
def normal(*, shape: Shape, dtype: Dtype, mean: float, std: float, generator: Stream) -> Array:
    if dtype.kind == "c":
        return _from_parts(normal, shape, dtype, mean=mean, std=std / math.sqrt(2), generator=generator)
    values = generator._numpy.standard_normal(shape, np.float64 if dtype == np.float64 else np.float32)
    if (mean, std) != (0, 1):
        values *= std
        values += mean
    return values.astype(dtype, copy=False)


@operator()
def exponential(*, shape: Shape, dtype: Dtype, rate: float, generator: Stream) -> Array:
    return np.asarray(generator._numpy.standard_exponential(shape) / rate, dtype)


@operator()
def randint(*, shape: Shape, dtype: Dtype, low: int, high: int, generator: Stream) -> Array:
    return generator._numpy.integers(low, high, shape).astype(dtype, copy=False)


@operator()
def randperm(*, n: int, dtype: Dtype, generator: Stream) -> Array:
    return generator._numpy.permutation(n).astype(dtype, copy=False)


@operator(strided=True)
def bernoulli(p: Array, *, shape: Shape, dtype: Dtype, generator: Stream) -> Array:
    if not ((p >= 0) & (p <= 1)).all():
        raise RuntimeError(f"bernoulli: probabilities must be from 0 to 1, got {p.min()} to {p.max()}")
    return np.asarray(generator._numpy.random(shape) < p, dtype, order="C")


@operator()
def multinomial(weights: Array, *, count: int, replacement: bool, generator: Stream) -> Array:
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any(-1).all():
        raise RuntimeError("multinomial: weights must be finite and not negative, and some must be positive")
    if not replacement:
        # An exponential race: the order of arrival is a draw without replacement.
        arrival = generator._numpy.standard_exponential(weights.shape) / np.abs(weights)
        if count == 1:
            return np.fmin(arrival, np.inf).argmin(-1, keepdims=True).astype(np.int64)
        return np.array(arrival.argsort(-1)[..., :count], np.int64, order="C")
    drawn = np.empty((*weights.shape[:-1], count), np.int64)
    for row in np.ndindex(weights.shape[:-1]):
        edges = weights[row].cumsum(dtype=np.float64)
        drawn[row] = np.searchsorted(edges / edges[-1], generator._numpy.random(count), "right")
    return drawn

"""The complementary and the inverse error function, in float64 whatever the arrays hold."""

import math

import numpy as np

from specnn_runtime._native import Array, kernel

_SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)
_FIT = 0.147  # Winitzki's constant, with which the first guess is within 0.2%.


@kernel
def erfc(start: int, stop: int, x: Array, out: Array) -> None:
    for at in range(start, stop):
        out[at] = math.erfc(np.float64(x[at]))


@kernel
def erfinv(start: int, stop: int, y: Array, out: Array) -> None:
    for at in range(start, stop):
        size = abs(np.float64(y[at]))
        if not size < 1:
            out[at] = y[at] * math.inf if size == 1 else math.nan
            continue
        logarithm = math.log1p(-size * size)
        centre = 2 / (math.pi * _FIT) + logarithm / 2
        x = math.sqrt(max(math.sqrt(centre * centre - logarithm / _FIT) - centre, 0.0))
        for _ in range(3):  # Each of Halley's steps triples the digits.
            excess = math.erf(x) - size if size < 0.5 else (1 - size) - math.erfc(x)
            step = excess / (_SLOPE_AT_ZERO * math.exp(-x * x))
            x -= step / (1 + x * step)
        out[at] = math.copysign(x, y[at])

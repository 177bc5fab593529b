"""Local response normalisation of (batch, channel, length) arrays.

An item is a strip of `tile` positions in one sample. It is walked channel by channel, and is narrow enough
that the rows of a neighbourhood stay in the first-level cache.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.loops import load_wide, prefetch_wide, rolled, splat_wide
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import (
    Vector,
    exp,
    lanes,
    log,
    reinterpret,
    scratch,
    store,
    where,
)

# A power is one long chain of instructions, so several registers go through it side by side.
REGISTERS = 4

Power = Callable[[Vector, float], Vector]


class Neighbourhood(NamedTuple):
    """Channels `c - below` to `c + above` damp channel `c` by `(k + gain * their squares) ** exponent`."""

    below: int
    above: int
    gain: float
    k: float
    exponent: float


@helper
def any_power(base: Vector, exponent: float) -> Vector:
    return base**exponent


@helper
def positive_power(base: Vector, exponent: float) -> Vector:
    return exp(log(base) * exponent)


@helper
def three_quarters_power(base: Vector, exponent: float) -> Vector:
    """`base ** -0.75` for positive, normal float32, with no square root or division to wait for."""
    # Scaling the bits scales the logarithm, which guesses `base ** -0.25` to 3%. Newton's method refines it.
    root = reinterpret(0x4F58CAE5 - (reinterpret(base, np.int32) >> 2), base)
    quarter = base * 0.25
    for _ in range(3):
        square = root * root
        root += root * (0.25 - quarter * square * square)
    return where(base == math.inf, 0, root * root * root)


@helper
def _base(x: Array, at: int, left: int, channel: int, neighbours: Neighbourhood) -> Vector:
    _, channels, length = x.shape
    squares = splat_wide(x, REGISTERS, 0)
    for other in range(max(0, channel - neighbours.below), min(channels, channel + neighbours.above + 1)):
        rolled(other)
        value = load_wide(x, REGISTERS, at + other * length, left)
        squares += value * value
    return squares * neighbours.gain + neighbours.k


@helper
def _strip(x: Array, item: int, tile: int) -> tuple[int, int]:
    """Return where an item starts in channel 0, and its width."""
    _, channels, length = x.shape
    sample, strip = divmod(item, (length + tile - 1) // tile)
    return sample * channels * length + strip * tile, min(tile, length - strip * tile)


@cache
def forward(power: Power) -> Kernel:
    @kernel
    def damp(start: int, stop: int, x: Array, out: Array, tile: int, neighbours: Neighbourhood) -> None:
        _, channels, length = x.shape
        for item in range(start, stop):
            origin, width = _strip(x, item, tile)
            for channel in range(channels):
                for i in range(0, width, REGISTERS * lanes(x)):
                    at, left = origin + channel * length + i, width - i
                    prefetch_wide(x, REGISTERS, at + (neighbours.above + 1) * length)
                    prefetch_wide(out, REGISTERS, at + length)
                    factor = power(_base(x, origin + i, left, channel, neighbours), neighbours.exponent)
                    store(out, at, load_wide(x, REGISTERS, at, left) * factor, left)

    return damp


@cache
def backward(power: Power) -> Kernel:
    @kernel
    def damp_backward(
        start: int, stop: int, grad: Array, x: Array, out: Array, tile: int, neighbours: Neighbourhood
    ) -> None:
        """A channel's gradient is finished `below` steps late, after every neighbourhood that holds it.

        Until then two rings keep each channel's direct term, and what it passes to its neighbours.
        """
        _, channels, length = x.shape
        slots = 1
        while slots < min(channels, neighbours.below + neighbours.above + 1):
            slots *= 2
        direct, shared = scratch(x, slots * tile), scratch(x, slots * tile)
        for item in range(start, stop):
            origin, width = _strip(x, item, tile)
            for channel in range(channels + neighbours.below):
                for i in range(0, width if channel < channels else 0, REGISTERS * lanes(x)):
                    at, left = origin + channel * length + i, width - i
                    prefetch_wide(x, REGISTERS, at + (neighbours.above + 1) * length)
                    prefetch_wide(grad, REGISTERS, at + length)
                    prefetch_wide(out, REGISTERS, at - neighbours.below * length)
                    base = _base(x, origin + i, left, channel, neighbours)
                    term = load_wide(grad, REGISTERS, at, left) * power(base, neighbours.exponent)
                    store(direct, (channel & (slots - 1)) * tile + i, term)
                    store(
                        shared,
                        (channel & (slots - 1)) * tile + i,
                        term * load_wide(x, REGISTERS, at, left) / base,
                    )
                done = channel - neighbours.below
                for i in range(0, width if done >= 0 else 0, REGISTERS * lanes(x)):
                    at, left = origin + done * length + i, width - i
                    total = splat_wide(x, REGISTERS, 0)
                    for other in range(max(0, done - neighbours.above), min(channels, channel + 1)):
                        rolled(other)
                        total += load_wide(shared, REGISTERS, (other & (slots - 1)) * tile + i)
                    indirect = (
                        load_wide(x, REGISTERS, at, left)
                        * total
                        * (2 * neighbours.gain * neighbours.exponent)
                    )
                    store(
                        out,
                        at,
                        load_wide(direct, REGISTERS, (done & (slots - 1)) * tile + i) + indirect,
                        left,
                    )

    return damp_backward

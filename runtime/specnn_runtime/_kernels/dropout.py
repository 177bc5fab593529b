"""Dropout. Whether an element is kept is a hash of the seed and its position, and of nothing else.

So the mask is the same at any thread count and vector width, and backward draws it again.
"""

from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import Vector, convert, lane_numbers, lanes, load, store, where

# Elements that share one 64-bit key, from which 32-bit lanes derive their numbers.
BLOCK = 4096
_AHEAD = 512


class Outcomes(NamedTuple):
    """A draw below `threshold`, out of 2**32, gives `x * 0 + dropped`; any other `x * scale + kept`."""

    threshold: int
    scale: float
    kept: float
    dropped: float


@helper
def random_key(seed: int, counter: int) -> np.uint64:
    """The SplitMix64 generator's output at one position."""
    z = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def random_bits(like: Array, key: np.uint64, position: int) -> Vector:
    """Return 32 random bits for each of the positions `position + lane` under one key."""
    counters = convert(lane_numbers(like), np.uint32) * 0x9E3779B9 + (np.int64(key) + position * 0x9E3779B9)
    # The key's upper half enters midway, so that no two keys give shifted copies of one sequence.
    bits = (counters ^ (counters >> 16)) * 0x7FEB352D + (key >> np.uint64(32))
    return (bits ^ (bits >> 15)) * 0x846CA68B


@kernel
def drop_elements(start: int, stop: int, x: Array, out: Array, seed: int, outcomes: Outcomes) -> None:
    threshold, scale, kept, dropped = outcomes
    for block in range(start, stop):
        key, end = random_key(seed, block), min(x.size, (block + 1) * BLOCK)
        for i in range(block * BLOCK, end, lanes(x)):
            fetch_stream(x, i + _AHEAD)
            fetch_stream(out, i + _AHEAD)
            value, keep = load(x, i, end - i), random_bits(x, key, i) >= threshold
            store(out, i, where(keep, value * scale + kept, value * 0 + dropped), end - i)


@kernel
def drop_planes(
    start: int, stop: int, x: Array, out: Array, seed: int, outcomes: Outcomes, length: int
) -> None:
    for plane in range(start, stop):
        keep = np.int64(random_key(seed, plane) >> np.uint64(32)) >= outcomes.threshold
        scale, offset = (outcomes.scale, outcomes.kept) if keep else (0.0, outcomes.dropped)
        end = (plane + 1) * length
        for i in range(plane * length, end, lanes(x)):
            fetch_stream(x, i + _AHEAD)
            fetch_stream(out, i + _AHEAD)
            store(out, i, load(x, i, end - i) * scale + offset, end - i)

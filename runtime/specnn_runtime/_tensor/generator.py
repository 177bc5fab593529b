"""The source of random numbers: a Mersenne Twister, seeded as torch seeds its own."""

from __future__ import annotations

import operator
import os
from typing import Any

import numpy as np

from specnn_runtime._native.locks import free_in_children
from specnn_runtime._tensor.placement import CPU, DeviceLike, require_cpu
from specnn_runtime._tensor.tensor import Tensor, wrap

_TWISTER_WORDS = 624
# A saved state is the twister's words, its position and the initial seed, each in 64 bits.
_STATE_BYTES = 8 * (_TWISTER_WORDS + 2)
_UNSEEDED = 67280421310721


class Generator:
    """A stream of random numbers, for the `generator=` argument of random functions."""

    __module__ = "specnn"
    device = CPU

    def __init__(self, device: DeviceLike = "cpu") -> None:
        require_cpu(device)
        self.manual_seed(_UNSEEDED)

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from `seed`."""
        seed = operator.index(seed)
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"manual_seed: seed must fit in 64 bits, got {seed}")
        self._seed = seed % 2**64
        self._started: np.random.Generator | None = None
        return self

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return that."""
        return self.manual_seed(int.from_bytes(os.urandom(8)))._seed

    def initial_seed(self) -> int:
        """Return the seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """Return the stream's position as a uint8 tensor."""
        twister = self._numpy.bit_generator.state["state"]
        words = np.array([*twister["key"].tolist(), twister["pos"], self._seed], "<u8")
        return wrap(words.view(np.uint8))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position that `get_state` returned."""
        if not isinstance(new_state, Tensor) or new_state._array.dtype != np.uint8:
            raise TypeError("set_state: new_state must be the uint8 tensor that get_state returned")
        if new_state._array.size != _STATE_BYTES:
            raise RuntimeError(f"set_state: expected {_STATE_BYTES} bytes, got {new_state._array.size}")
        *key, position, seed = np.frombuffer(new_state._array.tobytes(), "<u8").tolist()
        if position > _TWISTER_WORDS or not 0 < max(key) < 2**32:
            raise RuntimeError("set_state: new_state is not a state that get_state returned")
        self._started = _twister({"key": key, "pos": position})
        self._seed = seed
        return self

    @property
    def _numpy(self) -> np.random.Generator:
        # Made on first use, since importing numpy.random slows start-up.
        if self._started is None:
            seeded: Any = np.random.RandomState(self._seed % 2**32).get_state(legacy=False)
            self._started = _twister(seeded["state"])
        return self._started

    def _next_seed(self) -> int:
        """Draw the 63-bit seed of one random operator."""
        draw = self._numpy.bit_generator.random_raw
        return (draw() << 31) ^ draw()


def _twister(state: Any) -> np.random.Generator:
    bits = np.random.MT19937(0)
    bits.state = {"bit_generator": "MT19937", "state": state}
    free_in_children(bits.lock)
    return np.random.Generator(bits)


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, and return it."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Seed the default generator unpredictably, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """Return the seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return the default generator's position as a uint8 tensor."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default generator back to a position that `get_rng_state` returned."""
    default_generator.set_state(new_state)

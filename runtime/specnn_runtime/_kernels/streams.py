"""Helping memory that is read or written in order."""

from specnn_runtime._native import Array, helper
from specnn_runtime._native.cpu import PROCESSOR
from specnn_runtime._native.vector import lanes, prefetch

# Most prefetchers lose a stream at each page. Zen 4's keep up, and hints slow it by up to a third.
STREAMS_NEED_HINTS = PROCESSOR != "znver4"


@helper
def fetch_stream(array: Array, index: int, registers: int = 1) -> None:
    """Prefetch vectors that a sequential loop will reach. Access that jumps needs `prefetch` everywhere."""
    if STREAMS_NEED_HINTS:
        for register in range(registers):
            prefetch(array, index + register * lanes(array))


@helper
def stepped_back(place: int, count: int, step: int) -> int:
    """Return where to store a run's vector, so that the last is whole too. With AVX2 a masked store is slow.

    That writes some elements twice, so the result must not overwrite what it is computed from.
    """
    return max(0, min(place, count - step))

"""Hints for memory that is read or written in order, on the processors that gain from them."""

from llvmlite import binding

from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, prefetch

# Intel's prefetchers stop at each page. AMD's keep up with a stream, which hints slow by up to a third.
STREAMS_NEED_HINTS: bool = not binding.get_host_cpu_name().startswith("znver")


@helper
def fetch_stream(array: Array, index: int, registers: int = 1) -> None:
    """Prefetch vectors that a sequential loop will reach. Access that jumps needs `prefetch` everywhere."""
    if STREAMS_NEED_HINTS:
        for register in range(registers):
            prefetch(array, index + register * lanes(array))

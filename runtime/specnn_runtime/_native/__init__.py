"""The vector type, the kernel compiler with its cache, and the thread launcher."""

from specnn_runtime._native.jit import Kernel, helper, kernel
from specnn_runtime._native.launcher import get_num_threads, launch, set_num_threads
from specnn_runtime._native.memory import Array, dense, empty

__all__ = [
    "Array",
    "Kernel",
    "dense",
    "empty",
    "get_num_threads",
    "helper",
    "kernel",
    "launch",
    "set_num_threads",
]

"""Threaded stand-ins for NumPy on large float arrays. Anything else goes to NumPy, and compiles nothing."""

from specnn_runtime._native import Array

# Elements from which a kernel repays its launch.
LARGE = 1 << 16


def is_large(array: Array) -> bool:
    """Return whether an array is worth a kernel, and of a dtype that kernels take."""
    return array.size >= LARGE and array.dtype.char in "fd" and array.dtype.isnative

"""Outputs whose size the caller chooses."""

from numpy.typing import DTypeLike

from specnn_runtime._native import Array, empty


def allocate(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array, or refuse a size that cannot exist with torch's type of error."""
    try:
        return empty(shape, dtype)
    except (MemoryError, OverflowError, RuntimeError, ValueError):
        raise RuntimeError(f"{name}: an output of shape {list(shape)} does not fit in memory") from None

"""Small functions over option values and inputs, which generated code calls."""

import numbers
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from specnn_runtime._tensor import Tensor, as_operand

TensorLike: TypeAlias = Tensor | np.ndarray


def expand(size: Any, count: int) -> Any:
    """Return an int, or a sequence of one, as a tuple of `count`, and other sequences as a tuple.

    Text and None, which some sizes allow, are returned as they are.
    """
    if type(size) is int:
        return (size,) * count
    if type(size) is not tuple:
        if size is None or isinstance(size, str):
            return size
        size = tuple(size) if isinstance(size, Iterable) else (size,)
    return size * count if len(size) == 1 else size


def outside(value: Any, least: float | None, greatest: float | None) -> bool:
    """Whether a number, or any number in a sequence, is out of bounds. Anything else is not."""
    if isinstance(value, tuple | list):
        return any(outside(item, least, greatest) for item in value)
    if not isinstance(value, int | float | np.number):
        return False
    return bool((least is not None and value < least) or (greatest is not None and value > greatest))


def wrap_array(value: Any) -> Any:
    """Turn an ndarray into a Tensor, and leave anything else alone."""
    return as_operand(value, "input") if isinstance(value, np.ndarray) else value


def write_into(target: Tensor | None, result: Tensor) -> Tensor:
    """Return `result`, or with a `target`, that tensor after copying the result into it."""
    return result if target is None or target is result else target.copy_(result)


def join_fields(*fields: str) -> str:
    """Join the fields of a printed module, leaving out the empty ones."""
    return ", ".join(filter(None, fields))


def cpp_text(value: Any) -> str:
    """Show a value as a C++ stream does."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(cpp_text, value))}]"
    return f"{value:g}" if isinstance(value, float | np.floating) else str(value)


def cpp_float(value: Any) -> str:
    """Show a double, even if it was given as an int."""
    return cpp_text(float(value) if isinstance(value, numbers.Real) else value)


def cpp_sizes(value: Any, count: int) -> str:
    """Show libtorch's `ExpandingArray`, which has no brackets around a single size."""
    sizes = expand(value, count)
    return cpp_text(sizes[0] if isinstance(sizes, tuple) and len(sizes) == 1 else sizes)

"""Caching the checks and plans that depend only on shapes and settings, which are most of a small call."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_PLAIN = frozenset({int, bool, str, type(None)})


def remembered(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Cache results for plain values and tuples of ints. Anything else is passed on every time.

    A plain `lru_cache` would refuse a list, and would let `(2.0, 2)` pass once `(2, 2)` had.
    """
    cached = lru_cache(maxsize=256, typed=True)(function)

    def call(*args: Any) -> _Result:
        for arg in args:
            if type(arg) is tuple:
                for item in arg:
                    if type(item) is not int:
                        return function(*args)
            elif type(arg) not in _PLAIN:
                return function(*args)
        return cached(*args)

    return call

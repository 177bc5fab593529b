"""Checking values as an operator, so that a frozen model repeats the check at every call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator


@operator(strided=True)
def check(input: Array, *, require: Callable[..., None], details: tuple[Any, ...]) -> Array:
    """Call `require(input, *details)`, which raises if the values are wrong. The result is empty."""
    require(input, *details)
    return np.empty(0)

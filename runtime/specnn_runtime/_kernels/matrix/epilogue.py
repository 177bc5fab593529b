"""Work that a product does to each block of its result while the block is still in cache."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native import Array, helper
from specnn_runtime._native.routines import call_routine


class Epilogue(NamedTuple):
    """`out = activation(scales * product + bias + out)`, where all but the product is optional."""

    accumulates: int
    # 0, or the address of a routine that takes the arguments of `activate`, with `parameters` last.
    activation: int
    parameters: Array
    scales: Array  # empty, or one for each filter if the method `takes_scales`


@cache
def no_epilogue(dtype: np.dtype[Any]) -> Epilogue:
    return Epilogue(0, 0, np.empty(0, dtype), np.empty(0, dtype))


@helper
def activate(epilogue: Epilogue, out: Array, at: int, step: int, rows: int, count: int, channel: int) -> None:
    """Apply the activation to `rows` runs of `count` elements. Row `i` belongs to channel `channel + i`."""
    if epilogue.activation:
        call_routine(epilogue.activation, out, at, step, rows, count, channel, epilogue.parameters)

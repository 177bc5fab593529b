"""Padding, with amounts in torch's order."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from specnn_runtime._operators import padding
from specnn_runtime._operators.arguments import integer, number
from specnn_runtime._tensor import Tensor, as_operand, dispatch
from specnn_runtime._tensor.functions.operands import NUMBERS, fill_value


@lru_cache
def _margins(mode: str, ndim: int, *amounts: int) -> padding.Margins:
    if len(amounts) % 2 or len(amounts) > 2 * ndim:
        raise RuntimeError(f"pad: pad must hold a pair for each of {ndim} axes or fewer, got {amounts}")
    if any(abs(amount) >= 2**62 for amount in amounts):
        raise RuntimeError(f"pad: amounts must be smaller than 2**62, got {amounts}")
    if mode not in padding.MODES:
        raise NotImplementedError(f"pad: mode must be one of {', '.join(padding.MODES)}, got {mode!r}")
    return tuple(zip(amounts[-2::-2], amounts[::-2], strict=True))


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """`pad` holds the amounts before and after the last axis, then those of the axis before it, and so on."""
    input = as_operand(input, "pad: input")
    if not isinstance(pad, (tuple, list)):
        raise TypeError(f"pad: pad must be a tuple or a list of ints, got {pad!r}")
    amounts = [amount if type(amount) is int else integer("pad", "pad", amount) for amount in pad]
    margins, filler = _margins(mode, input._array.ndim, *amounts), 0
    if value:
        if mode != "constant":
            raise RuntimeError(f"pad: mode {mode!r} takes no value, got {value}")
        given = value if isinstance(value, NUMBERS) else number("pad", "value", value)
        filler = np.asarray(fill_value("pad", given, input._array.dtype)).item()
    return dispatch(padding.pad, input, margins=margins, mode=mode, value=filler)

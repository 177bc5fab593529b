"""Padding, with amounts in torch's order."""

from collections.abc import Sequence

import numpy as np

from specnn_runtime._operators import padding
from specnn_runtime._operators.arguments import integers, number
from specnn_runtime._tensor import Tensor, as_operand, dispatch
from specnn_runtime._tensor.functions.operands import NUMBERS, fill_value


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """`pad` holds the amounts before and after the last axis, then those of the axis before it, and so on."""
    input = as_operand(input, "pad: input")
    if not isinstance(pad, tuple | list):
        raise TypeError(f"pad: pad must be a tuple or a list of ints, got {pad!r}")
    amounts, shape = integers("pad", "pad", pad), input._array.shape
    if len(amounts) % 2 or len(amounts) > 2 * len(shape):
        raise RuntimeError(f"pad: pad must hold a pair for each padded axis of {list(shape)}, got {pad}")
    if mode not in padding.MODES:
        raise NotImplementedError(f"pad: mode must be one of {', '.join(padding.MODES)}, got {mode!r}")
    filler = 0 if value is None else value if isinstance(value, NUMBERS) else number("pad", "value", value)
    if filler and mode != "constant":
        raise RuntimeError(f"pad: mode {mode!r} takes no value, got {value}")
    margins = tuple(zip(amounts[-2::-2], amounts[::-2], strict=True))
    if filler:
        filler = np.asarray(fill_value("pad", filler, input._array.dtype)).item()
    return dispatch(padding.pad, input, margins=margins, mode=mode, value=filler)

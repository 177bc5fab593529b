"""Giving a formula an axis that is chosen at run time."""

import math

from specnn_runtime._tensor import Tensor


def around(input: Tensor, dim: int) -> tuple[Tensor, tuple[int, ...]]:
    """Return `input` with three axes, of which `dim` is the middle one, and its shape without `dim`."""
    input = input if input.ndim else input[None]
    size, axis = input.size(dim), dim % input.ndim
    before, after = input.shape[:axis], input.shape[axis + 1 :]
    return input.reshape(math.prod(before), size, math.prod(after)), (*before, *after)

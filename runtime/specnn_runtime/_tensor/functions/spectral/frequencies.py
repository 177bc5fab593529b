"""The frequencies of a transform, and their order."""

from typing import Unpack

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.creation import Creation, tensor
from specnn_runtime._tensor.functions.operands import Dims, axes_of
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _frequencies(name: str, cycles: Array, n: int, d: float, options: Creation) -> Tensor:
    dtype = options.get("dtype") or dtypes.get_default_dtype()
    if n < 0 or not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"{name}: expected n >= 0 and a floating-point dtype, got {n} and {dtype}")
    options["dtype"] = dtype
    return tensor(cycles / (max(n, 1) * float(d)), **options)


def fftfreq(n: int, d: float = 1.0, **options: Unpack[Creation]) -> Tensor:
    """Return the frequencies of `fft` for `n` samples that lie `d` apart."""
    return _frequencies("fftfreq", np.roll(np.arange(n) - n // 2, -(n // 2)), n, d, options)


def rfftfreq(n: int, d: float = 1.0, **options: Unpack[Creation]) -> Tensor:
    """Return the frequencies of `rfft` for `n` samples that lie `d` apart."""
    return _frequencies("rfftfreq", np.arange(n // 2 + 1), n, d, options)


def _shifted(input: Tensor, dim: Dims, direction: int) -> Tensor:
    axes = axes_of(dim, as_operand(input).ndim)
    shifts = [direction * (input.shape[axis] // 2) for axis in axes]
    return as_operand(input).roll(shifts, axes) if axes else as_operand(input).clone()


def fftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """Move the zero frequency to the middle of each axis in `dim`, or of all."""
    return _shifted(input, dim, 1)


def ifftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted(input, dim, -1)

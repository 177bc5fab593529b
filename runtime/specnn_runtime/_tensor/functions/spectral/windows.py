"""Window functions. A symmetric window suits filters, and a periodic one spectra."""

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.creation import Creation, tensor
from specnn_runtime._tensor.tensor import Tensor


def _window(length: int, sym: bool, shape: Callable[[Array, float], Array], options: Creation) -> Tensor:
    """Evaluate `shape(offsets, reach)`: each sample's distance from the middle, and that of the ends."""
    dtype = options["dtype"] = options.get("dtype") or dtypes.get_default_dtype()
    if length < 0 or not dtype.is_floating_point:
        raise ValueError(f"a window needs a length >= 0 and a floating-point dtype, got {length} and {dtype}")
    reach = (length - 1 if sym or length == 1 else length) / 2
    return tensor(shape(np.arange(length) - reach, reach or 1.0), **options)


def _require_positive(name: str, argument: str, value: float) -> None:
    if not value > 0:
        raise ValueError(f"{name}: {argument} must be positive, got {value}")


def general_cosine(M: int, *, a: Sequence[float], sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return a sum of cosines of rising frequency, with the weights `a`."""
    if not len(a):
        raise ValueError("general_cosine: a must not be empty")

    def shape(offsets: Array, reach: float) -> Array:
        waves = np.cos(np.outer(offsets, np.arange(len(a))) * (np.pi / reach))
        return (waves * np.array(a, float)).sum(1) if M != 1 else np.ones(1)

    return _window(M, sym, shape, options)


def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return a raised cosine whose mean is `alpha`."""
    return general_cosine(M, a=[alpha, 1 - alpha], sym=sym, **options)


def hamming(M: int, *, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Hamming window."""
    return general_hamming(M, sym=sym, **options)


def hann(M: int, *, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Hann window."""
    return general_hamming(M, alpha=0.5, sym=sym, **options)


def blackman(M: int, *, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Blackman window."""
    return general_cosine(M, a=[0.42, 0.5, 0.08], sym=sym, **options)


def nuttall(M: int, *, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return Nuttall's window of four terms."""
    return general_cosine(M, a=[0.3635819, 0.4891775, 0.1365995, 0.0106411], sym=sym, **options)


def bartlett(M: int, *, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return a triangle that is zero at its ends."""
    return _window(M, sym, lambda offsets, reach: 1 - abs(offsets) / reach, options)


def cosine(M: int, *, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return half a period of a cosine."""
    return _window(M, sym, lambda offsets, reach: np.cos(np.pi * offsets / (2 * reach + 1)), options)


def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return a bell curve, with `std` in samples."""
    _require_positive("gaussian", "std", std)
    return _window(M, sym, lambda offsets, _: np.exp(-((offsets / std) ** 2) / 2), options)


def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: Unpack[Creation]
) -> Tensor:
    """Return a peak at `center`, by default the middle, that falls by a factor of e every `tau` samples."""
    _require_positive("exponential", "tau", tau)
    if sym and center is not None:
        raise ValueError("exponential: a symmetric window takes no center")

    def shape(offsets: Array, reach: float) -> Array:
        return np.exp(-abs(offsets if center is None else np.arange(M) - center) / tau)

    return _window(M, sym, shape, options)


def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Kaiser window, which narrows as `beta` grows."""
    if beta < 0:
        raise ValueError(f"kaiser: beta must not be negative, got {beta}")

    def shape(offsets: Array, reach: float) -> Array:
        return np.i0(beta * np.sqrt(1 - (offsets / reach) ** 2)) / np.i0(beta)

    return _window(M, sym, shape, options)


def hann_window(window_length: int, periodic: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Hann window, by default periodic."""
    return hann(window_length, sym=not periodic, **options)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Unpack[Creation],
) -> Tensor:
    """Return `alpha - beta * cos`, by default the periodic Hamming window."""
    return general_cosine(window_length, a=[alpha, beta], sym=not periodic, **options)


def blackman_window(window_length: int, periodic: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Blackman window, by default periodic."""
    return blackman(window_length, sym=not periodic, **options)


def bartlett_window(window_length: int, periodic: bool = True, **options: Unpack[Creation]) -> Tensor:
    """Return the Bartlett window, by default periodic."""
    return bartlett(window_length, sym=not periodic, **options)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Unpack[Creation]
) -> Tensor:
    """Return the Kaiser window, by default periodic."""
    return kaiser(window_length, beta=abs(beta), sym=not periodic, **options)

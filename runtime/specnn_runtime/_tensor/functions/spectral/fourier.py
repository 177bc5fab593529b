"""Discrete Fourier transforms, which NumPy does one axis at a time."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from specnn_runtime._native.memory import Array, empty
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.kinds import FLOAT32, is_half
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.operands import COMPLEX64, Dims, axes_of, cast, floating, integers
from specnn_runtime._tensor.tensor import Tensor

Sizes = Sequence[int] | None
Norm = str | None

# Under each norm, the forward transform is the adjoint of the inverse under this one.
_ADJOINT: dict[Norm, Any] = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _transformed(function: Any, input: Array, axis: int, count: int, length: int, norm: Norm) -> Array:
    """Transform `count` points along `axis` into `length` values."""
    is_real = function is np.fft.irfft
    dtype = input.real.dtype if is_real else np.promote_types(input.dtype, COMPLEX64)
    output = empty((*input.shape[:axis], length, *input.shape[axis + 1 :]), dtype)
    return function(input, count, axis, norm, out=output)


@operator(strided=True)
def complex_fft(input: Array, *, axis: int, inverse: bool, norm: Norm) -> Array:
    count = input.shape[axis]
    return _transformed(np.fft.ifft if inverse else np.fft.fft, input, axis, count, count, norm)


@complex_fft.define_derivative
def _complex_fft(grad: Tensor, *, axis: int, inverse: bool, norm: Norm) -> Tensor:
    return dispatch(complex_fft, grad, axis=axis, inverse=not inverse, norm=_ADJOINT[norm])


def _copies(spectrum: Tensor, axis: int, count: int) -> Tensor:
    """Return how often each frequency of a half spectrum occurs in the whole one."""
    copies = np.where(2 * np.arange(count // 2 + 1) % count == 0, 1, 2)
    return spectrum.real.new_tensor(copies.reshape(-1, *[1] * (spectrum.ndim - axis - 1)))


@operator(strided=True)
def real_fft(input: Array, *, axis: int, norm: Norm) -> Array:
    count = input.shape[axis]
    return _transformed(np.fft.rfft, input, axis, count, count // 2 + 1, norm)


@real_fft.define_derivative
def _real_fft(grad: Tensor, *, axis: int, norm: Norm, shapes: tuple[tuple[int, ...]]) -> Tensor:
    count = shapes[0][axis]
    halved = grad / _copies(grad, axis, count)
    return dispatch(real_inverse_fft, halved, axis=axis, count=count, norm=_ADJOINT[norm])


@operator(strided=True)
def real_inverse_fft(input: Array, *, axis: int, count: int, norm: Norm) -> Array:
    return _transformed(np.fft.irfft, input, axis, count, count, norm)


@real_inverse_fft.define_derivative
def _real_inverse_fft(grad: Tensor, *, axis: int, count: int, norm: Norm) -> Tensor:
    spectrum = dispatch(real_fft, grad, axis=axis, norm=_ADJOINT[norm])
    return spectrum * _copies(spectrum, axis, count)


def resized(input: Tensor, axis: int, length: int) -> Tensor:
    """Cut an axis to `length`, or fill it up with zeros."""
    missing = length - input.shape[axis]
    if missing <= 0:
        return input.narrow(axis, 0, length) if missing else input
    return cat([input, input.new_zeros(*input.shape[:axis], missing, *input.shape[axis + 1 :])], axis)


def _axes_and_counts(
    name: str, input: Tensor, sizes: Sizes, dim: Dims, halved: bool
) -> list[tuple[int, int]]:
    """Pair each axis with its number of points. If `halved`, the last holds half a spectrum."""
    given = None if sizes is None else integers((sizes,))
    dims = (
        integers((dim,))
        if dim is not None
        else tuple(range(-(input.ndim if given is None else len(given)), 0))
    )
    if dims and not input.ndim:
        raise IndexError(f"{name}: the tensor has no axes")
    axes = axes_of(dims, input.ndim) if dims else ()
    if given is not None and len(given) != len(axes):
        raise RuntimeError(f"{name}: s and dim must have one length, got {sizes} and {dim}")
    whole = [input.shape[axis] for axis in axes]
    if halved and axes:
        whole[-1] = 2 * (whole[-1] - 1)
    counts = [length if size == -1 else size for size, length in zip(given or whole, whole, strict=True)]
    if min(counts, default=1) < 1:
        raise RuntimeError(f"{name}: each axis needs at least one point, got {counts}")
    return list(zip(axes, counts, strict=True))


def _transform(
    name: Literal["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"],
    input: Tensor,
    s: Sizes,
    dim: Dims,
    norm: Norm,
) -> Tensor:
    if norm not in _ADJOINT:
        raise RuntimeError(f"{name}: norm must be 'backward', 'ortho' or 'forward', got {norm!r}")
    result = floating(input)
    result = cast(result, FLOAT32) if is_half(result._array.dtype) else result
    from_real, to_real = name in ("rfft", "ihfft"), name in ("irfft", "hfft")
    steps = _axes_and_counts(name, result, s, dim, to_real)
    if (from_real or to_real) and not steps:
        raise RuntimeError(f"{name}: expected at least one axis to transform")
    if from_real and result.is_complex():
        raise RuntimeError(f"{name}: expected a real tensor, got {result.dtype}")
    # The Hermitian transforms are the real ones with the other sign in the exponent.
    if name in ("hfft", "ihfft"):
        result, norm = result.conj(), _ADJOINT[norm]
    inverse = name == "ifft" or to_real
    if from_real:
        axis, count = steps.pop()
        result = dispatch(real_fft, resized(result, axis, count), axis=axis, norm=norm)
    else:
        result = result.to(result.dtype.to_complex())
    for axis, count in steps[:-1] if to_real else steps:
        result = dispatch(complex_fft, resized(result, axis, count), axis=axis, inverse=inverse, norm=norm)
    if to_real:
        axis, count = steps[-1]
        result = dispatch(
            real_inverse_fft, resized(result, axis, count // 2 + 1), axis=axis, count=count, norm=norm
        )
    return result.conj() if name == "ihfft" else result.clone() if result is input else result


def _one(n: int | None) -> Sizes:
    # Unlike in `s`, -1 does not stand for the whole axis.
    return None if n is None else [max(n, 0)]


def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: Norm = None) -> Tensor:
    """Return the Fourier transform, of `n` points along `dim`."""
    return _transform("fft", input, _one(n), dim, norm)


def fft2(input: Tensor, s: Sizes = None, dim: Dims = (-2, -1), norm: Norm = None) -> Tensor:
    """Do `fftn`, by default over the last two axes."""
    return _transform("fft", input, s, dim, norm)


def fftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: Norm = None) -> Tensor:
    """Return the Fourier transform, over `dim` or all axes."""
    return _transform("fft", input, s, dim, norm)


def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: Norm = None) -> Tensor:
    """Return the inverse of `fft`, of `n` points along `dim`."""
    return _transform("ifft", input, _one(n), dim, norm)


def ifft2(input: Tensor, s: Sizes = None, dim: Dims = (-2, -1), norm: Norm = None) -> Tensor:
    """Do `ifftn`, by default over the last two axes."""
    return _transform("ifft", input, s, dim, norm)


def ifftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: Norm = None) -> Tensor:
    """Return the inverse of `fftn`, over `dim` or all axes."""
    return _transform("ifft", input, s, dim, norm)


def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: Norm = None) -> Tensor:
    """Return the half spectrum of a real signal, of `n` points along `dim`."""
    return _transform("rfft", input, _one(n), dim, norm)


def rfft2(input: Tensor, s: Sizes = None, dim: Dims = (-2, -1), norm: Norm = None) -> Tensor:
    """Do `rfftn`, by default over the last two axes."""
    return _transform("rfft", input, s, dim, norm)


def rfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: Norm = None) -> Tensor:
    """Return the half spectrum of a real signal, over `dim` or all axes."""
    return _transform("rfft", input, s, dim, norm)


def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: Norm = None) -> Tensor:
    """Return the real signal with this half spectrum, of `n` points along `dim`."""
    return _transform("irfft", input, _one(n), dim, norm)


def irfft2(input: Tensor, s: Sizes = None, dim: Dims = (-2, -1), norm: Norm = None) -> Tensor:
    """Do `irfftn`, by default over the last two axes."""
    return _transform("irfft", input, s, dim, norm)


def irfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: Norm = None) -> Tensor:
    """Return the real signal with this half spectrum, over `dim` or all axes."""
    return _transform("irfft", input, s, dim, norm)


def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: Norm = None) -> Tensor:
    """Return the real spectrum of half a Hermitian signal, of `n` points along `dim`."""
    return _transform("hfft", input, _one(n), dim, norm)


def hfft2(input: Tensor, s: Sizes = None, dim: Dims = (-2, -1), norm: Norm = None) -> Tensor:
    """Do `hfftn`, by default over the last two axes."""
    return _transform("hfft", input, s, dim, norm)


def hfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: Norm = None) -> Tensor:
    """Return the real spectrum of half a Hermitian signal, over `dim` or all axes."""
    return _transform("hfft", input, s, dim, norm)


def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: Norm = None) -> Tensor:
    """Return the inverse of `hfft`, of `n` points along `dim`."""
    return _transform("ihfft", input, _one(n), dim, norm)


def ihfft2(input: Tensor, s: Sizes = None, dim: Dims = (-2, -1), norm: Norm = None) -> Tensor:
    """Do `ihfftn`, by default over the last two axes."""
    return _transform("ihfft", input, s, dim, norm)


def ihfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: Norm = None) -> Tensor:
    """Return the inverse of `hfftn`, over `dim` or all axes."""
    return _transform("ihfft", input, s, dim, norm)

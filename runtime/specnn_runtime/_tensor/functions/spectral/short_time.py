"""The short-time Fourier transform and its inverse."""

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators import padding
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.functions.complex_numbers import view_as_real
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.functions.operands import owning
from specnn_runtime._tensor.functions.spectral.fourier import fft, ifft, irfft, resized, rfft
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _hop_and_window(
    name: str, like: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, Tensor]:
    """Apply the defaults, and centre the window among `n_fft` zeros."""
    hop = n_fft // 4 if hop_length is None else hop_length
    length = n_fft if win_length is None else win_length
    if hop <= 0 or not 0 < length <= n_fft:
        raise RuntimeError(
            f"{name}: expected hop_length > 0 and 0 < win_length <= n_fft, got {hop}, {length} and {n_fft}"
        )
    window = like.real.new_ones(length) if window is None else as_operand(window, "window")
    if window.shape != (length,):
        raise RuntimeError(f"{name}: expected a window of shape [{length}], got {list(window.shape)}")
    return hop, resized(cat([window.new_zeros((n_fft - length) // 2), window]), 0, n_fft)


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """Return the spectra of windowed frames of a signal or a batch, as `[..., frequency, frame]`."""
    signal = as_operand(input)
    if signal.ndim not in (1, 2) or not is_inexact(signal._array.dtype):
        raise RuntimeError(f"stft: expected floats with 1 or 2 axes, got {signal.dtype} {list(signal.shape)}")
    hop, window = _hop_and_window("stft", signal, n_fft, hop_length, win_length, window)
    is_complex = signal.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("stft: a real signal needs return_complex; pass return_complex=True")
    if onesided and is_complex:
        raise RuntimeError("stft: the spectrum of a complex signal or window cannot be onesided")
    if center and align_to_window is not None:
        raise RuntimeError("stft: align_to_window needs center=False")
    if pad_mode not in padding.MODES:
        raise NotImplementedError(f"stft: pad_mode must be one of {tuple(padding.MODES)}, got {pad_mode!r}")
    if margin := n_fft // 2 if center else (n_fft - (win_length or n_fft)) // 2 if align_to_window else 0:
        mode = pad_mode if center else "constant"
        padded = dispatch(padding.pad, signal.unsqueeze(0), margins=((margin, margin),), mode=mode, value=0)
        signal = padded.squeeze(0)
    if signal.shape[-1] < n_fft:
        raise RuntimeError(f"stft: n_fft is {n_fft}, but the signal has only {signal.shape[-1]} samples")
    transform = fft if is_complex or onesided is False else rfft
    spectra = transform(signal.unfold(-1, n_fft, hop) * window, norm="ortho" if normalized else None).mT
    return owning(view_as_real(spectra) if return_complex is False else spectra)


def _overlapped(frames: Tensor, hop: int) -> Tensor:
    """Add up `[..., frame, sample]`, with each frame starting `hop` after the last."""
    *batch, count, length = frames.shape
    pieces = frames.split(hop, -1)
    total = frames.new_zeros(*batch, count + len(pieces) - 1, hop)
    for start, piece in enumerate(pieces):
        total[..., start : start + count, : piece.shape[-1]].add_(piece)
    return total.flatten(-2)[..., : length + hop * (count - 1)]


def _require_covered(envelope: Array) -> None:
    if (np.abs(envelope) < 1e-11).any():
        raise RuntimeError("istft: the overlapped windows are zero at some sample, which cannot be recovered")


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """Return the signal whose `stft` is nearest to `input`, cut or filled up with zeros to `length`."""
    spectra = as_operand(input)
    if spectra.ndim not in (2, 3) or not spectra.is_complex() or not spectra.numel():
        raise RuntimeError(
            f"istft: expected complex spectra with 2 or 3 axes, got {spectra.dtype} {list(spectra.shape)}"
        )
    hop, window = _hop_and_window("istft", spectra, n_fft, hop_length, win_length, window)
    onesided = spectra.shape[-2] != n_fft if onesided is None else onesided
    if spectra.shape[-2] != (expected := n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"istft: expected {expected} frequencies, got {spectra.shape[-2]}")
    if onesided if return_complex else window.is_complex():
        raise RuntimeError("istft: a complex signal needs return_complex=True and both sides of the spectrum")
    frames = (ifft if return_complex else irfft)(spectra.mT, n_fft, norm="ortho" if normalized else None)
    signal = _overlapped(frames * window, hop)
    envelope = _overlapped((window * window).expand(spectra.shape[-1], -1), hop)
    start = n_fft // 2 if center else 0
    kept = slice(start, signal.shape[-1] - start if length is None else start + length)
    check_values(_require_covered, envelope[kept])
    signal = signal[..., kept] / envelope[kept]
    return signal if length is None else resized(signal, signal.ndim - 1, length)

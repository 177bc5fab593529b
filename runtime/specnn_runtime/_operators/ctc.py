"""The connectionist temporal classification loss."""

from typing import Any

import numpy as np

from specnn_runtime._kernels import ctc as kernels
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import integer, require_float
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.loss_checks import require_classes


@operator(extras=("paths",))
def ctc_loss(
    log_probs: Array,
    targets: Array,
    input_lengths: Array,
    target_lengths: Array,
    *,
    blank: int,
    zero_infinity: bool,
    per_label: bool,
    recording: bool,
) -> tuple[Array, tuple[Array, ...]]:
    """Return each sample's loss, divided by its number of labels if `per_label`."""
    require_float("ctc_loss", log_probs)
    if log_probs.ndim not in (2, 3) or not log_probs.size:
        raise RuntimeError(
            f"ctc_loss: log_probs must be [T, N, C] or [T, C] and not empty, got {list(log_probs.shape)}"
        )
    batched = _batched(log_probs)
    steps, batch, classes = batched.shape
    if not 0 <= integer("ctc_loss", "blank", blank) < classes:
        raise RuntimeError(f"ctc_loss: blank must be one of the {classes} classes, got {blank!r}")
    if targets.ndim not in (1, 2):
        raise RuntimeError(f"ctc_loss: targets must have shape [N, S] or [total], got {list(targets.shape)}")
    durations = _lengths("input_lengths", input_lengths, batch, steps)
    counts = _lengths("target_lengths", target_lengths, batch, targets.shape[-1])
    labels = _states(targets, counts, blank)
    require_classes("ctc_loss", labels, classes)
    skips = np.full(labels.shape, -np.inf, log_probs.dtype)
    skips[:, 2:][labels[:, 2:] != labels[:, :-2]] = 0

    alphas = empty((batch, steps + 1 if recording else 2, labels.shape[1]), log_probs.dtype)
    losses = empty((batch,), log_probs.dtype)
    paths = (labels, skips, np.stack([durations, 2 * counts + 1]), alphas, losses)
    launch(kernels.sum_paths, batch, batched, *paths, work=8 * steps * labels.size)
    output = np.where(zero_infinity & (losses == np.inf), 0, losses)
    if per_label:
        output /= np.maximum(counts, 1)
    return output.reshape(log_probs.shape[1:-1]), paths


@ctc_loss.define_backward
def _ctc_loss_backward(
    grad: Array, log_probs: Array, paths: Any, *, zero_infinity: bool, per_label: bool
) -> tuple[Array]:
    labels, skips, lengths, alphas, losses = paths
    scales = np.where(losses == np.inf, np.nan, grad.ravel())
    if per_label:
        scales /= np.maximum(lengths[1] // 2, 1)
    if zero_infinity:
        lengths = lengths.copy()
        lengths[0, losses == np.inf] = 0
    batched = _batched(log_probs)
    gradient = np.zeros_like(batched)
    arguments = (batched, labels, skips, lengths, alphas, losses, scales, gradient)
    launch(kernels.path_gradients, len(losses), *arguments, work=8 * alphas.size + gradient.size)
    return (gradient.reshape(log_probs.shape),)


def _batched(log_probs: Array) -> Array:
    return log_probs.reshape(log_probs.shape[0], -1, log_probs.shape[-1])


def _lengths(name: str, lengths: Array, batch: int, longest: int) -> Array:
    if lengths.dtype.kind not in "iu" or lengths.size != batch:
        raise RuntimeError(
            f"ctc_loss: {name} must hold {batch} integers, got {lengths.dtype} of shape {list(lengths.shape)}"
        )
    wrong = lengths[(lengths < 0) | (lengths > longest)]
    if wrong.size:
        raise RuntimeError(f"ctc_loss: {name} must be from 0 to {longest}, got {wrong[0]}")
    return lengths.ravel().astype(np.int64)


def _states(targets: Array, counts: Array, blank: int) -> Array:
    """Return each sample's labels between blanks, from padded or concatenated targets."""
    longest = counts.max()
    present = np.arange(longest) < counts[:, None]
    expected = len(counts) if targets.ndim == 2 else counts.sum()
    if len(targets) != expected:
        raise RuntimeError(f"ctc_loss: targets must have length {expected}, got shape {list(targets.shape)}")
    labels = np.full((len(counts), 2 * longest + 1 + kernels.PADDING), blank, np.int64)
    labels[:, 1 : 2 * longest : 2][present] = targets[:, :longest][present] if targets.ndim == 2 else targets
    return labels

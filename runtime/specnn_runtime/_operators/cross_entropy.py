"""Cross entropy and negative log likelihood against class indices."""

import math
from typing import Any, NamedTuple

import numpy as np

from specnn_formula import maths
from specnn_formula.tree import Node
from specnn_runtime._kernels import cross_entropy as kernels
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import companion, integer, placeholder_for
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.formula.defining import formula
from specnn_runtime._operators.large.copying import zeros
from specnn_runtime._operators.loss_checks import require_classes


@formula("cross_entropy")
def _softmax(score: Node, peak: Node, log_total: Node, scale: Node) -> Node:
    return maths.exp(score - peak - log_total) * scale


class _Saved(NamedTuple):
    """What backward needs of each position, and what a mean was divided by."""

    shares: Array
    peaks: Array
    log_totals: Array
    divisor: Any


@operator(extras=("saved",), linear=True, higher_order_saves=("weight",))
def nll_loss(
    input: Array, target: Array, weight: Array | None, *, ignore_index: int, reduction: str
) -> tuple[Array, _Saved]:
    scores, targets = _checked("nll_loss", input, target, weight, ignore_index)
    absent = np.empty(0, input.dtype)
    losses, shares = _pick(scores, targets, ignore_index, weight, absent, absent)
    return _reduced(input, losses, _Saved(shares, absent, absent, 1), reduction)


@nll_loss.define_backward
def _nll_loss_backward(
    grad: Array,
    target: Array,
    weight: Array | None,
    saved: _Saved,
    *,
    ignore_index: int,
    shapes: Any,
    needs: tuple[bool, ...],
) -> tuple[Array]:
    targets, upstream = _upstream("nll_loss", grad, target, saved, ignore_index, needs)
    gradient = zeros(_three_axes(shapes[0]), grad.dtype)
    launch(kernels.subtract_at_targets, targets.size, gradient, targets, upstream * saved.shares)
    return (gradient.reshape(shapes[0]),)


@operator(extras=("saved",))
def cross_entropy(
    input: Array,
    target: Array,
    weight: Array | None,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
) -> tuple[Array, _Saved]:
    scores, targets = _checked("cross_entropy", input, target, weight, ignore_index)
    batch, classes, places = scores.shape
    smooth = label_smoothing > 0 and classes > 0
    peaks, log_totals = np.empty((2, targets.size), input.dtype)
    smoothing_terms = np.zeros(targets.size if smooth else 0, input.dtype)
    weights = _weights(weight, scores) if smooth else smoothing_terms
    kernel = kernels.normalise_rows if places == 1 else kernels.normalise_columns
    items = batch * math.ceil(places / kernels.BLOCK)
    launch(kernel, items, scores, weights, peaks, log_totals, smoothing_terms, work=2 * scores.size)
    losses, shares = _pick(scores, targets, ignore_index, weight, peaks, log_totals)
    if smooth:
        losses *= 1 - label_smoothing
        losses += np.where(targets == ignore_index, 0, smoothing_terms * (label_smoothing / classes))
    return _reduced(input, losses, _Saved(shares, peaks, log_totals, 1), reduction)


@cross_entropy.define_backward
def _cross_entropy_backward(
    grad: Array,
    input: Array,
    target: Array,
    weight: Array | None,
    saved: _Saved,
    *,
    ignore_index: int,
    label_smoothing: float,
    needs: tuple[bool, ...],
) -> tuple[Array]:
    targets, upstream = _upstream("cross_entropy", grad, target, saved, ignore_index, needs)
    scores = input.reshape(_three_axes(input.shape))
    batch, classes, places = scores.shape
    per_position = (batch, 1, places)
    at_target = scale = upstream * saved.shares
    smooth = label_smoothing > 0 and classes > 0
    if smooth:
        weights = _weights(weight, scores)
        at_target = at_target * float(1 - label_smoothing)
        everywhere = upstream * float(label_smoothing / classes)
        scale = at_target + everywhere * weights.sum()
    gradient = _softmax.forward(
        scores, *[a.reshape(per_position) for a in (saved.peaks, saved.log_totals, scale)]
    )
    if smooth:
        gradient -= everywhere.reshape(per_position) * (1 if weight is None else weight[:, None])
    launch(kernels.subtract_at_targets, targets.size, gradient, targets, at_target)
    return (gradient.reshape(input.shape),)


def _three_axes(shape: tuple[int, ...]) -> tuple[int, int, int]:
    return (1, shape[0], 1) if len(shape) == 1 else (shape[0], shape[1], math.prod(shape[2:]))


def _weights(weight: Array | None, scores: Array) -> Array:
    return np.ones(scores.shape[1], scores.dtype) if weight is None else weight


def _checked(
    name: str, input: Array, target: Array, weight: Array | None, ignore_index: int
) -> tuple[Array, Array]:
    """Return the scores on three axes and the targets on one."""
    placeholder = placeholder_for(name, input)
    if input.ndim == 0:
        raise ValueError(f"{name}: input must have an axis of classes, got a tensor without axes")
    expected = () if input.ndim == 1 else input.shape[:1] + input.shape[2:]
    if target.shape != expected and (input.ndim, target.shape) != (1, (1,)):
        error = (
            RuntimeError if target.shape[:1] == expected[:1] or input.ndim == 1 < target.ndim else ValueError
        )
        raise error(
            f"{name}: target must have shape {list(expected)} for an input of shape {list(input.shape)}, "
            f"got {list(target.shape)}"
        )
    if target.dtype != np.int64 and target.dtype != np.uint8:
        raise RuntimeError(f"{name}: a target of class indices must be int64 or uint8, got {target.dtype}")
    if not -(2**63) <= integer(name, "ignore_index", ignore_index) < 2**63:
        raise ValueError(f"{name}: ignore_index must fit in 64 bits, got {ignore_index!r}")
    scores, targets = input.reshape(_three_axes(input.shape)), target.ravel().astype(np.int64, copy=False)
    companion(name, "weight", weight, scores.shape[1:2], placeholder)
    require_classes(name, targets, scores.shape[1], IndexError, ignore_index)
    return scores, targets


def _pick(
    scores: Array, targets: Array, ignore_index: int, weight: Array | None, peaks: Array, log_totals: Array
) -> tuple[Array, Array]:
    losses, shares = empty(targets.shape, scores.dtype), empty(targets.shape, scores.dtype)
    weights = losses[:0] if weight is None else weight
    arguments = (scores, targets, int(ignore_index), weights, peaks, log_totals, losses, shares)
    launch(kernels.pick_targets, targets.size, *arguments, work=8 * targets.size)
    return losses, shares


def _reduced(input: Array, losses: Array, saved: _Saved, reduction: str) -> tuple[Array, _Saved]:
    if reduction == "none":
        return losses.reshape(input.shape[:1] + input.shape[2:] if input.ndim > 1 else ()), saved
    if reduction == "mean":
        saved = _Saved(*saved[:3], np.add.reduce(saved.shares))
    return np.add.reduce(losses) / saved.divisor, saved


def _upstream(
    name: str, grad: Array, target: Array, saved: _Saved, ignore_index: int, needs: tuple[bool, ...]
) -> tuple[Array, Array]:
    """Return the flat targets, and the gradient of each position's loss."""
    if needs[2]:
        raise RuntimeError(f"{name}: weight has no gradient when the target holds class indices; detach it")
    targets = target.ravel().astype(np.int64, copy=False)
    return targets, np.where(targets == ignore_index, 0, grad.ravel() / saved.divisor)

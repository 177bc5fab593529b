"""The margin losses over classes, one value for each sample."""

import numpy as np

from specnn_runtime._kernels import margin as kernels
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._operators.arguments import companion, number, placeholder_for, require_float
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.formula.arithmetic import multiply
from specnn_runtime._operators.loss_checks import require_classes


@operator(extras=("slopes",))
def multi_margin(
    input: Array, target: Array, weight: Array | None, *, p: int, margin: float, recording: bool
) -> tuple[Array, Array]:
    name = "multi_margin_loss"
    scores = _rows(name, input)
    rows, classes = scores.shape
    if target.ndim > 1 or target.size != rows:
        raise RuntimeError(f"{name}: target must have shape [{rows}], got {list(target.shape)}")
    targets = target.ravel()
    require_classes(name, targets, classes)
    weights = companion(name, "weight", weight, (classes,), placeholder_for(name, input))
    losses, slopes = empty((rows,), input.dtype), empty((rows * recording, classes), input.dtype)
    arguments = (scores, targets, weights, number(name, "margin", margin), bool(p == 2), losses, slopes)
    launch(kernels.multi_margin, rows, *arguments, work=scores.size)
    return losses.reshape(target.shape if input.ndim < 2 else rows), slopes


@operator(extras=("slopes",))
def multilabel_margin(input: Array, target: Array, *, recording: bool) -> tuple[Array, Array]:
    name = "multilabel_margin_loss"
    scores = _rows(name, input)
    rows, classes = scores.shape
    if target.shape != input.shape and (max(input.ndim, target.ndim) > 1 or target.size != classes):
        raise RuntimeError(f"{name}: target must have shape {list(input.shape)}, got {list(target.shape)}")
    targets = target.reshape(scores.shape)
    require_classes(name, targets, classes, allowed=-1)
    losses, slopes = empty((rows,), input.dtype), np.zeros((rows * recording, classes), input.dtype)
    launch(kernels.multilabel_margin, rows, scores, targets, losses, slopes, work=4 * scores.size)
    return losses.reshape(input.shape[:-1]), slopes


@multi_margin.define_backward
@multilabel_margin.define_backward
def _backward(
    grad: Array, slopes: Array, *, shapes: tuple[tuple[int, ...], ...], needs: tuple[bool, ...]
) -> tuple[Array]:
    if any(needs[1:]):
        raise RuntimeError("multi_margin_loss: weight has no gradient; detach it")
    return (multiply(slopes, grad.reshape(-1, 1)).reshape(shapes[0]),)


def _rows(name: str, input: Array) -> Array:
    require_float(name, input)
    if input.ndim > 2 or input.shape[-1:] == (0,):
        raise RuntimeError(f"{name}: input must have shape [N, C] or [C] with C > 0, got {list(input.shape)}")
    return np.atleast_2d(input)

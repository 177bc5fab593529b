"""Rules and definitions for the softmaxes, the losses over classes, and the layers that pick or mask."""

import math
from typing import Any

import numpy as np

from specnn_runtime._operators import adaptive_pool, max_pool
from specnn_runtime._operators.cross_entropy import cross_entropy, nll_loss
from specnn_runtime._operators.dropout import dropout
from specnn_runtime._operators.embedding import embedding
from specnn_runtime._operators.gating import glu
from specnn_runtime._operators.linear_cross_entropy import linear_cross_entropy
from specnn_runtime._operators.matmul import linear
from specnn_runtime._operators.softmax import softmax
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.tensor import Tensor, wrap


@glu.define_by()
def _glu(input: Tensor, *, dim: int) -> Tensor:
    value, gate = input.split([input.shape[dim] // 2] * 2, dim)
    return value * gate.sigmoid()


@softmax.define_derivative
def _softmax_derivative(grad: Tensor, output: Tensor, *, axis: int, logarithm: bool) -> Tensor:
    if logarithm:
        return grad - output.exp() * grad.sum(axis, keepdim=True)
    return output * (grad - (grad * output).sum(axis, keepdim=True))


# Backward saves only the output, so the rule above does the work, and this is only the kernel's oracle.
@softmax.define_by(unsaved=("input",))
def _softmax(input: Tensor, *, axis: int, logarithm: bool = False) -> Tensor:
    logarithms = input - input.logsumexp(axis, keepdim=True)
    return logarithms if logarithm else logarithms.exp()


@cross_entropy.define_by()
def _cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
) -> Tensor:
    def picked(scores: Tensor) -> Tensor:
        return dispatch(nll_loss, scores, target, weight, ignore_index=ignore_index, reduction="none")

    axis = min(1, input.ndim - 1)
    logarithms = input.log_softmax(axis)
    losses = picked(logarithms)
    if label_smoothing > 0 and input.shape[axis]:
        by_class = logarithms.movedim(axis, -1)
        uniform = -(by_class if weight is None else by_class * weight).mean(-1)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    # Masking again keeps 0 / 0 out of the gradient of a mean in which everything is ignored.
    losses = losses.masked_fill((target.long() == ignore_index).reshape(losses.shape), 0)
    if reduction == "mean":
        return losses.sum() / picked(input.new_full(input.shape, -1)).sum()
    return losses.sum() if reduction == "sum" else losses


@linear_cross_entropy.define_by()
def _linear_cross_entropy(
    input: Tensor,
    matrix: Tensor,
    bias: Tensor | None,
    target: Tensor,
    weight: Tensor | None,
    *,
    rows: int,
    **settings: Any,
) -> Tensor:
    return _cross_entropy(dispatch(linear, input, matrix, bias), target, weight, **settings)


@embedding.define_derivative
def _embedding(
    grad: Tensor, picks: Tensor, *, padding_idx: int | None, scale_grad_by_freq: bool, shapes: Any
) -> tuple[None, Tensor]:
    rows = grad.reshape(len(picks), shapes[1][1])
    if padding_idx is not None:
        rows = rows.masked_fill((picks == padding_idx).unsqueeze(1), 0)
    if scale_grad_by_freq:
        rows = rows / picks.bincount()[picks].unsqueeze(1)
    return None, grad.new_zeros(shapes[1]).index_add(0, picks, rows)


@max_pool.max_pool.define_derivative
def _max_pool(grad: Tensor, indices: Tensor, *, dims: int, shapes: Any) -> Tensor:
    planes = grad.new_zeros(*shapes[0][:-dims], math.prod(shapes[0][-dims:]))
    return planes.scatter_add(-1, indices.flatten(-dims).long(), grad.flatten(-dims)).reshape(shapes[0])


@max_pool.max_pool_with_indices.define_derivative
@adaptive_pool.adaptive_max_pool.define_derivative
@adaptive_pool.fractional_max_pool.define_derivative
def _max_pool_with_indices(grad: Tensor, _: None, indices: Tensor, *, dims: int, shapes: Any) -> Tensor:
    return _max_pool(grad, indices, dims=dims, shapes=shapes)


@dropout.define_derivative
def _dropout(grad: Tensor, *, p: float, seed: int, mask_axes: int | None, alpha: bool) -> Tensor:
    assert dropout.backward is not None
    scales = dropout.backward(np.ones(grad.shape), p=p, seed=seed, mask_axes=mask_axes, alpha=alpha)
    return grad * wrap(scales).to(grad.dtype)

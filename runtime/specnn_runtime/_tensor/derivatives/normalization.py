"""Definitions of the normalisations. Running statistics are forward's business, and stay as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._operators.arguments import Sizes, integers
from specnn_runtime._operators.batch_norm import batch_norm_inference, batch_norm_training
from specnn_runtime._operators.group_norm import group_norm, instance_norm
from specnn_runtime._operators.layer_norm import layer_norm, rms_norm
from specnn_runtime._operators.local_response_norm import local_response_norm
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.tensor import Tensor

_UNSAVED = ("bias", "running_mean", "running_var")


def _standardized(input: Tensor, axes: Sequence[int], eps: float) -> Tensor:
    centred = input - input.mean(axes, keepdim=True)
    return centred * (centred.square().mean(axes, keepdim=True) + eps).rsqrt()


def _affine(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = input if weight is None else input * weight
    return scaled if bias is None else scaled + bias


def _on_channels(values: Tensor, input: Tensor) -> Tensor:
    return values.reshape([len(values)] + [1] * (input.ndim - 2))


def _channel_affine(input: Tensor, *parameters: Tensor | None) -> Tensor:
    return _affine(input, *(None if values is None else _on_channels(values, input) for values in parameters))


def _last_axes(normalized_shape: Sizes) -> list[int]:
    return [*range(-len(integers("layer_norm", "normalized_shape", normalized_shape)), 0)]


@layer_norm.define_by(unsaved=("bias",))
def _layer_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, *, normalized_shape: Sizes, eps: float
) -> Tensor:
    return _affine(_standardized(input, _last_axes(normalized_shape), eps), weight, bias)


@rms_norm.define_by()
def _rms_norm(input: Tensor, weight: Tensor | None, *, normalized_shape: Sizes, eps: float | None) -> Tensor:
    eps = float(np.finfo(input._array.dtype).eps) if eps is None else eps
    mean_square = input.square().mean(_last_axes(normalized_shape), keepdim=True)
    return _affine(input * (mean_square + eps).rsqrt(), weight, None).to(input.dtype)


@group_norm.define_by(unsaved=("bias",))
def _group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, *, num_groups: int, eps: float
) -> Tensor:
    groups = input.unflatten(1, (num_groups, input.shape[1] // num_groups)).flatten(2)
    return _channel_affine(_standardized(groups, [2], eps).reshape(input.shape), weight, bias)


@instance_norm.define_by(unsaved=_UNSAVED)
def _instance_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, *running: Any, momentum: float, eps: float
) -> Tensor:
    return _channel_affine(_standardized(input, [*range(2, input.ndim)], eps), weight, bias)


@batch_norm_training.define_by(unsaved=_UNSAVED)
def _batch_norm_training(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, *running: Any, momentum: float, eps: float
) -> Tensor:
    return _channel_affine(_standardized(input, [0, *range(2, input.ndim)], eps), weight, bias)


@batch_norm_inference.define_by(unsaved=("bias",))
def _batch_norm_inference(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    eps: float,
    name: str = "batch_norm",
) -> Tensor:
    mean, variance = _on_channels(running_mean, input), _on_channels(running_var, input)
    return _channel_affine((input - mean) * (variance + eps).rsqrt(), weight, bias)


@local_response_norm.define_by()
def _local_response_norm(input: Tensor, *, size: int, alpha: float, beta: float, k: float) -> Tensor:
    batch, channels, *rest = input.shape
    below, above = min(size // 2, channels), min((size - 1) // 2, channels)
    padded = cat(
        [input.new_zeros(batch, below, *rest), input.square(), input.new_zeros(batch, above, *rest)], 1
    )
    return input * (k + alpha / size * padded.unfold(1, below + 1 + above, 1).sum(-1)) ** -beta

"""Folding a batch norm's running statistics into the layer before it."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from specnn_runtime._tensor import Parameter, Tensor, no_grad


@no_grad()
def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of a convolution that does the batch norm's work too."""
    scale = (bn_rv + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    weight = conv_w * scale.view(-1, *[1] * (conv_w.ndim - 1 - transpose))
    bias = ((0 if conv_b is None else conv_b) - bn_rm) * scale + (0 if bn_b is None else bn_b)
    trains_bias = conv_b is not None and conv_b.requires_grad
    return Parameter(weight.to(conv_w.dtype), conv_w.requires_grad), Parameter(
        bias.to(conv_w.dtype), trains_bias
    )


def fuse_linear_bn_weights(
    linear_w: Tensor,
    linear_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of a linear layer that does the batch norm's work too."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)


def fuse_conv_bn_eval(conv: Any, bn: Any, transpose: bool = False) -> Any:
    """Return a copy of `conv` that computes `bn(conv(input))`. Both must be in eval mode."""
    if transpose != bool(getattr(conv, "transposed", transpose)):
        raise ValueError(f"fuse_conv_bn_eval: transpose must be {not transpose} for a {type(conv).__name__}")
    return _fused(conv, bn, partial(fuse_conv_bn_weights, transpose=transpose))


def fuse_linear_bn_eval(linear: Any, bn: Any) -> Any:
    """Return a copy of `linear` that computes `bn(linear(input))`. Both must be in eval mode."""
    return _fused(linear, bn, fuse_linear_bn_weights)


def _fused(layer: Any, norm: Any, fuse: Callable[..., tuple[Parameter, Parameter]]) -> Any:
    if layer.training or norm.training or norm.running_mean is None:
        raise AssertionError(
            "fusing needs both modules in eval mode, and a batch norm with running statistics"
        )
    fused = copy.deepcopy(layer)
    fused.weight, fused.bias = fuse(
        layer.weight, layer.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return fused

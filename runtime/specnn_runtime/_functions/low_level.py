"""The spellings of functionals that torch keeps at its top level, where their arguments differ."""

from collections.abc import Sequence

from specnn_runtime._functions import grids, padding
from specnn_runtime._operators import batch_norm as batch_operators
from specnn_runtime._operators import group_norm as group_operators
from specnn_runtime._operators import layer_norm as layer_operators
from specnn_runtime._tensor import Tensor, as_operand, dispatch
from specnn_runtime._tensor.functions.operands import rounded_once

Normalised = tuple[Tensor, Tensor, Tensor]
_MODES, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


@rounded_once
def _statistics(input: Tensor, axes: Sequence[int], eps: float) -> tuple[Tensor, Tensor]:
    """Return the means and the reciprocal standard deviations."""
    return input.mean(axes, True), (input.var(axes, False, True) + eps).rsqrt()


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """Do `nn.functional.layer_norm`."""
    return dispatch(
        layer_operators.layer_norm, input, weight, bias, normalized_shape=normalized_shape, eps=eps
    )


def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Normalised:
    """Return `layer_norm`, the means and the reciprocal standard deviations."""
    output = layer_norm(input, normalized_shape, weight, bias, eps)
    return output, *_statistics(as_operand(input).detach(), [*range(-len(normalized_shape), 0)], eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """Do `nn.functional.group_norm`."""
    return dispatch(group_operators.group_norm, input, weight, bias, num_groups=num_groups, eps=eps)


def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> Normalised:
    """Return `group_norm`, and each group's mean and reciprocal standard deviation."""
    output = group_norm(input, group, weight, bias, eps)
    means, scales = _statistics(as_operand(input).reshape(N, group, C // group * HxW), [2], eps)
    return output, means.squeeze(2), scales.squeeze(2)


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = False,
) -> Tensor:
    """Do `nn.functional.batch_norm`, with the weight and the bias before the statistics."""
    inputs = input, weight, bias, running_mean, running_var
    if training:
        return dispatch(batch_operators.batch_norm_training, *inputs, momentum=momentum, eps=eps)
    return dispatch(batch_operators.batch_norm_inference, *inputs, eps=eps)


def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Normalised:
    """Return `batch_norm`, and in training the batch's means and reciprocal standard deviations."""
    output = batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
    if not training:
        return output, output.new_empty(0), output.new_empty(0)
    means, scales = _statistics(as_operand(input).detach(), [0, *range(2, input.ndim)], eps)
    return output, means.flatten(), scales.flatten()


def constant_pad_nd(input: Tensor, pad: Sequence[int], value: float = 0) -> Tensor:
    """Do `nn.functional.pad` with a constant."""
    return padding.pad(input, pad, "constant", value)


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """Do `nn.functional.grid_sample`, with the modes numbered in the order that it lists them."""
    input, grid = as_operand(input), as_operand(grid, "grid")
    modes = _MODES if input.ndim == 4 else _MODES[:2]
    if not (0 <= interpolation_mode < len(modes) and 0 <= padding_mode < len(_PADDINGS)):
        raise RuntimeError(f"grid_sampler: the modes must count in {modes} and {_PADDINGS}")
    fits = grid.ndim == input.ndim in (4, 5) and (len(grid), grid.shape[-1]) == (len(input), input.ndim - 2)
    if not fits or grid.dtype is not input.dtype or not input.is_floating_point():
        raise RuntimeError(
            f"grid_sampler: a grid of {grid.dtype} {list(grid.shape)} "
            f"does not fit {input.dtype} {list(input.shape)}"
        )
    return grids.sample(input, grid, modes[interpolation_mode], _PADDINGS[padding_mode], align_corners)

"""All of a model's parameters as one vector."""

from collections.abc import Iterable

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.joining import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Return the parameters flattened and joined."""
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its part of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters: vec must be a Tensor, got {type_name(vec)}")
    targets = list(parameters)
    sizes = [parameter.numel() for parameter in targets]
    for parameter, part in zip(targets, vec.detach()[: sum(sizes)].split(sizes), strict=True):
        parameter.data = part.view(parameter.shape)

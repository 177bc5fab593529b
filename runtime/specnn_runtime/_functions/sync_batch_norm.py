"""The parts of SyncBatchNorm that specs cannot express."""

from typing import Any

from specnn_runtime._nn.module import Module
from specnn_runtime._operators import ranks


def has_other_ranks(process_group: Any) -> bool:
    return ranks.joined is not None and ranks.ranks_of("SyncBatchNorm", process_group).size > 1


def converted(module: Any, kinds: tuple[type, ...], replacement: type, process_group: Any) -> Any:
    """Swap each layer of these `kinds` for a `replacement` that holds the very same tensors."""
    if not isinstance(module, Module):
        raise TypeError(f"convert_sync_batchnorm: expected a Module, got {type(module).__name__}")
    result: Any = module
    if isinstance(module, kinds):
        options = ("num_features", "eps", "momentum", "affine", "track_running_stats")
        given = [getattr(module, name) for name in options]
        result = replacement(*given, process_group, bias=module._parameters["bias"] is not None)
        result._parameters, result._buffers = module._parameters, module._buffers
        result.training = module.training
    for name, child in list(module._modules.items()):
        if child is not None:
            result.add_module(name, converted(child, kinds, replacement, process_group))
    return result

"""Pruning: a parameter `name` becomes `name_orig` times the buffer `name_mask`, recomputed before each call.

An `amount` is a count if it is an int, and otherwise a share of what is not yet pruned. Each function
returns its module.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.utils import pruning_methods as methods
from specnn_runtime._tensor import Tensor, no_grad
from specnn_runtime._tensor.functions.joining import cat

_Module = TypeVar("_Module", bound=Module)


def identity(module: _Module, name: str) -> _Module:
    """Give the parameter a mask of ones, so that a pruned state dict loads."""
    methods.Identity.apply(module, name)
    return module


def random_unstructured(module: _Module, name: str, amount: float) -> _Module:
    """Prune entries at random."""
    methods.RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: _Module, name: str, amount: float, importance_scores: Tensor | None = None
) -> _Module:
    """Prune the entries whose values, or else scores, are least in magnitude."""
    methods.L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: _Module, name: str, amount: float, dim: int) -> _Module:
    """Prune whole slices along `dim`, at random."""
    methods.RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: _Module,
    name: str,
    amount: float,
    n: float | str,
    dim: int,
    importance_scores: Tensor | None = None,
) -> _Module:
    """Prune the slices along `dim` whose values, or else scores, have the least `n`-norm."""
    methods.LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: _Module, name: str, mask: Tensor) -> _Module:
    """Prune where `mask` is zero."""
    methods.CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[methods.BasePruningMethod],
    importance_scores: Mapping[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several `(module, name)` as one vector, with `pruning_method(**kwargs)`."""
    method, chosen = pruning_method(**kwargs), [(module, name) for module, name in parameters]
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(
            f"global_unstructured: expected an unstructured method, got {pruning_method.__name__}"
        )
    method._tensor_name = ""
    with no_grad():
        scores = [(importance_scores or {}).get(pair, getattr(*pair)) for pair in chosen]
        masks = [
            getattr(module, name + "_mask", score.new_ones(score.shape))
            for (module, name), score in zip(chosen, scores, strict=True)
        ]
        vectors = (cat([tensor.reshape(-1) for tensor in tensors]) for tensors in (scores, masks))
        parts = (
            methods.PruningContainer(method).compute_mask(*vectors).split([mask.numel() for mask in masks])
        )
    for (module, name), part, mask in zip(chosen, parts, masks, strict=True):
        custom_from_mask(module, name, part.view(mask.shape))


def remove(module: _Module, name: str) -> _Module:
    """Make the pruning permanent: `name` is an ordinary parameter again, with its zeros."""
    key, method = methods.pruning_of(module, name)
    if method is None:
        raise ValueError(f"prune.remove: {name!r} of {type(module).__name__} is not pruned")
    method.remove(module)
    del module._forward_pre_hooks[key]
    return module


def is_pruned(module: Module) -> bool:
    """Whether any parameter of `module` or its descendants is pruned."""
    hooks = (hook for part in module.modules() for _, hook in part._own_hooks("_forward_pre_hooks"))
    return any(isinstance(hook, methods.BasePruningMethod) for hook in hooks)

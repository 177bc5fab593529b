"""Calling a module with other parameters and buffers than its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from specnn_runtime._nn.module import Module
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.joining import stack

State = Mapping[str, Tensor]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: State | Sequence[State],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with the given tensors in the place of its own, which are put back afterwards.

    With `tie_weights`, one name serves for all that hold the same tensor. With `strict`, the names must be
    exactly the module's. Meanwhile, other threads that use the module see the given tensors too.
    """
    given = _merged(parameter_and_buffer_dicts)
    own = dict(
        [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    )
    if tie_weights:
        given = _with_ties(given, own)
    if strict and given.keys() != own.keys():
        missing, unexpected = sorted(own.keys() - given.keys()), sorted(given.keys() - own.keys())
        raise RuntimeError(f"functional_call: missing keys {missing}, unexpected keys {unexpected}")
    places = []
    for name, tensor in given.items():
        path, _, attribute = name.rpartition(".")
        attributes = vars(module.get_submodule(path))
        if attribute in attributes:
            if not isinstance(attributes[attribute], Tensor | None):
                raise TypeError(
                    f"functional_call: {name!r} is a {type_name(attributes[attribute])}, not a Tensor"
                )
            places.append((name, attributes, attribute, attributes[attribute], tensor))
    try:
        for _, attributes, attribute, _, tensor in places:
            attributes[attribute] = tensor
        arguments = () if args is None else args if isinstance(args, tuple) else (args,)
        result = module(*arguments, **(kwargs or {}))
        # A buffer that forward has assigned to reaches the caller through the dictionary.
        if isinstance(parameter_and_buffer_dicts, dict):
            for name, attributes, attribute, _, tensor in places:
                if attributes[attribute] is not tensor and name in parameter_and_buffer_dicts:
                    parameter_and_buffer_dicts[name] = attributes[attribute]
        return result
    finally:
        for _, attributes, attribute, original, _ in places:
            attributes[attribute] = original


def _merged(dicts: Any) -> dict[str, Tensor]:
    parts = dicts if isinstance(dicts, tuple | list) else [dicts]
    if not all(isinstance(part, Mapping) for part in parts):
        raise ValueError(f"functional_call: expected a dict or a sequence of dicts, got {type_name(dicts)}")
    if repeated := [
        name for name, count in Counter(name for part in parts for name in part).items() if count > 1
    ]:
        raise ValueError(f"functional_call: {repeated} are in several of the dicts")
    merged = {name: tensor for part in parts for name, tensor in part.items()}
    for name, tensor in merged.items():
        if not isinstance(tensor, Tensor | None):
            raise TypeError(f"functional_call: {name!r} must be a Tensor, got {type_name(tensor)}")
    return merged


def _with_ties(given: dict[str, Tensor], own: State) -> dict[str, Tensor]:
    replacements: dict[int, Tensor] = {}
    for name, tensor in given.items():
        if name in own and replacements.setdefault(id(own[name]), tensor) is not tensor:
            raise ValueError(
                f"functional_call: {name!r} is tied to another name, which was given another tensor; "
                "pass tie_weights=False"
            )
    return given | {
        name: replacements[id(tensor)] for name, tensor in own.items() if id(tensor) in replacements
    }


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the parameters and the buffers of several modules, each stacked along a new first axis."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError(
            "stack_module_state: expected at least one model, all of one class and in one mode"
        )
    return (
        _stacked([dict(model.named_parameters()) for model in models]),
        _stacked([dict(model.named_buffers()) for model in models]),
    )


def _stacked(states: list[dict[str, Any]]) -> dict[str, Tensor]:
    stacked = {}
    for name in {name: None for state in states for name in state}:
        tensors = [state[name] for state in states if name in state]
        if len(tensors) < len(states) or len({tensor.requires_grad for tensor in tensors}) > 1:
            raise RuntimeError(f"stack_module_state: every model must have {name!r}, with one requires_grad")
        stacked[name] = stack([tensor.detach() for tensor in tensors]).requires_grad_(
            tensors[0].requires_grad
        )
    return stacked

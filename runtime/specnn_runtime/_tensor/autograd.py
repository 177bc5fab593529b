"""Asking for gradients: `backward`, `grad`, and hooks on tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor.engine import accumulate, private, run_backward
from specnn_runtime._tensor.finishing import backward_pass
from specnn_runtime._tensor.graph import Edge
from specnn_runtime._tensor.tensor import Tensor, wrap


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf, or only of `inputs`."""
    roots = _roots("backward", tensors, grad_tensors, create_graph)
    with backward_pass(bool(retain_graph)):
        if inputs is None:
            run_backward(roots, bool(retain_graph))
            return
        chosen = list({id(tensor): tensor for tensor in _listed(inputs)}.values())
        gradients = run_backward(roots, bool(retain_graph), _edges("backward", "inputs", chosen))
        for tensor, gradient in zip(chosen, gradients, strict=True):
            if gradient is not None:
                accumulate(tensor, gradient)


def tensor_backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add the gradient of this tensor to the `.grad` of every leaf, or only of `inputs`."""
    backward(self, gradient, retain_graph, create_graph, inputs)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Return the gradient of `outputs` with respect to each of `inputs`, leaving every `.grad` alone."""
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True needs allow_unused to be True or None")
    roots = _roots("grad", outputs, grad_outputs, create_graph)
    edges = _edges("grad", "inputs", _listed(inputs))
    results: list[Tensor | None] = []
    for position, gradient in enumerate(run_backward(roots, bool(retain_graph), edges)):
        if gradient is not None:
            results.append(wrap(private(gradient)))
        elif materialize_grads:
            results.append(wrap(np.zeros(*edges[position][2:])))
        elif allow_unused:
            results.append(None)
        else:
            raise RuntimeError(f"grad: the outputs do not depend on input {position}; pass allow_unused=True")
    return tuple(results)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, Tensor | np.ndarray) else list(values)


def _edges(name: str, argument: str, tensors: list[Any]) -> list[Edge]:
    if not tensors:
        raise RuntimeError(f"{name}: {argument} is empty")
    edges = []
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name}: {argument} must be Tensors, got {type_name(tensor)}")
        edge = tensor._edge()
        if edge is None:
            raise RuntimeError(f"{name}: element {position} of {argument} does not require grad")
        edges.append(edge)
    return edges


def _roots(name: str, outputs: Any, gradients: Any, create_graph: bool) -> list[tuple[Edge, Array]]:
    if create_graph:
        raise NotImplementedError(f"{name}: gradients are first order, so create_graph=True is not supported")
    edges = _edges(name, "the outputs", _listed(outputs))
    given = [None] * len(edges) if gradients is None else _listed(gradients)
    if len(given) != len(edges):
        raise RuntimeError(f"{name}: expected {len(edges)} gradients, one for each output, got {len(given)}")
    roots = []
    for edge, gradient in zip(edges, given, strict=True):
        _, _, shape, dtype = edge
        if gradient is None:
            if any(length != 1 for length in shape):
                raise RuntimeError(
                    f"{name}: the gradient may be left out only for scalar outputs, got shape {list(shape)}"
                )
            gradient = np.ones(shape, dtype)
        elif isinstance(gradient, Tensor):
            gradient = gradient._array
        elif not isinstance(gradient, np.ndarray):
            raise TypeError(f"{name}: a gradient must be a Tensor or None, got {type_name(gradient)}")
        if gradient.shape != shape:
            raise RuntimeError(
                f"{name}: expected a gradient of shape {list(shape)}, got {list(gradient.shape)}"
            )
        roots.append((edge, gradient.astype(dtype, copy=False)))
    return roots


class HookHandle:
    """Takes a hook away again: call `remove()`, or use it as a context manager."""

    def __init__(self, hooks: dict[object, Callable[..., Any]], hook: Callable[..., Any]) -> None:
        self._hooks, self._key = hooks, object()
        hooks[self._key] = hook

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _require_grad(name: str, tensor: Tensor) -> None:
    if not tensor.requires_grad:
        raise RuntimeError(f"{name}: the tensor does not require grad")


def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook` with this tensor's gradient in each backward pass; what it returns replaces that."""
    _require_grad("register_hook", self)
    node = self._node
    if node is None:
        if self._hooks is None:
            self._hooks = {}
        return HookHandle(self._hooks, hook)
    node.hooks = node.hooks or {}
    return HookHandle(node.hooks.setdefault(self._output, {}), hook)


def register_post_accumulate_grad_hook(self: Tensor, hook: Callable[[Tensor], None]) -> HookHandle:
    """Call `hook` with this leaf once a backward pass has updated its `.grad`."""
    _require_grad("register_post_accumulate_grad_hook", self)
    if self._node is not None:
        raise RuntimeError("register_post_accumulate_grad_hook: the tensor is not a leaf")
    if self._accumulation_hooks is None:
        self._accumulation_hooks = {}
    return HookHandle(self._accumulation_hooks, hook)


def retain_grad(self: Tensor) -> None:
    """Have backward fill in `.grad` although this tensor is not a leaf."""
    _require_grad("retain_grad", self)
    if self._node is not None:
        self._node.retained = {**(self._node.retained or {}), self._output: weakref.ref(self)}

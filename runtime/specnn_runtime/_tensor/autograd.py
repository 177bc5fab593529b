"""Asking for gradients: `backward`, `grad`, and hooks on tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor.dtypes import dtype_of
from specnn_runtime._tensor.engine import Walk
from specnn_runtime._tensor.finishing import run_and_finish
from specnn_runtime._tensor.functions.joining import stack
from specnn_runtime._tensor.graph import Edge
from specnn_runtime._tensor.modes import enable_grad
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf, or only of `inputs`."""
    roots = _roots("backward", tensors, grad_tensors, create_graph)
    chosen = [] if inputs is None else list({id(tensor): tensor for tensor in _listed(inputs)}.values())
    walk = _walk(retain_graph, create_graph, None if inputs is None else _edges("backward", "inputs", chosen))

    def backward_pass() -> None:
        for tensor, gradient in zip(chosen, walk.run(roots), strict=True):
            if gradient is not None:
                walk.accumulate(tensor, gradient)

    run_and_finish(backward_pass, walk.retain_graph)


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
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Return the gradient of `outputs` with respect to each of `inputs`, leaving every `.grad` alone.

    With `is_grads_batched`, the first axis of `grad_outputs` and of the results counts separate passes.
    `only_inputs` is ignored, as it is in torch.
    """
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True needs allow_unused to be True or None")
    if is_grads_batched:
        batches, count = _batches(grad_outputs)
        options: Any = {"allow_unused": allow_unused, "materialize_grads": materialize_grads}
        passes = [
            grad(
                outputs,
                inputs,
                [batch[n] for batch in batches],
                retain_graph if n == count - 1 else True,
                create_graph,
                **options,
            )
            for n in range(count)
        ]
        return tuple(None if column[0] is None else stack(column) for column in zip(*passes, strict=True))
    roots = _roots("grad", outputs, grad_outputs, create_graph)
    edges = _edges("grad", "inputs", _listed(inputs))
    walk = _walk(retain_graph, create_graph, edges)
    results: list[Tensor | None] = []
    for position, gradient in enumerate(walk.run(roots)):
        if gradient is not None:
            results.append(walk.as_tensor(gradient))
        elif materialize_grads:
            results.append(wrap(np.zeros(*edges[position][2:])).requires_grad_(bool(create_graph)))
        elif allow_unused:
            results.append(None)
        else:
            raise RuntimeError(f"grad: the outputs do not depend on input {position}; pass allow_unused=True")
    return tuple(results)


def _batches(grad_outputs: Any) -> tuple[list[Tensor], int]:
    batches = [] if grad_outputs is None else _listed(grad_outputs)
    lengths = {len(batch) if batch is not None and batch.ndim else 0 for batch in batches}
    if len(lengths) != 1 or 0 in lengths:
        raise RuntimeError("grad: with is_grads_batched, all grad_outputs need one first axis, not empty")
    return batches, lengths.pop()


def _walk(retain_graph: bool | None, create_graph: bool, wanted: list[Edge] | None) -> Walk:
    if not create_graph:
        return Walk(bool(retain_graph), wanted)
    from specnn_runtime._tensor.higher_order.walk import RecordedWalk

    return RecordedWalk(retain_graph is None or bool(retain_graph), wanted)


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


def _roots(name: str, outputs: Any, gradients: Any, create_graph: bool) -> list[tuple[Edge, Any]]:
    """Pair each output's edge with its gradient: a tensor under `create_graph`, and otherwise an array."""
    edges = _edges(name, "the outputs", _listed(outputs))
    given = [None] * len(edges) if gradients is None else _listed(gradients)
    if len(given) != len(edges):
        raise RuntimeError(f"{name}: expected {len(edges)} gradients, one for each output, got {len(given)}")
    roots: list[tuple[Edge, Any]] = []
    for edge, gradient in zip(edges, given, strict=True):
        _, _, shape, dtype = edge
        if gradient is None:
            if any(length != 1 for length in shape):
                raise RuntimeError(
                    f"{name}: the gradient may be left out only for scalar outputs, got shape {list(shape)}"
                )
            if dtype.kind == "c":
                raise RuntimeError(f"{name}: the gradient may be left out only for real outputs, got {dtype}")
            gradient = np.ones(shape, dtype)
        elif not isinstance(gradient, Tensor | np.ndarray):
            raise TypeError(f"{name}: a gradient must be a Tensor or None, got {type_name(gradient)}")
        array = gradient._array if isinstance(gradient, Tensor) else gradient
        if array.shape != shape:
            raise RuntimeError(f"{name}: expected a gradient of shape {list(shape)}, got {list(array.shape)}")
        if (array.dtype.kind == "c") != (dtype.kind == "c"):
            raise RuntimeError(f"{name}: a gradient of {array.dtype} does not suit an output of {dtype}")
        if create_graph:
            roots.append((edge, enable_grad()(as_operand(gradient).to)(dtype_of(dtype))))
        else:
            roots.append((edge, array.astype(dtype, copy=False)))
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
    node = self._node
    if node is not None:
        node.retained = node.retained or {}
        node.retained[self._output] = weakref.ref(self)


class _EveryTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_EveryTensor):
    """The old way to make a leaf: a tensor on the same memory, with no history. Any tensor is one."""

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)

"""Placing tensors in the recorded graph without running an operator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._tensor.graph import Clock, Edge, LinearMap, Node
from specnn_runtime._tensor.tensor import Tensor, wrap

_IDENTITY = LinearMap(lambda gradient: gradient, lambda gradient: gradient)


def carries_gradient(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "biu"


def with_history(array: Array, edge: Edge | None, clock: Clock | None) -> Tensor:
    """Return a saved array as a tensor whose gradient goes along `edge`."""
    tensor = wrap(array)
    tensor._shared_clock = clock
    if edge is None:
        return tensor
    source, output, _, dtype = edge
    if not isinstance(source, Node):
        if source._array is array and source._node is None:
            return source
    elif array.dtype == dtype:
        tensor._node, tensor._output, tensor._requires_grad = source, output, True
        return tensor
    tensor._set_node(Node("alias", _IDENTITY, [edge], {}))
    return tensor


def alias(tensor: Tensor) -> Tensor:
    """Return a tensor on the same memory, with a node of its own that leads to the original."""
    other = wrap(tensor._array)
    other._shared_clock = tensor._clock()
    other._set_node(Node("alias", _IDENTITY, [tensor._edge()], {}))
    return other


def refusal(node: Node, reason: str, gradients: Sequence[Any] = ()) -> Node:
    """Return a node that raises, for a value of `node`'s backward step whose own derivative is unknown.

    It leads to all that the value may depend on, so that no walk can leave it out as irrelevant.
    """
    label = node.label

    def refuse(*_: Any) -> None:
        raise RuntimeError(f"{label}: cannot differentiate twice; {reason}")

    edges = [*node.edges, *(gradient._edge() for gradient in gradients if gradient is not None)]
    return Node(f"{label}_backward", refuse, edges, {})


def differentiable_once(
    node: Node, gradients: Sequence[Any], results: Sequence[Any], reason: str
) -> list[Any]:
    """Return the results of `node`'s backward step, made to raise if they are differentiated."""
    barrier = refusal(node, reason, gradients)
    barrier.outputs = [None] * len(results)
    guarded = [*results]
    for position, result in enumerate(results):
        if isinstance(result, Tensor) and carries_gradient(result._array.dtype):
            edge = barrier, position, result._array.shape, result._array.dtype
            guarded[position] = with_history(result._array, edge, result._clock())
    return guarded

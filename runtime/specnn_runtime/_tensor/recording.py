"""Making the node for one call of an operator."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor.graph import Edge, Node
from specnn_runtime._tensor.history import carries_gradient
from specnn_runtime._tensor.saving import PackedValues, installed
from specnn_runtime._tensor.tensor import Tensor, wrap


@functools.cache
def _saved_places(op: Operator) -> tuple[tuple[str, bool, int | slice], ...]:
    """For each saved value: its name, whether it is an input, and its place among inputs or results."""
    places: list[tuple[str, bool, int | slice]] = []
    for name in op.saves:
        if name in op.inputs:
            position = op.inputs.index(name)
            rest = op.variadic and name == op.inputs[-1]
            places.append((name, True, slice(position, None) if rest else position))
        else:
            places.append((name, False, (op.outputs + op.extras).index(name)))
    return tuple(places)


def record(
    op: Operator,
    edges: list[Edge | None],
    inputs: Sequence[Any],
    arrays: list[Any],
    outputs: list[Any],
    results: Sequence[Any],
    settings: dict[str, Any],
) -> Node:
    """Build the node of one call, saving what backward names and watching the tensors that own it."""
    omitted = len(op.inputs) - op.variadic - len(arrays)
    if omitted > 0:
        edges, inputs, arrays = ([*items] + [None] * omitted for items in (edges, inputs, arrays))
    keywords: dict[str, Any] = {}
    for name in op.backward_keywords:
        if name == "needs":
            keywords[name] = tuple([edge is not None for edge in edges])
        elif name == "shapes":
            keywords[name] = tuple([None if array is None else array.shape for array in arrays])
        else:
            keywords[name] = settings[name] if name in settings else (op.forward.__kwdefaults__ or {})[name]
    backward = op.backward
    assert backward is not None
    takes_tensors = op.derivative is not None and backward is op.derivative.function
    if takes_tensors:
        backward = functools.partial(_derivative_on_arrays, backward)
    node = Node(op.name, backward, edges, keywords, op.strided_gradients or takes_tensors, op, settings)
    if op.saves:
        saved: list[Any] = []
        watched = node.watched = []
        for name, is_input, place in _saved_places(op):
            if isinstance(place, slice):
                saved.append(tuple(arrays[place]))
                for offset, owner in enumerate(inputs[place]):
                    if isinstance(owner, Tensor):
                        watched.append((owner._clock(), owner._version, f"{name}[{offset}]"))
                continue
            saved.append(arrays[place] if is_input else results[place])
            owner = inputs[place] if is_input else outputs[place] if place < len(outputs) else None
            if isinstance(owner, Tensor):
                clock = owner._clock()
                watched.append((clock, clock[0], name))
        node.saved = saved
        if installed.hooks:
            node.saved = PackedValues(saved, [name not in op.extras for name in op.saves])
    if len(outputs) > 1:
        node.outputs = [
            (t._array.shape, t._array.dtype) if is_differentiable(t) and not takes_tensors else None
            for t in outputs
        ]
    return node


def is_differentiable(output: Tensor | None) -> bool:
    return output is not None and carries_gradient(output._array.dtype)


def attach(node: Node, outputs: list[Any], start: int = 0) -> None:
    for position in range(start, len(outputs)):
        output = outputs[position]
        if output is not None and carries_gradient(output._array.dtype):
            output._node, output._output, output._requires_grad = node, position, True


def _derivative_on_arrays(rule: Any, /, *values: Any, **keywords: Any) -> list[Any]:
    """Let a rule in Tensor operations serve as an operator's backward function."""
    results = rule(*map(_as_tensors, values), **keywords)
    return [
        result._array if isinstance(result, Tensor) else result
        for result in (results if isinstance(results, tuple | list) else [results])
    ]


def _as_tensors(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return wrap(np.asarray(value))
    return tuple(map(_as_tensors, value)) if type(value) is tuple else value

"""Backward functions over arrays that are linear maps. The gradient of such a map is its transpose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.large.copying import contiguous, copied, zeros
from specnn_runtime._tensor.gradient_arrays import as_results, overlaps, whole_gradient
from specnn_runtime._tensor.graph import LinearMap, Node
from specnn_runtime._tensor.higher_order.step import Step
from specnn_runtime._tensor.tensor import Tensor, wrap


def array_backward(node: Node, gradients: Sequence[Array | None], saved: Any, keywords: Any) -> list[Any]:
    """Return what a node's backward function gives for each input, fitted to it, or None."""
    arguments = [
        (layout and zeros(*layout)) if array is None else array if node.strided else contiguous(array)
        for array, layout in zip(gradients, node.outputs, strict=True)
    ]
    results = as_results(node, node.backward(*arguments, *saved, **keywords))
    fitted = [
        None if edge is None or result is None else whole_gradient(node, edge, result)
        for edge, result in zip(node.edges, results, strict=False)
    ]
    return fitted + [None] * (len(node.edges) - len(fitted))


def as_new_tensors(results: Sequence[Array | None], known: Sequence[Any]) -> list[Tensor | None]:
    """Wrap results, and copy those on `known` memory, since its clock would miss a write to them."""
    seen, tensors = [*known], list[Tensor | None]()
    for result in results:
        if result is not None:
            result = np.asarray(result)
            result = result if result.flags.carray and not overlaps(result, seen) else copied(result)
            seen.append(result)
        tensors.append(None if result is None else wrap(result))
    return tensors


def apply_linear(node: Node, linear: LinearMap, gradients: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Apply the backward function of `node`, and record that with the transpose for its own backward."""
    arrays = [
        (layout and zeros(*layout)) if gradient is None else gradient._array
        for gradient, layout in zip(gradients, node.outputs, strict=True)
    ]
    results = as_new_tensors(as_results(node, linear(*arrays)), [arrays, linear.constants])
    edges = [None if gradient is None else gradient._edge() for gradient in gradients]
    if any(edges):
        recorded = Node(f"{node.label}_backward", linear.transposed(), edges, {})
        recorded.watched = node.watched
        recorded.outputs = [None if t is None else (t._array.shape, t._array.dtype) for t in results]
        for position, result in enumerate(results):
            if result is not None:
                result._set_node(recorded, position)
    return results


def is_linear(step: Step) -> bool:
    """Whether the operator is declared linear, and this call's saved inputs are constants."""
    edges = enumerate(step.node.edges)
    return step.op.linear is not None and not any(
        edge and step.input_name(position) in step.saved for position, edge in edges
    )


def backward_as_linear_map(step: Step, dtype: np.dtype[Any]) -> LinearMap:
    """Pair a linear operator's backward function with its transpose, which is forward."""
    op, node, saved = step.op, step.node, list(step.saved.values())
    keywords, shapes = step.keywords(op.backward_keywords), step.shapes
    settings = step.supplied | (op.linear or {})
    constants = [step.saved_input(position) for position in range(len(shapes))]

    def backward(*gradients: Array | None) -> list[Array | None]:
        results = array_backward(node, gradients, saved, keywords)
        return [result if needed else None for result, needed in zip(results, step.needs, strict=True)]

    def forward(*arrays: Array | None) -> list[Array | None]:
        inputs = []
        for array, constant, shape in zip(arrays, constants, shapes, strict=True):
            if array is None:
                array = zeros(shape, dtype) if constant is None and shape is not None else constant
            inputs.append(array if array is None or op.strided else contiguous(array))
        results = op.forward(*inputs, **settings)
        return [*results[: len(op.outputs)]] if op.extras or len(op.outputs) > 1 else [results]

    return LinearMap(backward, forward, saved)

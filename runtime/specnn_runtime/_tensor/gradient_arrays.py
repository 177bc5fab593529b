"""Gradients as arrays: fitting them to their inputs, and adding them up with few copies."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from specnn_runtime._native.memory import Array, empty
from specnn_runtime._operators.formula.arithmetic import add
from specnn_runtime._operators.large.copying import converted, copied, copy_to, zeros
from specnn_runtime._operators.tensor.gradients import Patch, sum_to_shape
from specnn_runtime._tensor.graph import Edge, Node

# A gradient, and whether nothing else can see its memory, so that we may add to it or keep it.
Gradient: TypeAlias = tuple[Any, bool]


def as_results(node: Node, results: Any) -> Sequence[Any]:
    """Return what a backward function gave as a sequence."""
    if not isinstance(results, tuple | list):
        return (results,)
    if len(results) > len(node.edges) and any(extra is not None for extra in results[len(node.edges) :]):
        raise RuntimeError(
            f"{node.label}: backward returned {len(results)} gradients for {len(node.edges)} inputs"
        )
    return results


def require_summable(node: Node, given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    aligned = zip(reversed(shape), reversed(given), strict=False)
    if len(given) < len(shape) or any(mine not in (1, theirs) for mine, theirs in aligned):
        raise RuntimeError(
            f"{node.label}: backward returned a gradient of shape {list(given)} "
            f"for an input of shape {list(shape)}"
        )


def fitted(node: Node, edge: Edge, result: Any) -> Array:
    """Return a gradient in its input's shape and dtype."""
    _, _, shape, dtype = edge
    gradient = np.asarray(result)
    if gradient.shape != shape:
        require_summable(node, gradient.shape, shape)
        gradient = sum_to_shape(gradient, shape)
    return gradient if gradient.dtype == dtype else converted(gradient, dtype)


def whole_gradient(node: Node, edge: Edge, result: Any) -> Array:
    return added(None, result, False, edge)[0] if type(result) is Patch else fitted(node, edge, result)


def overlaps(array: Array, others: Iterable[Any]) -> bool:
    for other in others:
        if isinstance(other, np.ndarray):
            if np.may_share_memory(array, other):
                return True
        elif isinstance(other, tuple | list) and overlaps(array, other):
            return True
    return False


def added(total: Gradient | None, gradient: Any, owned: bool, edge: Edge) -> Gradient:
    if isinstance(gradient, Patch):
        array = zeros(edge[2], edge[3]) if total is None else private(total)
        part = array[gradient.index]
        if total is None:
            copy_to(part, gradient.values)
        else:
            add(part, gradient.values, out=part)
        return array, True
    if total is None:
        return gradient, owned
    out = total[0] if total[1] else gradient if owned else empty(edge[2], edge[3])
    return add(total[0], gradient, out=out), True


def private(gradient: Gradient) -> Array:
    """Return a gradient as a contiguous array that nothing else sees."""
    array, owned = gradient
    return array if owned else copied(array)

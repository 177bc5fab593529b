"""The backward pass: one loop over the recorded nodes, latest first."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from specnn_runtime._native.memory import Array, empty
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.large.copying import contiguous, copied, copy_to, zeros
from specnn_runtime._operators.large.formulas import add
from specnn_runtime._operators.tensor.gradients import Patch, sum_to_shape
from specnn_runtime._tensor.graph import Edge, Node
from specnn_runtime._tensor.modes import no_grad
from specnn_runtime._tensor.tensor import Tensor, wrap

# A gradient, and whether nothing else can see its memory, so that we may add to it or keep it.
Gradient: TypeAlias = tuple[Array, bool]


def run_backward(
    roots: Iterable[tuple[Edge, Array]], retain_graph: bool, wanted: Sequence[Edge] | None = None
) -> list[Gradient | None]:
    """Send gradients down from `roots`: into every leaf's `.grad`, or else only to `wanted`, as a list."""
    walk = _Walk(retain_graph, wanted)
    with no_grad(), np.errstate(all="ignore"):
        walk.run(list(roots))
    return [walk.captured[id(target), output] for target, output, _, _ in wanted or ()]


class _Walk:
    def __init__(self, retain_graph: bool, wanted: Sequence[Edge] | None) -> None:
        self.retain_graph = retain_graph
        self.selective = wanted is not None
        self.captured: dict[tuple[int, int], Gradient | None] = {
            (id(target), output): None for target, output, _, _ in wanted or ()
        }
        self.queue: list[tuple[int, Node]] = []
        self.pending: dict[Node, list[Gradient | None]] = {}
        self.leaves: dict[int, tuple[Tensor, Gradient]] = {}

    def run(self, roots: list[tuple[Edge, Array]]) -> None:
        useful = self._leading_to_wanted(edge for edge, _ in roots) if self.selective else None
        for edge, gradient in roots:
            self._send(edge, gradient, False)
        while self.queue:
            node = heapq.heappop(self.queue)[1]
            goes_on = useful is None or node in useful
            if self.selective or node.hooks or node.retained:
                self._observe(node, goes_on)
            if goes_on:
                self._step(node)
            else:
                del self.pending[node]
        while self.leaves:
            leaf, total = self.leaves.pop(next(iter(self.leaves)))
            if leaf._hooks:
                total = _through_hooks(leaf._hooks, total[0])
            if self.selective:
                self.captured[id(leaf), 0] = total
            else:
                accumulate(leaf, total)

    def _leading_to_wanted(self, roots: Iterable[Edge]) -> set[Node]:
        reached: set[Node] = set()
        stack: list[Edge | None] = list(roots)
        while stack:
            edge = stack.pop()
            if edge is not None and isinstance(edge[0], Node) and edge[0] not in reached:
                reached.add(edge[0])
                stack.extend(edge[0].edges)
        useful: set[Node] = set()
        for node in sorted(reached, key=lambda node: node.order):
            for target, output, _, _ in filter(None, node.edges):
                if (id(target), output) in self.captured or (isinstance(target, Node) and target in useful):
                    useful.add(node)
        return useful

    def _observe(self, node: Node, goes_on: bool) -> None:
        """Show the finished gradients of a node's outputs to hooks and to whoever asked for them."""
        gradients = self.pending[node]
        for output, gradient in enumerate(gradients):
            if gradient is None:
                continue
            hooks = (node.hooks or {}).get(output, {})
            # A gradient that stops here, unseen by hooks, can be handed over without a copy.
            shared = _through_hooks(hooks, gradient[0]) if hooks or goes_on else gradient
            gradients[output] = shared
            if (id(node), output) in self.captured:
                self.captured[id(node), output] = shared
            if not self.selective and node.retained and output in node.retained:
                tensor = node.retained[output]()
                if tensor is not None:
                    accumulate(tensor, shared)

    def _step(self, node: Node) -> None:
        saved = node.require_saved()
        arguments: list[Array | None] = []
        # Memory that a result must not overlap if it is to count as ours.
        shared: list[Any] = [*saved]
        for gradient, layout in zip(self.pending.pop(node), node.outputs, strict=True):
            if gradient is None:
                arguments.append(None if layout is None else np.zeros(*layout))
                continue
            array, owned = gradient
            arguments.append(array if node.strided or array.flags.carray else contiguous(array))
            if not owned:
                shared.append(array)
        results = node.backward(*arguments, *saved, **node.keywords)
        if not isinstance(results, tuple | list):
            results = (results,)
        if len(results) > len(node.edges) and any(extra is not None for extra in results[len(node.edges) :]):
            raise RuntimeError(
                f"{node.label}: backward returned {len(results)} gradients for {len(node.edges)} inputs"
            )
        if saved and not self.retain_graph:
            node.saved = None

        outgoing = [
            (edge, result if type(result) is Patch else _fitted(node, edge, result))
            for edge, result in zip(node.edges, results, strict=False)
            if edge is not None and result is not None
        ]
        for position, (edge, result) in enumerate(outgoing):
            owned = (
                type(result) is np.ndarray
                and result.flags.carray
                and not _overlaps(result, shared)
                and not _overlaps(result, [other for _, other in outgoing[position + 1 :]])
            )
            if not owned:
                shared.append(result)
            self._send(edge, result, owned)

    def _send(self, edge: Edge, gradient: Array | Patch, owned: bool) -> None:
        target, output, _, _ = edge
        if type(target) is Node:
            gradients = self.pending.get(target)
            if gradients is None:
                gradients = self.pending[target] = [None] * len(target.outputs)
                heapq.heappush(self.queue, (-target.order, target))
            gradients[output] = _added(gradients[output], gradient, owned, edge)
        elif (id(target), 0) in self.captured if self.selective else target._requires_grad:
            if self.selective or target._hooks or target._accumulation_hooks or type(gradient) is Patch:
                # These wait for the leaf's whole gradient.
                earlier = self.leaves.get(id(target))
                self.leaves[id(target)] = target, _added(earlier and earlier[1], gradient, owned, edge)
            else:
                accumulate(target, _added(None, gradient, owned, edge))


def _fitted(node: Node, edge: Edge, result: Any) -> Array:
    """Return a gradient in its input's shape and dtype."""
    _, _, shape, dtype = edge
    gradient = np.asarray(result)
    if gradient.shape != shape:
        aligned = zip(reversed(shape), reversed(gradient.shape), strict=False)
        if gradient.ndim < len(shape) or any(mine not in (1, theirs) for mine, theirs in aligned):
            raise RuntimeError(
                f"{node.label}: backward returned a gradient of shape {list(gradient.shape)} "
                f"for an input of shape {list(shape)}"
            )
        gradient = sum_to_shape(gradient, shape)
    return gradient if gradient.dtype == dtype else gradient.astype(dtype)


def _overlaps(array: Array, others: Iterable[Any]) -> bool:
    for other in others:
        if isinstance(other, np.ndarray):
            if np.may_share_memory(array, other):
                return True
        elif isinstance(other, tuple | list) and _overlaps(array, other):
            return True
    return False


def _added(total: Gradient | None, gradient: Array | Patch, owned: bool, edge: Edge) -> Gradient:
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


def accumulate(tensor: Tensor, gradient: Gradient) -> None:
    """Add to `tensor.grad`."""
    grad = tensor._grad
    if grad is None:
        tensor._grad = wrap(private(gradient))
    else:
        add(grad._array, gradient[0], out=grad._array)
        grad._bump_version()
    if tensor._accumulation_hooks:
        for hook in list(tensor._accumulation_hooks.values()):
            hook(tensor)


def _through_hooks(hooks: dict[object, Callable[..., Any]], gradient: Array) -> Gradient:
    for hook in list(hooks.values()):
        replacement = hook(wrap(gradient))
        if replacement is None:
            continue
        if not isinstance(replacement, Tensor):
            raise TypeError(f"a gradient hook must return a Tensor or None, got {type_name(replacement)}")
        array = replacement._array
        if array.shape != gradient.shape or array.dtype != gradient.dtype:
            raise RuntimeError(
                f"a gradient hook must return {gradient.dtype} of shape {list(gradient.shape)}, "
                f"got {array.dtype} of shape {list(array.shape)}"
            )
        gradient = array
    return gradient, False

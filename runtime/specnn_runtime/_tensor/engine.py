"""The backward pass: one loop over the recorded nodes, latest first."""

from __future__ import annotations

import heapq
import threading
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from specnn_runtime._native.locks import free_in_children
from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.formula.arithmetic import add
from specnn_runtime._operators.large.copying import contiguous
from specnn_runtime._operators.tensor.gradients import Patch
from specnn_runtime._tensor import anomaly
from specnn_runtime._tensor.gradient_arrays import Gradient, added, as_results, fitted, overlaps, private
from specnn_runtime._tensor.graph import Edge, Node
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.tensor import Tensor, wrap

_ORDER = attrgetter("order")

# Held while a `.grad` is added to, and never while users' code runs. Take it only by `with`: Python
# delivers no signal between a built-in lock's methods and the block, so Ctrl-C cannot leave it held.
accumulating = threading.RLock()
free_in_children(accumulating)


class Walk:
    """Sends gradients, as arrays, down from some roots: into every leaf's `.grad`, or else only to `wanted`.

    All its state is its own, so several threads may walk one graph.
    """

    recording = False
    _added = staticmethod(added)

    def __init__(self, retain_graph: bool, wanted: Sequence[Edge] | None = None) -> None:
        self.retain_graph = retain_graph
        self.selective = wanted is not None
        self.wanted = [(id(target), output) for target, output, _, _ in wanted or ()]
        self.captured: dict[tuple[int, int], Gradient | None] = dict.fromkeys(self.wanted)
        # No node before this one can lead to anything that is wanted.
        self.earliest = min([e[0].order if type(e[0]) is Node else 0 for e in wanted]) if wanted else 0
        self.useful: set[Node] = set()
        self.checks_nan = anomaly.enabled and anomaly.checks_nan
        self.queue: list[tuple[int, Node]] = []
        self.pending: dict[Node, list[Gradient | None]] = {}
        self.leaves: dict[int, tuple[Tensor, Gradient]] = {}

    def run(self, roots: Sequence[tuple[Edge, Any]]) -> list[Gradient | None]:
        """Return the gradient of each edge that is wanted."""
        grad_enabled = state.grad_enabled
        try:
            state.grad_enabled = self.recording
            with np.errstate(all="ignore"):
                self._pass_nodes(roots)
                self._finish_leaves()
        finally:
            state.grad_enabled = grad_enabled
        return [self.captured[key] for key in self.wanted]

    def _pass_nodes(self, roots: Sequence[tuple[Edge, Any]]) -> None:
        if self.selective:
            self._find_useful([edge for edge, _ in roots])
        for edge, gradient in roots:
            self._send(edge, gradient, False)
        while self.queue:
            node = heapq.heappop(self.queue)[1]
            goes_on = not self.selective or node in self.useful
            if self.selective or node.hooks or node.retained:
                self._observe(node, goes_on)
            if not goes_on:
                del self.pending[node]
                continue
            try:
                self._step(node)
            except Exception as error:
                if node.callers:
                    error.add_note(f"{node.name()} was recorded here:\n{node.callers}")
                raise

    def _finish_leaves(self) -> None:
        while self.leaves:
            leaf, total = self.leaves.pop(next(iter(self.leaves)))
            if leaf._hooks:
                total = self._through_hooks(leaf._hooks, total[0])
            if self.selective:
                self.captured[id(leaf), 0] = total
            else:
                self.accumulate(leaf, total)

    def _find_useful(self, stack: list[Edge | None]) -> None:
        reached: set[Node] = set()
        while stack:
            edge = stack.pop()
            if edge and type(node := edge[0]) is Node and node.order >= self.earliest and node not in reached:
                reached.add(node)
                stack.extend(node.edges)
        for node in sorted(reached, key=_ORDER):
            if any(map(self._wants, filter(None, node.edges))):
                self.useful.add(node)

    def _wants(self, edge: Edge) -> bool:
        target, output, _, _ = edge
        if not self.selective or (id(target), output) in self.captured:
            return True
        return type(target) is Node and target in self.useful

    def _observe(self, node: Node, goes_on: bool) -> None:
        """Show the finished gradients of a node's outputs to hooks and to whoever asked for them."""
        gradients = self.pending[node]
        for output, gradient in enumerate(gradients):
            if gradient is None:
                continue
            hooks = (node.hooks or {}).get(output, {})
            # A gradient that stops here, unseen by hooks, can be handed over without a copy.
            shared = self._through_hooks(hooks, gradient[0]) if hooks or goes_on else gradient
            gradients[output] = shared
            if (id(node), output) in self.captured:
                self.captured[id(node), output] = shared
            if not self.selective and node.retained and (reference := node.retained.get(output)):
                tensor = reference()
                if tensor is not None:
                    self.accumulate(tensor, shared)

    def _step(self, node: Node) -> None:
        saved = [*node.require_saved()]
        arguments: list[Array | None] = []
        # Memory that a result must not overlap if it is to count as ours.
        shared = saved.copy()
        for gradient, layout in zip(self.pending.pop(node), node.outputs, strict=True):
            if gradient is None:
                arguments.append(None if layout is None else np.zeros(*layout))
                continue
            array, owned = gradient
            arguments.append(array if node.strided or array.flags.carray else contiguous(array))
            if not owned:
                shared.append(array)
        results = as_results(node, node.backward(*arguments, *saved, **node.keywords))
        if saved and not self.retain_graph:
            node.saved = None

        outgoing = [
            (edge, result if type(result) is Patch else fitted(node, edge, result))
            for edge, result in zip(node.edges, results, strict=False)
            if edge is not None and result is not None
        ]
        for position, (edge, result) in enumerate(outgoing, 1):
            if self.checks_nan:
                self._require_no_nan(node, result.values if isinstance(result, Patch) else result)
            owned = (
                type(result) is np.ndarray
                and result.flags.carray
                and not overlaps(result, shared)
                and (
                    position == len(outgoing)
                    or not overlaps(result, [rest for _, rest in outgoing[position:]])
                )
            )
            if not owned:
                shared.append(result)
            self._send(edge, result, owned)

    @staticmethod
    def _require_no_nan(node: Node, gradient: Array) -> None:
        if np.isnan(gradient).any():
            raise RuntimeError(f"backward: {node.name()} returned nan values")

    def _send(self, edge: Edge, gradient: Any, owned: bool) -> None:
        target, output, _, _ = edge
        if type(target) is Node:
            gradients = self.pending.get(target)
            if gradients is None:
                gradients = self.pending[target] = [None] * len(target.outputs)
                heapq.heappush(self.queue, (-target.order, target))
            gradients[output] = self._added(gradients[output], gradient, owned, edge)
        elif (id(target), 0) in self.captured if self.selective else target._requires_grad:
            if self.selective or target._hooks or target._accumulation_hooks or type(gradient) is Patch:
                # These wait for the leaf's whole gradient.
                earlier = self.leaves.get(id(target))
                self.leaves[id(target)] = target, self._added(earlier and earlier[1], gradient, owned, edge)
            else:
                self._add_to_grad(target, (gradient, owned))

    def accumulate(self, tensor: Tensor, gradient: Gradient) -> None:
        """Add to `tensor.grad`, and tell the hooks that wait for that."""
        self._add_to_grad(tensor, gradient)
        if tensor._accumulation_hooks:
            for hook in list(tensor._accumulation_hooks.values()):
                hook(tensor)

    @staticmethod
    def _add_to_grad(tensor: Tensor, gradient: Gradient) -> None:
        with accumulating:
            grad = tensor._grad
            if grad is None:
                tensor._grad = wrap(private(gradient))
            else:
                add(grad._array, gradient[0], out=grad._array)
                grad._bump_version()

    @staticmethod
    def _through_hooks(hooks: dict[object, Callable[..., Any]], gradient: Any) -> Gradient:
        return call_hooks(hooks, wrap(gradient))._array if hooks else gradient, False

    @staticmethod
    def as_tensor(gradient: Gradient) -> Tensor:
        """Return a gradient that `run` gave, for the caller to keep."""
        return wrap(private(gradient))


def call_hooks(hooks: dict[object, Callable[..., Any]], gradient: Tensor) -> Tensor:
    shape, dtype = gradient._array.shape, gradient._array.dtype
    for hook in list(hooks.values()):
        replacement = hook(gradient)
        if replacement is None:
            continue
        if not isinstance(replacement, Tensor):
            raise TypeError(f"a gradient hook must return a Tensor or None, got {type_name(replacement)}")
        if replacement._array.shape != shape or replacement._array.dtype != dtype:
            raise RuntimeError(
                f"a gradient hook must return {dtype} of shape {list(shape)}, "
                f"got {replacement._array.dtype} of shape {list(replacement.shape)}"
            )
        gradient = replacement
    return gradient

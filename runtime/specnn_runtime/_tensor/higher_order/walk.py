"""The walk over the graph with tensors for gradients, and the ways in which it passes a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.large.copying import zeros
from specnn_runtime._tensor import derivatives  # noqa: F401  (importing them gives the operators their rules)
from specnn_runtime._tensor.custom import FunctionBackward
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.dtypes import dtype_of
from specnn_runtime._tensor.engine import Walk, accumulating, call_hooks
from specnn_runtime._tensor.gradient_arrays import as_results, require_summable
from specnn_runtime._tensor.graph import Edge, LinearMap, Node
from specnn_runtime._tensor.higher_order import linear
from specnn_runtime._tensor.higher_order.step import Step
from specnn_runtime._tensor.history import alias, differentiable_once
from specnn_runtime._tensor.modes import enable_grad
from specnn_runtime._tensor.tensor import Tensor, wrap

Gradients = Sequence[Tensor | None]


class RecordedWalk(Walk):
    """Its gradients are tensors, which it never owns, since the new graph may have saved them."""

    recording = True

    def _step(self, node: Node) -> None:
        saved = [*node.require_saved(create_graph=True)]
        gradients = [gradient and gradient[0] for gradient in self.pending.pop(node)]
        needs = tuple([edge is not None and self._wants(edge) for edge in node.edges])
        if not any(needs) and node.op is not None:
            return
        results = as_results(node, _input_gradients(node, gradients, saved, needs))
        if saved and not self.retain_graph:
            node.saved = None
        for edge, needed, result in zip(node.edges, needs, results, strict=False):
            if edge is not None and needed and result is not None:
                result = _fitted(node, edge, result)
                if self.checks_nan:
                    self._require_no_nan(node, result._array)
                self._send(edge, result, False)

    @staticmethod
    def _added(total: Any, gradient: Any, owned: bool, edge: Edge) -> Any:
        return gradient if total is None else total[0] + gradient, False

    @staticmethod
    def _through_hooks(hooks: dict[object, Callable[..., Any]], gradient: Any) -> Any:
        return call_hooks(hooks, gradient), False

    @staticmethod
    @enable_grad()
    def as_tensor(gradient: Any) -> Tensor:
        return gradient[0].contiguous()

    @staticmethod
    @enable_grad()
    def _add_to_grad(tensor: Tensor, gradient: Any) -> None:
        with accumulating:
            grad = tensor._grad
            tensor._grad = gradient[0].contiguous().clone() if grad is None else grad + gradient[0]


def _fitted(node: Node, edge: Edge, gradient: Any) -> Tensor:
    """Return a gradient in its input's shape and dtype."""
    _, _, shape, dtype = edge
    if not isinstance(gradient, Tensor):
        raise TypeError(f"{node.label}: a derivative must return Tensors or None, got {type_name(gradient)}")
    fitted: Any = gradient
    if fitted._array.shape != shape:
        require_summable(node, fitted._array.shape, shape)
        added = fitted.ndim - len(shape)
        stretched = [added + axis for axis, length in enumerate(shape) if length == 1]
        fitted = fitted.sum([*range(added), *stretched]).reshape(shape)
    if fitted._array.dtype != dtype:
        if fitted._array.dtype.kind == "c" and dtype.kind != "c":
            fitted = fitted.real
        fitted = fitted.to(dtype_of(dtype))
    return fitted


def _input_gradients(node: Node, gradients: Gradients, saved: list[Any], needs: tuple[bool, ...]) -> Any:
    if isinstance(node.backward, LinearMap):
        return linear.apply_linear(node, node.backward, gradients)
    if isinstance(node.backward, FunctionBackward):
        return node.backward.on_tensors(_with_zeros(node, gradients), saved)
    if (op := node.op) is None:
        return _once(node, gradients, saved)
    step = Step(op, node, saved, needs)
    if rule := op.derivative:
        return rule.function(*gradients, *map(step.value, rule.saves), **step.keywords(rule.keywords))
    if backward := op.backward_operator(needs, step.shapes, step.settings):
        values = [step.value(name) for name in op.saves if name not in op.extras]
        results = dispatch(backward, *_with_zeros(node, gradients), *values, **step.settings)
        remaining = iter(results if isinstance(results, tuple) else [results])
        return [next(remaining) if needed else None for needed in needs]
    if linear.is_linear(step):
        dtype = next(gradient._array.dtype for gradient in gradients if gradient is not None)
        return linear.apply_linear(node, linear.backward_as_linear_map(step, dtype), gradients)
    if op.definition is not None:
        return _through_definition(step, op.definition, gradients)
    return _once(node, gradients, saved)


def _with_zeros(node: Node, gradients: Gradients) -> list[Tensor | None]:
    return [
        wrap(zeros(*layout)) if gradient is None and layout else gradient
        for gradient, layout in zip(gradients, node.outputs, strict=True)
    ]


def _through_definition(step: Step, definition: Callable[..., Any], gradients: Gradients) -> Gradients:
    """Run the definition on the saved inputs, and walk back through what that records."""
    inputs, wanted = [], {}
    for position, (edge, needed) in enumerate(zip(step.node.edges, step.needs, strict=True)):
        tensor = step.input(position)
        if edge is not None and needed:
            # An alias, so that a tensor that was passed twice gets each part of its gradient once.
            tensor = alias(wrap(zeros(*edge[2:])).requires_grad_() if tensor is None else tensor)
            wanted[position] = tensor._edge()
        inputs.append(tensor)
    outputs = definition(*inputs, **step.settings)
    roots = [
        (edge, gradient)
        for output, gradient in zip(
            outputs if isinstance(outputs, tuple) else [outputs], gradients, strict=True
        )
        if gradient is not None and (edge := output._edge())
    ]
    found = dict(zip(wanted, RecordedWalk(True, [*filter(None, wanted.values())]).run(roots), strict=True))
    return [gradient and gradient[0] for gradient in map(found.get, range(len(inputs)))]


def _once(node: Node, gradients: Gradients, saved: list[Any]) -> Gradients:
    """Compute gradients that are right, and that raise if they are differentiated in turn."""
    arrays = [None if gradient is None else gradient._array for gradient in gradients]
    results = linear.as_new_tensors(
        linear.array_backward(node, arrays, saved, node.keywords), [arrays, saved]
    )
    reason = "the operator is not linear, and has neither a derivative rule nor a definition"
    return differentiable_once(node, gradients, results, reason)

"""`autograd.Function`: a forward and a backward pass written with tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import writing
from specnn_runtime._tensor.graph import Node
from specnn_runtime._tensor.modes import no_grad, state
from specnn_runtime._tensor.tensor import Tensor, wrap


class FunctionCtx:
    """What a `Function`'s forward pass leaves for its backward pass. Any attribute may be set on it."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as `saved_tensors`. Backward raises if one has been overwritten by then."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(f"save_for_backward: expected Tensors or None, got {type_name(tensor)}")
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that forward has written in place. It must return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs that carry no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an unused output's gradient is zeros, as by default, or None."""
        self._materialize = value


class Function:
    """Subclass this with static `forward(ctx, *args)` and `backward(ctx, *grads)`, and call `apply`.

    With a static `setup_context(ctx, inputs, output)`, forward takes no `ctx`.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run forward, and record the call for backward."""
        if not hasattr(cls, "forward"):
            raise NotImplementedError(f"{cls.__name__}: a Function must define forward")
        edges = [arg._edge() if isinstance(arg, Tensor) else None for arg in args]
        ctx = FunctionCtx(tuple([edge is not None for edge in edges]))
        recording = state.grad_enabled and any(edges)
        with no_grad():
            if hasattr(cls, "setup_context"):
                result = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, result)
            else:
                result = cls.forward(ctx, *args, **kwargs)
        if not recording:
            return result

        outputs = list(result) if isinstance(result, tuple) else [result]
        node = Node(cls.__name__, _backward, edges, {"function": cls, "ctx": ctx, "outputs": len(outputs)})
        node.outputs = [
            (output._array.shape, output._array.dtype)
            if ctx._materialize and isinstance(output, Tensor)
            else None
            for output in outputs
        ]
        if not all(_among(tensor, outputs) for tensor in ctx._dirty):
            raise RuntimeError(f"{cls.__name__}: forward must return every tensor that it marks dirty")
        for position, output in enumerate(outputs):
            if isinstance(output, Tensor):
                outputs[position] = _adopted(output, node, position, ctx, args)
        if ctx.saved_tensors:
            # Detached, or a saved output would hold the node that holds it.
            node.saved = [tensor if tensor is None else tensor.detach() for tensor in ctx.saved_tensors]
            node.watched = [(t._clock(), t._version, "saved tensor") for t in node.saved if t is not None]
        ctx.saved_tensors = ctx._dirty = ctx._constant = ()
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _among(tensor: Tensor, others: Any) -> bool:
    return any(tensor is other for other in others)


def _adopted(output: Tensor, node: Node, position: int, ctx: FunctionCtx, args: tuple[Any, ...]) -> Tensor:
    """Return what the caller gets for one of forward's results."""
    if _among(output, ctx._dirty):
        writing.require_writable(node.label, output, True)
        output._bump_version()
        writing.record_write(output, node, position)
        return output
    adopted = output.detach()
    if output.is_floating_point() and not _among(output, ctx._constant):
        adopted._set_node(node, position)
        for arg in args:
            if isinstance(arg, Tensor) and arg._shared_clock is adopted._shared_clock:
                # A write through this alias of an input would bypass the custom backward, so it is refused.
                adopted._base, adopted._unrecorded_view = arg, True
    return adopted


def _backward(*values: Any, function: type[Function], ctx: FunctionCtx, outputs: int) -> list[Array | None]:
    if not hasattr(function, "backward"):
        raise NotImplementedError(
            f"{function.__name__}: a Function must define backward to be differentiated"
        )
    arrays, ctx.saved_tensors = values[:outputs], values[outputs:]
    try:
        # Copies, because users' code may well write to its gradients.
        results = function.backward(
            ctx, *(array if array is None else wrap(array.copy()) for array in arrays)
        )
    finally:
        ctx.saved_tensors = ()
    results = results if isinstance(results, tuple) else (results,)
    if len(results) < len(ctx.needs_input_grad):
        raise RuntimeError(
            f"{function.__name__}: backward must return {len(ctx.needs_input_grad)} gradients, "
            f"one for each argument, got {len(results)}"
        )
    return [result if result is None else _borrowed(function, result) for result in results]


def _borrowed(function: type[Function], gradient: object) -> Array:
    """Return a user's gradient as read-only, since they may still hold it and the engine must not keep it."""
    if not isinstance(gradient, Tensor):
        raise TypeError(
            f"{function.__name__}: backward must return Tensors or None, got {type_name(gradient)}"
        )
    array = gradient._array.view()
    array.flags.writeable = False
    return array

"""`autograd.Function`: a forward and a backward pass written with tensors."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import writing
from specnn_runtime._tensor.graph import Clock, Edge, Node
from specnn_runtime._tensor.history import carries_gradient, differentiable_once, with_history
from specnn_runtime._tensor.modes import no_grad, state
from specnn_runtime._tensor.saving import PackedValues, installed
from specnn_runtime._tensor.tensor import Tensor, wrap


class FunctionCtx:
    """What a `Function`'s forward pass leaves for its backward pass. Any attribute may be set on it."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Any, ...] = ()
        # By thread, while it runs backward.
        self._restored: dict[int, tuple[Any, ...]] = {}
        self._node: Callable[[], Node | None] = lambda: None
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given."""
        return self._restored.get(threading.get_ident(), self._to_save)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Do nothing: `jvp` is derived from `backward`, so that of a Function is never called."""

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as `saved_tensors`. Backward raises if one has been overwritten by then."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(f"save_for_backward: expected Tensors or None, got {type_name(tensor)}")
        self._to_save = tensors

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
        result = _run_forward(cls, ctx, args, kwargs)
        if not recording:
            return result

        outputs = list(result) if isinstance(result, tuple) else [result]
        backward = FunctionBackward(cls, ctx, len(outputs))
        node = Node(cls.__name__, backward, edges, {})
        ctx._node = weakref.ref(node)
        made = [
            output if _among(output, ctx._dirty) or not _among(output, args) else None for output in outputs
        ]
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
        if ctx._to_save:
            backward.save(node, ctx._to_save, made)
        ctx._to_save = ctx._dirty = ctx._constant = ()
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


@no_grad()
def _run_forward(function: Any, ctx: FunctionCtx, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not hasattr(function, "setup_context"):
        return function.forward(ctx, *args, **kwargs)
    result = function.forward(*args, **kwargs)
    function.setup_context(ctx, args, result)
    return result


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
    if carries_gradient(output._array.dtype) and not _among(output, ctx._constant):
        adopted._set_node(node, position)
        for arg in args:
            if isinstance(arg, Tensor) and arg._shared_clock is adopted._shared_clock:
                # A write through this alias of an input would bypass the custom backward, so it is refused.
                adopted._base, adopted._unrecorded_view = arg, True
    return adopted


class FunctionBackward:
    """The backward function of a Function's node."""

    def __init__(self, function: type[Function], ctx: FunctionCtx, outputs: int) -> None:
        self.function, self.ctx, self.outputs = function, ctx, outputs
        # For each saved tensor: its clock, and its edge or which output it is. An output's own edge
        # would hold the node that holds it.
        self.origins: list[tuple[Clock | None, Edge | int | None]] = []

    def save(self, node: Node, tensors: Sequence[Tensor | None], outputs: Sequence[Any]) -> None:
        positions = {id(output): position for position, output in enumerate(outputs)}
        for tensor in tensors:
            if tensor is None or _among(tensor, self.ctx._constant):
                origin = None
            else:
                origin = positions[id(tensor)] if id(tensor) in positions else tensor._edge()
            self.origins.append((None if tensor is None else tensor._clock(), origin))
        arrays = [None if tensor is None else tensor._array for tensor in tensors]
        node.saved = PackedValues(arrays, [True] * len(arrays)) if installed.hooks else arrays
        node.watched = [(clock, clock[0], "saved tensor") for clock, _ in self.origins if clock]

    def __call__(self, *arrays: Any) -> list[Array | None]:
        # Copies, because users' code may well write to its gradients.
        gradients = [None if array is None else wrap(array.copy()) for array in arrays[: self.outputs]]
        results = self._run(gradients, arrays[self.outputs :])
        return [None if result is None else _borrowed(result) for result in results]

    def on_tensors(self, gradients: Sequence[Tensor | None], saved: Sequence[Any]) -> Sequence[Tensor | None]:
        results = self._run([None if gradient is None else gradient.clone() for gradient in gradients], saved)
        node = self.ctx._node()
        if node is None or not all(gradient is None or gradient.requires_grad for gradient in gradients):
            return results
        # A gradient with no history in those that came in was computed where autograd could not see.
        guarded = differentiable_once(node, gradients, results, "its backward leaves the recorded graph")
        return [
            guard if result is not None and not result.requires_grad and result._array.any() else result
            for result, guard in zip(results, guarded, strict=True)
        ]

    def _restore(self, array: Array | None, clock: Clock | None, origin: Edge | int | None) -> Tensor | None:
        if array is None:
            return None
        if isinstance(origin, int):
            edge = self.ctx._node(), origin, array.shape, array.dtype
            return with_history(array, edge if carries_gradient(array.dtype) else None, clock)
        return with_history(array, origin, clock)

    def _run(self, gradients: Sequence[Tensor | None], saved: Sequence[Any]) -> Sequence[Tensor | None]:
        name, ctx, thread = self.function.__name__, self.ctx, threading.get_ident()
        backward = getattr(self.function, "backward", None) or getattr(self.function, "vjp", None)
        if backward is None:
            raise NotImplementedError(f"{name}: a Function must define backward to be differentiated")
        try:
            pairs = zip(saved, self.origins, strict=True)
            ctx._restored[thread] = tuple(self._restore(array, *origin) for array, origin in pairs)
            results = backward(ctx, *gradients)
        finally:
            ctx._restored.pop(thread, None)
        results = results if isinstance(results, tuple) else (results,)
        if len(results) < len(ctx.needs_input_grad):
            raise RuntimeError(
                f"{name}: backward must return {len(ctx.needs_input_grad)} gradients, "
                f"one for each argument, got {len(results)}"
            )
        for result in results:
            if result is not None and not isinstance(result, Tensor):
                raise TypeError(f"{name}: backward must return Tensors or None, got {type_name(result)}")
        return results


def _borrowed(gradient: Tensor) -> Array:
    """Return a user's gradient as read-only, since they may still hold it and the engine must not keep it."""
    array = gradient._array.view()
    array.flags.writeable = False
    return array


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a Function's backward that autograd cannot follow, so that differentiating it raises."""

    @functools.wraps(backward)
    def guarded(ctx: FunctionCtx, *gradients: Tensor | None) -> Any:
        results = no_grad()(backward)(ctx, *gradients)
        node = ctx._node()
        if not state.grad_enabled or node is None:
            return results
        results = results if isinstance(results, tuple) else (results,)
        return tuple(differentiable_once(node, gradients, results, "its backward is once_differentiable"))

    return guarded
